"""A blocking graph small enough to work out on paper."""

import numpy as np

from pprl.schemes.filters.unit.methods.blocks import BlockingInput, Blocks
from pprl.schemes.filters.unit.methods.graph import Graph
from pprl.schemes.filters.unit.search.engine import search_here


def blocks_with(*members):
    records = np.array([record for block in members for record in block], np.int32)
    return Blocks(records, np.cumsum([0, *map(len, members)]))


def random_records(count, lefts):
    filters = np.random.default_rng(1).integers(2**64, size=(count, 16), dtype=np.uint64)
    return BlockingInput(filters[:lefts], filters[lefts:], None, 1024, search_here)


# Records 0 and 1 are on the left. The blocks hold 2, 4, 3 and 2 records, and 1, 4, 2 and 1 comparisons.
# The edges are 0-2 (three blocks), 0-3 (one), 0-4 (one), 1-2 (one) and 1-3 (two).
RECORDS = random_records(5, lefts=2)
BLOCKS = blocks_with([0, 2], [0, 1, 2, 3], [0, 2, 4], [1, 3])
GRAPH = Graph(BLOCKS, RECORDS)


def by_edge(function):
    """What a function of edges gives for each edge of the example, by the edge's two records."""
    (edges,) = GRAPH.edges()
    ends = zip(edges.one.tolist(), edges.other.tolist(), strict=True)
    return dict(zip(ends, function(edges).tolist(), strict=True))
