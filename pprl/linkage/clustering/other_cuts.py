"""A finished run's clusters at a stricter or a looser cut, without comparing anything again."""

from dataclasses import replace

import numpy as np

from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.clustering.disjoint_sets import DisjointSets
from pprl.linkage.clustering.result import Clustering, Merges
from pprl.linkage.pairs import NO_PAIRS, Pairs, descending


def recut(clustering: Clustering, made_at: float, probability: float) -> Clustering:
    """The clustering with its cut moved from one probability to another. Review decisions hold at every cut.

    A stricter cut undoes the merges under it, which become possible matches. A looser cut links the possible matches
    from it, likeliest first. A cluster then joins at most one other, since a chain could join records that must stay
    apart, and nothing has weighed the evidence between its ends.
    """
    if probability == made_at:
        return clustering
    merges = clustering.spanning_merges()
    possible = Merges(clustering.possible, clustering.possible_probabilities)
    if probability > made_at:
        stays = merges.probabilities >= np.float32(probability)
        kept, added = merges[stays], possible[:0]
        possible = possible.followed_by(merges[~stays])
    else:
        passing = possible[descending(possible.probabilities)]
        passing = passing[passing.probabilities >= np.float32(probability)]
        ends = Pairs(clustering.clusters[passing.pairs.left], clustering.clusters[passing.pairs.right])
        kept, added = merges, passing[one_to_one(ends)]

    sets = DisjointSets(np.zeros(len(clustering.clusters), np.uint64), NO_PAIRS)
    for step in (kept, added):
        sets.merge(Pairs(step.pairs.left, step.pairs.right), step.probabilities)
    # Merges that are made again in one go give slightly other figures, so a cluster that is as it was keeps its own.
    is_intact = sets.sizes[sets.roots] == np.bincount(clustering.clusters)[clustering.clusters]
    has_grown = sets.sizes[sets.roots] > np.bincount(clustering.clusters)[clustering.clusters]
    possible = possible[~(has_grown[possible.pairs.left] | has_grown[possible.pairs.right])]
    return replace(
        clustering,
        clusters=np.where(is_intact, clustering.clusters, sets.roots),
        probabilities=np.where(is_intact, clustering.probabilities, sets.probabilities),
        cluster_precisions=np.where(is_intact, clustering.cluster_precisions, sets.cluster_precisions()),
        possible=possible.pairs,
        possible_probabilities=possible.probabilities,
        merges=kept.followed_by(added),
    )
