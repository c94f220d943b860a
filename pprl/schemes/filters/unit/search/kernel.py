"""The Dice kernel: compare two groups of filters and keep each record's best few partners.

The right group is copied word-major into panels of sixteen records, so that one vector holds the same word of all
sixteen. That is done a tile of panels at a time, to stay in the first-level cache. Each word of a left record is then
broadcast against a panel. Four left records go together, so that each load of a panel serves four comparisons.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pprl.core.arrays import Integers, inlined, jit_no_alloc
from pprl.core.machine.simd import (
    CACHE_LINE_BYTES,
    LANES,
    at_least,
    broadcast,
    has_vector_popcount,
    load,
    lowest_bit,
    minimum,
    popcount,
    splat,
    store,
    transpose,
    weighted_popcount,
)
from pprl.schemes.filters.unit.search.topk import (
    BIT_COUNTS,
    BLOCK_WORDS,
    FLOOR,
    ONE,
    TopK,
    bits_in_all,
    bits_in_second_half,
    push,
)

_Vector: TypeAlias = Any
"""A number for each record of a panel. The type exists only in compiled code."""

_TILE = 256
"""The right records that are compared at a time. At 1,024 bits each they take 32 KiB."""
_GROUP = 4
"""The left records that are compared at a time.

`compare` spells them out as a, b, c and d, which keeps their counts in registers.
"""
_BLOCK = 2 * BLOCK_WORDS
"""The length of a block, in 32-bit words."""
_CARRY_SAVE = not has_vector_popcount()
"""Where counting bits is slow, a block's words are first added bit by bit, which leaves five to count of sixteen."""
_EARLY_EXIT_FROM = int(0.72 * ONE)
"""Two half-full filters must be about this alike before their first half alone can rule them out."""

# Where each part of `Scratch.tile_state` starts.
_FLOORS = 0
_SIZES = _TILE
_SECOND_HALVES = 2 * _TILE


class Scratch(NamedTuple):
    """One thread's working memory."""

    panels: Integers
    """The tile's filters."""
    tile_state: Integers
    """The floors of the tile's records, then their bit counts in all, then those of their second halves."""
    common: Integers
    """The bits that each record of a group shares with each record of a panel."""
    starts: Integers
    """Where the filters of the panel that is being copied start."""

    @classmethod
    def of(cls, side: TopK) -> "Scratch":
        return cls(
            panels=_aligned_words(_TILE * side.words.shape[1]),
            tile_state=_aligned_words(_SECOND_HALVES + _TILE),
            common=_aligned_words(_GROUP * LANES),
            starts=np.zeros(LANES, np.int64),
        )


def _aligned_words(count: int) -> Integers:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(count + LANES, np.uint32)
    skipped = -memory.ctypes.data % CACHE_LINE_BYTES // memory.itemsize
    return memory[skipped : skipped + count]


@jit_no_alloc
def compare(left: TopK, left_rows: Integers, right: TopK, right_rows: Integers, same: bool, scratch: Scratch) -> None:
    """Offer every pair of the given rows to the lists of both its records.

    With `same`, both sides are one file and only pairs whose left row is the lower count.
    """
    words, state = left.words, left.state
    panels, tile_state, common = scratch.panels, scratch.tile_state, scratch.common
    width = words.shape[1]
    half = width // _BLOCK // 2 * _BLOCK
    last = len(left_rows) - 1
    for tile in range(0, len(right_rows), _TILE):
        held = min(_TILE, len(right_rows) - tile)
        _fill_tile(right.words, right.state, right_rows, tile, held, scratch)
        for group in range(0, last + 1, _GROUP):
            # A short group repeats its last record, as a short panel does. Their hits are dropped below.
            a = np.int64(left_rows[group])
            b = np.int64(left_rows[min(group + 1, last)])
            c = np.int64(left_rows[min(group + 2, last)])
            d = np.int64(left_rows[min(group + 3, last)])
            bits_a, bits_b = state[a, BIT_COUNTS], state[b, BIT_COUNTS]
            bits_c, bits_d = state[c, BIT_COUNTS], state[d, BIT_COUNTS]
            may_exit = min(state[a, FLOOR], state[b, FLOOR], state[c, FLOOR], state[d, FLOOR]) >= _EARLY_EXIT_FROM
            for start in range(0, held, LANES):
                floors = load(tile_state, _FLOORS + start)
                sizes = load(tile_state, _SIZES + start)
                common_a = common_b = common_c = common_d = splat(0)
                hits = 0  # a bit for each of the 4 x 16 pairs, set if it may belong on a list
                for word in range(0, width, _BLOCK):
                    if may_exit and word == half:
                        second_halves = load(tile_state, _SECOND_HALVES + start)
                        if not (
                            _may_reach_floor(common_a, bits_a, state[a, FLOOR], sizes, second_halves, floors)
                            | _may_reach_floor(common_b, bits_b, state[b, FLOOR], sizes, second_halves, floors)
                            | _may_reach_floor(common_c, bits_c, state[c, FLOOR], sizes, second_halves, floors)
                            | _may_reach_floor(common_d, bits_d, state[d, FLOOR], sizes, second_halves, floors)
                        ):
                            break
                    panel = start * width + word * LANES
                    common_a = common_a + _common_in_block(words, a * width + word, panels, panel)
                    common_b = common_b + _common_in_block(words, b * width + word, panels, panel)
                    common_c = common_c + _common_in_block(words, c * width + word, panels, panel)
                    common_d = common_d + _common_in_block(words, d * width + word, panels, panel)
                else:
                    hits = (
                        _reaches_floor(common_a, bits_in_all(bits_a), state[a, FLOOR], sizes, floors)
                        | _reaches_floor(common_b, bits_in_all(bits_b), state[b, FLOOR], sizes, floors) << LANES
                        | _reaches_floor(common_c, bits_in_all(bits_c), state[c, FLOOR], sizes, floors) << 2 * LANES
                        | _reaches_floor(common_d, bits_in_all(bits_d), state[d, FLOOR], sizes, floors) << 3 * LANES
                    )
                if not hits:
                    continue

                # Hits are rare once the lists have filled, so they are taken one by one.
                store(common, 0, common_a)
                store(common, LANES, common_b)
                store(common, 2 * LANES, common_c)
                store(common, 3 * LANES, common_d)
                while hits:
                    hit = lowest_bit(hits)
                    hits &= hits - 1
                    in_left = group + hit // LANES
                    in_tile = start + hit % LANES
                    if in_left > last or in_tile >= held or not common[hit]:
                        continue
                    left_row = np.int64(left_rows[in_left])
                    right_row = np.int64(right_rows[tile + in_tile])
                    if same and left_row >= right_row:
                        continue
                    total = np.int64(bits_in_all(state[left_row, BIT_COUNTS]) + tile_state[_SIZES + in_tile])
                    dice = 2 * ONE * np.int64(common[hit]) // total
                    push(state, left.best, left_row, right_row, dice)
                    push(right.state, right.best, right_row, left_row, dice)
                    tile_state[_FLOORS + in_tile] = right.state[right_row, FLOOR]


@inlined
def _fill_tile(words: Integers, state: Integers, rows: Integers, first: int, count: int, scratch: Scratch) -> None:
    """Copy the filters and the state of `count` rows, from `rows[first]` on, into the scratch memory."""
    width = words.shape[1]
    for start in range(0, count, LANES):
        for lane in range(LANES):
            row = rows[first + min(start + lane, count - 1)]
            scratch.starts[lane] = np.int64(row) * width
            scratch.tile_state[_FLOORS + start + lane] = state[row, FLOOR]
            scratch.tile_state[_SIZES + start + lane] = bits_in_all(state[row, BIT_COUNTS])
            scratch.tile_state[_SECOND_HALVES + start + lane] = bits_in_second_half(state[row, BIT_COUNTS])
        for word in range(0, width, _BLOCK):
            transpose(words, scratch.starts, word, scratch.panels, start * width + word * LANES)


@inlined
def _reaches_floor(common: _Vector, size: int, floor: int, sizes: _Vector, floors: _Vector) -> Any:
    """A bit for each pair whose Dice value reaches the floor of either record. Multiplied out, to save a division."""
    return at_least(common * splat(2 * ONE), minimum(splat(floor), floors) * (splat(size) + sizes))


@inlined
def _may_reach_floor(
    common: _Vector, bit_counts: int, floor: int, sizes: _Vector, second_halves: _Vector, floors: _Vector
) -> Any:
    """A bit for each pair that may yet reach a floor, once the first half is counted.

    At best, every remaining bit of the sparser filter is shared.
    """
    at_best = common + minimum(splat(bits_in_second_half(bit_counts)), second_halves)
    return _reaches_floor(at_best, bits_in_all(bit_counts), floor, sizes, floors)


@inlined
def _common_in_block(words: Integers, block: int, panels: Integers, panel: int) -> _Vector:
    """How many bits the block at `words[block]` shares with each record's block at `panels[panel]`."""
    if _CARRY_SAVE:
        ones_a, twos_a, fours_a = _add_seven_words(words, block, panels, panel, 0)
        ones_b, twos_b, fours_b = _add_seven_words(words, block, panels, panel, 7)
        ones, carry = _add_bitwise(ones_a, ones_b, _shared(words, block, panels, panel, 14))
        twos, carry = _add_bitwise(twos_a, twos_b, carry)
        fours, eights = _add_bitwise(fours_a, fours_b, carry)
        return weighted_popcount(_shared(words, block, panels, panel, 15), ones, twos, fours, eights)
    total = splat(0)
    for word in range(_BLOCK):
        total = total + popcount(_shared(words, block, panels, panel, word))
    return total


@inlined
def _shared(words: Integers, block: int, panels: Integers, panel: int, word: int) -> _Vector:
    """One word of a left record, ANDed with that word of each record of a panel."""
    return broadcast(words, block + word) & load(panels, panel + word * LANES)


@inlined
def _add_seven_words(words: Integers, block: int, panels: Integers, panel: int, word: int) -> Any:
    """At each bit position, the sum over seven shared words, as its three binary digits (Harley-Seal)."""
    first = _shared(words, block, panels, panel, word)
    second = _shared(words, block, panels, panel, word + 1)
    third = _shared(words, block, panels, panel, word + 2)
    ones, carry_a = _add_bitwise(first, second, third)
    fourth = _shared(words, block, panels, panel, word + 3)
    fifth = _shared(words, block, panels, panel, word + 4)
    ones, carry_b = _add_bitwise(ones, fourth, fifth)
    sixth = _shared(words, block, panels, panel, word + 5)
    seventh = _shared(words, block, panels, panel, word + 6)
    ones, carry_c = _add_bitwise(ones, sixth, seventh)
    twos, fours = _add_bitwise(carry_a, carry_b, carry_c)
    return ones, twos, fours


@inlined
def _add_bitwise(a: _Vector, b: _Vector, c: _Vector) -> tuple[_Vector, _Vector]:
    """A carry-save adder: the sum and the carry of three bits, at every bit position."""
    odd = a ^ b
    return odd ^ c, (a & b) | (odd & c)
