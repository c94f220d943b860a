"""Dummy records under match-keys. They hold only fillers, so they borrow nothing and link to nothing."""

import numpy as np

from pprl.core.arrays import Integers
from pprl.schemes.match_keys.vectors import NonMatches
from pprl.schemes.owner.keys import Keys

_DRAW = np.dtype("<u4")
_SAMPLE_STEP = 4  # pairs grow at most as the square of the persons, so this leaves those open by a factor of two


def rows_of_dummies(count: int, rows_of_real: Integers, owner_keys: Keys) -> Integers:
    """The number of rows of each dummy record.

    Each keeps a secret rank among the real handles, and has as many rows as the handle of that rank.
    """
    draws = np.frombuffer(owner_keys.stream("ranks of dummies", _DRAW.itemsize * count), _DRAW)
    shares = draws / (np.iinfo(_DRAW).max + 1)
    return np.asarray(np.sort(rows_of_real)[(shares * len(rows_of_real)).astype(np.int64)])


def cut_to_padding(non_matches: NonMatches, total: int) -> NonMatches:
    """The sample, cut to one of a few lengths that follow from the padded total.

    Its own length would grow with the real records.
    """
    if not total:
        return non_matches
    length = total
    while length > len(non_matches.vectors):
        length //= _SAMPLE_STEP
    evenly_spread = np.arange(length) * len(non_matches.vectors) // max(length, 1)
    return NonMatches(non_matches.vectors[evenly_spread], non_matches.rate)
