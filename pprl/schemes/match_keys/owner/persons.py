"""What an owner learns of its own file in the clear: who is in it twice, and how alike different people are."""

from math import comb, floor, log2

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import NO_PAIRS, Pairs
from pprl.linkage.settings import Settings
from pprl.schemes.match_keys.owner.compare import compare_within_file
from pprl.schemes.match_keys.owner.duplicates import Duplicates, find_duplicates
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.vectors import ComparisonTable, NonMatches

MOST_NON_MATCHES = 100_000
"""A sample of this size holds a few hundred twins, and takes a few megabytes."""

_PAIRS_OF_ONE_KEY = 1_000_000
_LARGEST_GROUP = 16
_SMALLEST_GROUP = 4
"""Duplicates are sought among the persons who share a key's value, in groups of up to a size between these two. It is
as large as keeps the pairs near the number above for each key."""
_DEFAULT_SETTINGS = Settings()


def distinct_rows(rows: ClearRows, persons: Integers) -> Integers:
    """The rows that do not repeat an earlier row of the same person, in order."""
    if len(persons) == persons.max(initial=-1) + 1:
        return np.arange(len(persons))
    digests = rows.digests()
    order = np.lexsort([digests, persons])
    repeats = (np.diff(persons[order]) == 0) & (np.diff(digests[order]) == 0)
    return np.sort(order[np.r_[True, ~repeats]])


def examine_file(
    rows: ClearRows,
    persons: Integers,
    *,
    duplicates: bool,
    padded: bool = False,
    settings: Settings = _DEFAULT_SETTINGS,
    apart: Pairs[InSources] = NO_PAIRS,
    keep_candidates: bool = False,
) -> tuple[Duplicates, NonMatches]:
    """`persons` numbers the rows' IDs from zero. Where `duplicates` are declared, they are sought more widely."""
    count = int(persons.max(initial=-1)) + 1
    largest_group = 2
    if duplicates:
        largest_group = int(np.clip(_PAIRS_OF_ONE_KEY // max(count, 1), _SMALLEST_GROUP, _LARGEST_GROUP))
    table = compare_within_file(rows, persons, largest_group)
    found = find_duplicates(rows, persons, table, settings, apart, keep_candidates=keep_candidates)

    if duplicates:
        table = compare_within_file(rows, found.leaders[persons])
    else:
        table = table[found.leaders[table.pairs.left] != found.leaders[table.pairs.right]]
    individuals = int(np.count_nonzero(found.leaders == np.arange(count)))
    return found, _sample(table, individuals, padded=padded)


def _sample(table: ComparisonTable, persons: int, *, padded: bool) -> NonMatches:
    """The sample's length and the rate together would give away the number of persons, so padding rounds both."""
    rate = min(1, len(table) / max(comb(persons, 2), 1))
    size = min(len(table), MOST_NON_MATCHES)
    if padded and size:
        rate = 2.0 ** round(log2(rate))
        size = 2 ** floor(log2(size))
    vectors = table.vectors[_spread_evenly(table.pairs, size)]
    vectors[:, -1] = 0  # the count of shared keys would show how rare the values are, and nothing uses it
    by_content = np.argsort(vectors.view(f"S{vectors.shape[1]}").ravel())  # the order of the IDs stays with the owner
    return NonMatches(vectors[by_content], rate)


def _spread_evenly(pairs: Pairs[InSources], size: int) -> Integers:
    """The same choice for the same file, so that the same seed gives the same links."""
    return np.arange(size) * len(pairs) // max(size, 1)
