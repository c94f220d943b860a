"""What the parties of a project agree on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from pprl.agreement.governance.mandate import Mandate
from pprl.agreement.identity import Card, Name
from pprl.agreement.studies.study import MAX_STUDIES, Study, check_cohort
from pprl.agreement.unit_keys import NONCE_BYTES, covers_a_unit, nonce_covers
from pprl.core.documents import Document, Label, Part
from pprl.core.errors import InputError
from pprl.core.options import MAX_OWNERS, Inclusion, OwnersLearn, Publication, Role
from pprl.linkage.methods.blocking_keys import BlockKeys
from pprl.linkage.settings import Settings
from pprl.schema.schema import LATEST_ENCODING_VERSION, Schema
from pprl.schemes.interface import has_turns
from pprl.schemes.profiles import check_settled, needing_filters, rules_of

_DEFAULT_MAX_ROWS = 5_000_000
"""The default of `max_rows`. It leaves room for a file of a million, and for years of updates to it."""


class OwnerTerms(Part):
    payload: tuple[Label, ...] = ()
    """The columns that this owner may release, in a policy without `studies`. Read them from `Manifest.studies`."""
    duplicates: bool = False
    """Whether the owner's file may hold a person twice."""
    max_rows: Annotated[int, Field(ge=1)] | None = None
    """The most rows of this owner that another will encrypt in the project's whole life, under a profile with turns."""


class Policy(Document, Mandate):
    """Who learns what, and how records are matched. Owners can amend it."""

    noun: ClassVar[str] = "policy"
    current_version: ClassVar[int] = 3

    admit: Inclusion = Inclusion.LINKED
    cohort: Name | None = None
    """The owner whose people make up the study, under `admit = "cohort"`."""
    owners_learn: OwnersLearn = OwnersLearn.LINK_IDS
    host: Name | None = None
    """The owner who runs the unit itself, in a project of two owners and nobody else."""
    publish: Publication = Publication.AT_ONCE
    matching: Settings = Settings()
    owners: dict[Name, OwnerTerms] = Field(default_factory=dict)
    studies: dict[Name, Study] = Field(default_factory=dict, max_length=MAX_STUDIES)
    """The studies as the policy writes them. `Manifest.studies` also covers a policy that has none."""

    @model_validator(mode="after")
    def _studies_stated_once(self) -> Self:
        check_cohort(self.admit, self.cohort)
        if self.studies and self.study_at_top(owners=()) != Study():
            raise ValueError("in a policy with studies, admit, cohort and payload belong under [studies.NAME]")
        return self

    def study_at_top(self, owners: Sequence[str]) -> Study:
        """The one study of a policy without `studies`. All these owners release to it, even one with no column."""
        columns = {owner: terms.payload for owner, terms in self.owners.items() if terms.payload}
        return Study(admit=self.admit, cohort=self.cohort, payload=dict.fromkeys(owners, ()) | columns)

    def terms(self, owner: str) -> OwnerTerms:
        return self.owners.get(owner, OwnerTerms())


class Manifest(Document):
    """The parties, the schema and the policy. The hash of its text is the project's fingerprint."""

    noun: ClassVar[str] = "manifest"
    current_version: ClassVar[int] = 3

    name: Name
    nonce: Annotated[bytes, Field(min_length=NONCE_BYTES, max_length=NONCE_BYTES)]
    """Random, so that two projects on the same terms have different fingerprints and keys."""
    unit: bytes | None = None
    """The digest of the unit's keys. A stored manifest may have it in its nonce instead, or lack it."""
    encoding_version: int = 1
    """The schema's encoding version."""
    cards: tuple[Card, ...]
    encoding: Schema
    policy: Policy
    departed: dict[Name, bytes] = Field(default_factory=dict)
    """The owners who have left, each with its signed withdrawal, or with nothing if the others removed it."""
    lost_keys: tuple[Name, ...] = ()
    """The owners whose cards this very amendment replaces without their signatures."""
    secret_number: Annotated[int, Field(ge=0)] = 0
    """How often the shared secret has been replaced."""

    @field_validator("encoding", mode="wrap")
    @classmethod
    def _bind_the_schemes_choices(cls, given: object, validate: ValidatorFunctionWrapHandler) -> Schema:
        """Let the profile's scheme fix its choices in the schema.

        New terms are given a schema, and stored terms the text of one.
        """
        schema: Schema = validate(given)
        if schema.profile is None:
            return schema
        return rules_of(schema.profile).in_terms(schema, are_new=isinstance(given, Schema))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        problems = [
            *self._problems_with_parties(),
            *self._problems_with_encoding(),
            *self._problems_with_policy(),
            *self._problems_with_host(),
            *self._problems_with_studies(),
            *self._problems_with_payload(),
        ]
        if problems:
            raise ValueError("; ".join(problems))
        return self

    def _problems_with_parties(self) -> Iterator[str]:
        for name, count in Counter(card.name for card in self.cards).items():
            if count > 1:
                yield f"two cards have the name '{name}'"
        keys = [key for card in self.cards for key in card.keys]
        if len(set(keys)) < len(keys):
            yield "a public key appears twice among the cards; each party must make its own card"
        fewest_owners = 1 if all(self.policy.terms(owner).duplicates for owner in self.owners) else 2
        if not fewest_owners <= len(self.owners) <= MAX_OWNERS:
            yield f"it takes 2 to {MAX_OWNERS} owners, or one with duplicates"
        if any(card.role not in (Role.OWNER, Role.RESEARCHER) for card in self.cards):
            yield "it takes only the cards of owners and researchers; leave out the unit's"

    def _problems_with_encoding(self) -> Iterator[str]:
        if self.encoding_version > LATEST_ENCODING_VERSION:
            yield f"this release cannot encode under version {self.encoding_version}; upgrade pprl-suite"
        elif self.encoding_version != self.encoding.encoding_version:
            yield "its encoding version is not that of its schema"
        if self.encoding.profile is None:
            yield "its schema names no profile"

    def _problems_with_policy(self) -> Iterator[str]:
        named = [name for study in self._written_studies for name in study.owners_named]
        for name in dict.fromkeys([*self.policy.owners, *named]):
            if name not in self.owners:
                yield f"the policy names '{name}', who has no owner's card; add that card, or correct the name"
        if any(terms.max_rows for terms in self.policy.owners.values()) and not has_turns(self.encoding.profile):
            yield "max_rows limits the owners' turns, and this profile has none; remove max_rows"
        duplicates = any(terms.duplicates for terms in self.policy.owners.values())
        try:
            if self.encoding.profile:
                check_settled(self.encoding, needing_filters(self.policy.matching))
            self.policy.matching.methods.check_fits(duplicates=duplicates)
            if self.block_keys:
                self.block_keys.groups(self.encoding)  # refuses keys that the schema cannot supply
        except InputError as error:
            yield str(error).rstrip(".")

    def _problems_with_host(self) -> Iterator[str]:
        policy = self.policy
        if not policy.host:
            return
        if not has_turns(self.encoding.profile):
            yield "an owner may run the unit only under a profile with turns, since it could otherwise try every name"
        if policy.host not in self.owners or len(self.cards) != 2 or len(self.owners) != 2 or self.studies:
            yield "a project with a host has that owner, one other owner and no study"
        if policy.owners_learn is OwnersLearn.LINK_IDS:
            yield 'a host sees the matches, so owners_learn must be "matches" or "nothing"'

    def _problems_with_studies(self) -> Iterator[str]:
        researchers = self.researcher_cards
        if not self.policy.studies:
            if len(researchers) > 1:
                yield "with several researchers, each needs its [studies.NAME] in the policy"
            return
        for name, study in self.policy.studies.items():
            if not (study.payload or study.counts_only):
                yield f"the study '{name}' lists no owner under payload, and is not counts_only"
            if study.recipient and any(card.name == name for card in self.cards):
                yield f"the study '{name}' has a recipient, so it needs a name that no party has"
            if not study.recipient and name not in researchers:
                yield f"the study '{name}' has no researcher's card of that name, and no owner as its recipient"
        for name in researchers:
            if name not in self.policy.studies:
                yield f"the researcher '{name}' has no [studies.{name}] in the policy"

    def _problems_with_payload(self) -> Iterator[str]:
        for study in self._written_studies:
            yield from study.problems_with_payload(self.encoding)

    @property
    def _written_studies(self) -> list[Study]:
        """The studies whose terms must be sound, even if no researcher takes part."""
        return list(self.policy.studies.values()) or [self.policy.study_at_top(self.owners)]

    @property
    def studies(self) -> dict[str, Study]:
        """The studies by name, whichever way the policy writes them. A researcher's study has the name of its card."""
        return self.policy.studies or dict.fromkeys(self.researcher_cards, self.policy.study_at_top(self.owners))

    @property
    def open_studies(self) -> dict[str, Study]:
        """The studies whose last day has not passed, and whose recipient has not left."""
        return {
            name: study
            for name, study in self.studies.items()
            if not (study.has_ended or study.recipient in self.departed)
        }

    @property
    def researcher_cards(self) -> dict[str, Card]:
        return {card.name: card for card in self.cards if card.role is Role.RESEARCHER}

    def recipient_card(self, study: str) -> Card:
        """The card to which the study's payload is sealed: its researcher's, or that of the owner who receives it."""
        name = self.studies[study].recipient or study
        return next(card for card in self.cards if card.name == name)

    def contributors(self, study: str) -> list[str]:
        """The owners who release to this study."""
        listed = self.studies[study].payload
        return [owner for owner in self.owners if owner in listed]

    def studies_of(self, owner: str) -> dict[str, Study]:
        """The open studies to which this owner releases payload."""
        return {name: study for name, study in self.open_studies.items() if owner in study.payload}

    @property
    def covers_the_unit(self) -> bool:
        """Whether the fingerprint vouches for the unit's keys. That of a stored manifest of version 1 may not."""
        return self.unit is not None or covers_a_unit(self.nonce)

    def allows_unit(self, digest: bytes) -> bool:
        if self.unit is not None:
            return digest == self.unit
        return not covers_a_unit(self.nonce) or nonce_covers(self.nonce, digest)

    @property
    def owner_cards(self) -> list[Card]:
        return [card for card in self.cards if card.role is Role.OWNER]

    @property
    def owners(self) -> list[str]:
        return [card.name for card in self.owner_cards]

    @property
    def remaining_owner_cards(self) -> list[Card]:
        """The cards of the owners who have not left. One who left stays in `cards`, so that its name is not reused."""
        return [card for card in self.owner_cards if card.name not in self.departed]

    @property
    def remaining_owners(self) -> list[str]:
        return [card.name for card in self.remaining_owner_cards]

    @property
    def block_keys(self) -> BlockKeys | None:
        return self.policy.matching.block_keys

    def most_rows(self, owner: str) -> int:
        """How many of this owner's rows each other owner takes a turn on."""
        return self.policy.terms(owner).max_rows or _DEFAULT_MAX_ROWS

    def encodes_as(self, other: "Manifest") -> bool:
        """Whether what the owners submitted under one of these terms serves under the other."""
        return self._encoding_terms == other._encoding_terms

    @property
    def _encoding_terms(self) -> tuple[object, ...]:
        return (self.encoding, self.block_keys, self.secret_number)

    def card(self, name: str, role: Role) -> Card | None:
        return next((card for card in self.cards if (card.name, card.role) == (name, role)), None)
