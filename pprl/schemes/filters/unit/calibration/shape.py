"""Tell matches from non-matches by the shape of the histogram alone.

Non-matches form a peak at low scores and fall steeply from it. Matches form a plateau that reaches up to the certain
scores. The knee, where the fall meets the plateau, shows how high the plateau is.

The constants were set by trial.
"""

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.classification.histogram import BINS, ScoreHistogram, first_certain_bin, smoothed
from pprl.linkage.scorer import Scorer

_PLATEAU_CEILING = 4
"""The plateau is at most this many times as high as the near copies lie in the certain bins.

Errors that put many matches just under the certain scores also put some among them. Twins do not.
"""

_CEILING_DEVIATIONS = 3
"""By chance, one bin may hold this many Poisson standard deviations more matches than the ceiling."""

_TAIL_LENGTH = 0.75
"""Below the knee, matches thin out by a factor of e over this share of the width of the certain bins."""

# Smoothing reaches one bin to each side for every so many certain bins, so that it follows the scorer's scale.
_CERTAIN_BINS_PER_SMOOTHED_BIN = 10
_LEAST_SMOOTHING_REACH = 2


def matches_by_shape(histogram: ScoreHistogram, scorer: Scorer) -> Floats:
    """The matches in each bin: every certain pair, the pairs on the plateau, and a falling tail below the knee."""
    first_certain = first_certain_bin(scorer)
    certain_bins = BINS - first_certain
    near_copies_per_bin = histogram.near_copies / certain_bins

    ceiling = _PLATEAU_CEILING * near_copies_per_bin
    matches: Floats = np.minimum(histogram.counts, ceiling + _CEILING_DEVIATIONS * np.sqrt(ceiling))
    matches[first_certain:] = histogram.counts[first_certain:]

    reach = max(_LEAST_SMOOTHING_REACH, certain_bins // _CERTAIN_BINS_PER_SMOOTHED_BIN)
    heights = smoothed(histogram.counts, reach)
    knee = _knee(heights, near_copies_per_bin, scorer)
    matches[:knee] = np.minimum(matches[:knee], tail_of_matches(min(heights[knee], ceiling), knee, scorer))
    return matches


def tail_of_matches(height: float, start: int, scorer: Scorer) -> Floats:
    """The matches in each bin under `start`, where there are `height` of them."""
    certain_bins = BINS - first_certain_bin(scorer)
    return np.asarray(height * np.exp((np.arange(start) - start) / (_TAIL_LENGTH * certain_bins)))


def false_links_by_shape(histogram: ScoreHistogram, scorer: Scorer) -> Floats:
    """The non-matches in each bin."""
    false_links: Floats = (histogram.counts - matches_by_shape(histogram, scorer)).clip(0)
    # Below their peak the non-matches only seem to thin out, because each record lists just its best partners.
    peak = int(np.argmax(false_links))
    false_links[:peak] = np.maximum(false_links[:peak], histogram.counts[:peak])
    return false_links


def _knee(counts: Floats, near_copies_per_bin: float, scorer: Scorer) -> int:
    """The bin that lies furthest, on a log scale, under the line from the non-matches' peak to the certain bins."""
    peak = int(np.argmax(counts[: round(scorer.fallback_threshold * BINS)]))
    heights = np.log1p(counts[peak : first_certain_bin(scorer)])
    chord = np.linspace(heights[0], np.log1p(near_copies_per_bin), len(heights))
    return peak + int(np.argmax(chord - heights))
