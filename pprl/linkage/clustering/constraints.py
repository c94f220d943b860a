"""The decisions of clerical review, as clustering must honour them."""

from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.numbering import NewNumbering, Numbering, Renumbering
from pprl.linkage.pairs import NO_PAIRS, Pairs


@dataclass(frozen=True)
class LinkConstraints(Generic[Numbering]):
    forced: Pairs[Numbering] = NO_PAIRS
    """Pairs that must share a cluster."""
    forbidden: Pairs[Numbering] = NO_PAIRS
    """Pairs that must not share a cluster."""

    def reindex(self, renumbering: Renumbering[Numbering, NewNumbering]) -> "LinkConstraints[NewNumbering]":
        return LinkConstraints(self.forced.reindex(renumbering), self.forbidden.reindex(renumbering))

    def records(self) -> Integers:
        """Every record that a decision names."""
        return np.concatenate([self.forced.records(), self.forbidden.records()])

    def groups(self, records: int) -> Integers:
        """For each of so many records, a number that it shares with those that forced pairs chain it to."""
        from scipy.sparse import coo_array  # slow to import, and most runs have no constraints
        from scipy.sparse.csgraph import connected_components

        forced = coo_array((np.ones(len(self.forced)), (self.forced.left, self.forced.right)), (records, records))
        return np.asarray(connected_components(forced, directed=False)[1])

    def defied_by(self, merged: Integers) -> Pairs[Numbering]:
        """The pairs that must stay apart, among records that are to be joined first for having one number in `merged`.

        They are those that could help to chain a forbidden pair together, and that no forced pairs chain anyway.
        """
        if not len(self.forbidden):
            return NO_PAIRS
        after_merging = self.reindex(Renumbering[Numbering, Numbering](merged))
        chains = after_merging.groups(len(merged))[merged]
        is_defied = chains[self.forbidden.left] == chains[self.forbidden.right]
        named = np.unique(self.records())
        suspects = named[np.isin(chains[named], chains[self.forbidden.left[is_defied]])]
        left, right = np.triu_indices(len(suspects), 1)
        pairs: Pairs[Numbering] = Pairs(suspects[left], suspects[right])
        groups = self.groups(len(merged))
        return pairs[(merged[pairs.left] == merged[pairs.right]) & (groups[pairs.left] != groups[pairs.right])]


NO_CONSTRAINTS: LinkConstraints[Any] = LinkConstraints()
