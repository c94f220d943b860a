"""What every scheme provides, and which scheme each profile has.

A scheme's folder has these modules. They are loaded by name and only when asked for, so that the unit never loads an
owner's code.

    rules.py        a class `Rules` that is a `SchemaRules` (profiles.py)
    wording.py      `DISCLOSURES`, with a `Disclosure` for each of its profiles
    owner/side.py   a class `Side` that is an `OwnerSide`
    unit/side.py    a class `Side` that is a `UnitSide`
    trial/side.py   a class `Side` that is a `TrialSide` (trial.py)
    audit/side.py   a class `Side` that is an `AuditSide` (audit/findings.py)

Under some schemes the other owners must each take a turn on an owner's rows before the unit can link them. Only such a
scheme has these two modules:

    turned.py       a function `turned_shape`, which gives the shape of a row after its last turn
    owner/turns.py  a class `Side` that is a `TurnSide`
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pprl.core.arrays import Bytes, Integers
from pprl.core.errors import InputError
from pprl.core.handles import Handles
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.core.row_blocks import RowParts, RowShape
from pprl.linkage.settings import Settings
from pprl.schema.schema import Schema

if TYPE_CHECKING:
    from concurrent.futures import Future

    import polars as pl

    from pprl.core.columns import DictionaryColumn
    from pprl.linkage.clustering.constraints import LinkConstraints
    from pprl.linkage.clustering.review import Agreement
    from pprl.linkage.numbering import InSources
    from pprl.linkage.pairs import Pairs
    from pprl.linkage.resources import Resources
    from pprl.linkage.updates.checkpoint import Checkpoint, EarlierRun
    from pprl.records.extract import Extract
    from pprl.records.persons import Persons
    from pprl.schemes.owner.keys import Keys
    from pprl.schemes.owner.padding import Padding

_FOLDERS = {
    Profile.BLIND: "blind",
    Profile.MUTUAL: "mutual",
    Profile.STANDARD: "filters",
    Profile.FIELDS: "filters",
    Profile.HARDENED: "filters",
}


class Signer(Protocol):
    """An owner's own identity."""

    @property
    def name(self) -> str: ...

    def sign_all(self, messages: Iterable[bytes]) -> list[bytes]: ...


class Signatory(Protocol):
    """Another owner's card."""

    def has_signed(self, signature: bytes, message: bytes) -> bool: ...


@dataclass(frozen=True, repr=False)
class DraftRequest:
    """An owner's extract, and all else that its rows depend on."""

    name: str
    """What messages call the extract."""
    fields: "Mapping[str, DictionaryColumn]"
    persons: "Persons"
    handles: "Future[Handles]"
    """For each person, the handle of its local ID. Another thread makes these and the digests, so ask for them late."""
    digests: "Future[Integers]"
    """For each row, 64 bits that follow from its local ID and its values under a key that only its owner has."""
    shared_keys: "Keys"
    owner_keys: "Keys"
    signer: Signer
    epoch: int
    duplicates: bool
    """Whether the terms say that the owner may hold a person twice."""
    padding: "Padding"
    progress: Progress


@dataclass(frozen=True, repr=False)
class Draft:
    """The rows that stand for an extract, in any order. A row's bytes are made only if it must be sent."""

    handles: Handles
    """For each person, the handle that it is sent under. An owner's duplicates may share one."""
    dummies: "pl.DataFrame"
    """The rows of the dummy records, in order of their column `DUMMY`, with any clean values that they have."""
    sources: Integers
    """For each row, the row of the extract that it stands for. The rows of the dummies count as following those."""
    marks: Integers
    """For each row, 64 bits that change whenever its bytes do, and that tell the unit nothing else."""
    maker: Callable[[Integers], Callable[[slice], RowParts]]
    """A function that is given the rows to send, and returns a function that makes any run of those."""
    sample: Bytes
    notes: list[str]
    """What the owner should know of these rows."""


@dataclass(frozen=True)
class Fitness:
    """How well an extract suits the scheme, for the data check."""

    shares: Mapping[str, float]
    """Headline figures, by their captions."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    stops: Sequence[str] = ()
    """What would spoil the linkage."""


class OwnerSide(Protocol):
    """The owner's part of a scheme, which turns an extract into the rows that the unit should hold."""

    shape: RowShape

    def draft(self, request: DraftRequest) -> Draft:
        """The rows for this request. Equal requests give equal rows, whatever was sent before."""

    def fitness(self, extract: "Extract", *, duplicates: bool, thorough: bool) -> Fitness:
        """How well the extract suits the scheme. Only a `thorough` check takes slow measures, as a draft does."""

    def probe(self, columns: "Mapping[str, DictionaryColumn]", keys: "Keys") -> bytes:
        """The encoding of the probe records, for the compatibility tag. It is frozen with the encoding version."""


@dataclass(frozen=True, repr=False)
class TurnRequest:
    """Some of another owner's rows, and all else that a turn on them depends on."""

    heads: Bytes
    """The bytes of the rows, as a matrix with one row for each. Rows that go round the owners have no body."""
    route: Sequence[str]
    """The owner who sent the rows, and then all the others in the order of their turns."""
    previous: Signatory
    """The owner before this one on the route."""
    signer: Signer
    shared_keys: "Keys"
    owner_keys: "Keys"
    epoch: int


class TurnSide(Protocol):
    def take(self, request: TurnRequest) -> Bytes:
        """The rows after this owner's turn. Rows that the previous owner did not sign for this step are refused.

        Several threads may call this at once.
        """


class OwnerRows(Protocol):
    """One owner's rows. Callers ask for rows in ascending order."""

    @property
    def persons(self) -> Integers:
        """For each row, the number of its handle among the owner's."""

    @property
    def person_count(self) -> int: ...

    def heads(self, rows: Integers) -> Integers: ...

    def bodies(self, rows: Integers) -> Bytes: ...


class StoredRows(OwnerRows, Protocol):
    """One owner's submission at the unit, after any turns."""

    def sample(self) -> Bytes: ...


@dataclass(frozen=True)
class RunRequest:
    """All that a run is given. Records are numbered through the owners in this order, and within an owner by handle."""

    owners: Mapping[str, StoredRows]
    with_duplicates: Sequence[str]
    constraints: "LinkConstraints[InSources]"
    earlier: "EarlierRun | None"
    full: bool
    """Whether to compare every record, although an update would do."""
    resources: "Resources"
    scratch: Path
    progress: Progress


@dataclass(frozen=True)
class RunOutcome:
    checkpoint: "Checkpoint"
    agreement: "Callable[[Pairs[InSources]], Agreement]"
    """How well the fields of some candidate pairs agree, for clerical review."""


class UnitSide(Protocol):
    """Checks the rows that owners send, and links them."""

    shape: RowShape

    def check_upload(self, heads: Iterable[Integers], most_rows_of_a_handle: int, sample: Bytes) -> None:
        """Refuse what no owner's side makes. The heads come in batches, and are read only if they are asked for."""

    def link(self, request: RunRequest) -> RunOutcome:
        """Score the pairs of all records or of the changed ones, and cluster them."""

    def show(self, records: Mapping[str, Sequence[tuple[Bytes, Bytes]]]) -> list[str]:
        """Lines that show a demo's user two linked records, which are given as heads and bodies under a heading."""


_UPDATES = (
    "From an update it learns which rows changed. It also learns, from each row's trail, that a person has moved to "
    "another handle or that a handle has become someone else."
)
_VALIDATION = (
    "To judge the links, each record also has a keyed tag of its {field}, which is not linked on. So the unit learns "
    "WHICH RECORDS HAVE a usable {field}, when it changes, and which records have an EQUAL one, even if nothing else "
    "in them agrees. If an owner gave the unit its secret, the unit could find everyone's {field} by trying them all."
)


@dataclass(frozen=True)
class Disclosure:
    """What the unit learns under one profile, in words. What owners and researchers learn follows from the policy."""

    shows_whole_filters: bool
    """Whether the unit can look into every record. Otherwise it compares only the pairs that the scheme lets it."""
    safer_than: tuple[Profile, ...]
    """The profiles that hide nothing which this one shows. An operator may put this one in their place."""
    main_risk: str
    """One sentence for whoever is about to choose or accept the profile."""
    choice: str
    """A few words that follow the profile's name in a list of choices."""
    in_brief: str
    """One sentence for a report."""
    unit_learns: str
    """What the unit is sent or works out, as the object of "The unit learns"."""
    leaks: Callable[[Schema], Iterable[str]]
    """Sentences on what the unit could work out besides."""
    of_corrections: str
    """A sentence on what an update shows beyond what it does under every scheme."""
    encoded_record: str
    """What is sent for a record, as in "a filter"."""
    in_a_paper: str
    """What fields are encoded as, for a methods section."""
    also_sent: str = ""
    """What an owner sends beside its records."""

    def describe(self, schema: Schema) -> list[str]:
        """All that a party reads of the unit before it joins. The first sentence heads the others."""
        sentences = [f"The unit learns {self.unit_learns}.", *self.leaks(schema), f"{_UPDATES} {self.of_corrections}"]
        if schema.validation_field:
            sentences.append(_VALIDATION.format(field=schema.validation_field))
        return sentences


def owner_side(schema: Schema, settings: Settings) -> OwnerSide:
    side: OwnerSide = scheme_module(schema.profile, "owner.side").Side(schema, settings)
    return side


@cache
def has_turns(profile: Profile | None) -> bool:
    return profile in _FOLDERS and find_spec(f"pprl.schemes.{_FOLDERS[profile]}.turned") is not None


def turned_shape(schema: Schema) -> RowShape:
    """The shape in which the unit's side is given the rows to link, under a scheme with turns."""
    shape: RowShape = scheme_module(schema.profile, "turned").turned_shape(schema)
    return shape


def turn_side(schema: Schema) -> TurnSide:
    side: TurnSide = scheme_module(schema.profile, "owner.turns").Side(schema)
    return side


def unit_side(schema: Schema, settings: Settings) -> UnitSide:
    side: UnitSide = scheme_module(schema.profile, "unit.side").Side(schema, settings)
    return side


def disclosure_of(profile: Profile | None) -> Disclosure:
    disclosure: Disclosure = scheme_module(profile, "wording").DISCLOSURES[profile]
    return disclosure


def scheme_module(profile: Profile | None, name: str) -> Any:
    """A module in the folder of the profile's scheme. An open or unknown profile is refused."""
    if profile not in _FOLDERS:
        raise InputError(
            f"This release has no scheme for the profile {profile}, so nothing was done. "
            "Name a profile that it has, or install a later release."
        )
    return import_module(f"pprl.schemes.{_FOLDERS[profile]}.{name}")
