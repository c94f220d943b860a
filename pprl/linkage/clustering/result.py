"""From the pairs that may be matches to each record's cluster, in the numbering of the sources."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.linkage.classification.thresholds import LIKELY, PairClassifier
from pprl.linkage.clustering.average_linkage import probabilities_between
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.clustering.disjoint_sets import DisjointSets
from pprl.linkage.clustering.graph import SimilarityGraph
from pprl.linkage.index import RecordIndex
from pprl.linkage.methods.registry import Method
from pprl.linkage.numbering import ABSENT, InSources, Renumbering
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import ScorePairs
from pprl.linkage.settings import POSSIBLE


@dataclass(frozen=True)
class Merges:
    """Pairs of records that join their clusters, each with the probability that those are one person."""

    pairs: Pairs[InSources]
    probabilities: Floats

    def __getitem__(self, which: Flags | Integers | slice) -> "Merges":
        return Merges(self.pairs[which], self.probabilities[which])

    def followed_by(self, other: "Merges") -> "Merges":
        return Merges(Pairs.joined([self.pairs, other.pairs]), np.r_[self.probabilities, other.probabilities])

    def reindex(self, renumbering: Renumbering[InSources, InSources]) -> "Merges":
        numbers = renumbering.numbers
        present = self[(numbers[self.pairs.left] != ABSENT) & (numbers[self.pairs.right] != ABSENT)]
        return Merges(present.pairs.reindex(renumbering), present.probabilities)


@dataclass(frozen=True)
class Clustering:
    """The cluster of each record.

    Records are numbered through the sources as given. A record that stands alone has NaN for its figures.
    """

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
    merges: Merges | None = None
    """The merges that made the clusters, where they were kept."""

    def spanning_merges(self) -> Merges:
        """The merges that made the clusters.

        If none were kept, each record is taken to have joined the one that its cluster goes by.
        """
        if self.merges is not None:
            return self.merges
        joined = np.flatnonzero(self.clusters != np.arange(len(self.clusters))).astype(np.int32)
        return Merges(Pairs(joined, self.clusters[joined]), self.probabilities[joined])

    def expected_true_links(self) -> float:
        sizes = np.bincount(self.clusters)
        return float((sizes * (sizes - 1) // 2).sum()) * self.estimated_precision()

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
    """Cluster the records by this method.

    `score` and `dice` need to know only the edges, so they may be fixed tables.
    """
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
    merged, merge_probabilities = clusters.merged_pairs()
    return Clustering(
        clusters=to_sources.numbers[clusters.roots[places]],
        probabilities=clusters.probabilities[places],
        cluster_precisions=clusters.cluster_precisions()[places],
        dice=dice_to_partner[places],
        edges=edges.reindex(to_sources),
        possible=unlinked[is_possible].reindex(to_sources),
        possible_probabilities=probabilities[is_possible],
        merges=Merges(merged.reindex(to_sources), merge_probabilities),
    )
