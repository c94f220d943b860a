"""How the blind profile fills the stages of the pipeline, from a fixed table of graded pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.core.options import MAX_OWNERS
from pprl.linkage.classification.calibration import Calibration
from pprl.linkage.index import RecordIndex, SourcePair, SourceSlice
from pprl.linkage.numbering import InPool
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import Pairs, ScoredPairs
from pprl.linkage.scorer import Model, ScorePairs, Scorer
from pprl.linkage.stages import Candidates, Stages
from pprl.linkage.summary import BY_MATCH_KEYS
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.mixture import Mixture

_TEMPERATURE = 6
"""A score is the logistic function of the log odds over this, so that sure pairs do not all land in one bin."""
_LOG_ODDS_IF_KEPT_APART = -3
"""The log odds of two handles that their owner did not join. Set by trial: lower ones lose real duplicates."""


def score_of(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds / _TEMPERATURE)), np.float32)


def log_odds_of(scores: Floats) -> Floats:
    return np.asarray(_TEMPERATURE * np.log(scores / (1 - scores)))


def index_of(names: Sequence[str], duplicates: Sequence[bool], sizes: Sequence[int]) -> RecordIndex:
    """The index of these sources. Its pool has the order of the sources, so the two numberings are the same."""
    slices = []
    start = 0
    for number, (name, has_duplicates, size) in enumerate(zip(names, duplicates, sizes, strict=True)):
        slices.append(SourceSlice(name, has_duplicates, number, start, size, np.arange(size, dtype=np.int32)))
        start += size
    return RecordIndex(slices)


def in_pool(graded: GradedPairs) -> Pairs[InPool]:
    return Pairs(graded.pairs.left, graded.pairs.right)


@dataclass(frozen=True)
class HandleScores:
    """The scores of pairs of handles at the unit.

    The unit never compares two handles of one owner. But that owner has, and found them to be different people. So a
    second handle joins a cluster only on better evidence than the first needed.
    """

    index: RecordIndex
    of_candidates: ScoreTable

    def __call__(self, pairs: Pairs) -> Floats:
        scores = self.of_candidates(pairs)
        unscored = np.flatnonzero(np.isnan(scores))
        have_one_owner = self.index.owners[pairs.left[unscored]] == self.index.owners[pairs.right[unscored]]
        scores[unscored[have_one_owner]] = score_of(np.array(_LOG_ODDS_IF_KEPT_APART))
        return scores


@dataclass(frozen=True)
class MixtureScorer:
    mixture: Mixture
    scores: ScorePairs
    learned_besides: Model = field(default_factory=dict)

    name = "latent class score"
    certain_score = 0.8
    fallback_threshold = 0.5
    own_probabilities = None

    @property
    def model(self) -> Model:
        return {"chances": self.mixture.chances, "weights": self.mixture.weights, **self.learned_besides}

    def __call__(self, pairs: Pairs) -> Floats:
        return self.scores(pairs)


@dataclass(frozen=True)
class SourcePairs:
    """The graded pairs of each two files."""

    index: RecordIndex
    graded: GradedPairs

    def rows_of(self, files: SourcePair) -> Integers:
        wanted = _source_pair_codes(np.array(min(files.sources)), np.array(max(files.sources)))
        return np.flatnonzero(self._codes == wanted)

    def first_pass(self, files: SourcePair) -> Candidates:
        pairs = in_pool(self.graded)[self.rows_of(files)]
        return Candidates(files, pairs, len(pairs), files.left.size, BY_MATCH_KEYS, completeness=None)

    @cached_property
    def _codes(self) -> Integers:
        return _source_pair_codes(self.index.owners[self.graded.pairs.left], self.index.owners[self.graded.pairs.right])


@dataclass(frozen=True)
class TableStages:
    """The stages that generate, compare and calibrate pairs. The join has done the costly part already."""

    index: RecordIndex
    graded: GradedPairs
    learn: Callable[[PairTable], MixtureScorer]
    """A function that makes the scorer, given the table of the graded pairs."""
    calibration_of: Callable[[SourcePair, ScoredPairs, Mixture], Calibration]

    def stages(self) -> Stages:
        return Stages(
            self.index,
            SourcePairs(self.index, self.graded).first_pass,
            self,
            self.calibrate,
            model=lambda: self._scorer.model,
        )

    def learn_scorer(self, candidates: Pairs, compared: int) -> Scorer:
        return self._scorer

    def dice(self, pairs: Pairs) -> Floats:
        return ScoreTable(self._table, self.graded.dice)(pairs)

    def calibrate(self, candidates: Candidates, scored: ScoredPairs, scorer: Scorer) -> Calibration:
        return self.calibration_of(candidates.files, scored, self._scorer.mixture)

    @cached_property
    def _table(self) -> PairTable:
        return PairTable.of(in_pool(self.graded))

    @cached_property
    def _scorer(self) -> MixtureScorer:
        return self.learn(self._table)


def _source_pair_codes(lower: Integers, higher: Integers) -> Integers:
    return lower.astype(np.int16) * MAX_OWNERS + higher.astype(np.int16)
