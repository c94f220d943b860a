"""Compare rows in the clear. The masks of two entries with one tag cancel, so these are the vectors of the protocol."""

import numpy as np

from pprl.core.arrays import Filters, Integers, in_parallel, jit_no_alloc, spans
from pprl.core.columns import ascending, starts_of_runs
from pprl.core.machine.hash_sort import places_of_repeats
from pprl.core.machine.simd import count_bits, prefetch
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import LOOK_AHEAD
from pprl.schemes.match_keys.best_rows import of_best_rows
from pprl.schemes.match_keys.layout import FILTER_BITS
from pprl.schemes.match_keys.owner.key_groups import for_each_key, pairs_across_files, pairs_within_file
from pprl.schemes.match_keys.owner.rows import MISSING, ClearRows, TermColumns
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS, ComparisonTable, Vectors

_PAIRS_PER_TASK = 1 << 16
_NUMBERS_PER_CACHE_LINE = 16


def compare_across_files(
    rows: ClearRows, persons: Integers, files: Integers, individuals: Integers | None = None
) -> ComparisonTable:
    """What the unit would learn from these files. Their rows follow each other, and no person is in two.

    Rows of one file with the same number among `individuals` do not spoil each other's match-keys. By default they are
    those of one person.
    """
    counted_as = persons if individuals is None else individuals
    found = for_each_key(rows, lambda key, groups: pairs_across_files(groups, counted_as, files).codes())
    return compare_pairs_of_rows(rows, persons, found)


def compare_within_file(rows: ClearRows, persons: Integers, most_persons: int = 2) -> ComparisonTable:
    """The persons of one file who share a match-key's value, where at most so many do, and those with equal rows.

    Equal rows count as one towards that limit, so that many copies of a record do not hide each other.
    """
    copies = _copies(rows)
    counted_as = persons.copy()
    counted_as[copies.right] = persons[copies.left]
    found = for_each_key(rows, lambda key, groups: pairs_within_file(groups, counted_as, most_persons).codes())
    found.append(copies.codes())
    table = compare_pairs_of_rows(rows, persons, found)
    return table[table.pairs.left != table.pairs.right]


def _copies(rows: ClearRows) -> Pairs:
    """Each row that equals an earlier one, on the right of the first such."""
    digests = rows.digests
    repeated = places_of_repeats(digests).astype(np.int32)
    _, firsts, distinct_of_row = np.unique(digests[repeated], return_index=True, return_inverse=True)
    pairs: Pairs = Pairs(repeated[firsts][distinct_of_row], repeated)
    return pairs[pairs.left != pairs.right]


def compare_pairs_of_rows(rows: ClearRows, persons: Integers, codes_of_keys: list[Integers]) -> ComparisonTable:
    """The table of persons, from the codes of each match-key's pairs of rows. It empties that list to save memory."""
    codes = np.concatenate(codes_of_keys)
    codes_of_keys.clear()
    codes = ascending(codes)
    firsts = starts_of_runs(codes)
    shared_keys = np.diff(firsts, append=len(codes))
    pairs: Pairs = Pairs((codes[firsts] >> 32).astype(np.int32), codes[firsts].astype(np.int32))
    del codes
    vectors = compare_rows(rows, pairs)
    vectors[:, -1] = shared_keys.clip(max=MOST_SHARED_TAGS)
    return of_best_rows(rows.layout, Pairs(persons[pairs.left], persons[pairs.right]), vectors)


def compare_rows(rows: ClearRows, pairs: Pairs) -> Vectors:
    """A vector for each pair of rows, with no shared tag counted."""
    tests = rows.columns_of([test.term for test in rows.layout.tests])
    vectors = np.zeros((len(pairs), rows.layout.vector_bytes), np.uint8)

    def compare_span(span: slice) -> None:
        _compare(rows.numbers, rows.filters, tests, pairs.left[span], pairs.right[span], vectors[span])

    in_parallel(compare_span, spans(len(pairs), _PAIRS_PER_TASK))
    return vectors


@jit_no_alloc
def _compare(
    numbers: Integers, filters: Filters, tests: TermColumns, left: Integers, right: Integers, vectors: Vectors
) -> None:
    fuzzy_fields = filters.shape[1]
    for pair in range(len(left)):
        ahead = np.int64(right[min(pair + LOOK_AHEAD, len(left) - 1)])
        prefetch(filters, ahead * fuzzy_fields)
        for column in range(0, numbers.shape[1], _NUMBERS_PER_CACHE_LINE):
            prefetch(numbers, ahead * numbers.shape[1] + column)

        one = left[pair]
        other = right[pair]
        for field in range(fuzzy_fields):
            if filters[one, field] and filters[other, field]:
                vectors[pair, field] = FILTER_BITS - count_bits(filters[one, field] ^ filters[other, field])
        for test in range(len(tests.first)):
            first = numbers[one, tests.first[test]]
            second = numbers[one, tests.second[test]]
            other_first = numbers[other, tests.first[test]]
            other_second = numbers[other, tests.second[test]]
            as_they_are = (first == other_first) & (second == other_second)
            crosswise = (first == other_second) & (second == other_first)
            is_whole = (first != MISSING) & (second != MISSING)
            vectors[pair, fuzzy_fields + test] = is_whole & (as_they_are | crosswise)
