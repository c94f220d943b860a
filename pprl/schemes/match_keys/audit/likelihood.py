"""How likely it is that an edge which the unit sees is one that the adversary expects.

The adversary learns this by rehearsal. It takes its own list for the truth, draws from it both an owner's file and a
second list, and counts how each edge of the one graph looks in the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.schemes.match_keys.audit.colours import hashed
from pprl.schemes.match_keys.audit.graph import Graph
from pprl.schemes.match_keys.layout import FILTER_BITS

_MOST_TAGS_TOLD_APART = 6
"""The most common tags that matter to an edge's chance to be in both graphs. With more it is all but certain."""
_CIRCUMSTANCES = (_MOST_TAGS_TOLD_APART + 1) * 4
_BITS_PER_LEVEL = 2
_LEVELS = FILTER_BITS // _BITS_PER_LEVEL + 1
_TAG_COUNTS = 256
# These two smooth the counts of a rehearsal, and were set by trial.
_PRIOR_EDGES = 5
_PRIOR_UNCHANGED = 0.85


class Rehearsal(NamedTuple):
    """Two graphs whose nodes have the same numbers."""

    seen: Graph
    known: Graph


class EdgeTerms(NamedTuple):
    """The terms of a log-likelihood ratio, as arrays for compiled code."""

    seen_symbols: Integers
    known_symbols: Integers
    """The symbol of each edge and feature. The sum of a seen and a known symbol is a position in `table`."""
    table: Floats
    seen_patterns: Integers
    known_patterns: Integers
    """A hash of all of an edge's states. The last feature is read where two are equal, and else the one before it."""
    seen_paired: Floats
    known_paired: Floats
    """What an edge adds if it has a partner in the other graph."""
    seen_alone: Floats
    known_alone: Floats
    """What an edge adds if it has no partner in the other graph."""


@dataclass(frozen=True)
class _Edges:
    """What the model reads of some edges."""

    states: Integers
    patterns: Integers
    levels: Integers
    """The level of each filter's agreement, or zero where it is missing or equal, which `states` has already."""
    tags: Integers
    is_strong: Integers

    @classmethod
    def of(cls, graph: Graph) -> "_Edges":
        states = graph.states
        levels = np.where(graph.agreeing_bits < FILTER_BITS, graph.agreeing_bits // _BITS_PER_LEVEL, 0)
        return cls(states, hashed(*states.T), levels.astype(np.int64), graph.tags, graph.is_strong)

    @classmethod
    def gathered(cls, parts: Sequence[tuple["_Edges", Integers]]) -> "_Edges":
        names = vars(parts[0][0])
        return cls(*(np.concatenate([vars(edges)[name][which] for edges, which in parts]) for name in names))


class _Feature(NamedTuple):
    table: Floats
    """Logarithms, with a row for each known symbol and a column for each seen one."""
    seen: Integers
    known: Integers


def learn_terms(seen: Graph, known: Graph, rehearsals: Sequence[Rehearsal]) -> EdgeTerms:
    seen_parts = []
    known_parts = []
    tries = np.full(_CIRCUMSTANCES, 2.0)
    survivals = np.ones(_CIRCUMSTANCES)
    for rehearsal in rehearsals:
        _, in_seen, in_known = np.intersect1d(
            _edge_codes(rehearsal.seen), _edge_codes(rehearsal.known), return_indices=True
        )
        seen_parts.append((_Edges.of(rehearsal.seen), in_seen))
        known_parts.append((_Edges.of(rehearsal.known), in_known))
        circumstances = _circumstances(rehearsal.known)
        tries += np.bincount(circumstances, minlength=_CIRCUMSTANCES)
        survivals += np.bincount(circumstances[in_known], minlength=_CIRCUMSTANCES)
    survival = survivals / tries

    observed = _Edges.of(seen)
    expected = _Edges.of(known)
    learner = _Learner(observed, expected, _Edges.gathered(seen_parts), _Edges.gathered(known_parts))
    features = [
        *map(learner.state_feature, range(seen.states.shape[1])),
        *map(learner.level_feature, range(seen.agreeing_bits.shape[1])),
        learner.tags_feature(patterns_equal=False),
        learner.tags_feature(patterns_equal=True),
    ]
    starts = np.cumsum([0, *(feature.table.size for feature in features)])[:-1]
    known_symbols = np.column_stack([feature.known * feature.table.shape[1] for feature in features]) + starts
    _, classes, sizes = np.unique(hashed(observed.patterns, observed.tags), return_inverse=True, return_counts=True)
    like_edges_per_node = sizes[classes] / seen.own_count
    return EdgeTerms(
        seen_symbols=np.column_stack([feature.seen for feature in features]).astype(np.uint32),
        known_symbols=known_symbols.astype(np.uint32),
        table=np.concatenate([feature.table.ravel() for feature in features]).astype(np.float32),
        seen_patterns=observed.patterns,
        known_patterns=expected.patterns,
        seen_paired=-np.log(like_edges_per_node),
        known_paired=np.log(survival[_circumstances(known)]),
        seen_alone=np.log1p(-survival[_circumstances(seen)]),
        known_alone=np.log1p(-survival[_circumstances(known)]),
    )


def _edge_codes(graph: Graph) -> Integers:
    codes = np.empty(len(graph.tags), np.int64)
    codes[graph.edges] = np.minimum(graph.sources, graph.targets) * len(graph) + np.maximum(
        graph.sources, graph.targets
    )
    return codes


def _circumstances(graph: Graph) -> Integers:
    """For each edge, its tags and which of its ends have a strong edge besides, which hints that an error made it."""
    is_strong = graph.is_strong[graph.edges]
    has_another = np.bincount(graph.sources, is_strong, len(graph))[graph.sources] > is_strong
    end_bits = np.where(graph.sources < graph.own_count, 1, 2)
    ends = np.bincount(graph.edges, has_another * end_bits, len(graph.tags)).astype(np.int64)
    return np.asarray(4 * graph.tags.clip(max=_MOST_TAGS_TOLD_APART) + ends)


@dataclass(frozen=True)
class _Learner:
    observed: _Edges
    expected: _Edges
    rehearsed_seen: _Edges
    rehearsed_known: _Edges
    """`rehearsed_seen` and `rehearsed_known` are the same edges, as each graph of a rehearsal has them."""

    def state_feature(self, field: int) -> _Feature:
        """The chance of a field's seen state, given the known one and whether the edge is strong."""
        groups = (self.observed, self.expected, self.rehearsed_seen, self.rehearsed_known)
        states = np.unique(np.concatenate([edges.states[:, field] for edges in groups]))

        def seen_symbols(edges: _Edges) -> Integers:
            return np.searchsorted(states, edges.states[:, field])

        def known_symbols(edges: _Edges) -> Integers:
            return seen_symbols(edges) + len(states) * edges.is_strong

        counts = _counts(known_symbols(self.rehearsed_known), seen_symbols(self.rehearsed_seen), len(states), 2)
        unchanged = np.tile(np.eye(len(states)), (2, 1))
        prior = _PRIOR_UNCHANGED * unchanged + (1 - _PRIOR_UNCHANGED) * _shares(counts.sum(axis=0) + 1)
        table = np.log(_shares(counts + _PRIOR_EDGES * prior))
        return _Feature(table, seen_symbols(self.observed), known_symbols(self.expected))

    def level_feature(self, field: int) -> _Feature:
        """How much likelier a seen level of agreement is for the known one than for any."""

        def known_symbols(edges: _Edges) -> Integers:
            return edges.levels[:, field] + _LEVELS * edges.is_strong

        counts = _counts(known_symbols(self.rehearsed_known), self.rehearsed_seen.levels[:, field], _LEVELS, 2)
        counts = counts.reshape(2, _LEVELS, _LEVELS)[..., 1:]
        usual = _shares(counts.sum(axis=1, keepdims=True) + 1)
        table = np.zeros((2, _LEVELS, _LEVELS))
        table[..., 1:] = np.log(_shares(counts + _PRIOR_EDGES * usual) / usual)
        return _Feature(table.reshape(-1, _LEVELS), self.observed.levels[:, field], known_symbols(self.expected))

    def tags_feature(self, *, patterns_equal: bool) -> _Feature:
        """The chance of the seen number of tags, given the known one."""
        which = (self.rehearsed_seen.patterns == self.rehearsed_known.patterns) == patterns_equal
        seen_tags = self.rehearsed_seen.tags[which]
        known_tags = self.rehearsed_known.tags[which]
        numbers = np.arange(_TAG_COUNTS)
        changes = np.bincount(abs(seen_tags - known_tags), minlength=_TAG_COUNTS) + 1 / (1 + numbers) ** 2
        prior = _shares(changes[abs(numbers[:, None] - numbers)])
        table = np.log(_shares(_counts(known_tags, seen_tags, _TAG_COUNTS, 1) + _PRIOR_EDGES * prior))
        return _Feature(table, self.observed.tags, self.expected.tags)


def _counts(known: Integers, seen: Integers, symbols: int, conditions: int) -> Floats:
    """How often each known symbol, of which there are `conditions` times as many, went with each seen one."""
    counts = np.bincount(known * symbols + seen, minlength=conditions * symbols**2)
    return counts.reshape(-1, symbols).astype(np.float64)


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))
