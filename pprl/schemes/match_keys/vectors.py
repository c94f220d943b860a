"""Comparison vectors, which are all that the unit learns of two records. `BlindLayout` says what their bytes mean."""

from dataclasses import dataclass
from typing import TypeAlias

from pprl.core.arrays import Bytes, Flags, Integers
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs

Vectors: TypeAlias = Bytes
"""A comparison vector in each row."""

MOST_SHARED_TAGS = 255
"""The most shared tags that are counted, which is what a byte holds."""


@dataclass(frozen=True)
class ComparisonTable:
    """The candidate pairs of persons: each once, with the lower number on the left, and in ascending order."""

    pairs: Pairs[InSources]
    vectors: Vectors

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: Flags | Integers | slice) -> "ComparisonTable":
        return ComparisonTable(self.pairs[which], self.vectors[which])


@dataclass(frozen=True)
class NonMatches:
    """An owner's comparisons of its own persons, who are known to be different people. They have no handles."""

    vectors: Vectors
    """Vectors that are mixed from the parts of the pairs which share a match-key's value with nobody else."""
    rate: float
    """The share of all the file's pairs of persons that share a match-key's value with nobody else."""
