"""The matches that a run has missed: candidates that were not linked, and pairs that never became candidates.

Nothing is seen of a match that shares no tag. But matches that share just one, two or three are seen, and the more of
those there are, the more share none. That is capture and recapture, with each match-key as one attempt at capture.
"""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.schemes.match_keys.model.graded import GradedPairs

_FEW_TAGS = 3
_UNSEEN_PER_BARELY_SEEN = 0.4
"""The matches with no common tag, for each one with few.

Match-keys fail together, so this was measured and not derived.
"""
_LEAST_UNRECOVERED = 0.3
"""The least share of the unseen matches that stays missed.

Clusters link many through a third record, but never a record that shares no tag with any.
"""


@dataclass(frozen=True)
class Missed:
    among_candidates: float
    by_blocking: float

    @classmethod
    def of(
        cls,
        graded: GradedPairs,
        log_odds: Floats,
        clusters: Integers,
        owners: Integers,
        keyless_share: float = 0,
        unseen_per_barely_seen: float = _UNSEEN_PER_BARELY_SEEN,
    ) -> "Missed":
        """Estimate the missed matches.

        `owners` has each person's owner, and `keyless_share` is the share of matches with no unique match-key.
        """
        left = clusters[graded.pairs.left]
        right = clusters[graded.pairs.right]
        is_linked = left == right
        is_open = ~is_linked & ~_have_one_owner(left, right, clusters, owners)
        probabilities = 1 / (1 + np.exp(-log_odds.astype(float)))
        seen = probabilities * (is_linked | is_open)

        unseen = unseen_per_barely_seen * seen[graded.tags <= _FEW_TAGS].sum() + keyless_share * seen.sum()
        sizes = np.bincount(clusters)
        linked_through_others = (sizes * (sizes - 1) // 2).sum() - np.count_nonzero(is_linked)
        return cls(float(seen[is_open].sum()), float(max(unseen - linked_through_others, _LEAST_UNRECOVERED * unseen)))

    def in_summary(self) -> dict[str, int]:
        """The figures under their names in a run's summary."""
        return {
            "estimated_missed_links": round(self.among_candidates) + round(self.by_blocking),
            "estimated_lost_by_blocking": round(self.by_blocking),
        }


def _have_one_owner(left: Integers, right: Integers, clusters: Integers, owners: Integers) -> Flags:
    """Whether two clusters hold records of one owner among several. A better link has then ruled their pair out."""
    if not owners.any():
        return np.zeros(len(left), np.bool_)
    holders = np.zeros(len(clusters), np.uint64)
    np.bitwise_or.at(holders, clusters, np.uint64(1) << owners.astype(np.uint64))
    return np.asarray(holders[left] & holders[right] > 0)
