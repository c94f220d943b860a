"""Pairs counted by score, which is all that calibration sees of them."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.linkage.scorer import Scorer

BINS = 200
"""Scores from 0 to 1 fall into this many equal bins. A bin's number must fit in a byte."""

BIN_CENTRES = (np.arange(BINS) + 0.5) / BINS


@dataclass(frozen=True)
class ScoreHistogram:
    counts: Floats
    """The number of pairs in each bin."""
    near_copies: float
    """The pairs that reach the certain score without being equal. Equal pairs say nothing of how far errors spread."""

    @classmethod
    def of(cls, scores: Floats, equal: Flags, scorer: Scorer) -> "ScoreHistogram":
        """Count these scores. `equal` marks the pairs whose two filters are the same."""
        counts = np.bincount(bin_of(scores), minlength=BINS).astype(float)
        near_copies = np.count_nonzero((scores >= scorer.certain_score) & ~equal)
        return cls(counts, float(near_copies))

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        return ScoreHistogram(self.counts + other.counts, self.near_copies + other.near_copies)


def bin_of(scores: Floats) -> Integers:
    """The bin of each score. A score of 1 belongs to the last."""
    return np.minimum(scores * BINS, BINS - 1).astype(np.uint8)


def first_certain_bin(scorer: Scorer) -> int:
    """The lowest of the certain bins: those that different people hardly ever reach."""
    return round(scorer.certain_score * BINS)


def at_or_above(counts: Floats) -> Floats:
    """For each bin, the sum over that bin and all higher ones."""
    return np.cumsum(counts[::-1])[::-1]


def smoothed(counts: Floats, reach: int) -> Floats:
    """A weighted mean of each bin and the `reach` bins on either side."""
    window = np.hanning(2 * (reach + 1) + 1)  # its two outermost weights are zero
    return np.convolve(counts, window / window.sum(), "same")
