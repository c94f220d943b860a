"""Merge records into clusters on the evidence of whole clusters, so that one good pair cannot chain two people."""

from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.linkage.clustering.disjoint_sets import DisjointSets
from pprl.linkage.clustering.graph import SimilarityGraph
from pprl.linkage.methods.registry import THIS_SUITE, method
from pprl.linkage.pairs import Pairs, descending

_REPRESENTATIVES = 12
"""A larger cluster is judged by this many of its records, so that a merge costs at most 144 comparisons."""

# A merge outdates the evidence on its two clusters, and fresh evidence takes another round. Only merges from this
# score go ahead regardless. It falls with each round, so that a long queue at one cluster ends after a few dozen.
_SCORE_TO_GO_AHEAD = 0.95
_FALL_PER_ROUND = 0.02


@dataclass(frozen=True)
class _Members:
    """Pairs of records, each of which stands for one pair of clusters."""

    pairs: Pairs
    edge_of_pair: Integers

    def mean(self, values: np.ndarray) -> Floats:
        """The mean of the members' values for each pair of clusters."""
        return np.bincount(self.edge_of_pair, values) / np.bincount(self.edge_of_pair)


@method("clustering", "average-linkage", THIS_SUITE)
def average_linkage(graph: SimilarityGraph) -> DisjointSets:
    """Merge clusters, best first, while their mean score passes the threshold. It is the default."""
    clusters = DisjointSets.under(graph.constraints, graph.index.exclusive_owners())
    edges = graph.edges
    for round_number in count():
        edges = edges[clusters.may_merge(edges)]
        if not len(edges):
            break
        if clusters.has_links:
            edges = _first_between_clusters(edges, clusters)
            members = _representatives(clusters.roots_of(edges).ordered(), clusters)
        else:
            members = _Members(edges, np.arange(len(edges)))

        scores, probabilities, is_match = _evidence(members, edges, graph)

        order = descending(scores)
        order = order[is_match[order]]
        if not len(order):
            break
        needs_untouched = scores[order] < _SCORE_TO_GO_AHEAD - _FALL_PER_ROUND * round_number
        clusters.merge(edges[order], probabilities[order], needs_untouched)
    return clusters


def probabilities_between(edges: Pairs, clusters: DisjointSets, graph: SimilarityGraph) -> Floats:
    """For each edge, the probability of a match on the evidence of both its records' whole clusters."""
    roots = clusters.roots_of(edges).ordered()
    _, firsts, clusters_of_edge = np.unique(roots.codes(), return_index=True, return_inverse=True)
    evidence = _evidence(_representatives(roots[firsts], clusters), edges[firsts], graph)
    return evidence.probabilities[clusters_of_edge]


class _Evidence(NamedTuple):
    """The evidence that two clusters are one person, with an element for each pair of clusters."""

    mean_scores: Floats
    probabilities: Floats
    is_match: Flags


def _evidence(members: _Members, edges: Pairs, graph: SimilarityGraph) -> _Evidence:
    members, member_scores = _compared(members, edges, graph)
    scores = members.mean(member_scores)
    # Members come from several source pairs, whose rules read one score differently. The majority decides.
    mean_scores = scores[members.edge_of_pair]
    probabilities = members.mean(graph.classifier.probability(members.pairs, mean_scores))
    is_match = members.mean(graph.classifier.is_match(members.pairs, mean_scores)) >= 0.5
    return _Evidence(scores, probabilities, is_match)


def _first_between_clusters(edges: Pairs, clusters: DisjointSets) -> Pairs:
    """The first edge between each two clusters."""
    _, firsts = np.unique(clusters.roots_of(edges).ordered().codes(), return_index=True)
    return edges[np.sort(firsts)]


def _compared(members: _Members, edges: Pairs, graph: SimilarityGraph) -> tuple[_Members, Floats]:
    """The members that have a score, and those scores. Where none of two clusters' has one, their edge stands in."""
    scores = graph.score(members.pairs)
    has_score = ~np.isnan(scores)
    if has_score.all():
        return members, scores
    edge_of_pair = members.edge_of_pair[has_score]
    unscored = np.flatnonzero(np.bincount(edge_of_pair, minlength=len(edges)) == 0)
    pairs = Pairs.joined([members.pairs[has_score], edges[unscored]])
    return _Members(pairs, np.r_[edge_of_pair, unscored]), np.r_[scores[has_score], graph.score(edges[unscored])]


def _representatives(roots: Pairs, clusters: DisjointSets) -> _Members:
    """The pairs of records that stand for each pair of clusters: every representative of one with each of the other."""
    is_involved = np.zeros(len(clusters.roots), np.bool_)
    is_involved[roots.records()] = True
    records = np.flatnonzero(is_involved[clusters.roots]).astype(np.int32)
    records = records[np.argsort(clusters.roots[records], kind="stable")]

    left_counts = np.minimum(clusters.sizes[roots.left], _REPRESENTATIVES)
    right_counts = np.minimum(clusters.sizes[roots.right], _REPRESENTATIVES)
    pair_counts = left_counts * right_counts
    edge_of_pair = np.repeat(np.arange(len(roots)), pair_counts)
    first_pair = np.cumsum(pair_counts) - pair_counts
    nth_left, nth_right = np.divmod(np.arange(len(edge_of_pair)) - first_pair[edge_of_pair], right_counts[edge_of_pair])

    def representative(ends: Integers, counts: Integers, nth: Integers) -> Integers:
        # They are spread evenly over a cluster, whose records are in order of their owners.
        starts = np.searchsorted(clusters.roots[records], ends)[edge_of_pair]
        return np.asarray(records[starts + nth * clusters.sizes[ends][edge_of_pair] // counts[edge_of_pair]])

    left = representative(roots.left, left_counts, nth_left)
    right = representative(roots.right, right_counts, nth_right)
    return _Members(Pairs(left, right), edge_of_pair)
