"""From common tags to comparison vectors, which under the mutual profile hold a count for each kind of match-key."""

from collections.abc import Sequence

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS, ComparisonTable


def count_by_kind(codes_of_kinds: Sequence[Integers]) -> ComparisonTable:
    """The table of counts. It takes, for each kind, the `Pairs.codes` of two persons for every tag that they share."""
    counted = [np.unique(codes, return_counts=True) for codes in codes_of_kinds]
    all_codes, _ = np.unique(np.concatenate([codes for codes, _ in counted]), return_counts=True)  # so it sorts
    vectors = np.zeros((len(all_codes), len(counted)), np.uint8)
    for column, (codes, counts) in enumerate(counted):
        vectors[np.searchsorted(all_codes, codes), column] = counts.clip(max=MOST_SHARED_TAGS)
    return ComparisonTable(Pairs((all_codes >> 32).astype(np.int32), all_codes.astype(np.int32)), vectors)
