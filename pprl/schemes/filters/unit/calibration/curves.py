"""From scores to match probabilities, without labels.

There are three steps:

1. Estimate the false links at each score: from known non-matches where no owner holds a person twice (`non_matches`),
   and otherwise from the shape of the histogram (`shape`).
2. Fit a rising curve of probabilities to that estimate (`isotonic`).
3. If the files are too small for the estimate to be trusted, hold the curve under a fixed one. Many small files
   pool their estimates instead.
"""

from dataclasses import replace

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.classification.calibration import Basis, Calibration, Estimate
from pprl.linkage.classification.histogram import BIN_CENTRES, BINS, ScoreHistogram, first_certain_bin, smoothed
from pprl.linkage.scorer import Scorer
from pprl.schemes.filters.unit.calibration.isotonic import isotonic_probabilities
from pprl.schemes.filters.unit.calibration.namesakes import NO_NAMESAKES, Namesakes
from pprl.schemes.filters.unit.calibration.non_matches import NonMatchEvidence, NonMatchSample
from pprl.schemes.filters.unit.calibration.shape import false_links_by_shape, tail_of_matches

# With fewer records than these, in all or in either file, an estimate is not trusted. Both were set by trial.
_ENOUGH_RECORDS = 500
_ENOUGH_IN_EACH_FILE = 30

_FALLBACK_LOG_ODDS_AT_CERTAIN_SCORE = 5
"""The fixed curve is logistic: even odds at the scorer's fallback threshold, and 0.993 at its certain score."""

# A link is disputed if the runners-up make it more probable than the first of these, while all known non-matches
# together make it less probable than the second. The runners-up win if more than one record in so many of the smaller
# file has a disputed link. All three were set by trial.
_CLEAR_MATCH = 0.9
_EVEN_ODDS = 0.5
_RECORDS_PER_DISPUTED_LINK = 5

# The tail starts at the mean of this many bins, and is held against counts that are smoothed this far. Set by trial.
_TAIL_START_BINS = 12
_TAIL_SMOOTHING_REACH = 4
_NOISE_DEVIATIONS = 3
_FEWEST_PAIRS = 1e-9
"""Keeps a division defined in an empty bin."""


def from_non_matches(
    links: ScoreHistogram,
    runners_up: ScoreHistogram,
    within: NonMatchSample,
    sizes: tuple[int, int],
    scorer: Scorer,
    namesakes: Namesakes = NO_NAMESAKES,
) -> Calibration:
    """Calibrate the one-to-one links between two files that hold `sizes` records and no person twice."""
    known = NonMatchEvidence.of(links, runners_up, within, sizes, scorer, namesakes)
    by_both_kinds = _fitted(links, known.false_links(), Basis.KNOWN_NON_MATCHES, scorer)
    by_runners_up = _fitted(links, known.false_links_by_runners_up(), Basis.RUNNERS_UP, scorer)

    if _many_links_are_disputed(by_both_kinds, by_runners_up, min(sizes)) or known.within_file_pairs_are_too_alike():
        calibration = by_runners_up
    else:
        calibration = by_both_kinds

    if sum(sizes) < _ENOUGH_RECORDS or min(sizes) < _ENOUGH_IN_EACH_FILE:
        # Small files may show no namesakes by luck.
        seen = known.false_links()[known.first_certain_bin :].sum()
        held = _held_under_fallback(calibration, scorer, max(seen, namesakes.strangers * sizes[0] * sizes[1]))
        if min(sizes) < _ENOUGH_IN_EACH_FILE:
            return held
        false_links = known.false_links() if calibration is by_both_kinds else known.false_links_by_runners_up()
        return replace(held, own_estimate=Estimate(false_links, calibration.basis))
    return calibration


def pooled(calibrations: list[Calibration], records: int, scorer: Scorer) -> list[Calibration]:
    """One curve for pairs of small files, from their own estimates, if the files hold enough `records` in all."""
    if records < _ENOUGH_RECORDS:
        return calibrations
    estimates = [calibration.own_estimate for calibration in calibrations if calibration.own_estimate]
    counts = np.sum([calibration.counts for calibration in calibrations], axis=0)
    false_links = np.sum([estimate.false_links for estimate in estimates], axis=0)
    curve = _with_a_thinning_tail(isotonic_probabilities(counts, false_links), counts, scorer)
    return [
        Calibration(calibration.counts, curve, estimate.basis)
        for calibration, estimate in zip(calibrations, estimates, strict=True)
    ]


def from_shape(pairs: ScoreHistogram, records: int, scorer: Scorer, namesakes: float = 0) -> Calibration:
    """Calibrate pairs among `records` records, of which each may have many matches. A scorer's own model goes first.

    `namesakes` is the number of pairs of different people who are expected to agree in every field.
    """
    if scorer.own_probabilities and records >= _ENOUGH_RECORDS:
        return Calibration(pairs.counts, scorer.own_probabilities(BIN_CENTRES), Basis.MODEL)
    false_links = false_links_by_shape(pairs, scorer)
    # The shape takes the pairs that score as certain for its measure of matches, and so errs as far as they do.
    false_links += (pairs.counts - false_links).clip(0) * _false_share_of_certain(pairs.counts, namesakes, scorer)
    calibration = _fitted(pairs, false_links, Basis.SHAPE, scorer)
    if records < _ENOUGH_RECORDS:
        return _held_under_fallback(calibration, scorer, namesakes)
    return calibration


def _fitted(pairs: ScoreHistogram, false_links: Floats, basis: Basis, scorer: Scorer) -> Calibration:
    probabilities = isotonic_probabilities(pairs.counts, false_links)
    return Calibration(pairs.counts, _with_a_thinning_tail(probabilities, pairs.counts, scorer), basis)


def _with_a_thinning_tail(probabilities: Floats, counts: Floats, scorer: Scorer) -> Floats:
    """Under even odds, allow only the matches that fit a falling tail, or that stand clear of the noise.

    Down there the fit is a small difference of two large counts, and its noise alone would make hundreds of possible
    matches.
    """
    even = int(np.searchsorted(probabilities, _EVEN_ODDS))
    if even == BINS:
        return probabilities
    lowest_filled = even + int(np.argmax(counts[even:] > 0))
    height = (probabilities * counts)[lowest_filled : lowest_filled + _TAIL_START_BINS].mean()
    pairs = smoothed(counts, _TAIL_SMOOTHING_REACH)[:even].clip(_FEWEST_PAIRS)
    by_tail = tail_of_matches(height, even, scorer) / pairs
    beyond_noise = probabilities[:even] - _NOISE_DEVIATIONS / np.sqrt(_TAIL_SMOOTHING_REACH * pairs)
    capped = np.r_[np.minimum(probabilities[:even], np.maximum(by_tail, beyond_noise)), probabilities[even:]]
    return np.minimum.accumulate(capped[::-1])[::-1]


def _many_links_are_disputed(by_both_kinds: Calibration, by_runners_up: Calibration, smaller_file: int) -> bool:
    """Whether the within-file pairs alone condemn many links that stand clear of their runners-up.

    This is the only sign of twins that outscore every link, since at their scores there are no runners-up to count.
    """
    disputed = (by_runners_up.probabilities > _CLEAR_MATCH) & (by_both_kinds.probabilities < _EVEN_ODDS)
    return bool(by_both_kinds.counts[disputed].sum() > smaller_file / _RECORDS_PER_DISPUTED_LINK)


def _false_share_of_certain(counts: Floats, namesakes: float, scorer: Scorer) -> float:
    return float(min(1, namesakes / max(counts[first_certain_bin(scorer) :].sum(), 1)))


def _held_under_fallback(calibration: Calibration, scorer: Scorer, namesakes: float) -> Calibration:
    """The fixed curve, lowered by the estimate wherever that is lower and the score is not certain.

    A certain score is doubted only for the `namesakes` that are expected to reach one.
    """
    score_per_log_odds = (scorer.certain_score - scorer.fallback_threshold) / _FALLBACK_LOG_ODDS_AT_CERTAIN_SCORE
    fallback = 1 / (1 + np.exp((scorer.fallback_threshold - BIN_CENTRES) / score_per_log_odds))
    if_certain = 1 - _false_share_of_certain(calibration.counts, namesakes, scorer)
    estimate = np.where(scorer.certain_score <= BIN_CENTRES, 1, calibration.probabilities).clip(max=if_certain)
    return Calibration(calibration.counts, np.minimum(fallback, estimate), Basis.TOO_LITTLE_DATA)
