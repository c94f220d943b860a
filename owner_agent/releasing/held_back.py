"""What an owner has kept from each study. It stays so until the owner chooses otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from pprl.client.membership import Membership
from pprl.core.documents import Document
from pprl.records.headers import fold

_FILE_NAME = "held-back.json"


@dataclass(frozen=True)
class Withholding:
    """What the owner says in one release on withheld columns. Each other column stays as it was."""

    start: Sequence[str] = ()
    stop: Sequence[str] = ()
    """The columns to release again. One that is under `start` too is withheld."""


class HeldBack(Document):
    noun: ClassVar[str] = "record of what was held back"

    retracted: frozenset[str] = frozenset()
    """The studies whose release was retracted, and has not been made again."""
    withheld: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By study, the columns that every release leaves empty."""

    @classmethod
    def of(cls, member: Membership) -> "HeldBack":
        path = member.folder / _FILE_NAME
        return cls.load(path) if path.exists() else cls()

    def columns_of(self, study: str, change: Withholding) -> list[str]:
        """The columns that are withheld from a study after this change."""
        released_again = set(map(fold, change.stop))
        return [*(name for name in self.withheld.get(study, ()) if fold(name) not in released_again), *change.start]


def note_retraction(member: Membership, study: str) -> None:
    earlier = HeldBack.of(member)
    HeldBack(retracted=earlier.retracted | {study}, withheld=earlier.withheld).save(member.folder / _FILE_NAME)


def note_release(member: Membership, study: str, released_columns: Sequence[str]) -> None:
    """Keep the choices of a release. Call this before it is sent, so that no crash loses a column's withholding."""
    earlier = HeldBack.of(member)
    still_withheld = earlier.columns_of(study, Withholding(stop=released_columns))  # the terms may approve one again
    approved = member.studies[study].payload_of(member.identity.name)
    left_empty = [name for name in approved if name not in released_columns]
    withheld = earlier.withheld | {study: tuple(dict.fromkeys([*still_withheld, *left_empty]))}
    HeldBack(retracted=earlier.retracted - {study}, withheld=withheld).save(member.folder / _FILE_NAME)
