"""The listing of a submission, which has a handle, a mark and a trail for each row, and how it follows people.

A mark changes whenever its row does. So an owner can tell from the unit's marks which rows to send, and needs no memory
of what it sent before.

A trail is a few tokens that only this owner can make, from the row's values and its local ID. No token occurs twice in
a submission, so one listing looks random. Two listings of one owner share tokens where they hold the same person.
"""

from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.core.handles import ABSENT, HANDLE, Handles, find_handles, first_rows
from pprl.core.row_blocks import WORD

TRAIL_TOKENS = 12
"""The number of tokens in a trail. owner_agent/submitting/trails.py says what each is made from."""
TRAIL_KEY_ID_BYTES = 8

LISTED_ROW = np.dtype([("handle", HANDLE), ("mark", WORD), ("trail", WORD, TRAIL_TOKENS)])
"""A listing is an array of these, in ascending order of handle. The tokens of a trail ascend too."""


class Marks(NamedTuple):
    handles: Handles
    """The handles, distinct and ascending."""
    marks: Integers
    """The sum of the marks of each handle's rows."""

    @classmethod
    def of(cls, listing: np.ndarray) -> "Marks":
        handles = np.ascontiguousarray(listing["handle"])
        starts = first_rows(handles)
        return cls(Handles(handles[starts]), np.add.reduceat(listing["mark"], starts))

    def are_among(self, others: "Marks") -> Flags:
        """Whether `others` has each of these handles too, with the same mark."""
        places = find_handles(others.handles, self.handles)
        is_among = places != ABSENT
        is_among[is_among] = others.marks[places[is_among]] == self.marks[is_among]
        return np.asarray(is_among)


NO_MARKS = Marks(Handles(np.empty(0, HANDLE)), np.empty(0, WORD))


class SamePeople(NamedTuple):
    """Pairs of an earlier and a present handle that stand for one person. A handle's best partner comes first."""

    earlier: Handles
    present: Handles


def handle_numbers(handles: np.ndarray) -> Integers:
    """The position of each of a listing's handles among the distinct ones."""
    starts = first_rows(handles)
    return np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(handles)))


def follow_people(earlier: np.ndarray, present: np.ndarray, *, duplicates: bool) -> SamePeople:
    """Find the people of one listing in another, whose trails were made under the same key.

    A handle continues in the one with which it shares the most tokens. That must be mutual, unless the owner has
    `duplicates`, whose handles merge and part.
    """
    earlier_marks = Marks.of(earlier)
    present_marks = Marks.of(present)
    is_unchanged = earlier_marks.are_among(present_marks)
    earlier_numbers, earlier_tokens = _tokens_of(earlier, ~is_unchanged)
    present_numbers, present_tokens = _tokens_of(present, ~present_marks.are_among(earlier_marks))

    _, in_earlier, in_present = np.intersect1d(earlier_tokens, present_tokens, return_indices=True)
    codes = earlier_numbers[in_earlier].astype(np.int64) * len(present) + present_numbers[in_present]
    codes, shared_tokens = np.unique(codes, return_counts=True)
    olds, news = np.divmod(codes[np.argsort(-shared_tokens, kind="stable")], len(present))
    are_best = [_is_first(olds), _is_first(news)]
    is_same = np.any(are_best, axis=0) if duplicates else np.all(are_best, axis=0)

    unchanged = earlier_marks.handles[is_unchanged]
    return SamePeople(
        Handles(np.concatenate([unchanged, earlier_marks.handles[olds[is_same]]])),
        Handles(np.concatenate([unchanged, present_marks.handles[news[is_same]]])),
    )


def _tokens_of(listing: np.ndarray, is_wanted: Flags) -> tuple[Integers, Integers]:
    """Every token of the wanted handles, after the number of its handle."""
    numbers = handle_numbers(listing["handle"])
    rows = np.flatnonzero(is_wanted[numbers])
    return np.repeat(numbers[rows], TRAIL_TOKENS), listing["trail"][rows].ravel()


def _is_first(numbers: Integers) -> Flags:
    is_first = np.zeros(len(numbers), np.bool_)
    is_first[np.unique(numbers, return_index=True)[1]] = True
    return is_first
