"""From the pairs that may be matches to each record's cluster, in the numbering of the sources."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.linkage.classification.thresholds import LIKELY, POSSIBLE, PairClassifier
from pprl.linkage.clustering.average_linkage import probabilities_between
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.clustering.disjoint_sets import DisjointSets
from pprl.linkage.clustering.graph import SimilarityGraph
from pprl.linkage.index import RecordIndex
from pprl.linkage.methods.registry import Method
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import ScorePairs


@dataclass(frozen=True)
class Clustering:
    """Records are numbered through the sources as given. A record that stands alone has NaN for its figures."""

    clusters: Integers
    """For each record, the number of one record of its cluster."""
    probabilities: Floats
    """For each record, the probability of the weakest merge that brought it into its cluster."""
    cluster_precisions: Floats
    """For each record, the share of its cluster's links that are expected to be true."""
    dice: Floats
    """For each record, its similarity to the one that first linked it."""
    edges: Pairs[InSources]
    """Every pair that may be a match."""
    possible: Pairs[InSources]
    """The possible matches: not linked, likely enough to be worth a look, and not ruled out by a better link."""
    possible_probabilities: Floats

    def estimated_precision(self) -> float:
        """The share of all links that are expected to be true, whether a full run or an update made them."""
        linked = np.flatnonzero(~np.isnan(self.cluster_precisions))
        if not len(linked):
            return 1.0
        clusters = self.clusters[linked]
        links_of_record = np.bincount(clusters)[clusters] - 1
        return float(np.average(self.cluster_precisions[linked], weights=links_of_record))


def cluster_records(
    index: RecordIndex,
    edges: Pairs,
    score: ScorePairs,
    dice: ScorePairs,
    classifier: PairClassifier,
    constraints: LinkConstraints[InSources],
    method: Method,
) -> Clustering:
    """`score` and `dice` need to know only the edges, so they may be fixed tables."""
    to_pool = index.from_sources()
    edges = Pairs.joined([edges, *(source.copies for source in index.slices if source.duplicates)])
    graph = SimilarityGraph(index, edges, score, classifier, constraints.reindex(to_pool))
    clusters: DisjointSets = method(graph)

    unlinked = edges[clusters.may_merge(edges)]
    probabilities = classifier.probability(unlinked, score(unlinked))
    is_possible = probabilities >= POSSIBLE
    # A good pair stays unlinked where the rest of its clusters speak against it. It is still worth a look.
    is_overruled = probabilities >= LIKELY
    if is_overruled.any():
        of_clusters = probabilities_between(unlinked[is_overruled], clusters, graph)
        probabilities[is_overruled] = of_clusters.clip(POSSIBLE, probabilities[is_overruled])

    linked = np.flatnonzero(~np.isnan(clusters.probabilities)).astype(np.int32)
    dice_to_partner = np.full(len(clusters.roots), np.nan, np.float32)
    dice_to_partner[linked] = dice(Pairs(linked, clusters.partners[linked]))

    to_sources = to_pool.inverse()
    places = to_pool.numbers
    return Clustering(
        clusters=to_sources.numbers[clusters.roots[places]],
        probabilities=clusters.probabilities[places],
        cluster_precisions=clusters.cluster_precisions()[places],
        dice=dice_to_partner[places],
        edges=edges.reindex(to_sources),
        possible=unlinked[is_possible].reindex(to_sources),
        possible_probabilities=probabilities[is_possible],
    )
