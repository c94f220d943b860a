"""From the false links expected at each score to a match probability that never falls as the score rises.

SciPy has an isotonic regression, but importing it takes longer than a small linkage does.
"""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.classification.histogram import BIN_CENTRES, BINS

# No number of links proves certainty. The highest probability allows for a fifth of a false link among the pairs that
# were seen and 200 more, which is about 0.999 for a handful of pairs. Both numbers were set by trial.
_PRIOR_FALSE_LINKS = 0.2
_PRIOR_LINKS = 200


@dataclass(frozen=True)
class _Step:
    """A run of values that the fit replaces by their weighted mean."""

    start: int
    weight: float
    level: float

    def pooled_with(self, later: "_Step") -> "_Step":
        weight = later.weight + self.weight
        level = (later.level * later.weight + self.level * self.weight) / weight
        return _Step(self.start, weight, level)


def isotonic_probabilities(counts: Floats, false_links: Floats) -> Floats:
    """The match probability in each bin, given the pairs in each bin and how many of them are expected to be false.

    It never falls, never reaches 1, and is 0 more than one bin below the lowest pair.
    """
    filled_bins = np.flatnonzero(counts)
    if not len(filled_bins):
        return np.zeros(BINS)
    filled_counts = counts[filled_bins]

    # False links that are expected in an empty bin count against the next links down.
    expected_false = np.add.reduceat(false_links, filled_bins)
    steps = _pool_adjacent_violators(1 - expected_false / filled_counts, filled_counts)

    highest = 1 - _PRIOR_FALSE_LINKS / (counts.sum() + _PRIOR_LINKS)
    levels = np.array([step.level for step in steps]).clip(0, highest)

    # The steps become slopes between their mean scores.
    score_sums = np.add.reduceat(BIN_CENTRES[filled_bins] * filled_counts, [step.start for step in steps])
    mean_scores = score_sums / np.array([step.weight for step in steps])
    curve = np.interp(BIN_CENTRES, mean_scores, levels)
    return np.where(np.arange(BINS) >= filled_bins[0] - 1, curve, 0)


def _pool_adjacent_violators(values: Floats, weights: Floats) -> list[_Step]:
    """The rising steps that are nearest to these values by weighted least squares."""
    steps: list[_Step] = []
    for start, (value, weight) in enumerate(zip(values, weights, strict=True)):
        step = _Step(start, weight, value)
        while steps and steps[-1].level >= step.level:
            step = steps.pop().pooled_with(step)
        steps.append(step)
    return steps
