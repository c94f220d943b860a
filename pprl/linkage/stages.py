"""What a profile gives the pipeline. Nothing here needs the matcher to hold a filter."""

from dataclasses import dataclass
from typing import Protocol

from pprl.core.arrays import Floats
from pprl.linkage.classification.calibration import Calibration
from pprl.linkage.index import RecordIndex, SourcePair, SourceSlice
from pprl.linkage.pairs import Pairs, ScoredPairs
from pprl.linkage.scorer import Scorer
from pprl.schemes.filters.unit.search.plan import EVERY_PAIR, SearchPlan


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
    is_pilot: bool = False
    """A pilot only shows what matches look like, and the real search must follow."""
    has_runners_up: bool = True
    """Whether each record's second-best partners are among the pairs. A calibration needs them."""
    completeness: float | None = 1.0
    """The estimated share of the matches that are among the pairs, or None if that could not be measured."""
    plan: SearchPlan = EVERY_PAIR


@dataclass(frozen=True)
class LikelyMatches:
    pairs: Pairs
    weights: Floats
    """The chance that each is a match."""


class CandidateGenerator(Protocol):
    def first_pass(self, files: SourcePair) -> Candidates:
        """All candidates where that is cheap, or else a pilot."""

    def second_pass(self, pilot: Candidates, matches: LikelyMatches) -> Candidates:
        """All candidates, found in a way that keeps enough of the pilot's matches."""


class Comparator(Protocol):
    def learn_scorer(self, candidates: Pairs, compared: int) -> Scorer:
        """What compares two records and scores them, learned from candidates that were the best of `compared` pairs."""

    def dice(self, pairs: Pairs) -> Floats:
        """The plain similarity that users are shown beside a probability."""


class Calibrator(Protocol):
    @property
    def compared(self) -> int:
        """How many pairs were compared to find known non-matches."""

    def calibrate(self, candidates: Candidates, scored: ScoredPairs, scorer: Scorer) -> Calibration:
        """The probability of a match at each score."""

    def undeclared_duplicates(self, source: SourceSlice, scorer: Scorer) -> int:
        """About how many of an owner's records repeat another, although it declared none."""


@dataclass(frozen=True)
class Stages:
    index: RecordIndex
    generator: CandidateGenerator
    comparator: Comparator
    calibrator: Calibrator
