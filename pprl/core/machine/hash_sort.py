"""Sort words whose high bits look random, as those of hashes and tags do.

Such words fill buckets evenly, so three passes of a radix sort leave only a few of them out of place. That takes a
quarter of the CPU time of a general sort.
"""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, inlined, jit_no_alloc
from pprl.core.columns import ascending

_WORD_BITS = 64
_MOST_COARSE_BITS = 8
"""The first pass writes to main memory, and slows down if it writes to more places at once than these bits name."""
_BUCKET_BITS = 12
"""The first pass aims at buckets of two to this power words, which stay in a core's cache for the other passes."""
_FINE_BITS = 10
"""The bits that each of the two passes within a bucket sorts by."""
_MOST_MOVES_PER_WORD = 4
"""Words that need more moves after the three passes are not random, and are left to a general sort."""


def ascending_hashes(words: Integers) -> Integers:
    """A sorted copy of some unsigned 64-bit words. Any words get the right order, and random ones get it quickly."""
    coarse_bits = min(max(len(words).bit_length() - _BUCKET_BITS, 1), _MOST_COARSE_BITS)
    ends = np.empty(1 << coarse_bits, np.uint64)
    in_order = np.empty(len(words), np.uint64)
    _distribute(np.ascontiguousarray(words), _WORD_BITS - coarse_bits, ends, in_order)

    scratch = np.empty(np.diff(ends, prepend=np.uint64(0)).max(), np.uint64)
    is_sorted = _sort_buckets(in_order, ends, _WORD_BITS - coarse_bits, np.empty(1 << _FINE_BITS, np.uint64), scratch)
    return in_order if is_sorted else ascending(words)


def places_of_repeats(words: Integers) -> Integers:
    """The places of the words that occur twice or more, in ascending order. This is quick where few do."""
    in_order = ascending_hashes(words)
    twice = pl.Series(in_order[1:][in_order[1:] == in_order[:-1]])
    return pl.Series(words).is_in(twice.implode()).arg_true().to_numpy()


@jit_no_alloc
def _distribute(words: Integers, lowest_bit: int, ends: Integers, distributed: Integers) -> None:
    """Order the words by the bits from `lowest_bit` up that number a bucket, and note where each bucket ends.

    The words of one bucket keep their order.
    """
    shift = np.uint64(lowest_bit)
    mask = np.uint64(len(ends) - 1)
    for bucket in range(len(ends)):
        ends[bucket] = 0
    for word in words:
        ends[word >> shift & mask] += np.uint64(1)
    start = np.uint64(0)
    for bucket in range(len(ends)):
        size = ends[bucket]
        ends[bucket] = start
        start += size
    for word in words:
        distributed[ends[word >> shift & mask]] = word
        ends[word >> shift & mask] += np.uint64(1)


@jit_no_alloc
def _sort_buckets(words: Integers, ends: Integers, unsorted_bits: int, fine_ends: Integers, scratch: Integers) -> bool:
    """Sort each bucket in place. Returns False if that was given up."""
    start = 0
    for end in ends:
        bucket = words[start : np.int64(end)]
        halfway = scratch[: len(bucket)]
        _distribute(bucket, unsorted_bits - 2 * _FINE_BITS, fine_ends, halfway)
        _distribute(halfway, unsorted_bits - _FINE_BITS, fine_ends, bucket)
        if not _sort_by_insertion(bucket):
            return False
        start += len(bucket)
    return True


@inlined
def _sort_by_insertion(words: Integers) -> bool:
    moves_left = _MOST_MOVES_PER_WORD * len(words)
    for unsorted in range(1, len(words)):
        word = words[unsorted]
        place = unsorted
        while place > 0 and words[place - 1] > word:
            words[place] = words[place - 1]
            place -= 1
        words[place] = word
        moves_left -= unsorted - place
        if moves_left < 0:
            return False
    return True
