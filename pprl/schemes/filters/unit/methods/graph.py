"""The blocking graph, which joins the records that share a block.

It can have far more edges than fit in memory, so they are made in batches from an inverted index, and never held.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from pprl.core.arrays import Floats, Integers, jit_no_alloc
from pprl.schemes.filters.unit.methods.blocks import BlockingInput, Blocks

META_BLOCKING = "Papadakis, Koutrika, Palpanas and Nejdl (2014)"
"""The source of the graph, and of the first ways to weigh and prune it."""

_BATCH_EDGES = 1 << 17
"""A batch ends with the record that brings it to this many edges."""

_NO_EDGE = -1


class BlockWorth(IntEnum):
    """The ways to count a block. Each is a row of `Edges.common` and of `Graph.totals`."""

    ONE = 0
    BY_SIZE = 1
    """A block counts as 1 over the number of its records."""
    BY_COMPARISONS = 2
    """A block counts as 1 over the number of its comparisons."""


_WORTHS = len(BlockWorth)


@dataclass(frozen=True)
class Edges:
    """A batch of edges: those of a few records, one record after another."""

    graph: "Graph"
    one: Integers
    """The record from which each edge was found."""
    other: Integers
    common: Floats
    """The worth of the blocks that the two ends share, with a row for each `BlockWorth`."""

    @property
    def starts(self) -> Integers:
        """Where each record's edges begin."""
        return np.flatnonzero(np.diff(self.one, prepend=-1))


@dataclass(frozen=True)
class Graph:
    """The graph that joins the records which share a block. Every block must hold a pair to compare."""

    blocks: Blocks
    records: BlockingInput

    @property
    def record_count(self) -> int:
        return len(self.records.filters)

    @cached_property
    def totals(self) -> Floats:
        """The worth of all the blocks of each record, with a row for each `BlockWorth`."""
        labels = self.blocks.labels
        return np.array([np.bincount(self.blocks.members, worth[labels], self.record_count) for worth in self._worth.T])

    @cached_property
    def degrees(self) -> Integers:
        """The number of edges of each record."""
        degrees = np.zeros(self.record_count, np.int64)
        for edges in self.neighbourhoods():
            starts = edges.starts
            degrees[edges.one[starts]] = np.diff(starts, append=len(edges.one))
        return degrees

    @cached_property
    def edge_count(self) -> int:
        return int(self.degrees.sum()) // 2

    def neighbourhoods(self) -> Iterator[Edges]:
        """Every edge twice, once from each end."""
        return self._batches(self.record_count, upwards_only=False)

    def edges(self) -> Iterator[Edges]:
        """Every edge once, from its lower end."""
        return self._batches(self.records.left_count, upwards_only=True)

    @cached_property
    def _worth(self) -> Floats:
        """The worth of the blocks, with a row for each block and a column for each `BlockWorth`."""
        blocks = self.blocks
        return np.column_stack([np.ones(len(blocks)), 1 / blocks.sizes, 1 / blocks.comparisons(self.records)])

    @cached_property
    def _right_starts(self) -> Integers:
        """Where each block's left records end and its right records begin, among the blocks' members."""
        return np.asarray(self.blocks.starts[:-1] + self.blocks.left_counts(self.records))

    @cached_property
    def _index(self) -> Integers:
        """The blocks of each record in turn."""
        record_then_block = (self.blocks.members.astype(np.int64) << 32) | self.blocks.labels
        return np.sort(record_then_block).astype(np.int32)  # keeps the low half

    @cached_property
    def _index_starts(self) -> Integers:
        return np.asarray(np.r_[0, np.cumsum(self.totals[BlockWorth.ONE], dtype=np.int64)])

    def _batches(self, end_record: int, *, upwards_only: bool) -> Iterator[Edges]:
        capacity = _BATCH_EDGES + self.record_count  # the last record of a batch may be joined to every other
        one = np.empty(capacity, np.int32)
        other = np.empty(capacity, np.int32)
        common = np.empty((capacity, _WORTHS))
        edge_to = np.full(self.record_count, _NO_EDGE, np.int32)
        record = 0
        while record < end_record:
            record, count = _fill_batch(
                record=record,
                end_record=end_record,
                first_right=self.records.left_count,
                one_file=self.records.within_file,
                upwards_only=upwards_only,
                index=self._index,
                index_starts=self._index_starts,
                members=self.blocks.members,
                block_starts=self.blocks.starts,
                right_starts=self._right_starts,
                worth=self._worth,
                edge_to=edge_to,
                one=one,
                other=other,
                common=common,
            )
            if count:
                yield Edges(self, one[:count].copy(), other[:count].copy(), common[:count].T.copy())


@jit_no_alloc
def _fill_batch(
    record: int,
    end_record: int,
    first_right: int,
    one_file: bool,
    upwards_only: bool,
    index: Integers,
    index_starts: Integers,
    members: Integers,
    block_starts: Integers,
    right_starts: Integers,
    worth: Floats,
    edge_to: Integers,
    one: Integers,
    other: Integers,
    common: Floats,
) -> tuple[int, int]:
    """Write edges into `one`, `other` and `common`, from `record` on. Return the next record and the number of edges.

    `edge_to` is scratch space: the edge from the present record to each other record, if it has been met.
    """
    count = 0
    while record < end_record and count < _BATCH_EDGES:
        first_edge = count
        for block in index[index_starts[record] : index_starts[record + 1]]:
            if one_file or record >= first_right:  # in one file, every record counts as a left one
                neighbours = members[block_starts[block] : right_starts[block]]
            else:
                neighbours = members[right_starts[block] : block_starts[block + 1]]
            for neighbour in neighbours:
                if neighbour == record or (upwards_only and neighbour < record):
                    continue
                if edge_to[neighbour] == _NO_EDGE:
                    edge_to[neighbour] = count
                    one[count] = record
                    other[count] = neighbour
                    for column in range(_WORTHS):
                        common[count, column] = 0
                    count += 1
                for column in range(_WORTHS):
                    common[edge_to[neighbour], column] += worth[block, column]
        for edge in range(first_edge, count):
            edge_to[other[edge]] = _NO_EDGE
        record += 1
    return record, count
