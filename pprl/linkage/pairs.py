"""Pairs of records, and a table of pairs with their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.linkage.numbering import ABSENT, NewNumbering, Numbering, Renumbering


@dataclass(frozen=True)
class Pairs(Generic[Numbering]):
    """Two arrays of record numbers. A plain `Pairs` is numbered in the pool."""

    left: Integers
    right: Integers

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, which: Flags | Integers | slice) -> "Pairs[Numbering]":
        return Pairs(self.left[which], self.right[which])

    @staticmethod
    def joined(parts: Sequence["Pairs[NewNumbering]"]) -> "Pairs[NewNumbering]":
        left = np.concatenate([part.left for part in parts])
        right = np.concatenate([part.right for part in parts])
        return Pairs(left, right)

    def codes(self) -> Integers:
        """One number for each pair, to sort and look up pairs by."""
        return self.left.astype(np.int64) << 32 | self.right

    def records(self) -> Integers:
        """Both records of every pair."""
        return np.concatenate([self.left, self.right])

    def reindex(self, renumbering: Renumbering[Numbering, NewNumbering]) -> "Pairs[NewNumbering]":
        """The pairs in another numbering, without those of a record that is absent from it."""
        pairs: Pairs[NewNumbering] = Pairs(renumbering.numbers[self.left], renumbering.numbers[self.right])
        return pairs[(pairs.left != ABSENT) & (pairs.right != ABSENT)]

    def ordered(self) -> "Pairs[Numbering]":
        """The pairs with the lower number of each on the left."""
        return Pairs(np.minimum(self.left, self.right), np.maximum(self.left, self.right))

    def distinct(self) -> "Pairs[Numbering]":
        """The pairs in sorted order, each once."""
        codes = np.sort(self.codes())
        codes = codes[np.diff(codes, prepend=-1) != 0]
        return Pairs((codes >> 32).astype(np.int32), codes.astype(np.int32))


NO_PAIRS: Pairs[Any] = Pairs(np.empty(0, np.int32), np.empty(0, np.int32))


@dataclass(frozen=True)
class ScoredPairs:
    """Pairs with their scores, from the best down."""

    pairs: Pairs
    scores: Floats

    @classmethod
    def ranked(cls, pairs: Pairs, scores: Floats) -> "ScoredPairs":
        order = descending(scores)
        return cls(pairs[order], scores[order])

    def from_score(self, lowest: float) -> "ScoredPairs":
        kept = self.scores >= np.float32(lowest)
        return ScoredPairs(self.pairs[kept], self.scores[kept])


@dataclass(frozen=True)
class Ratings:
    """What a run made of each of some pairs, taken alone."""

    scores: Floats
    probabilities: Floats

    @staticmethod
    def joined(parts: Sequence["Ratings"]) -> "Ratings":
        scores = np.concatenate([part.scores for part in parts])
        return Ratings(scores, np.concatenate([part.probabilities for part in parts]))


NO_RATINGS = Ratings(np.empty(0, np.float32), np.empty(0, np.float32))


def descending(scores: Floats) -> Integers:
    """The order from the highest score down, with ties in their present order. No score may be negative."""
    # The bits of such a float rise with its value. With the position beside them, a plain sort is a stable one,
    # and several times as quick as NumPy's.
    keys = (~scores.astype(np.float32, copy=False).view(np.uint32)).astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= np.arange(len(scores), dtype=np.uint32)
    keys.sort()
    return keys.astype(np.uint32)
