"""The greedy one-to-one assignment, which parts ranked pairs into links and runners-up."""

import numpy as np

from pprl.core.arrays import Flags, Integers, jit_no_alloc
from pprl.linkage.pairs import Pairs


def one_to_one(pairs: Pairs) -> Flags:
    """Go through pairs that are ranked best first, and mark those that find both their records still free."""
    chosen = np.zeros(len(pairs), np.bool_)
    if len(pairs):
        last_record = max(pairs.left.max(), pairs.right.max())
        taken = np.zeros(last_record + 1, np.bool_)
        _choose_free_pairs(pairs.left, pairs.right, taken, chosen)
    return chosen


@jit_no_alloc
def _choose_free_pairs(left: Integers, right: Integers, taken: Flags, chosen: Flags) -> None:
    for pair in range(len(left)):
        if not (taken[left[pair]] or taken[right[pair]]):
            chosen[pair] = True
            taken[left[pair]] = True
            taken[right[pair]] = True
