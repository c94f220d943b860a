"""What an owner has kept from each study. It stays so until the owner chooses otherwise."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from pprl.client.membership import Membership
from pprl.core.documents import Document

_FILE_NAME = "held-back.json"


class HeldBack(Document):
    noun: ClassVar[str] = "record of what was held back"

    retracted: frozenset[str] = frozenset()
    """The studies whose release was retracted, and has not been made again."""
    withheld: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By study, the approved columns that its last release left empty."""

    @classmethod
    def of(cls, member: Membership) -> "HeldBack":
        path = member.folder / _FILE_NAME
        return cls.load(path) if path.exists() else cls()


def note_retraction(member: Membership, study: str) -> None:
    earlier = HeldBack.of(member)
    HeldBack(retracted=earlier.retracted | {study}, withheld=earlier.withheld).save(member.folder / _FILE_NAME)


def note_release(member: Membership, study: str, released_columns: Sequence[str]) -> None:
    earlier = HeldBack.of(member)
    approved = member.studies[study].payload_of(member.identity.name)
    withheld = earlier.withheld | {study: tuple(name for name in approved if name not in released_columns)}
    HeldBack(retracted=earlier.retracted - {study}, withheld=withheld).save(member.folder / _FILE_NAME)
