"""Compare every pair, on all cores."""

import math
from collections.abc import Callable

import numpy as np

from pprl.core.arrays import cores, in_parallel
from pprl.schemes.filters.unit.search.kernel import Scratch, compare
from pprl.schemes.filters.unit.search.topk import TopK

_PAIRS_PER_TILE = 1 << 27
"""About what a thread compares in one turn. Progress is reported between turns. Set by trial."""
_PARTS_PER_THREAD_WITHIN_A_FILE = 4
"""A tile of one part against itself wastes half its work, so a file that meets itself is cut finer."""


def search_all(
    left: TopK, right: TopK, threads: int | None = None, advance: Callable[[float], None] = lambda done: None
) -> int:
    """Fill both sides' lists, and return the number of pairs. One side given twice is searched within itself."""
    threads = threads or cores()
    same = left is right
    left_size, right_size = len(left.words), len(right.words)
    parts = _count_parts(left_size * right_size, same, threads)
    left_parts = np.array_split(np.arange(left_size, dtype=np.int32), parts)
    right_parts = np.array_split(np.arange(right_size, dtype=np.int32), parts)

    def compare_tile(tile: tuple[int, int]) -> None:
        left_part, right_part = tile
        compare(left, left_parts[left_part], right, right_parts[right_part], same, Scratch.of(right))

    for turn in range(parts):
        # The tiles of one turn share no record, so their threads never write to the same list.
        tiles = [(part, (turn - part) % parts) for part in range(parts)]
        if same:
            tiles = [(left_part, right_part) for left_part, right_part in tiles if left_part <= right_part]
        in_parallel(compare_tile, tiles, threads)
        advance((turn + 1) / parts)
    return left_size * (left_size - 1) // 2 if same else left_size * right_size


def _count_parts(pairs: int, same: bool, threads: int) -> int:
    """The number of parts to cut each side into: a multiple of the threads, so that they share a turn evenly."""
    fewest = _PARTS_PER_THREAD_WITHIN_A_FILE * threads if same else 1
    parts = max(math.isqrt(pairs // _PAIRS_PER_TILE), fewest)
    return math.ceil(parts / threads) * threads
