"""Rescoring that discounts common tokens without knowing any token.

A big town or the name John sets the same bits in many filters, which shows as a direction of high variance.
Scaling each direction by (variance + ridge) ** -0.5 leaves what is particular to a record. That differs from the
plain dot product only along the strongest directions, so it is a popcount less a short dot product.

A model holds "table", which projects a filter on those directions; "discounts", the weight of each direction in the
short dot product; and, once it has scored, "usual", the median norm of a whitened filter. Where owners differ in
their fields, "usual of owners" has that median for each owner, taken over all who fill as much.
"""

import math
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Filters, Floats, Index, Integers, in_parallel, inlined, jit_no_alloc, spans, unpack
from pprl.core.machine.simd import CACHE_LINE_BYTES, count_bits, prefetch
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import LOOK_AHEAD, Model, score_in_parallel

SAMPLE_RECORDS = 20_000
"""The records to learn from. Set by trial."""

_DIRECTIONS_BY_MOST_RECORDS = {12_000: 1024, 100_000: 384, 300_000: 192, math.inf: 128}
"""A direction costs a byte for each record and a product for each pair, so larger jobs keep fewer. Set by trial."""
_TINY_VARIANCE = 1e-6
"""Keeps divisors above zero where the filters do not vary."""
_LARGEST_PROJECTION = 127
"""The largest projection, since each is stored in a signed byte."""
_DEVIATIONS_COVERED = 10
"""The range of a projection's byte, in standard deviations. The few projections beyond it are clipped."""
_TABLE_PRECISION = 32
"""The table is this much finer than the byte, so that its rounding errors add up to little."""
_OVER_FULL = 1.01
"""Stands for 1 in a filter's share of empty bits, so that a full filter does not divide by zero."""
_USUAL_OF_OWNERS = "usual of owners"
_RECORDS_PER_BATCH = 4096
_LINES_PREFETCHED = 2
"""The cache lines to fetch ahead: those of a filter of 1,024 bits, or of 128 projections."""
_WORDS_PER_LINE = CACHE_LINE_BYTES // 8


def learn_whitening(sample: Filters, length: int, records: int) -> Model:
    """The model for a linkage of so many `records`.

    The sample should hold one record of each person, since one who counted twice would pass for a common token.
    """
    variances, directions = _principal_directions(sample, length)
    # Few records cannot tell a common token from a match, so the ridge grows until it leaves them alone.
    bits_per_record = length / max(len(sample), 1)
    ridge = np.median(variances) + variances.mean() * bits_per_record**2 + _TINY_VARIANCE
    affordable = next(count for most, count in _DIRECTIONS_BY_MOST_RECORDS.items() if records <= most)
    kept = min(length - 1, affordable)
    # The strongest direction that is left out, and all weaker ones, keep their full weight.
    discounts = 1 - (variances[kept] + ridge) / (variances[:kept] + ridge)
    # A direction that sums to zero projects a filter as it would the centred filter.
    directions = directions[:, :kept] - directions[:, :kept].mean(axis=0)

    deviations = np.sqrt(variances[:kept] + variances.mean() + _TINY_VARIANCE)
    longest_centred_filter = length**0.5 / 2
    steps = np.minimum(_DEVIATIONS_COVERED * deviations, longest_centred_filter) / _LARGEST_PROJECTION
    return {
        "table": _projection_table(directions / steps * _TABLE_PRECISION, padded_length=64 * sample.shape[1]),
        "discounts": (discounts * steps**2).astype(np.float32),
    }


def _principal_directions(sample: Filters, length: int) -> tuple[Floats, Floats]:
    """Variances from the largest down, and a column for each one's direction. Each filter is centred on its mean."""
    moments = np.zeros((length, length))
    for span in spans(len(sample), _RECORDS_PER_BATCH):
        bits = unpack(sample[span], length).astype(np.float32)
        moments += bits.T @ bits
    moments /= max(len(sample), 1)
    # Centring the columns and then the rows does the same as centring every filter.
    moments -= moments.mean(axis=0)
    moments -= moments.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(moments.astype(np.float32))
    return variances[::-1].clip(0), directions[:, ::-1]


def _projection_table(directions: Floats, padded_length: int) -> Integers:
    """For each nibble of a filter and each of its sixteen values, what that adds to each projection.

    Whole numbers make the sum exact, in any order.
    """
    length, kept = directions.shape
    by_nibble = np.pad(directions, ((0, padded_length - length), (0, 0))).reshape(-1, 4, kept)
    bits_of_value = np.arange(16)[:, None] >> np.arange(4) & 1
    return np.asarray(np.rint(bits_of_value @ by_nibble), np.int16)


class OwnersFill(NamedTuple):
    owner_of_row: Integers
    shares: Floats
    """For each owner, how much of the schema it fills."""


class WhitenedCosine:
    """The cosine of two whitened filters, lowered where neither holds as much as a usual record does."""

    name = "whitened cosine"
    certain_score = 0.8
    fallback_threshold = 0.6
    own_probabilities = None

    def __init__(self, filters: Filters, length: int, model: Model, owners: OwnersFill | None = None) -> None:
        self._filters = filters
        self._length = length
        self._discounts = model["discounts"]
        self._projections, self._norms = _projections_and_norms(filters, length, model)
        # A restored model brings its usual norm, so that a pair's score does not depend on the other records.
        self.model = {"usual": _usual_norm(self._norms), **model}
        if owners and "usual" not in model and len(set(owners.shares)) > 1:
            share_of_row = owners.shares[owners.owner_of_row]
            usuals = [_usual_norm(self._norms[share_of_row == share]) for share in owners.shares]
            self.model[_USUAL_OF_OWNERS] = np.array(usuals, np.float32)
        self._usuals = np.array([self.model["usual"]], np.float32)
        if owners and _USUAL_OF_OWNERS in self.model:
            self._usuals = self.model[_USUAL_OF_OWNERS][owners.owner_of_row]

    def __call__(self, pairs: Pairs) -> Floats:
        def fill(left: Integers, right: Integers, scores: Floats) -> None:
            _fill_scores(
                self._filters,
                self._length,
                self._projections,
                self._discounts,
                self._norms,
                self._usuals,
                left,
                right,
                scores,
            )

        return score_in_parallel(pairs, fill)


def _projections_and_norms(filters: Filters, length: int, model: Model) -> tuple[Integers, Floats]:
    table, discounts = model["table"], model["discounts"]
    projections = np.empty((len(filters), len(discounts)), np.int8)
    norms = np.empty(len(filters), np.float32)

    def fill(span: slice) -> None:
        sums = np.empty(len(discounts), np.int16)
        _fill_projections(filters[span].view(np.uint16), table, sums, projections[span])
        _fill_norms(filters[span], length, projections[span], discounts, norms[span])

    in_parallel(fill, spans(len(filters), _RECORDS_PER_BATCH))
    return projections, norms


def _usual_norm(norms: Floats) -> Floats:
    return np.array(np.median(norms[norms > 0]) if norms.any() else 1)


@jit_no_alloc
def _fill_projections(filters: Integers, table: Integers, sums: Integers, projections: Integers) -> None:
    """Project each filter. The filters come as 16-bit words, so that each pass over the sums adds four nibbles."""
    for row in range(len(filters)):
        sums[:] = _TABLE_PRECISION // 2  # so that the division below rounds to the nearest
        for word in range(filters.shape[1]):
            bits = filters[row, word]
            nibble = 4 * word
            first = table[nibble, bits & 15]
            second = table[nibble + 1, bits >> 4 & 15]
            third = table[nibble + 2, bits >> 8 & 15]
            fourth = table[nibble + 3, bits >> 12]
            for direction in range(len(sums)):
                sums[direction] += first[direction] + second[direction] + third[direction] + fourth[direction]
        for direction in range(len(sums)):
            rounded = sums[direction] // _TABLE_PRECISION
            projections[row, direction] = min(_LARGEST_PROJECTION, max(-_LARGEST_PROJECTION, rounded))


@jit_no_alloc
def _fill_norms(filters: Filters, length: int, projections: Integers, discounts: Floats, norms: Floats) -> None:
    for row in range(len(filters)):
        norms[row] = np.sqrt(max(0.0, _whitened_dot(filters, length, projections, discounts, row, row)))


@inlined
def _scale(norm: float, usual: float, fuller_norm: float, fuller_usual: float) -> float:
    """What a dot product is divided by. The second record's owner has the same fields as the first's, or more."""
    if fuller_usual > usual:  # what only one owner can hold is no difference between the two records
        fuller_norm = min(fuller_norm, max(norm, usual))
    # The larger norm counts as at least the usual one: two records that say little must not score as a sure match.
    return min(norm, fuller_norm) * max(norm, fuller_norm, usual)


@jit_no_alloc
def _fill_scores(
    filters: Filters,
    length: int,
    projections: Integers,
    discounts: Floats,
    norms: Floats,
    usuals: Floats,
    left: Integers,
    right: Integers,
    scores: Floats,
) -> None:
    """Write each pair's score. `usuals` has the usual norm of each filter's owner, or just one that holds for all."""
    for pair in range(len(left)):
        ahead = min(pair + LOOK_AHEAD, len(left) - 1)
        for row in (np.int64(left[ahead]), np.int64(right[ahead])):
            for line in range(_LINES_PREFETCHED):
                prefetch(filters, row * filters.shape[1] + _WORDS_PER_LINE * line)
                prefetch(projections, row * projections.shape[1] + CACHE_LINE_BYTES * line)
        one, other = np.int64(left[pair]), np.int64(right[pair])
        if len(usuals) == 1:
            scale = _scale(norms[one], usuals[0], norms[other], usuals[0])
        elif usuals[one] < usuals[other]:
            scale = _scale(norms[one], usuals[one], norms[other], usuals[other])
        else:
            scale = _scale(norms[other], usuals[other], norms[one], usuals[one])
        dot = _whitened_dot(filters, length, projections, discounts, one, other)
        scores[pair] = min(1.0, dot / scale) if dot > 0 and scale > 0 else 0.0


@jit_no_alloc
def _whitened_dot(
    filters: Filters, length: int, projections: Integers, discounts: Floats, one: Index, other: Index
) -> float:
    common = set_in_one = set_in_other = 0
    for word in range(filters.shape[1]):
        common += count_bits(filters[one, word] & filters[other, word])
        set_in_one += count_bits(filters[one, word])
        set_in_other += count_bits(filters[other, word])
    discount = np.float32(0)
    for direction in range(len(discounts)):
        discount += (
            discounts[direction] * np.float32(projections[one, direction]) * np.float32(projections[other, direction])
        )
    whitened = common - set_in_one * set_in_other / length - discount
    # A token sets fewer new bits in a full filter than in a sparse one; dividing by the empty share undoes that.
    empty_shares = (_OVER_FULL - set_in_one / length) * (_OVER_FULL - set_in_other / length)
    return float(whitened / empty_shares)
