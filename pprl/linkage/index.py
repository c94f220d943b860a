"""The index of a linkage's records: whose each is, and where it stands in the pool. It holds no filter."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from pprl.core.arrays import Integers
from pprl.core.errors import LimitError
from pprl.core.options import MAX_OWNERS
from pprl.linkage.numbering import InPool, InSources, Renumbering
from pprl.linkage.pairs import NO_PAIRS, Pairs

MAX_RECORDS = 2**31 - 1
"""The most records in one linkage, since records are numbered in 32 bits."""


def check_linkable(sizes: list[int]) -> None:
    if len(sizes) > MAX_OWNERS or sum(sizes) > MAX_RECORDS:
        raise LimitError(f"One linkage takes at most {MAX_OWNERS} owners and {MAX_RECORDS:,} records.")


@dataclass(frozen=True)
class SourceSlice:
    """One owner's stretch of the pool. The records that are worth searching for come first."""

    name: str
    duplicates: bool
    """Whether the owner declared that it may hold a person twice."""
    number: int
    """The owner's position among the sources as they were given."""
    start: int
    size: int
    """The number of searchable records."""
    rows: Integers
    """For each record of the stretch, its row in the source."""
    copies: Pairs = NO_PAIRS
    """Each record that is left out of the search as one of very many equal ones, with the first of those."""
    empty: int = 0
    """The number of records with no usable field."""

    def searchable(self, limit: int | None = None) -> slice:
        """The pool indices of the searchable records, or of the first few."""
        return slice(self.start, self.start + min(self.size, limit or self.size))


@dataclass(frozen=True)
class SourcePair:
    """Two files whose records are linked with each other, or one file that is linked with itself."""

    left: SourceSlice
    """The smaller file."""
    right: SourceSlice

    @property
    def within_file(self) -> bool:
        return self.left is self.right

    @property
    def one_to_one(self) -> bool:
        """Whether a record has at most one match in the other file."""
        return not (self.left.duplicates or self.right.duplicates)

    @property
    def all_pairs(self) -> int:
        if self.within_file:
            return self.left.size * (self.left.size - 1) // 2
        return self.left.size * self.right.size

    @property
    def records(self) -> int:
        return self.left.size if self.within_file else self.left.size + self.right.size

    @property
    def sources(self) -> tuple[int, int]:
        """The two owners' positions among the sources as they were given."""
        return self.left.number, self.right.number


@dataclass(frozen=True)
class RecordIndex:
    slices: list[SourceSlice]
    """Each owner's stretch of records, in the order of the pool."""

    def __len__(self) -> int:
        return sum(len(source.rows) for source in self.slices)

    @cached_property
    def owners(self) -> Integers:
        """For each record, the position of its slice."""
        sizes = [len(source.rows) for source in self.slices]
        return np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)

    @property
    def as_given(self) -> list[SourceSlice]:
        return sorted(self.slices, key=lambda source: source.number)

    def from_sources(self) -> Renumbering[InSources, InPool]:
        parts = []
        for source in self.as_given:
            places = np.empty(len(source.rows), np.int32)
            places[source.rows] = np.arange(source.start, source.start + len(source.rows), dtype=np.int32)
            parts.append(places)
        return Renumbering(np.concatenate(parts))

    def source_pairs(self) -> list[SourcePair]:
        """Every two files, and then each file that may hold a person twice with itself."""
        across = [SourcePair(*sorted(both, key=lambda source: source.size)) for both in combinations(self.slices, 2)]
        within = [SourcePair(source, source) for source in self.slices if source.duplicates]
        return across + within

    def exclusive_owners(self) -> Integers:
        """For each record, a bit for its owner if that owner holds nobody twice, and else zero."""
        bits = [0 if source.duplicates else 1 << place for place, source in enumerate(self.slices)]
        return np.array(bits, np.uint64)[self.owners]
