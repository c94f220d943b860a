"""A run in which many people have lost their links waits for the operator, since an extract may have gone wrong."""

from collections.abc import Mapping

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.linkage.identifiers import PublishedRun

# Ordinary corrections and departures undo a few links in a hundred. Both limits must be passed.
_MOST_SHARE = 0.25
_FEWEST_TO_HOLD = 20


def describe_lost_links(earlier: PublishedRun | None, clusters: Integers, spans: Mapping[str, slice]) -> str | None:
    """Why the run should wait, or None. `spans` has the numbers of each owner's present records."""
    if earlier is None:
        return None
    olds, news = earlier.same_people.left, earlier.same_people.right
    for owner, span in spans.items():
        if owner not in earlier.spans:
            continue
        is_of_others = (news < span.start) | (news >= span.stop)
        was_linked = _has_record_in(earlier.clusters, earlier.spans[owner])[olds] & is_of_others
        before = np.count_nonzero(was_linked)
        lost = np.count_nonzero(was_linked & ~_has_record_in(clusters, span)[news])
        if lost >= _FEWEST_TO_HOLD and lost > _MOST_SHARE * before:
            return (
                f"Of the {before:,} records that were linked to {owner}'s in the last published run and are still "
                f"submitted, {lost:,} no longer are. Ask the owners whether their extracts are right."
            )
    return None


def _has_record_in(clusters: Integers, span: slice) -> Flags:
    """Whether each record's cluster has one of the records in this span."""
    has_one = np.zeros(len(clusters), np.bool_)
    has_one[clusters[span]] = True
    return has_one[clusters]
