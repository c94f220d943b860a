"""Who is left of a published run that stands in for a newer one, and which of its links still count."""

from collections.abc import Callable, Mapping

import numpy as np

from linkage_unit.runs.following import people_since_run
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Project, Submission
from linkage_unit.storage.store import Store
from pprl.core.arrays import Flags, Integers
from pprl.core.handles import ABSENT, find_handles
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs


def rows_in_run(store: Store, project: Project, results: Results, submission: Submission, rows: np.ndarray) -> Integers:
    """The place of each present record's person among the owner's `rows` of the run, or `ABSENT`."""
    people = people_since_run(store, project, results, submission)
    olds = find_handles(rows["handle"], people.earlier)
    news = find_handles(store.stored(project, submission).handles(), people.present)
    places = np.full(submission.records, ABSENT, np.int32)
    places[news[::-1]] = olds[::-1]  # backwards, so that a handle's best partner is written last
    return places


def remaining_groups(
    clusters: Mapping[str, Integers], is_there: Mapping[str, Flags], load_edges: Callable[[], Pairs[InSources]]
) -> Integers:
    """A group number for each record of the run, which it shares with the records to which it still counts as linked.

    A record that has gone may have been all that joined the rest of its cluster, so each of those stands alone until
    the next run. That would empty a study when a whole owner has gone. There a record stays linked if the run had
    paired it directly with another that remains. `is_there` lacks the owners who have gone.
    """
    cluster = np.concatenate(list(clusters.values()))
    has_left = np.repeat([owner not in is_there for owner in clusters], list(map(len, clusters.values())))
    remains = np.concatenate([is_there.get(owner, np.zeros(len(held), np.bool_)) for owner, held in clusters.items()])
    if remains.all():
        return cluster

    stands_alone = np.isin(cluster, cluster[~remains & ~has_left]) | ~remains
    if has_left.any():
        edges = load_edges()
        edges = edges[remains[edges.left] & remains[edges.right] & (cluster[edges.left] == cluster[edges.right])]
        is_paired = np.zeros(len(cluster), np.bool_)
        is_paired[edges.left] = is_paired[edges.right] = True
        stands_alone |= np.isin(cluster, cluster[has_left]) & ~is_paired
    groups = np.where(stands_alone, len(cluster) + np.arange(len(cluster)), cluster)
    return np.unique(groups, return_inverse=True)[1]
