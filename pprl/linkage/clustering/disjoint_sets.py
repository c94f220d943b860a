"""Clusters as they grow: a union-find structure that honours each owner's uniqueness and clerical review."""

from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers, jit_no_alloc
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.pairs import NO_PAIRS, Pairs


class DisjointSets:
    """The clusters of all records. A cluster goes by the number of one of its records, its root."""

    def __init__(self, exclusive_owners: Integers, forbidden: Pairs) -> None:
        """Every record starts alone. Two clusters whose `exclusive_owners` share a bit never merge."""
        self._exclusive_owners = exclusive_owners.copy()
        self._forbidden = forbidden
        self._merges: list[tuple[Integers, Floats]] = []
        self._merged_pairs: list[tuple[Pairs, Floats]] = [(NO_PAIRS, np.empty(0, np.float32))]
        self.roots: Integers = np.arange(len(exclusive_owners), dtype=np.int32)
        """For each record, its cluster."""
        self.sizes = np.ones(len(exclusive_owners), np.int32)
        """For each root, its cluster's number of records."""
        self.partners = self.roots.copy()
        """For each record, the one that first linked it, or itself."""
        self.probabilities = np.full(len(exclusive_owners), np.nan, np.float32)
        """For each record, the probability of the weakest merge that brought it in. NaN if it stands alone."""

    @classmethod
    def under(cls, constraints: LinkConstraints, exclusive_owners: Integers) -> "DisjointSets":
        """Clusters in which only the forced links are made, and which will keep the forbidden pairs apart."""
        clusters = cls(exclusive_owners, constraints.forbidden)
        if len(constraints.forced):
            clusters.merge(constraints.forced, np.ones(len(constraints.forced)))
        return clusters

    @property
    def has_links(self) -> bool:
        return any(len(records) for records, _ in self._merges)

    def roots_of(self, pairs: Pairs) -> Pairs:
        return Pairs(self.roots[pairs.left], self.roots[pairs.right])

    def may_merge(self, pairs: Pairs) -> Flags:
        """Whether each pair lies in two clusters that nothing keeps apart."""
        roots = self.roots_of(pairs)
        shared_owners = self._exclusive_owners[roots.left] & self._exclusive_owners[roots.right]
        allowed: Flags = (roots.left != roots.right) & (shared_owners == 0)
        if len(self._forbidden):
            allowed &= ~np.isin(roots.ordered().codes(), self.roots_of(self._forbidden).ordered().codes())
        return allowed

    def merge(self, pairs: Pairs, probabilities: Floats, needs_untouched: Flags | None = None) -> None:
        """Join the pairs' clusters in this order, where that is still allowed.

        A pair that `needs_untouched` is passed over if an earlier pair of this call has met either of its clusters.
        """
        if needs_untouched is None:
            needs_untouched = np.zeros(len(pairs), np.bool_)
        forest = self._forest()
        roots = self.roots_of(pairs)
        new_links = np.zeros(len(pairs), np.int64)
        _merge_in_order(forest, roots.left, roots.right, probabilities.astype(float), needs_untouched, new_links)

        merged = new_links > 0
        self._merges.append((pairs.left[merged], new_links[merged] * probabilities[merged]))
        self._merged_pairs.append((pairs[merged], probabilities[merged].astype(np.float32)))
        self._note_first_partners(pairs[merged])
        self.probabilities = np.fmin(self.probabilities, forest.entry_probabilities[self.roots])
        self.roots = forest.parents[self.roots]

    def merged_pairs(self) -> tuple[Pairs, Floats]:
        """The pair that made each merge, and that merge's probability."""
        pairs, probabilities = zip(*self._merged_pairs, strict=True)
        return Pairs.joined(pairs), np.concatenate(probabilities)

    def cluster_precisions(self) -> Floats:
        """For each record, the share of its cluster's links that are expected to be true. NaN if it stands alone."""
        precisions = np.full(len(self.roots), np.nan, np.float32)
        if self.has_links:
            roots = self.roots[np.concatenate([records for records, _ in self._merges])]
            true_links = np.bincount(roots, np.concatenate([expected for _, expected in self._merges]))
            sizes = self.sizes[roots].astype(float)
            precisions[roots] = true_links[roots] / (sizes * (sizes - 1) / 2)
        return precisions[self.roots]

    def _forest(self) -> "_Forest":
        records = len(self.roots)
        forbidden = self.roots_of(self._forbidden)
        has_forbidden = np.zeros(records, np.bool_)
        has_forbidden[forbidden.records()] = True
        return _Forest(
            parents=np.arange(records, dtype=np.int32),
            sizes=self.sizes,
            exclusive_owners=self._exclusive_owners,
            entry_probabilities=np.full(records, np.nan, np.float32),
            touched=np.zeros(records, np.bool_),
            has_forbidden=has_forbidden,
            forbidden=np.array([forbidden.left, forbidden.right]),
        )

    def _note_first_partners(self, merged: Pairs) -> None:
        latest_first = merged[::-1]  # of several assignments to one record, the last stays
        for records, partners in ((latest_first.left, latest_first.right), (latest_first.right, latest_first.left)):
            was_alone = self.partners[records] == records
            self.partners[records[was_alone]] = partners[was_alone]


class _Forest(NamedTuple):
    """What one call of `merge` changes in place. All but `forbidden` have an element for each root."""

    parents: Integers
    sizes: Integers
    exclusive_owners: Integers
    entry_probabilities: Floats
    """The probability with which a cluster joined one that was at least as large."""
    touched: Flags
    has_forbidden: Flags
    forbidden: Integers
    """The forbidden pairs, as a row of left roots and a row of right roots."""


@jit_no_alloc
def _root(parents: Integers, record: int) -> int:
    while parents[record] != record:
        record = parents[record]
    return record


@jit_no_alloc
def _is_forbidden(forest: _Forest, one: int, other: int) -> bool:
    if not (forest.has_forbidden[one] and forest.has_forbidden[other]):
        return False
    for pair in range(forest.forbidden.shape[1]):
        left = _root(forest.parents, forest.forbidden[0, pair])
        right = _root(forest.parents, forest.forbidden[1, pair])
        if (left == one and right == other) or (left == other and right == one):
            return True
    return False


@jit_no_alloc
def _merge_in_order(
    forest: _Forest, left: Integers, right: Integers, probabilities: Floats, needs_untouched: Flags, new_links: Integers
) -> None:
    """Writes into `new_links` how many pairs of records each merge put into one cluster."""
    parents = forest.parents
    sizes = forest.sizes
    for pair in range(len(left)):
        larger = _root(parents, left[pair])
        smaller = _root(parents, right[pair])
        if larger == smaller or forest.exclusive_owners[larger] & forest.exclusive_owners[smaller]:
            continue
        if _is_forbidden(forest, larger, smaller):
            continue
        was_touched = forest.touched[larger] or forest.touched[smaller]
        forest.touched[larger] = True
        forest.touched[smaller] = True
        if was_touched and needs_untouched[pair]:
            continue

        if sizes[larger] < sizes[smaller]:
            larger, smaller = smaller, larger
        new_links[pair] = np.int64(sizes[larger]) * np.int64(sizes[smaller])
        forest.entry_probabilities[smaller] = probabilities[pair]
        if sizes[larger] == sizes[smaller]:
            forest.entry_probabilities[larger] = probabilities[pair]
        sizes[larger] += sizes[smaller]
        forest.exclusive_owners[larger] |= forest.exclusive_owners[smaller]
        forest.has_forbidden[larger] |= forest.has_forbidden[smaller]
        parents[smaller] = larger
    for record in range(len(parents)):
        parents[record] = _root(parents, record)
