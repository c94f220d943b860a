"""What every scheme provides, and which scheme each profile has.

A scheme's folder has `owner/side.py` with a class `Side` that is an `OwnerSide`, and `unit/side.py` with one that is a
`UnitSide`. They are loaded by name and only when asked for, so that the unit never loads an owner's code.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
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
    import polars as pl

    from pprl.core.columns import DictionaryColumn
    from pprl.linkage.clustering.constraints import LinkConstraints
    from pprl.linkage.clustering.review import Agreement
    from pprl.linkage.numbering import InSources
    from pprl.linkage.pairs import Pairs
    from pprl.linkage.resources import Resources
    from pprl.linkage.updates.checkpoint import Checkpoint, EarlierRun
    from pprl.records.persons import Persons
    from pprl.schemes.owner.keys import Keys
    from pprl.schemes.owner.padding import Padding

_FOLDERS = {
    Profile.BLIND: "blind",
    Profile.STANDARD: "filters",
    Profile.FIELDS: "filters",
    Profile.HARDENED: "filters",
}


@dataclass(frozen=True, repr=False)
class DraftRequest:
    """An owner's extract, and all else that its rows depend on."""

    name: str
    """What messages call the extract."""
    fields: "Mapping[str, DictionaryColumn]"
    persons: "Persons"
    handles: Handles
    """For each person, the handle of its local ID."""
    digests: Integers
    """For each row, 64 bits that follow from its local ID and its values under the owner's private key."""
    shared_keys: "Keys"
    owner_keys: "Keys"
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
    """Is given the rows to send, and returns a function that makes any run of those."""
    sample: Bytes
    notes: list[str]
    """What the owner should know of these rows."""


class OwnerSide(Protocol):
    """From an extract to the rows that the unit should hold."""

    shape: RowShape

    def draft(self, request: DraftRequest) -> Draft:
        """Equal requests give equal rows, whatever was sent before."""


class StoredRows(Protocol):
    """One owner's rows at the unit. The rows that are asked for ascend."""

    @property
    def persons(self) -> Integers:
        """For each row, the number of its handle among the owner's."""

    @property
    def person_count(self) -> int: ...

    def heads(self, rows: Integers) -> Integers: ...

    def bodies(self, rows: Integers) -> Bytes: ...

    def sample(self) -> Bytes: ...


@dataclass(frozen=True)
class RunRequest:
    """Records are numbered through the owners in this order, and within an owner by handle."""

    owners: Mapping[str, StoredRows]
    with_duplicates: Sequence[str]
    constraints: "LinkConstraints[InSources]"
    earlier: "EarlierRun | None"
    full: bool
    """Compare every record, although an update would do."""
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


def owner_side(schema: Schema, settings: Settings) -> OwnerSide:
    side: OwnerSide = _module(schema, "owner.side").Side(schema, settings)
    return side


def unit_side(schema: Schema, settings: Settings) -> UnitSide:
    side: UnitSide = _module(schema, "unit.side").Side(schema, settings)
    return side


def _module(schema: Schema, name: str) -> Any:
    if schema.profile not in _FOLDERS:
        raise InputError(f"This release has no scheme for the profile {schema.profile}, so nothing was done.")
    return import_module(f"pprl.schemes.{_FOLDERS[schema.profile]}.{name}")
