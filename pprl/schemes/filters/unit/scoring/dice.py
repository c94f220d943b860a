"""The Dice coefficient of two filters: twice the bits that they share, over the bits of both."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pprl.core.arrays import Filters, Floats, Integers, jit_no_alloc
from pprl.core.machine.simd import count_bits, prefetch
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import LOOK_AHEAD, score_in_parallel


@dataclass(frozen=True)
class Dice:
    filters: Filters

    name = "Dice"
    # Both were set by trial, on half-full filters of people in households.
    certain_score = 0.92
    fallback_threshold = 0.82
    own_probabilities = None

    def __call__(self, pairs: Pairs) -> Floats:
        return score_in_parallel(pairs, partial(_dice, self.filters))


@jit_no_alloc
def _dice(filters: Filters, left: Integers, right: Integers, scores: Floats) -> None:
    width = filters.shape[1]
    for pair in range(len(left)):
        ahead = min(pair + LOOK_AHEAD, len(left) - 1)
        prefetch(filters, np.int64(right[ahead]) * width)
        common = 0
        total = 0
        for word in range(width):
            one = filters[left[pair], word]
            other = filters[right[pair], word]
            common += count_bits(one & other)
            total += count_bits(one) + count_bits(other)
        scores[pair] = 2 * common / max(total, 1)
