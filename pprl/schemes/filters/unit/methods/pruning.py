"""Pruning, which chooses the edges of the blocking graph that are worth a comparison.

A method reads the graph once to set its limits, and returns a function that marks the edges to keep. The names are
those of the meta-blocking papers: pruning by weight (W) or cardinality (C), over all edges (EP) or at each node (NP).
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers, jit_no_alloc
from pprl.linkage.methods.registry import method
from pprl.schemes.filters.unit.methods.blocks import Count, Share
from pprl.schemes.filters.unit.methods.graph import META_BLOCKING, Edges, Graph

Weigh: TypeAlias = Callable[[Edges], Floats]
Keep: TypeAlias = Callable[[Edges], Flags]

_RECIPROCAL = "Papadakis, Papastefanatos, Palpanas and Koubarakis (2016)"

_JUST_UNDER = 1 - 1e-12
"""Limits are lowered by this factor, or rounding could put the mean of equal weights above all of them."""

_BELOW_ANY_WEIGHT = -1e300

# Ties are broken by a hash of an edge's two ends, for which any large odd numbers would do. It moves a weight by at
# most a part in a hundred million, and a weight of zero by the far smaller absolute step.
_SUM_MULTIPLIER = 0x2545F491
_PRODUCT_MULTIPLIER = 0x9E3779B1
_HASH_MODULUS = 1_000_003
_RELATIVE_STEP = 1e-14
_ABSOLUTE_STEP = 1e-30


@method("pruning", "wep", META_BLOCKING)
def wep(graph: Graph, weigh: Weigh) -> Keep:
    """Keep the edges that weigh at least the mean of all."""
    total_weight = 0.0
    edge_count = 0
    for batch in graph.edges():
        total_weight += weigh(batch).sum()
        edge_count += len(batch.one)
    limit = total_weight / max(edge_count, 1) * _JUST_UNDER
    return lambda edges: weigh(edges) >= limit


@method("pruning", "cep", META_BLOCKING)
def cep(graph: Graph, weigh: Weigh) -> Keep:
    """Keep the heaviest edges of all: half as many as there are places in blocks."""
    weigh = _without_ties(weigh)
    limit = _kth_heaviest_of_all(graph, weigh, max(1, len(graph.blocks.members) // 2))
    return lambda edges: weigh(edges) >= limit


@method("pruning", "wnp", META_BLOCKING)
def wnp(graph: Graph, weigh: Weigh) -> Keep:
    """Keep the edges that weigh at least the mean at either end."""
    return _keep_by_ends(weigh, _mean_by_record(graph, weigh), np.minimum)


@method("pruning", "reciprocal-wnp", _RECIPROCAL)
def reciprocal_wnp(graph: Graph, weigh: Weigh) -> Keep:
    """Keep the edges that weigh at least the mean at both ends."""
    return _keep_by_ends(weigh, _mean_by_record(graph, weigh), np.maximum)


@method("pruning", "cnp", META_BLOCKING)
def cnp(graph: Graph, weigh: Weigh, *, k: Count | None = None) -> Keep:
    """Keep the edges among the k heaviest at either end: by default, one less than a record's mean number of blocks."""
    weigh = _without_ties(weigh)
    return _keep_by_ends(weigh, _kth_heaviest_by_record(graph, weigh, k), np.minimum)


@method("pruning", "reciprocal-cnp", _RECIPROCAL)
def reciprocal_cnp(graph: Graph, weigh: Weigh, *, k: Count | None = None) -> Keep:
    """Keep the edges among the k heaviest at both ends."""
    weigh = _without_ties(weigh)
    return _keep_by_ends(weigh, _kth_heaviest_by_record(graph, weigh, k), np.maximum)


@method("pruning", "blast", "Simonini, Bergamaschi and Jagadish (2016)")
def blast(graph: Graph, weigh: Weigh, *, share: Share = 0.25) -> Keep:
    """Keep the edges that weigh at least this share of the sum of the heaviest at their two ends."""
    heaviest = _reduce_by_record(graph, weigh, np.maximum.reduceat)
    return _keep_by_ends(weigh, heaviest * share * _JUST_UNDER, np.add)


def _keep_by_ends(weigh: Weigh, limits: Floats, combine: np.ufunc) -> Keep:
    """A function that keeps the edges which reach their limit.

    `combine` makes an edge's limit from those of its two records.
    """
    return lambda edges: weigh(edges) >= combine(limits[edges.one], limits[edges.other])


def _reduce_by_record(graph: Graph, weigh: Weigh, reduce: Callable[[Floats, Integers], Floats]) -> Floats:
    """One number for each record. `reduce` is given a batch's weights, and where each record's weights begin."""
    reduced = np.zeros(graph.record_count)
    for edges in graph.neighbourhoods():
        starts = edges.starts
        reduced[edges.one[starts]] = reduce(weigh(edges), starts)
    return reduced


def _mean_by_record(graph: Graph, weigh: Weigh) -> Floats:
    def means(weights: Floats, starts: Integers) -> Floats:
        degrees = np.diff(starts, append=len(weights))
        return np.asarray(np.add.reduceat(weights, starts) / degrees)

    return _reduce_by_record(graph, weigh, means) * _JUST_UNDER


def _kth_heaviest_of_all(graph: Graph, weigh: Weigh, k: int) -> float:
    """A limit that just the k heaviest edges reach. Only about twice that many weights are held at a time."""
    limit = -np.inf
    contenders: list[Floats] = [np.empty(0)]
    for edges in graph.edges():
        weights = weigh(edges)
        contenders.append(weights[weights >= limit])
        if sum(map(len, contenders)) > 2 * k:
            heaviest = _heaviest(contenders, k)
            contenders = [heaviest]
            limit = float(heaviest.min())
    if sum(map(len, contenders)) > k:
        limit = float(_heaviest(contenders, k).min())
    return limit


def _heaviest(batches: list[Floats], k: int) -> Floats:
    return np.partition(np.concatenate(batches), -k)[-k:]


def _kth_heaviest_by_record(graph: Graph, weigh: Weigh, k: int | None) -> Floats:
    if k is None:
        blocks_per_record = len(graph.blocks.members) // graph.record_count
        k = max(1, blocks_per_record - 1)
    heap = np.empty(k)

    def kth_heaviest(weights: Floats, starts: Integers) -> Floats:
        limits = np.empty(len(starts))
        _fill_kth_heaviest(weights, np.r_[starts, len(weights)], heap, limits)
        return limits

    return _reduce_by_record(graph, weigh, kth_heaviest)


@jit_no_alloc
def _fill_kth_heaviest(weights: Floats, bounds: Integers, heap: Floats, limits: Floats) -> None:
    """Write each record's k-th heaviest weight into `limits`.

    `heap` has k places. It holds a record's heaviest weights so far, with the lightest of them on top.
    """
    for record in range(len(limits)):
        heap[:] = _BELOW_ANY_WEIGHT
        for weight in weights[bounds[record] : bounds[record + 1]]:
            if weight <= heap[0]:
                continue
            # The new weight replaces the top, and sinks until no child is lighter.
            place = 0
            while 2 * place + 1 < len(heap):
                child = 2 * place + 1
                if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                    child += 1
                if heap[child] >= weight:
                    break
                heap[place] = heap[child]
                place = child
            heap[place] = weight
        limits[record] = heap[0]


def _without_ties(weigh: Weigh) -> Weigh:
    """Put equal weights in an arbitrary order that is the same from both ends, so that a count can be kept exactly."""

    def weigh_without_ties(edges: Edges) -> Floats:
        one = edges.one.astype(np.int64)
        other = edges.other.astype(np.int64)
        steps = ((one + other + 1) * _SUM_MULTIPLIER + one * other * _PRODUCT_MULTIPLIER) % _HASH_MODULUS
        return np.asarray(weigh(edges) * (1 + steps * _RELATIVE_STEP) + steps * _ABSOLUTE_STEP)

    return weigh_without_ties
