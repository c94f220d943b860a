"""A page's worth of pairs or groups, ready to show."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import polars as pl

from pprl.web.trial.records import Record
from pprl.web.trial.run import TrialRun

_CARDS_PER_PAGE = 10
_MOST_RECORDS_SHOWN = 100
"""A larger group is no person but a placeholder, and its first records show that."""


@dataclass(frozen=True)
class Sheet:
    """One page of a list."""

    rows: pl.DataFrame
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, table: pl.DataFrame, number: int) -> "Sheet":
        """The page of this number, or the last if the list has no such page."""
        pages = max(1, math.ceil(table.height / _CARDS_PER_PAGE))
        number = min(max(1, number), pages)
        return cls(table.slice((number - 1) * _CARDS_PER_PAGE, _CARDS_PER_PAGE), number, pages, table.height)


@dataclass(frozen=True)
class Group:
    records: list[Record]
    size: int
    sources: Counter[str]
    probabilities: dict[int, float | None]
    """The probability of the weakest merge that brought in each record, or None if only labels did."""

    @classmethod
    def of(cls, run: TrialRun, numbers: list[int]) -> "Group":
        of_merges = run.reviewed.trial.linkage.clustering.probabilities[numbers].tolist()
        probabilities = {
            number: None if probability == 1 and number in run.forced else probability
            for number, probability in zip(numbers, of_merges, strict=True)
        }
        sources = Counter(run.records.sources_of(numbers))
        return cls(run.records.side_by_side(numbers[:_MOST_RECORDS_SHOWN]), len(numbers), sources, probabilities)

    @property
    def weakest(self) -> float | None:
        return min(
            (probability for probability in self.probabilities.values() if probability is not None), default=None
        )


@dataclass(frozen=True)
class Pair:
    records: list[Record]
    groups: list[Group]
    """The clusters of the two records, where those hold further ones."""
    row: dict[str, Any]
    """The pair's row of its list, which has at least `left`, `right` and `probability`."""


def pairs_of(run: TrialRun, rows: pl.DataFrame) -> list[Pair]:
    pairs = []
    for row in rows.iter_rows(named=True):
        ends = [row["left"], row["right"]]
        clusters = dict.fromkeys(tuple(run.group_of(end)) for end in ends)
        groups = [Group.of(run, list(members)) for members in clusters if not set(members) <= set(ends)]
        pairs.append(Pair(run.records.side_by_side(ends), groups, row))
    return pairs
