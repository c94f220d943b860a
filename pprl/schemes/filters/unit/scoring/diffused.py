"""The score of diffused filters: an estimate of how alike the Bloom filters behind them are.

If a share d of the bits differs before diffusion with t terms, the diffused filters correlate as (1 - 2d) ** t.
That is lost in the noise for unrelated records, which is the point, and can be inverted for anything closer.
"""

import numpy as np

from pprl.core.arrays import Filters, Floats, in_parallel, spans
from pprl.linkage.pairs import Pairs
from pprl.schema.schema import Schema
from pprl.schemes.filters.unit.scoring.dice import Dice

_SIGNIFICANT_DEVIATIONS = 4
"""A filter must be this many standard deviations short of half full before it counts as sparse."""
_FULLEST_USUAL = 0.45
"""A cap on the share of bits that a complete record is expected to set. Set by trial."""
_LEAST_CORRELATION = 1e-9
"""A floor for correlations, since noise can make one negative, and that has no root."""
_RECORDS_PER_BATCH = 1 << 14


class DiffusedSimilarity:
    """Scores 1 for equal, complete records, and 0 where the Bloom filters differ as much as unrelated ones do."""

    name = "similarity behind diffusion"
    certain_score = 0.85
    fallback_threshold = 0.7
    own_probabilities = None

    def __init__(self, filters: Filters, schema: Schema) -> None:
        self._dice = Dice(filters)
        self._length = schema.length
        self._terms = _terms_per_bit(schema)
        # Flipping the bits of both filters scales their correlation by this.
        self._left_by_flipping = (1 - 2 * schema.steps.flip) ** 2
        self._usual_fill = _usual_fill(schema)
        self._bits_set = _count_bits_set(filters)
        self._missing_fill = self._estimate_missing_fill()

    def __call__(self, pairs: Pairs) -> Floats:
        differing_bits = (1 - self._dice(pairs)) * (self._bits_set[pairs.left] + self._bits_set[pairs.right])
        correlation = (1 - 2 * differing_bits / self._length) / self._left_by_flipping
        differing = self._share_differing_before_diffusion(correlation)
        # What both records lack is no sign that they match, so it counts as a difference.
        missing_in_both = np.minimum(self._missing_fill[pairs.left], self._missing_fill[pairs.right])
        differing_if_unrelated = 2 * self._usual_fill * (1 - self._usual_fill)
        scores = 1 - (differing + missing_in_both) / differing_if_unrelated
        return np.asarray(scores.clip(0, 1), np.float32)

    def _share_differing_before_diffusion(self, correlation: Floats) -> Floats:
        return np.asarray((1 - correlation.clip(_LEAST_CORRELATION, 1) ** (1 / self._terms)) / 2)

    def _estimate_missing_fill(self) -> Floats:
        """For each record, how far its Bloom filter falls short of the usual fill.

        A record that lacks many fields diffuses to a filter that is less than half full. That is a correlation with
        the empty filter, and the share of bits that differ from the empty filter is the fill.
        """
        noise = _SIGNIFICANT_DEVIATIONS / self._length**0.5
        correlation = (1 - 2 * self._bits_set / self._length - noise) / self._left_by_flipping**0.5
        fill = self._share_differing_before_diffusion(correlation)
        return np.asarray((self._usual_fill - fill).clip(0))


def _terms_per_bit(schema: Schema) -> int:
    """How many bits of the Bloom filter are XORed into each bit that is sent. Rule 90 and each fold double that."""
    steps = schema.steps
    doublings = steps.fold + 1 if steps.rule_90 else steps.fold
    return steps.diffusion << doublings


def _usual_fill(schema: Schema) -> float:
    """The share of its Bloom filter that a complete record sets."""
    draws_to_fill_half = schema.filter_bits * np.log(2)
    draws = draws_to_fill_half if schema.steps.match_keys else sum(field.bits for field in schema.fields)
    # No float(): a NumPy double widens the float32 arrays that it meets, and the scores depend on that.
    fill: float = min(_FULLEST_USUAL, 1 - np.exp(-draws / schema.filter_bits))
    return fill


def _count_bits_set(filters: Filters) -> Floats:
    counts = np.empty(len(filters), np.float32)

    def fill(span: slice) -> None:
        counts[span] = np.bitwise_count(filters[span]).sum(axis=1)

    in_parallel(fill, spans(len(filters), _RECORDS_PER_BATCH))
    return counts
