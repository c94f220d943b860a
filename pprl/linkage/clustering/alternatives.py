"""Published ways to cluster. Each is given the pairs above the threshold, best first, and marks those it links."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers, jit_no_alloc
from pprl.core.options import MAX_OWNERS
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.clustering.disjoint_sets import DisjointSets
from pprl.linkage.clustering.graph import SimilarityGraph
from pprl.linkage.methods.registry import Trait, method
from pprl.linkage.pairs import Pairs, descending

_SURVEY = "Papadakis, Efthymiou, Thanos, Hassanzadeh and Christen (2023)"
_ChooseEdges = Callable[[Pairs, Floats], Flags]


def _choosing_edges(
    name: str, source: str, *traits: Trait, by_source_pair: bool = False
) -> Callable[[_ChooseEdges], _ChooseEdges]:
    """Register a choice of edges as a clustering method.

    With `by_source_pair` it sees the pairs of two files at a time, with the smaller file always on the left.
    """

    def register(choose: _ChooseEdges) -> _ChooseEdges:
        @method("clustering", name, source, *traits)
        @wraps(choose)
        def cluster(graph: SimilarityGraph) -> DisjointSets:
            return _link_chosen_edges(graph, choose, exclusive="one-to-one" in traits, by_source_pair=by_source_pair)

        return choose

    return register


def _link_chosen_edges(
    graph: SimilarityGraph, choose: _ChooseEdges, *, exclusive: bool, by_source_pair: bool
) -> DisjointSets:
    exclusive_owners = graph.index.exclusive_owners() if exclusive else np.zeros(len(graph.index), np.uint64)
    clusters = DisjointSets.under(graph.constraints, exclusive_owners)
    edges = graph.edges[clusters.may_merge(graph.edges)]
    scores = graph.score(edges)
    order = descending(scores)
    order = order[graph.classifier.is_match(edges, scores)[order]]
    edges = edges[order]
    scores = scores[order]

    groups = np.zeros(len(edges), int)
    if by_source_pair:
        groups = graph.index.owners[edges.left].astype(int) * MAX_OWNERS + graph.index.owners[edges.right]
    chosen = np.zeros(len(edges), np.bool_)
    for group in np.unique(groups):
        in_group = groups == group
        chosen[in_group] = choose(edges[in_group], scores[in_group])
    clusters.merge(edges[chosen], graph.classifier.probability(edges[chosen], scores[chosen]))
    return clusters


def _is_first(records: Integers) -> Flags:
    """Whether each pair is the first, and so the best, of its record."""
    is_first = np.zeros(len(records), np.bool_)
    is_first[np.unique(records, return_index=True)[1]] = True
    return is_first


def _record_count(pairs: Pairs) -> int:
    return int(pairs.records().max()) + 1


@_choosing_edges("unique-mapping", "Lacoste-Julien and others (2013)", "one-to-one", by_source_pair=True)
def unique_mapping(pairs: Pairs, scores: Floats) -> Flags:
    """Take pairs from the best down, while both records are free."""
    return one_to_one(pairs)


@_choosing_edges("mutual-best", _SURVEY, "one-to-one", by_source_pair=True)
def mutual_best(pairs: Pairs, scores: Floats) -> Flags:
    """Link two records only if each is the other's best."""
    return _is_first(pairs.left) & _is_first(pairs.right)


@_choosing_edges("best-match", _SURVEY, by_source_pair=True)
def best_match(pairs: Pairs, scores: Floats) -> Flags:
    """Link each record of the smaller file to its best, which others may have too."""
    return _is_first(pairs.left)


@_choosing_edges("stable-marriage", "Gale and Shapley (1962)", "one-to-one", by_source_pair=True)
def stable_marriage(pairs: Pairs, scores: Floats) -> Flags:
    """Records propose in order of preference until no two would both rather switch. Scores make that unique mapping."""
    records = _record_count(pairs)
    preferences = np.argsort(pairs.left, kind="stable")
    starts = np.searchsorted(pairs.left[preferences], np.arange(records + 1))
    accepted = np.full(records, len(pairs))
    _propose(pairs.left, pairs.right, preferences, starts, starts[:-1].copy(), accepted)
    return np.isin(np.arange(len(pairs)), accepted)


_NOBODY = -1


@jit_no_alloc
def _propose(
    left: Integers, right: Integers, preferences: Integers, starts: Integers, next_choice: Integers, accepted: Integers
) -> None:
    """Writes into `accepted` the pair that each right record holds. A lower pair is better, and `len(left)` is none."""
    for record in range(len(next_choice)):
        suitor = np.int64(record)
        while suitor != _NOBODY and next_choice[suitor] < starts[suitor + 1]:
            pair = preferences[next_choice[suitor]]
            next_choice[suitor] += 1
            rival_pair = accepted[right[pair]]
            if pair < rival_pair:
                accepted[right[pair]] = pair
                suitor = np.int64(left[rival_pair]) if rival_pair < len(left) else np.int64(_NOBODY)


_COST_OF_STAYING_ALONE = 2
"""The cost of no link. A link costs this less its score, which is never the zero that SciPy takes for no edge."""
_COST_STEPS = 1e5
"""The factor that makes costs whole numbers, since rounding can send the solver round in circles."""


@_choosing_edges("optimal-assignment", "Jonker and Volgenant (1987), in SciPy", "one-to-one", by_source_pair=True)
def optimal_assignment(pairs: Pairs, scores: Floats) -> Flags:
    """The one-to-one links with the largest sum of scores."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    _, rows = np.unique(pairs.left, return_inverse=True)
    _, columns = np.unique(pairs.right, return_inverse=True)
    # Each left record may stay alone, in a column of its own.
    lone_rows = np.arange(rows.max() + 1)
    lone_columns = columns.max() + 1 + lone_rows
    costs = np.r_[_COST_OF_STAYING_ALONE - scores, np.full(len(lone_rows), _COST_OF_STAYING_ALONE)]
    cells = np.r_[rows, lone_rows].astype(np.int32), np.r_[columns, lone_columns].astype(np.int32)
    _, column_of_row = min_weight_full_bipartite_matching(csr_array((np.rint(_COST_STEPS * costs), cells)))
    return np.asarray(column_of_row[rows] == columns)


@_choosing_edges("connected-components", _SURVEY)
def connected_components(pairs: Pairs, scores: Floats) -> Flags:
    """Link every pair, and so everything that a chain of pairs joins."""
    return np.ones(len(pairs), np.bool_)


_FREE, _CENTRE, _MEMBER = range(3)


@_choosing_edges("centre", "Haveliwala, Gionis and Indyk (2000)")
def centre(pairs: Pairs, scores: Floats) -> Flags:
    """From the best pair down, a free record joins a centre or becomes one, and nothing joins a member."""
    chosen = np.zeros(len(pairs), np.bool_)
    _join_centres(pairs.left, pairs.right, np.full(_record_count(pairs), _FREE, np.uint8), chosen)
    return chosen


@jit_no_alloc
def _join_centres(left: Integers, right: Integers, roles: Integers, chosen: Flags) -> None:
    for pair in range(len(left)):
        for host, guest in ((left[pair], right[pair]), (right[pair], left[pair])):
            if roles[host] != _MEMBER and roles[guest] == _FREE:
                roles[host] = _CENTRE
                roles[guest] = _MEMBER
                chosen[pair] = True
