"""Calibration on made-up histograms whose answer is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from pprl.linkage.classification.calibration import Basis
from pprl.linkage.classification.histogram import BIN_CENTRES, BINS, ScoreHistogram
from pprl.schemes.filters.unit.calibration.curves import from_non_matches, from_shape
from pprl.schemes.filters.unit.calibration.non_matches import NonMatchSample
from pprl.schemes.filters.unit.scoring.dice import Dice

SCORER = Dice(None)
FIRST_CERTAIN_BIN = 184
SIZES = (10_000, 10_000)


def histogram(counts):
    """From the count in each bin. No pair is equal."""
    counts = np.bincount(list(counts), list(counts.values()), BINS).astype(float)
    return ScoreHistogram(counts, counts[FIRST_CERTAIN_BIN:].sum())


def calibrate(links, runners_up, within_file, sizes=SIZES):
    """As many pairs were compared within the files as across them."""
    sample = NonMatchSample(histogram(within_file), sizes[0] * sizes[1])
    return from_non_matches(histogram(links), histogram(runners_up), sample, sizes, SCORER)


@pytest.mark.parametrize("false_links", [20, 50, 80])
def test_known_non_matches_give_the_share_of_false_links(false_links):
    # About half of each file is linked at higher scores. So a quarter of the non-matches across the files find both
    # records free and become links, and the other three quarters are runners-up.
    calibration = calibrate({190: 4950, 150: 100}, {150: 3 * false_links}, {150: 4 * false_links})
    assert calibration.basis is Basis.KNOWN_NON_MATCHES
    assert calibration.probabilities[150] == pytest.approx(1 - false_links / 100, abs=0.005)
    assert calibration.probabilities[190] > 0.999


def test_one_link_is_doubted_even_when_no_known_non_match_was_seen():
    assert calibrate({170: 1}, {}, {}).probabilities[170] < 0.01
    assert calibrate({170: 100}, {}, {}).probabilities[170] == pytest.approx(0.99, abs=0.001)


def test_undeclared_duplicates_do_not_count_as_non_matches():
    matches = dict.fromkeys(range(160, BINS), 20)
    # Duplicates reach the certain bins, as matches do. Look-alikes who are different people stop short of them.
    with_duplicates = calibrate(matches, {}, dict.fromkeys(matches, 10))
    uncertain_bins = range(160, FIRST_CERTAIN_BIN)
    with_look_alikes = calibrate(matches, dict.fromkeys(uncertain_bins, 1), dict.fromkeys(uncertain_bins, 10))
    assert with_duplicates.basis is with_look_alikes.basis is Basis.KNOWN_NON_MATCHES
    assert with_duplicates.probabilities[170] > 0.99
    assert with_look_alikes.probabilities[170] < 0.7


def test_runners_up_take_over_when_within_file_pairs_predict_too_many_of_them():
    calibration = calibrate({190: 4950, 150: 100}, {150: 30}, {150: 2000})
    assert calibration.basis is Basis.RUNNERS_UP
    assert calibration.probabilities[150] == pytest.approx(0.88, abs=0.01)


def test_runners_up_take_over_when_twins_outscore_every_link():
    calibration = calibrate({150: 5000}, {}, {170: 20_000})
    assert calibration.basis is Basis.RUNNERS_UP
    assert calibration.probabilities[150] > 0.99


@pytest.mark.parametrize(
    ("sizes", "basis"),
    [
        ((250, 250), Basis.KNOWN_NON_MATCHES),
        ((250, 249), Basis.TOO_LITTLE_DATA),
        ((30, 10_000), Basis.KNOWN_NON_MATCHES),
        ((29, 10_000), Basis.TOO_LITTLE_DATA),
    ],
)
def test_small_files_are_not_trusted(sizes, basis):
    assert calibrate({190: 20}, {}, {}, sizes).basis is basis


def test_small_files_reach_even_odds_at_the_fallback_threshold():
    calibration = calibrate({190: 20, 140: 50}, {}, {}, (100, 100))
    assert calibration.probability(np.array([SCORER.fallback_threshold, SCORER.certain_score])) == pytest.approx(
        [0.5, 0.99], abs=0.01
    )


def test_shape_finds_where_falling_non_matches_meet_a_plateau_of_matches():
    bins = np.arange(100, BINS)
    # There are 50 matches in each bin from 130 up, and as many non-matches in bin 140.
    counts = 50 * np.exp((140 - bins) / 4) + np.where(bins >= 130, 50, 0)
    calibration = from_shape(histogram(dict(zip(bins, counts, strict=True))), 10_000, SCORER)
    assert calibration.basis is Basis.SHAPE
    assert calibration.probabilities[120] < 0.01
    assert calibration.probabilities[175] > 0.99
    assert np.searchsorted(calibration.probabilities, 0.5) == pytest.approx(140, abs=6)


def test_shape_finds_no_match_where_there_is_no_near_copy():
    assert not from_shape(histogram({100: 5000, 170: 300}), 10_000, SCORER).probabilities.any()


def test_a_scorers_own_model_goes_before_shape_unless_records_are_few():
    scorer = SimpleNamespace(certain_score=0.92, fallback_threshold=0.82, own_probabilities=np.square)
    calibration = from_shape(histogram({190: 20}), 500, scorer)
    assert calibration.basis is Basis.MODEL
    assert calibration.probabilities == pytest.approx(BIN_CENTRES**2)
    assert from_shape(histogram({190: 20}), 499, scorer).basis is Basis.TOO_LITTLE_DATA
