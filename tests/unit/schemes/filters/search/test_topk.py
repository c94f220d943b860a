"""The entries of lists of best partners."""

import numpy as np

from pprl.schemes.filters.unit.search.topk import dice_in, merged, partners_in, shifted

EMPTY = 0


def entry(dice, partner):
    """As checkpoints store it."""
    return dice << 32 | (0xFFFFFFFF - partner)


def test_entries_unpack_to_their_partner_and_dice_value():
    entries = np.array([[entry(900, 0), entry(5, 2**31 - 1), EMPTY]])
    assert partners_in(entries).tolist() == [[0, 2**31 - 1, -1]]
    assert dice_in(entries).tolist() == [[900, 5, 0]]


def test_shifting_leaves_empty_places_empty():
    assert shifted(np.array([[entry(9, 3), EMPTY]]), 100).tolist() == [[entry(9, 103), EMPTY]]


def test_merging_keeps_the_best_and_gives_a_tie_to_the_lower_row():
    lists = [np.array([[entry(7, 5), EMPTY]]), np.array([[entry(9, 8), entry(7, 2)]])]
    assert merged(lists, 2).tolist() == [[entry(9, 8), entry(7, 2)]]
