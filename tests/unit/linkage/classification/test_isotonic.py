import numpy as np
import pytest

from pprl.linkage.classification.histogram import BINS
from pprl.schemes.filters.unit.calibration.isotonic import isotonic_probabilities


def fit(counts, false_links):
    """Both arguments map bins to numbers."""
    columns = [np.bincount(list(column), list(column.values()), BINS) for column in (counts, false_links)]
    return isotonic_probabilities(*columns)


def test_rising_shares_of_true_links_are_kept_and_joined_by_slopes():
    curve = fit({100: 10, 120: 10}, {100: 8, 120: 2})
    assert curve[[100, 110, 120, 199]] == pytest.approx([0.2, 0.5, 0.8, 0.8])


def test_a_fall_is_pooled_by_the_number_of_pairs():
    curve = fit({100: 30, 120: 10}, {100: 6, 120: 6})
    assert curve[[100, 120]] == pytest.approx([28 / 40, 28 / 40])


def test_false_links_in_an_empty_bin_count_against_the_next_links_down():
    curve = fit({100: 10, 120: 10}, {110: 5, 120: 1})
    assert curve[[100, 120]] == pytest.approx([0.5, 0.9])


def test_more_false_links_than_pairs_give_zero():
    assert not fit({100: 10}, {100: 25}).any()


def test_no_number_of_links_gives_certainty():
    assert fit({150: 1800}, {150: 0}).max() == pytest.approx(0.9999, abs=1e-9)


def test_scores_below_every_pair_get_zero():
    curve = fit({150: 10}, {150: 1})
    assert not curve[:149].any()
    assert curve[149] == pytest.approx(0.9)


def test_no_pairs_give_zero_everywhere():
    assert not isotonic_probabilities(np.zeros(BINS), np.ones(BINS)).any()


@pytest.mark.parametrize("seed", range(5))
def test_the_curve_never_falls(seed):
    counts, false_links = np.random.default_rng(seed).poisson(2, (2, BINS)).astype(float)
    assert (np.diff(isotonic_probabilities(counts, false_links * np.linspace(2, 0, BINS))) >= 0).all()
