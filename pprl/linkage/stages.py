"""What a scheme gives the pipeline. Nothing here needs the matcher to hold a filter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pprl.core.arrays import Floats, Integers
from pprl.linkage.classification.calibration import Calibration
from pprl.linkage.index import RecordIndex, SourcePair, SourceSlice
from pprl.linkage.pairs import Pairs, ScoredPairs
from pprl.linkage.scorer import Model, Scorer


@dataclass(frozen=True)
class SearchPlan:
    """How two files were searched. A run searches as the run before it did, so that no links flicker."""

    tables: Integers | None = None
    """A row of bit positions for each hash table, or None if the search used no tables."""
    floor: float = 0
    """The Dice value under which no pair is listed."""
    cost: float = 0
    """What the tables cost, in pairs that an exhaustive search would compare in the same time."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of tables, and of bits in each."""
        if self.tables is None:
            return 0, 0
        return self.tables.shape[0], self.tables.shape[1]


EVERY_PAIR = SearchPlan()


@dataclass(frozen=True)
class Candidates:
    """The pairs of two files that are worth scoring, and how they were found."""

    files: SourcePair
    pairs: Pairs
    compared: int
    """How many pairs were looked at to find these."""
    queries: int
    """How many of the left file's records were searched for."""
    blocking: str
    """The methods' names, for the summary."""
    second_pass: "Callable[[LikelyMatches], Candidates] | None" = None
    """The full search, if these pairs are only a pilot.

    It finds all candidates, in a way that keeps enough of the pilot's matches.
    """
    has_runners_up: bool = True
    """Whether each record's second-best partners are among the pairs. A calibration needs them."""
    completeness: float | None = 1.0
    """The estimated share of the matches that are among the pairs, or None if that could not be measured."""
    plan: SearchPlan = EVERY_PAIR


@dataclass(frozen=True)
class LikelyMatches:
    pairs: Pairs
    weights: Floats
    """The chance that each pair is a match."""


class Comparator(Protocol):
    def learn_scorer(self, candidates: Pairs, compared: int) -> Scorer:
        """Learn a scorer of pairs from the candidates, which were the best of `compared` pairs."""

    def dice(self, pairs: Pairs) -> Floats:
        """The plain similarity that users are shown beside a probability."""


class Survey(Protocol):
    """What a matcher can add if it may compare any two records, also within one file."""

    @property
    def compared(self) -> int:
        """How many pairs were compared to find known non-matches."""

    def undeclared_duplicates(self, source: SourceSlice, scorer: Scorer) -> int:
        """About how many of an owner's records repeat another, although it declared none."""

    def pooled(self, calibrations: list[Calibration], records: int, scorer: Scorer) -> list[Calibration]:
        """One curve for pairs of small files, from their own estimates, if the files hold enough `records` in all."""


@dataclass(frozen=True)
class Stages:
    index: RecordIndex
    first_pass: Callable[[SourcePair], Candidates]
    """Finds all candidates where that is cheap, or else a pilot."""
    comparator: Comparator
    calibrate: Callable[[Candidates, ScoredPairs, Scorer], Calibration]
    """Gives the probability of a match at each score."""
    survey: Survey | None = None
    model: Callable[[], Model] = dict
    """Gives what the comparator has learned, if an update can build on that."""
