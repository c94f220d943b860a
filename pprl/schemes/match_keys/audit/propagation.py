"""Lay the unit's graph over the adversary's, by the likelihood of each node's surroundings.

Nodes of like colour are the first proposals. Each is weighed by how well the trees around its two nodes fit. The
weights are balanced so that each person has one handle, and the likely pairs then propose their neighbours.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Floats, Integers, in_parallel, inlined, jit_no_alloc, spans
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.audit.colours import by_colour_refinement, counted_off, nodes_of_like_colour
from pprl.schemes.match_keys.audit.graph import Graph
from pprl.schemes.match_keys.audit.likelihood import EdgeTerms

# These were set by trial on 20,000 people, where a deeper or wider search named under 0.1% of them more.
_DEPTH = 3
_ROUNDS = 3
_BALANCING_PASSES = 30
_MOST_PER_COLOUR = 40
_LEAST_CHANCE_OF_A_SEED = 0.01
_LEAST_GAIN_WORTH_FOLLOWING = -4.0

_PROPOSALS_PER_COLOURING = 3_000_000
"""Bounds the memory that a large file takes."""
_PAIRS_PER_TASK = 1 << 16
_STEPS_PER_TASK = 1 << 20
_MOST_ARCS = 16
"""The most arcs of one node, which keeps those with the most tags. Only a person with many rows has more."""
_NO_EDGE = -1
_LARGEST_LOGARITHM = 200
"""Keeps sums of weights within a float."""


class _Adjacency(NamedTuple):
    first_arcs: Integers
    degrees: Integers
    edges: Integers

    @classmethod
    def of(cls, graph: Graph) -> "_Adjacency":
        return cls(graph.first_arcs, np.diff(graph.first_arcs).clip(max=_MOST_ARCS), graph.edges)


class _Visits(NamedTuple):
    """Pairs of a seen and a known node, each with the edges by which the two were reached."""

    seen_nodes: Integers
    known_nodes: Integers
    seen_edges: Integers
    known_edges: Integers


class _ArcPairs(NamedTuple):
    """Ways to go on from some visits, in the order of the visits."""

    visits: Integers
    seen_arcs: Integers
    known_arcs: Integers
    gains: Floats
    """The log-likelihood that pairing the two edges adds, against leaving both alone."""


@dataclass(frozen=True)
class _Overlay:
    seen: Graph
    known: Graph
    seen_arcs: _Adjacency
    known_arcs: _Adjacency
    terms: EdgeTerms
    seen_alone: Floats
    known_alone: Floats
    """For each node, the log-likelihood if none of its edges has a partner."""

    def log_ratios(self, pairs: Pairs) -> Floats:
        """How much likelier the seen node's surroundings are if it is the known one than if it is anyone."""

        def weigh(span: slice) -> Floats:
            from_nowhere = np.full(span.stop - span.start, _NO_EDGE)
            nodes = (pairs.left[span].astype(np.int64), pairs.right[span].astype(np.int64))
            return self._tree_ratios(_Visits(*nodes, from_nowhere, from_nowhere), _DEPTH)

        return np.concatenate([np.empty(0), *in_parallel(weigh, spans(len(pairs), _PAIRS_PER_TASK))])

    def _tree_ratios(self, visits: _Visits, depth: int) -> Floats:
        room = int(self.seen_arcs.degrees[visits.seen_nodes] @ self.known_arcs.degrees[visits.known_nodes])
        if room > _STEPS_PER_TASK:
            halves = zip(*(np.array_split(values, 2) for values in visits), strict=True)
            return np.concatenate([self._tree_ratios(_Visits._make(half), depth) for half in halves])
        steps = self._steps(visits, room)
        if depth > 1 and len(steps.visits):
            onward = _Visits(
                self.seen.targets[steps.seen_arcs],
                self.known.targets[steps.known_arcs],
                self.seen.edges[steps.seen_arcs],
                self.known.edges[steps.known_arcs],
            )
            steps.gains[:] += self._tree_ratios(onward, depth - 1)
        ratios = self.seen_alone[visits.seen_nodes] + self.known_alone[visits.known_nodes]
        came_by_edge = visits.seen_edges != _NO_EDGE
        ratios[came_by_edge] -= self.terms.seen_alone[visits.seen_edges[came_by_edge]]
        ratios[came_by_edge] -= self.terms.known_alone[visits.known_edges[came_by_edge]]
        _add_best_steps(steps, ratios)
        return np.asarray(ratios)

    def _steps(self, visits: _Visits, room: int) -> _ArcPairs:
        steps = _ArcPairs(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
        count = _find_steps(self.seen_arcs, self.known_arcs, self.terms, visits, _LEAST_GAIN_WORTH_FOLLOWING, steps)
        return _ArcPairs._make(values[:count] for values in steps)

    def neighbours(self, pairs: Pairs) -> Pairs:
        """The pairs that join each neighbour of a pair's seen node with each neighbour of its known node."""
        known_degrees = self.known_arcs.degrees[pairs.right]
        which, nth = counted_off(self.seen_arcs.degrees[pairs.left] * known_degrees)
        seen_arcs = self.seen.first_arcs[pairs.left[which]] + nth // known_degrees[which]
        known_arcs = self.known.first_arcs[pairs.right[which]] + nth % known_degrees[which]
        found: Pairs = Pairs(self.seen.targets[seen_arcs], self.known.targets[known_arcs])
        return found[self.seen.kinds[found.left] == self.known.kinds[found.right]]


def by_propagation(seen: Graph, known: Graph, terms: EdgeTerms) -> Integers:
    """For each node that the unit sees, the known node that it most likely is."""
    overlay = _Overlay(
        seen,
        known,
        _Adjacency.of(seen),
        _Adjacency.of(known),
        terms,
        _sums(seen, terms.seen_alone),
        _sums(known, terms.known_alone),
    )
    most = int(np.clip(_PROPOSALS_PER_COLOURING // max(len(seen.edges), len(seen)), 1, _MOST_PER_COLOUR))
    pairs = nodes_of_like_colour(seen, known, most)
    ratios = overlay.log_ratios(pairs)
    chances = _balanced(pairs, ratios, seen.own_count)
    for _ in range(_ROUNDS - 1):
        proposed = overlay.neighbours(pairs[chances >= _LEAST_CHANCE_OF_A_SEED]).distinct()
        proposed = proposed[~np.isin(proposed.codes(), pairs.codes(), assume_unique=True)]
        pairs = Pairs.joined([pairs, proposed])
        ratios = np.r_[ratios, overlay.log_ratios(proposed)]
        chances = _balanced(pairs, ratios, seen.own_count)

    guesses = by_colour_refinement(seen, known)
    best = np.zeros(len(seen))
    np.maximum.at(best, pairs.left, chances)
    likeliest = pairs[chances == best[pairs.left]]
    guesses[likeliest.left] = likeliest.right
    return guesses


def _balanced(pairs: Pairs, log_ratios: Floats, person_count: int) -> Floats:
    """Each pair's chance, where a node is in one pair or else is someone who was not proposed (Sinkhorn's scaling)."""
    weights = np.exp(log_ratios.clip(max=_LARGEST_LOGARITHM)) / person_count
    seen_scales, known_scales = np.ones((2, int(pairs.records().max(initial=0)) + 1))
    for _ in range(_BALANCING_PASSES):
        _rescale(weights, pairs.left, pairs.right, known_scales, seen_scales)
        _rescale(weights, pairs.right, pairs.left, seen_scales, known_scales)
    return np.asarray(weights * seen_scales[pairs.left] * known_scales[pairs.right])


@jit_no_alloc
def _rescale(weights: Floats, nodes: Integers, partners: Integers, partner_scales: Floats, scales: Floats) -> None:
    for node in range(len(scales)):
        scales[node] = 1
    for pair, weight in enumerate(weights):
        scales[nodes[pair]] += weight * partner_scales[partners[pair]]
    for node in range(len(scales)):
        scales[node] = 1 / scales[node]


def _sums(graph: Graph, of_edges: Floats) -> Floats:
    # Anyone has about so many edges that both graphs share, so a node with no further edge is that much of a match.
    shared_edges_per_node = -np.expm1(of_edges).sum() / graph.own_count
    return np.asarray(np.bincount(graph.sources, of_edges[graph.edges], len(graph)) + shared_edges_per_node / 2)


@jit_no_alloc
def _find_steps(
    seen: _Adjacency, known: _Adjacency, terms: EdgeTerms, visits: _Visits, least_gain: float, steps: _ArcPairs
) -> int:
    count = 0
    for visit in range(len(visits.seen_nodes)):
        seen_node = visits.seen_nodes[visit]
        known_node = visits.known_nodes[visit]
        for seen_arc in range(seen.first_arcs[seen_node], seen.first_arcs[seen_node] + seen.degrees[seen_node]):
            for known_arc in range(
                known.first_arcs[known_node], known.first_arcs[known_node] + known.degrees[known_node]
            ):
                seen_edge = seen.edges[seen_arc]
                known_edge = known.edges[known_arc]
                if seen_edge == visits.seen_edges[visit] or known_edge == visits.known_edges[visit]:
                    continue
                steps.visits[count] = visit
                steps.seen_arcs[count] = seen_arc
                steps.known_arcs[count] = known_arc
                steps.gains[count] = _gain(terms, seen_edge, known_edge)
                count += steps.gains[count] >= least_gain
    return count


@inlined
def _gain(terms: EdgeTerms, seen_edge: int, known_edge: int) -> float:
    gain = terms.seen_paired[seen_edge] - terms.seen_alone[seen_edge]
    gain += terms.known_paired[known_edge] - terms.known_alone[known_edge]
    tags = terms.seen_symbols.shape[1] - 2
    for feature in range(tags):
        gain += terms.table[terms.seen_symbols[seen_edge, feature] + terms.known_symbols[known_edge, feature]]
    tags += terms.seen_patterns[seen_edge] == terms.known_patterns[known_edge]
    return gain + terms.table[terms.seen_symbols[seen_edge, tags] + terms.known_symbols[known_edge, tags]]  # type: ignore[no-any-return]


@jit_no_alloc
def _add_best_steps(steps: _ArcPairs, ratios: Floats) -> None:
    """Pair each visit's edges greedily, with no edge twice. This uses up the gains."""
    start = 0
    while start < len(steps.visits):
        end = start + 1
        while end < len(steps.visits) and steps.visits[end] == steps.visits[start]:
            end += 1
        while True:
            best = start + np.argmax(steps.gains[start:end])
            if steps.gains[best] == -np.inf:
                break
            ratios[steps.visits[start]] += np.logaddexp(0.0, steps.gains[best])
            for step in range(start, end):
                if steps.seen_arcs[step] == steps.seen_arcs[best] or steps.known_arcs[step] == steps.known_arcs[best]:
                    steps.gains[step] = -np.inf
        start = end
