"""What an owner learns of its own file in the clear: who is in it twice, and how alike different people are."""

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import NO_PAIRS, Pairs
from pprl.linkage.settings import Settings
from pprl.schemes.match_keys.owner.compare import compare_within_file
from pprl.schemes.match_keys.owner.duplicates import Duplicates, find_duplicates
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.owner.sample import OwnPairs

_PAIRS_OF_ONE_KEY = 1_000_000
_LARGEST_GROUP = 16
_SMALLEST_GROUP = 4
"""The bounds on the size of a group in which duplicates are sought.

A group is the persons who share a match-key's value. Its limit is as large as keeps each match-key's pairs near
`_PAIRS_OF_ONE_KEY`.
"""
_DEFAULT_SETTINGS = Settings()


def distinct_rows(rows: ClearRows, persons: Integers) -> Integers:
    """The rows that do not repeat an earlier row of the same person, in order."""
    if len(persons) == persons.max(initial=-1) + 1:
        return np.arange(len(persons))
    digests = rows.digests
    order = np.lexsort([digests, persons])
    repeats = (np.diff(persons[order]) == 0) & (np.diff(digests[order]) == 0)
    return np.sort(order[np.r_[True, ~repeats]])


def examine_file(
    rows: ClearRows,
    persons: Integers,
    *,
    duplicates: bool,
    settings: Settings = _DEFAULT_SETTINGS,
    apart: Pairs[InSources] = NO_PAIRS,
    keep_candidates: bool = False,
) -> tuple[Duplicates, OwnPairs]:
    """Find a file's duplicates, and its pairs of different people.

    `persons` numbers the rows' IDs from zero. Where `duplicates` are declared, they are sought more widely.
    """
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
    return found, OwnPairs(rows, table.vectors, individuals)
