"""Each record's list of its best partners, which every kind of search fills.

An entry of a list is one int64: the pair's Dice value in the high half, and the partner's row, inverted, in the low
half. The larger entry is thus the better one, and a tie goes to the lower row, so a list does not depend on the order
in which its pairs were met. A list descends, and ends in zeros where it is not full.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Filters, Index, Integers, inlined, jit_no_alloc
from pprl.core.machine.simd import count_bits

ONE = 1 << 16
"""Dice values are fixed-point numbers in a search, and this is 1."""

BLOCK_WORDS = 8
"""Filters must be padded to whole blocks of this many 64-bit words: 512 bits, or one cache line."""

# The columns of `TopK.state`.
FLOOR = 0
BIT_COUNTS = 1

_ROW_BITS = 32
_ROW_MASK = (1 << _ROW_BITS) - 1
# Two bit counts share a 32-bit word. No filter is long enough to overflow either.
_COUNT_BITS = 16
_COUNT_MASK = (1 << _COUNT_BITS) - 1
_UNREACHABLE = ONE + 1


class TopK(NamedTuple):
    """The filters on one side of a search, and the best partners that each has met so far.

    A named tuple, because compiled code can take one as an argument.
    """

    words: Integers
    """The filters as 32-bit words."""
    state: Integers
    """For each record, the Dice value that a new partner needs (`FLOOR`), and how many bits it sets (`BIT_COUNTS`)."""
    best: Integers
    """For each record, its list of entries."""

    @classmethod
    def of(cls, filters: Filters, keep: int, threshold: float) -> "TopK":
        """Empty lists with room for `keep` partners. With `keep` at zero, this side only supplies partners."""
        if filters.shape[1] % BLOCK_WORDS:
            raise ValueError("filters must be padded to whole blocks")
        # A pair with nothing in common is never listed, whatever the threshold.
        floor = max(1, int(threshold * ONE)) if keep else _UNREACHABLE
        state = np.empty((len(filters), 2), np.uint32)
        _fill_state(filters, state, floor)
        return cls(filters.view(np.uint32), state, np.zeros((len(filters), keep), np.int64))


def partners_in(entries: Integers) -> Integers:
    """The row of each entry's partner, or -1 for an empty place."""
    return np.where(entries > 0, _ROW_MASK - (entries & _ROW_MASK), -1)


def dice_in(entries: Integers) -> Integers:
    """Each entry's Dice value as a multiple of 1 / `ONE`, or zero for an empty place."""
    return entries >> _ROW_BITS


def shifted(entries: Integers, offset: int) -> Integers:
    """The entries with `offset` added to each partner's row."""
    return np.where(entries > 0, entries - offset, 0)  # less, since rows are held inverted


def merged(lists: Sequence[Integers], keep: int) -> Integers:
    """Each record's best `keep` entries from several searches that met different partners."""
    return np.sort(np.hstack(lists))[:, ::-1][:, :keep]


@inlined
def partner_of(entry: int) -> int:
    """The row of the partner in an entry that is not empty. It is `partners_in` for compiled code."""
    return _ROW_MASK - (entry & _ROW_MASK)


@inlined
def bits_in_all(bit_counts: int) -> int:
    return bit_counts >> _COUNT_BITS


@inlined
def bits_in_second_half(bit_counts: int) -> int:
    return bit_counts & _COUNT_MASK


@inlined
def push(state: Integers, best: Integers, record: Index, partner: Index, dice: Index) -> None:
    """Put a partner on a record's list, if it is good enough and not there yet."""
    if dice < state[record, FLOOR]:
        return
    entry = dice << _ROW_BITS | (_ROW_MASK - partner)
    last = best.shape[1] - 1
    place = last + 1
    while place and best[record, place - 1] < entry:
        place -= 1
    if place > last:
        return
    if place and best[record, place - 1] == entry:  # a pair can meet in several tables or blocks
        return
    for later in range(last, place, -1):
        best[record, later] = best[record, later - 1]
    best[record, place] = entry
    # Once the list is full, its last entry is the one to beat.
    state[record, FLOOR] = max(np.int64(state[record, FLOOR]), best[record, last] >> _ROW_BITS)


@jit_no_alloc
def _fill_state(filters: Filters, state: Integers, floor: int) -> None:
    half = filters.shape[1] // BLOCK_WORDS // 2 * BLOCK_WORDS  # in whole blocks, as the kernel counts it
    for row in range(len(filters)):
        in_first_half = in_second_half = 0
        for word in range(half):
            in_first_half += count_bits(filters[row, word])
        for word in range(half, filters.shape[1]):
            in_second_half += count_bits(filters[row, word])
        state[row, FLOOR] = floor
        state[row, BIT_COUNTS] = (in_first_half + in_second_half) << _COUNT_BITS | in_second_half
