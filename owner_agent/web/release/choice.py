"""The studies and columns that an owner has ticked on the release page."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from owner_agent.releasing.held_back import Withholding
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

    def withholding(self, member: Membership) -> Withholding:
        """The page shows every column of the chosen studies, so each is either withheld or released again."""
        names = [column.name for column in approved_columns(member, self.open_studies(member))]
        ticked = list(filter(self.has_column, names))
        return Withholding(start=[name for name in names if name not in ticked], stop=ticked)
