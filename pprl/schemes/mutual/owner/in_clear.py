"""Count common match-keys in the clear: among an owner's own people, and between the files of a trial run."""

from collections.abc import Callable

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.owner.key_groups import KeyGroups, for_each_key, pairs_across_files, pairs_within_file
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.owner.sample import size_and_rate
from pprl.schemes.match_keys.vectors import ComparisonTable, NonMatches
from pprl.schemes.mutual.counts import count_by_kind
from pprl.schemes.mutual.layout import MutualLayout


def count_across_files(
    layout: MutualLayout, rows: ClearRows, persons: Integers, files: Integers, individuals: Integers
) -> ComparisonTable:
    """What the unit would learn from these files. The arguments are those of `compare_across_files`."""
    return _count(layout, rows, persons, lambda groups: pairs_across_files(groups, individuals, files))


def own_non_matches(layout: MutualLayout, rows: ClearRows, individuals: Integers, *, padded: bool) -> NonMatches:
    """The counts of the pairs of a file's people who share a match-key's value with nobody else.

    The vectors are sorted, so they say no more than a histogram does.
    """
    vectors = _count(layout, rows, individuals, lambda groups: pairs_within_file(groups, individuals, 2)).vectors
    size, rate = size_and_rate(len(vectors), int(np.count_nonzero(np.bincount(individuals))), padded=padded)
    evenly_spread = (2 * np.arange(size) + 1) * len(vectors) // max(2 * size, 1)
    return NonMatches(vectors[np.lexsort(vectors.T)[evenly_spread]], rate)


def _count(
    layout: MutualLayout, rows: ClearRows, persons: Integers, pair_rows: Callable[[KeyGroups], Pairs]
) -> ComparisonTable:
    def codes_of(key: int, groups: KeyGroups) -> Integers:
        pairs = pair_rows(groups)
        return Pairs(persons[pairs.left], persons[pairs.right]).ordered().codes()

    of_keys = for_each_key(rows.under(layout.keyed), codes_of)
    return count_by_kind([np.concatenate(of_keys[span]) for span in layout.kind_spans])
