"""The tables of Hamming LSH.

A table samples a few bit positions. A record's key in it is its bits at those positions, and the records with one key
make a bucket. Two records meet if they share a bucket in any table. `lsh_plan` chooses tables and `lsh` searches them.
"""

from dataclasses import dataclass, replace

import numpy as np

from pprl.core.arrays import Filters, Flags, Integers, in_parallel, jit_no_alloc, spans
from pprl.core.machine.simd import LANES, load, minimum, splat, store, transpose

LSH_COUNTER_BYTES = 256 << 20
"""What a search may hold for sorting, however few the records: a table has a counter for every possible key."""

LARGEST_BUCKET = 1024
"""A bucket with more records than this from each side is oversized, and is cut into slices. Set by trial."""

_CENSUS_RECORDS = 1 << 15
"""Bucket sizes are estimated from this many records. Files are in order of a hash, so the first are a fair sample."""
_CHANCE_COUNT = 4
"""The most records of the census that can share a key by chance, however large the file is that they stand for."""
_RECORDS_PER_TASK = 1 << 14


@dataclass(frozen=True)
class LshTables:
    positions: Integers
    """A row of bit positions for each table."""
    cost: float = 0
    """What the tables cost, in pairs that an exhaustive search would compare in the same time."""
    oversized_buckets: tuple[dict[int, int], ...] = ()
    """For each table, the keys of its oversized buckets, and the number of slices to cut each into."""

    def with_oversized_buckets(self, left: Filters, right: Filters) -> "LshTables":
        """These tables, with the buckets that are oversized for these two files.

        They are found before the search, so that they are the same however it is shared out.
        """
        left_tables = _large_buckets(left, self.positions)
        right_tables = _large_buckets(right, self.positions)
        return replace(self, oversized_buckets=tuple(map(_slices_needed, left_tables, right_tables)))

    def meets(self, differences: Filters) -> Flags:
        """Whether pairs share a bucket in any table, given the XOR of their filters."""
        return first_meeting(differences, self.positions) < len(self.positions)


def _large_buckets(filters: Filters, positions: Integers) -> list[dict[int, float]]:
    """For each table, the estimated size of each bucket that holds too many of these filters, by its key."""
    census = filters[:_CENSUS_RECORDS]
    most_in_census = max(_CHANCE_COUNT, LARGEST_BUCKET * len(census) // len(filters))
    scale = len(filters) / len(census)
    sizes = []
    for table_keys in keys_of(census.view(np.uint32), positions, 1):
        keys, counts = np.unique(table_keys, return_counts=True)
        large = counts > most_in_census
        sizes.append(dict(zip(keys[large].tolist(), counts[large] * scale, strict=True)))
    return sizes


def _slices_needed(left_sizes: dict[int, float], right_sizes: dict[int, float]) -> dict[int, int]:
    """The number of slices for each oversized bucket.

    A bucket that is large on one side only stays whole, since its pairs grow no faster than that side.
    """
    return {
        key: int(min(left_sizes[key], right_sizes[key]) // LARGEST_BUCKET) + 1
        for key in left_sizes.keys() & right_sizes.keys()
    }


def first_meeting(differences: Filters, positions: Integers) -> Integers:
    """For each XOR of two filters, the first table in which they share a bucket, or else the number of tables."""
    tables = np.empty(len(differences), np.int32)
    _fill_first_meetings(differences, positions, tables)
    return tables


def keys_of(words: Integers, positions: Integers, threads: int) -> Integers:
    """A row for each table, with the key of each filter. The filters come as 32-bit words."""
    # Keys are written a whole vector at a time, so each row has room for one to overhang.
    keys = np.empty((len(positions), len(words) + LANES), np.uint32)

    def fill(span: slice) -> None:
        panel = np.empty(LANES * words.shape[1], np.uint32)
        starts = np.empty(LANES, np.int64)
        _fill_keys(words, span.start, span.stop, positions, keys, panel, starts)

    in_parallel(fill, spans(len(words), _RECORDS_PER_TASK), threads)
    return keys[:, : len(words)]


@jit_no_alloc
def _fill_first_meetings(differences: Filters, positions: Integers, tables: Integers) -> None:
    for pair in range(len(differences)):
        tables[pair] = len(positions)
        for table in range(len(positions)):
            for position in positions[table]:
                word = differences[pair, position >> 6]
                if word >> np.uint64(position & 63) & np.uint64(1):
                    break
            else:
                tables[pair] = table
                break


@jit_no_alloc
def _fill_keys(
    words: Integers, first: int, end: int, positions: Integers, keys: Integers, panel: Integers, starts: Integers
) -> None:
    """Write each filter's key in each table.

    Sixteen filters at a time are copied word-major into `panel`, where one load gives the same word of them all.
    """
    width = words.shape[1]
    for start in range(first, end, LANES):
        for lane in range(LANES):
            starts[lane] = min(start + lane, end - 1) * width
        for word in range(0, width, LANES):
            transpose(words, starts, word, panel, word * LANES)
        for table in range(len(positions)):
            key = splat(0)
            for position in positions[table]:
                masked = load(panel, (position >> 5) * LANES) & splat(1 << (position & 31))
                key = key + key + minimum(masked, splat(1))  # shift left, and append the bit
            store(keys, table * keys.shape[1] + start, key)
