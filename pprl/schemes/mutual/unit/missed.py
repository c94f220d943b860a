"""The matches that a run on counts has missed. The figures here were measured on the benchmark's cases."""

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.missed import Missed
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS

_UNSEEN_PER_BARELY_SEEN = 0.9
"""The matches with no common tag, for each one with few.

This is higher than where fields can be compared, since many matches with one tag cannot be told from strangers.
"""
_COUNTS_AVERAGED = 4
_DENSITY_BELOW = 0.5
"""The matches at each count that is too low to link, against the links at each of the lowest counts that are not."""
_UNRECOVERED_AMONG_MANY = 0.3
"""The share of matches too low to link that stays missed with more than two owners.

Clusters link the rest through a third record.
"""


def estimate_missed(graded: GradedPairs, log_odds: Floats, clusters: Integers, owners: Integers) -> Missed:
    """Estimate the missed matches.

    Where strangers swamp all the low counts, the model sees no match there, and the links just above must tell.
    """
    missed = Missed.of(graded, log_odds, clusters, owners, unseen_per_barely_seen=_UNSEEN_PER_BARELY_SEEN)
    is_linked = clusters[graded.pairs.left] == clusters[graded.pairs.right]
    links, others = (
        np.bincount(graded.tags[which], minlength=MOST_SHARED_TAGS + 1)[1:] for which in (is_linked, ~is_linked)
    )
    swamped_counts = int(np.argmax(links >= others))
    density = _DENSITY_BELOW * float(links[swamped_counts:][:_COUNTS_AVERAGED].mean())
    swamped = density * (1 + swamped_counts) * (_UNRECOVERED_AMONG_MANY if owners.max(initial=0) > 1 else 1)
    return Missed(missed.among_candidates, max(missed.by_blocking, swamped - missed.among_candidates))
