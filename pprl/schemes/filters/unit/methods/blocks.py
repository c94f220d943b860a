"""What every blocker is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from pprl.core.arrays import Filters, Flags, Integers, unpack
from pprl.schemes.filters.unit.methods.pilot import PilotStudy
from pprl.schemes.filters.unit.search.engine import Engine

Count = Annotated[int, Field(ge=1, le=1000)]
Share = Annotated[float, Field(gt=0, le=1)]

_RECORDS_TO_COUNT_BITS = 4000
"""The records whose bits are counted: enough to know within about a hundredth how often each bit is set."""


@dataclass(frozen=True)
class BlockingInput:
    """The records of one source pair, numbered `InBlocks`: the left file's and then the right's, or one file's."""

    left: Filters
    right: Filters
    """The right file's filters. They are the very array `left` where a file is linked with itself."""
    keys: Filters | None
    """Each record's blocking keys, if the owners sent any."""
    length: int
    """The length of a filter, in bits."""
    engine: Engine
    pilot: PilotStudy | None = None
    """The pilot's findings, given where the kernel will search, so that a blocker can set its own parameters."""

    @property
    def within_file(self) -> bool:
        return self.left is self.right

    @property
    def left_count(self) -> int:
        return len(self.left)

    @property
    def first_right(self) -> int:
        return 0 if self.within_file else self.left_count

    @cached_property
    def filters(self) -> Filters:
        return self.left if self.within_file else np.vstack([self.left, self.right])

    @cached_property
    def balanced_bits(self) -> Integers:
        """The half of the bits that are nearest to being set in half the records, and so part them best."""
        step = len(self.filters) // _RECORDS_TO_COUNT_BITS + 1
        shares = unpack(self.filters[::step], self.length).mean(axis=0)
        return np.argsort(abs(shares - 0.5), kind="stable")[: self.length // 2].astype(np.int32)

    def drawn_bits(self, draws: int, bits: int) -> Integers:
        """A row of distinct balanced bits for each draw, the same in every run."""
        rng = np.random.default_rng(0)
        return np.array([rng.permutation(self.balanced_bits)[:bits] for _ in range(draws)])


@dataclass(frozen=True)
class Blocks:
    members: Integers
    """The records of each block in turn, in ascending order."""
    starts: Integers
    """Where each block starts among the members, and where the last one ends."""

    @classmethod
    def of(cls, labels: Integers, records: Integers) -> "Blocks":
        """The blocks in which each record has joined the one of its label. A label is a number under 2 ** 31."""
        memberships = np.sort(labels.astype(np.int64).ravel() << 32 | records.ravel())
        memberships = memberships[np.diff(memberships, prepend=-1) != 0]
        starts = np.flatnonzero(np.diff(memberships >> 32, prepend=-1))
        return cls(memberships.astype(np.int32), np.r_[starts, len(memberships)])

    @classmethod
    def around(cls, neighbours: Integers, records: BlockingInput) -> "Blocks":
        """A block for each left record, with the right records in its row. A negative number is none."""
        centres = np.arange(len(neighbours))[:, None]
        members = np.hstack([centres, np.where(neighbours < 0, centres, neighbours + records.first_right)])
        return cls.of(np.broadcast_to(centres, members.shape), members)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def labels(self) -> Integers:
        """For each member, the number of its block."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    def left_counts(self, records: BlockingInput) -> Integers:
        """How many of each block's members are from the left file. They come first."""
        if not len(self):
            return self.sizes
        return np.add.reduceat(self.members < records.left_count, self.starts[:-1], dtype=np.int64)

    def comparisons(self, records: BlockingInput) -> Integers:
        """The number of pairs in each block."""
        lefts = self.left_counts(records)
        return np.asarray(lefts * (lefts - 1) // 2 if records.within_file else lefts * (self.sizes - lefts))

    def keeping(self, kept: Flags) -> "Blocks":
        return Blocks(self.members[np.repeat(kept, self.sizes)], np.r_[0, np.cumsum(self.sizes[kept])])


NO_BLOCKS = Blocks(np.empty(0, np.int32), np.zeros(1, np.int64))
