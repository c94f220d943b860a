"""The graph that a unit sees under match-keys: persons as nodes, and candidate pairs as edges."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.linkage.pairs import Pairs

_FEWEST_STRONG_TAGS = 4
"""An edge with so many shared tags mostly joins one person's two records, and one with fewer joins two people."""


@dataclass(frozen=True)
class Graph:
    """The audited file's persons are the first nodes, and the other owner's follow.

    Each edge is held as two arcs, one from each end. The arcs of a node stand together, with the most tags first.
    """

    own_count: int
    row_counts: Integers
    """The number of rows of each node's person."""
    first_arcs: Integers
    """Where the arcs of each node start, and where the last node's end."""
    sources: Integers
    targets: Integers
    edges: Integers
    """`sources`, `targets` and `edges` give the two nodes and the edge of each arc."""
    tags: Integers
    """For each edge, the number of tags that its two persons have in common."""
    states: Integers
    """For each edge, a few numbers that the adversary can work out exactly from the two records."""
    agreeing_bits: Floats
    """The bits in which the two filters agree, for each edge and fuzzy field.

    The adversary lacks the secret, so its graph has the mean over secrets of its own.
    """

    @classmethod
    def of(
        cls, own_count: int, row_counts: Integers, pairs: Pairs, tags: Integers, states: Integers, agreeing_bits: Floats
    ) -> "Graph":
        tags = tags.astype(np.int64)
        sources = np.r_[pairs.left, pairs.right].astype(np.int64)
        targets = np.r_[pairs.right, pairs.left].astype(np.int64)
        edges = np.tile(np.arange(len(pairs)), 2)
        order = np.lexsort((-tags[edges], sources))
        first_arcs = np.searchsorted(sources[order], np.arange(len(row_counts) + 1))
        return cls(
            own_count, row_counts, first_arcs, sources[order], targets[order], edges[order], tags, states, agreeing_bits
        )

    def __len__(self) -> int:
        return len(self.row_counts)

    @property
    def kinds(self) -> Integers:
        """For each node, a number for what is certain of it: its file, and how many rows it has."""
        return np.where(np.arange(len(self)) < self.own_count, self.row_counts, 0)

    @property
    def is_strong(self) -> Integers:
        return (self.tags >= _FEWEST_STRONG_TAGS).astype(np.int64)
