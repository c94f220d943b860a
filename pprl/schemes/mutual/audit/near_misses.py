"""The attack of an owner who also sees what the unit sees.

It knows whose its own handles are. So it works out each own person's near misses in a list of the audited file's
people, and looks for the handle that has those near misses.

The attack has no weights, since few of its own people have two near misses to choose between. On two files of 20,000,
likelihoods that were learned by rehearsal named at most 0.4% more of the people.
"""

import numpy as np
import polars as pl

from pprl.core.arrays import Floats, Integers
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.audit.graph import Graph


def by_near_misses(seen: Graph, known: Graph) -> Integers:
    """For each handle of the audited file, the listed person that it most likely is, or -1.

    The other owner's nodes have the same numbers in both graphs.
    """
    both = _arcs(seen).join(_arcs(known), on="anchor", suffix="_known")
    common = np.minimum(seen.states[both["edge"].to_numpy()], known.states[both["edge_known"].to_numpy()]).sum(axis=1)
    summed = both.with_columns(common=common).group_by("node", "node_known").agg(pl.sum("common"))
    handles, persons, common = summed.sort("node", "node_known").to_numpy().T

    # The score is the Dice coefficient of the tags that the handle and the person share with the adversary's people.
    scores = 2 * common / (_tags(seen)[handles] + _tags(known)[persons])
    order = np.argsort(-scores, kind="stable")
    chosen = order[one_to_one(Pairs(handles[order], seen.own_count + persons[order]))]
    guesses = np.full(seen.own_count, -1)
    guesses[handles[chosen]] = persons[chosen]
    return guesses


def _arcs(graph: Graph) -> pl.DataFrame:
    arcs = pl.DataFrame({"node": graph.sources, "anchor": graph.targets, "edge": graph.edges})
    return arcs.filter(pl.col("node") < graph.own_count)


def _tags(graph: Graph) -> Floats:
    return np.asarray(np.bincount(graph.sources, graph.tags[graph.edges], len(graph)))
