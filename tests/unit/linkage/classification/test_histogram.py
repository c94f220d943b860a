import numpy as np

from pprl.linkage.classification.histogram import BINS, ScoreHistogram, bin_of
from pprl.schemes.filters.unit.scoring.dice import Dice


def test_the_bins_reach_from_zero_to_one_inclusive():
    assert bin_of(np.array([0, 0.004, 0.5, 1])).tolist() == [0, 0, BINS // 2, BINS - 1]


def test_near_copies_are_the_certain_pairs_that_are_not_equal():
    histogram = ScoreHistogram.of(np.array([1, 0.95, 0.5]), np.array([True, False, False]), Dice(None))
    assert histogram.counts.sum() == 3
    assert histogram.near_copies == 1
