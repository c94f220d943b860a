"""The graph that a unit sees under the blind profile: persons as nodes, and candidate pairs as edges."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.layout import FILTER_BITS, BlindLayout
from pprl.schemes.match_keys.vectors import Vectors

_FEWEST_STRONG_TAGS = 4
"""An edge with so many shared tags mostly joins one person's two records, and one with fewer joins two people."""


@dataclass(frozen=True)
class Graph:
    """The audited file's persons are the first nodes, and the other owner's follow.

    Each edge is held as two arcs, one from each end. The arcs of a node stand together, with the most tags first.
    """

    own_count: int
    row_counts: Integers
    """For each node."""
    first_arcs: Integers
    """For each node, and one more for the end."""
    sources: Integers
    targets: Integers
    edges: Integers
    """These three have a number for each arc."""
    vectors: Vectors
    agreeing_bits: Floats
    """For each edge and fuzzy field. The adversary lacks the secret, so its graph has the mean over keys of its own."""

    @classmethod
    def of(cls, own_count: int, row_counts: Integers, pairs: Pairs, vectors: Vectors, agreeing_bits: Floats) -> "Graph":
        sources = np.r_[pairs.left, pairs.right].astype(np.int64)
        targets = np.r_[pairs.right, pairs.left].astype(np.int64)
        edges = np.tile(np.arange(len(pairs)), 2)
        order = np.lexsort((~vectors[edges, -1], sources))
        first_arcs = np.searchsorted(sources[order], np.arange(len(row_counts) + 1))
        return cls(
            own_count, row_counts, first_arcs, sources[order], targets[order], edges[order], vectors, agreeing_bits
        )

    def __len__(self) -> int:
        return len(self.row_counts)

    @property
    def kinds(self) -> Integers:
        """For each node, a number for what is certain of it: its file, and how many rows it has."""
        return np.where(np.arange(len(self)) < self.own_count, self.row_counts, 0)

    @property
    def tags(self) -> Integers:
        return self.vectors[:, -1].astype(np.int64)

    @property
    def is_strong(self) -> Integers:
        return (self.tags >= _FEWEST_STRONG_TAGS).astype(np.int64)

    def field_states(self, layout: BlindLayout) -> Integers:
        """For each edge and field, one number for all that does not depend on the secret: its tests, and equality."""
        states = np.zeros((len(self.vectors), len(layout.fields)), np.int64)
        for place, field in enumerate(layout.fields):
            facts = [
                self.vectors[:, layout.test_column(*test.term)]
                for test in layout.tests
                if test.term[0].field == field.name
            ]
            if field in layout.fuzzy_fields:
                facts.append(self.vectors[:, layout.filter_column(field)] == FILTER_BITS)
            for fact in facts:
                states[:, place] = 2 * states[:, place] + fact
        return states
