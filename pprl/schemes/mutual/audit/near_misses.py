"""The attack of an owner who also sees what the unit sees.

It knows whose its own handles are. So it works out each own person's near misses in a list of the audited file's
people, and looks for the handle that has those near misses.
"""

import numpy as np
import polars as pl

from pprl.core.arrays import Floats, Integers
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.audit.graph import Graph

# These were set by trial.
_WORTH_OF_A_NEIGHBOUR = 1.0
_WORTH_OF_EQUAL_COUNTS = 1.5
_COST_OF_A_LONE_TAG = 0.3
"""The cost, on a scale of roots, of a tag that only one of a handle and a person shares with the adversary's people."""


def by_near_misses(seen: Graph, known: Graph) -> Integers:
    """For each handle of the audited file, the listed person that it most likely is, or -1.

    The other owner's nodes have the same numbers in both graphs.
    """
    both = _arcs(seen).join(_arcs(known), on="anchor", suffix="_known")
    observed = seen.states[both["edge"].to_numpy()].astype(np.float32)
    expected = known.states[both["edge_known"].to_numpy()].astype(np.float32)
    common = np.minimum(observed, expected).sum(axis=1)
    gains = _WORTH_OF_A_NEIGHBOUR * (common > 0) + _WORTH_OF_EQUAL_COUNTS * (observed == expected).all(axis=1)
    gains += 2 * _COST_OF_A_LONE_TAG * np.sqrt(common)
    summed = both.with_columns(gain=gains).group_by("node", "node_known").agg(pl.sum("gain")).sort("node", "node_known")

    handles, persons = summed["node"].to_numpy(), summed["node_known"].to_numpy()
    scores = summed["gain"].to_numpy() - _COST_OF_A_LONE_TAG * (_weight(seen)[handles] + _weight(known)[persons])
    order = np.argsort(-scores, kind="stable")
    chosen = order[one_to_one(Pairs(handles[order], seen.own_count + persons[order]))]
    guesses = np.full(seen.own_count, -1)
    guesses[handles[chosen]] = persons[chosen]
    return guesses


def _arcs(graph: Graph) -> pl.DataFrame:
    arcs = pl.DataFrame({"node": graph.sources, "anchor": graph.targets, "edge": graph.edges})
    return arcs.filter(pl.col("node") < graph.own_count)


def _weight(graph: Graph) -> Floats:
    return np.asarray(np.bincount(graph.sources, np.sqrt(graph.tags[graph.edges]), len(graph)))
