"""Cluster again only where a change can reach, and keep the rest of an earlier run's clusters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.numbering import ABSENT, InSources, Renumbering
from pprl.linkage.pairs import Pairs
from pprl.linkage.updates.checkpoint import EarlierRun


@dataclass(frozen=True)
class Patch:
    """Some of today's records, which are clustered among themselves."""

    records: Integers
    """Today's numbers of the patch's records, in ascending order."""
    holds: Flags
    """Whether each of today's records is in the patch."""

    @classmethod
    def of(cls, holds: Flags) -> "Patch":
        return cls(np.flatnonzero(holds).astype(np.int32), holds)

    def from_whole(self) -> Renumbering[InSources, InSources]:
        numbers = np.full(len(self.holds), ABSENT, np.int32)
        numbers[self.records] = np.arange(len(self.records), dtype=np.int32)
        return Renumbering(numbers)

    def to_whole(self) -> Renumbering[InSources, InSources]:
        return Renumbering(self.records)


def reclustered(
    earlier: EarlierRun,
    changed: Flags,
    new_edges: Pairs[InSources],
    constraints: LinkConstraints[InSources],
    cluster: Callable[[Patch, Pairs[InSources]], Clustering],
) -> Clustering:
    """Today's clustering. `cluster` is given the patch and all of today's edges, and numbers through the patch."""
    before = earlier.checkpoint.linkage.clustering
    edges = Pairs.joined([before.edges.reindex(earlier.unchanged), new_edges])
    touched = changed.copy()
    touched[_former_partners(before, earlier.unchanged)] = True
    # A review decision may have been made or taken back.
    touched[constraints.records()] = True
    touched[earlier.unchanged.present(earlier.checkpoint.constrained)] = True
    patch = _reach_of(touched, edges)
    return _patched(before, earlier.unchanged, edges, patch, cluster(patch, edges))


def changed_records(unchanged: Renumbering[InSources, InSources], records: int) -> Flags:
    """Whether each of today's records is new, or differs from the earlier run's."""
    changed = np.ones(records, np.bool_)
    changed[unchanged.numbers[unchanged.kept]] = False
    return changed


def _former_partners(before: Clustering, unchanged: Renumbering[InSources, InSources]) -> Integers:
    """Today's numbers of the records that had an edge to one that has changed or gone."""
    kept = unchanged.kept
    broken = before.edges[~(kept[before.edges.left] & kept[before.edges.right])]
    return unchanged.present(broken.records())


def _reach_of(touched: Flags, edges: Pairs[InSources]) -> Patch:
    """The touched records, and all that a chain of edges connects to one."""
    reached = touched.copy()
    while len(border := edges[reached[edges.left] != reached[edges.right]]):
        reached[border.records()] = True
    return Patch.of(reached)


def _patched(
    before: Clustering,
    unchanged: Renumbering[InSources, InSources],
    edges: Pairs[InSources],
    patch: Patch,
    within_patch: Clustering,
) -> Clustering:
    """Today's clustering. `edges` are all of today's, and `within_patch` is numbered through the patch."""
    kept = unchanged.kept
    kept_numbers = unchanged.numbers[kept]

    def combined(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        values = np.empty(len(patch.holds), old.dtype)
        values[kept_numbers] = old[kept]
        values[patch.records] = new
        return values

    # An edge lies wholly inside the patch or wholly outside, so its left record tells which.
    still_possible = kept[before.possible.left] & kept[before.possible.right]
    still_possible[still_possible] = ~patch.holds[unchanged.numbers[before.possible.left[still_possible]]]
    edges_outside = edges[~patch.holds[edges.left]]
    edges_inside = within_patch.edges.reindex(patch.to_whole()).ordered().distinct()
    merges = before.spanning_merges().reindex(unchanged)
    merges_outside = merges[~patch.holds[merges.pairs.left]]
    return Clustering(
        clusters=combined(unchanged.numbers[before.clusters], patch.records[within_patch.clusters]),
        probabilities=combined(before.probabilities, within_patch.probabilities),
        cluster_precisions=combined(before.cluster_precisions, within_patch.cluster_precisions),
        dice=combined(before.dice, within_patch.dice),
        edges=Pairs.joined([edges_outside, edges_inside]),
        possible=Pairs.joined(
            [before.possible[still_possible].reindex(unchanged), within_patch.possible.reindex(patch.to_whole())]
        ),
        possible_probabilities=np.r_[
            before.possible_probabilities[still_possible], within_patch.possible_probabilities
        ],
        merges=merges_outside.followed_by(within_patch.spanning_merges().reindex(patch.to_whole())),
    )
