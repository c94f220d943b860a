"""Arrays of the three identifiers: handles, link IDs and study IDs.

All three are 16 bytes that look random, and each is meant for other eyes, so each has a type of its own.
"""

from typing import NewType

import numpy as np
from numpy.typing import NDArray

from pprl.core.arrays import Integers

HANDLE_BYTES = 16
ID_BYTES = 16
"""The size of a link ID or a study ID."""

Handles = NewType("Handles", NDArray[np.bytes_])
"""What an owner and the unit call the owner's records. Only the owner can tell which local ID is which."""

LinkIds = NewType("LinkIds", NDArray[np.bytes_])
"""What owners are told their records' clusters are called. Each run draws them afresh."""

StudyIds = NewType("StudyIds", NDArray[np.bytes_])
"""What the researcher is told the clusters are called. They last from run to run."""

HANDLE = np.dtype(f"S{HANDLE_BYTES}")
LINK_ID = np.dtype(f"S{ID_BYTES}")
STUDY_ID = np.dtype(f"S{ID_BYTES}")

ABSENT = -1


def find_handles(handles: np.ndarray, wanted: np.ndarray) -> Integers:
    """The position of each wanted handle in `handles`, which must be sorted, or `ABSENT`."""
    if not len(handles):
        return np.full(len(wanted), ABSENT, np.int32)
    words = handle_words(handles)
    wanted_words = handle_words(wanted)
    if np.array_equal(words, wanted_words):
        return np.arange(len(handles), dtype=np.int32)
    last = len(handles) - 1

    # Comparing numbers is several times as quick as comparing bytes, and the first word nearly always decides.
    positions = _places_among(words[:, 0].byteswap(), wanted_words[:, 0].byteswap())
    positions = positions.clip(max=last).astype(np.int32)
    is_found = words[positions, 0] == wanted_words[:, 0]
    undecided = np.flatnonzero(is_found & (words[positions, 1] != wanted_words[:, 1]))
    positions[~is_found] = ABSENT

    nearest = np.searchsorted(handles, wanted[undecided]).clip(max=last)
    positions[undecided] = np.where(handles[nearest] == wanted[undecided], nearest, ABSENT)
    return positions


def _places_among(ascending: Integers, wanted: Integers) -> Integers:
    """Where each wanted word would stand among the ascending ones.

    A search for words in random order misses the cache at most steps, so they are first ordered by their top bits.
    """
    if (wanted[1:] >= wanted[:-1]).all():
        return np.searchsorted(ascending, wanted)
    order = np.argsort((wanted >> np.uint64(48)).astype(np.uint16), kind="stable")  # a radix sort, for 16 bits
    places = np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ascending, wanted[order])
    return places


def handle_words(handles: np.ndarray) -> NDArray[np.uint64]:
    """The handles as two 64-bit words each."""
    return np.ascontiguousarray(handles).view(np.uint64).reshape(-1, 2)


def first_rows(handles: np.ndarray) -> Integers:
    """Where each distinct handle first stands among ascending handles."""
    words = handle_words(handles)
    is_first = np.ones(len(words), np.bool_)
    is_first[1:] = (words[1:, 0] != words[:-1, 0]) | (words[1:, 1] != words[:-1, 1])
    return np.flatnonzero(is_first)
