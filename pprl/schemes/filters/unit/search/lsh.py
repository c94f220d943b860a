"""Search with Hamming LSH: sort both sides into each table's buckets, and compare the records of each bucket."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Integers, cores, in_parallel, jit_no_alloc, spans
from pprl.core.machine.simd import LANES, prefetch
from pprl.schemes.filters.unit.search.kernel import Scratch, compare
from pprl.schemes.filters.unit.search.lsh_tables import LSH_COUNTER_BYTES, LshTables, keys_of
from pprl.schemes.filters.unit.search.topk import TopK

_TABLES_PER_PASS = 8
"""One pass over the filters makes the keys of this many tables. More would save passes and take more memory."""
_KEYS_PER_RUN = 32
"""Threads take turns at runs of this many buckets, which shares out the crowded stretches of a table."""
_MOST_PREFETCHED = 256
"""The most records of one bucket to fetch ahead: a tile of the kernel. More would push the first out of the cache."""

# These only mix numbers, to scatter an oversized bucket. Other values would do as well, but would change the links.
_TABLE_STRIDE = 40_503
_ROW_MIXER = 0x2545F4914F6CDD1D
_POORLY_MIXED_BITS = 33
"""The low bits of a product depend only on the low bits of its factors, and are dropped."""
_SLICE_STRIDE = 0x9E3779B1
"""The step between the keys of a bucket's slices. It is odd, so that they all differ."""


class _Buckets(NamedTuple):
    """One side in one table. The bucket of a key is `rows[starts[key] : starts[key + 1]]`."""

    rows: Integers
    starts: Integers


def search_tables(
    left: TopK,
    right: TopK,
    tables: LshTables,
    offsets: tuple[int, int] = (0, 0),
    threads: int | None = None,
    advance: Callable[[float], None] = lambda done: None,
) -> int:
    """Fill both sides' lists from the buckets of each table, and return the number of pairs compared.

    One side given twice is searched within itself. The offsets say where each side starts in its file.
    """
    threads = threads or cores()
    left_offset, right_offset = offsets
    scratches = [Scratch.of(right) for _ in range(threads)]
    compared = 0
    counter_bytes = 2 * np.dtype(np.int32).itemsize << tables.positions.shape[1]  # of one table, on both sides
    for batch in spans(len(tables.positions), max(1, min(_TABLES_PER_PASS, LSH_COUNTER_BYTES // counter_bytes))):
        right_tables = _sort_into_buckets(right, right_offset, tables, batch, threads)
        left_tables = right_tables if left is right else _sort_into_buckets(left, left_offset, tables, batch, threads)
        while right_tables:  # each table is freed once it has been searched
            compared += _search_table(left, left_tables[0], right, right_tables[0], scratches)
            left_tables = left_tables[1:]
            right_tables = right_tables[1:]
        advance(batch.stop / len(tables.positions))
    return compared


def _search_table(
    left: TopK, left_buckets: _Buckets, right: TopK, right_buckets: _Buckets, scratches: list[Scratch]
) -> int:
    """Search one table, and return the number of pairs compared.

    A record is in one bucket of a table, so threads that share out the buckets never write to the same list.
    """
    threads = len(scratches)
    same = left is right

    def compare_share(thread: int) -> int:
        return _compare_buckets(left, *left_buckets, right, *right_buckets, same, threads, thread, scratches[thread])

    return sum(in_parallel(compare_share, range(threads), threads))


def _sort_into_buckets(side: TopK, offset: int, tables: LshTables, batch: slice, threads: int) -> list[_Buckets]:
    """The buckets of each table of the batch."""
    batch_keys = keys_of(side.words, tables.positions[batch], threads)
    key_count = 1 << tables.positions.shape[1]

    def sort(table: int) -> _Buckets:
        keys = batch_keys[table - batch.start]
        if tables.oversized_buckets and tables.oversized_buckets[table]:
            _scatter_oversized(keys, tables.oversized_buckets[table], key_count, table, offset)
        rows = np.empty(len(keys), np.int32)
        starts = np.zeros(key_count + 2, np.int32)
        _counting_sort(keys, rows, starts)
        return _Buckets(rows, starts[:-1])

    return in_parallel(sort, range(batch.start, batch.stop), threads)


def _scatter_oversized(keys: Integers, slices_by_key: dict[int, int], key_count: int, table: int, offset: int) -> None:
    """Change `keys` in place, so that each slice of an oversized bucket joins some other bucket.

    A record's slice depends on its row in the whole file, so it is the same however the search is shared out. It
    also depends on the table, so a pair that one table parts can meet in the next.
    """
    slice_counts = np.ones(key_count, np.uint32)
    slice_counts[list(slices_by_key)] = list(slices_by_key.values())
    moved = np.flatnonzero(slice_counts[keys] > 1)
    file_rows = moved + offset
    mixed = (file_rows + 1) * (file_rows + _TABLE_STRIDE * (table + 1)) * _ROW_MIXER
    slices = (mixed >> _POORLY_MIXED_BITS) % slice_counts[keys[moved]]
    keys[moved] = (keys[moved] + slices * _SLICE_STRIDE) % key_count


@jit_no_alloc
def _counting_sort(keys: Integers, rows: Integers, starts: Integers) -> None:
    """Fill `rows` in order of their keys. `starts` comes as zeros, two more than there are possible keys.

    Counting two places ahead makes `starts[key + 1]` the start of a key's rows. Placing the rows moves it on to
    their end, which is the start of the next key's.
    """
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for row, key in enumerate(keys):
        rows[starts[key + 1]] = row
        starts[key + 1] += 1


@jit_no_alloc
def _prefetch_records(side: TopK, rows: Integers) -> None:
    """Ask for a bucket's records together. They lie all over memory, and this lets the waits overlap."""
    width = side.words.shape[1]
    for row in rows[:_MOST_PREFETCHED]:
        prefetch(side.state, np.int64(row) * side.state.shape[1])
        for word in range(0, width, LANES):
            prefetch(side.words, np.int64(row) * width + word)


@jit_no_alloc
def _compare_buckets(
    left: TopK,
    left_rows: Integers,
    left_starts: Integers,
    right: TopK,
    right_rows: Integers,
    right_starts: Integers,
    same: bool,
    threads: int,
    thread: int,
    scratch: Scratch,
) -> int:
    """Compare one thread's share of a table's buckets, and return the number of pairs."""
    key_count = len(left_starts) - 1
    fewest_for_a_pair = 2 if same else 1
    compared = 0
    for run in range(thread * _KEYS_PER_RUN, key_count, threads * _KEYS_PER_RUN):
        for key in range(run, min(run + _KEYS_PER_RUN, key_count)):
            lefts = left_rows[left_starts[key] : left_starts[key + 1]]
            rights = right_rows[right_starts[key] : right_starts[key + 1]]
            if not len(lefts) or len(rights) < fewest_for_a_pair:
                continue
            _prefetch_records(right, rights)
            _prefetch_records(left, lefts)
            compare(left, lefts, right, rights, same, scratch)
            compared += len(lefts) * (len(lefts) - 1) // 2 if same else len(lefts) * len(rights)
    return compared
