"""The studies and columns that an owner has ticked on the release page."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pprl.client.membership import Membership
from pprl.records.headers import fold


@dataclass(frozen=True)
class ApprovedColumn:
    name: str
    studies: list[str]


def approved_columns(member: Membership, studies: Iterable[str]) -> list[ApprovedColumn]:
    """The columns that these studies approve, each once, although two studies may spell it differently."""
    names: dict[str, str] = {}
    studies_by_column = defaultdict(list)
    for study in studies:
        for name in member.studies[study].payload_of(member.identity.name):
            studies_by_column[names.setdefault(fold(name), name)].append(study)
    return [ApprovedColumn(name, its_studies) for name, its_studies in studies_by_column.items()]


@dataclass(frozen=True)
class Choice:
    """The ticked studies and columns. One that an amendment adds is not among them, and so is left out until ticked."""

    studies: frozenset[str]
    folded_columns: frozenset[str]

    @classmethod
    def of(cls, studies: Iterable[str], columns: Iterable[str]) -> "Choice":
        return cls(frozenset(studies), frozenset(map(fold, columns)))

    def has_column(self, name: str) -> bool:
        return fold(name) in self.folded_columns

    def is_within(self, other: "Choice") -> bool:
        return self.studies <= other.studies and self.folded_columns <= other.folded_columns

    def open_studies(self, member: Membership) -> list[str]:
        """The chosen studies to which the owner still releases, in the order of the terms."""
        return [name for name in member.studies if name in self.studies]

    def withheld(self, member: Membership) -> list[str]:
        columns = approved_columns(member, self.open_studies(member))
        return [column.name for column in columns if not self.has_column(column.name)]
