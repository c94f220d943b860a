"""From the kernel's lists of best partners to pairs."""

import numpy as np

from pprl.core.arrays import Integers, jit_no_alloc
from pprl.linkage.numbering import Numbering
from pprl.linkage.pairs import Pairs
from pprl.schemes.filters.unit.search.topk import partner_of


def listed_pairs(left_lists: Integers, left_start: int, right_lists: Integers, right_start: int) -> Pairs[Numbering]:
    """Every pair that is on either record's list, once. Each side's records are numbered from its start.

    A file that was searched with itself has one array of lists, which is given twice.
    """
    within_file = left_lists is right_lists
    most = np.count_nonzero(left_lists)
    if not within_file:
        most += np.count_nonzero(right_lists)
    left = np.empty(most, np.int32)
    right = np.empty(most, np.int32)
    count = _collect(left_lists, right_lists, within_file, left, right)
    return Pairs(left[:count] + np.int32(left_start), right[:count] + np.int32(right_start))


@jit_no_alloc
def _collect(left_lists: Integers, right_lists: Integers, within_file: bool, left: Integers, right: Integers) -> int:
    """Fill `left` and `right`, and return how many pairs there are. Within a file, the lower row goes on the left."""
    count = 0
    for row in range(len(left_lists)):
        for entry in left_lists[row]:
            if entry and not (within_file and partner_of(entry) < row):
                left[count] = row
                right[count] = partner_of(entry)
                count += 1
    for row in range(len(right_lists)):
        for entry in right_lists[row]:
            if entry and not (within_file and partner_of(entry) > row):
                collected = False
                for partners_entry in left_lists[partner_of(entry)]:
                    collected |= partners_entry != 0 and partner_of(partners_entry) == row
                if not collected:
                    left[count] = partner_of(entry)
                    right[count] = row
                    count += 1
    return count
