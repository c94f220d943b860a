"""Which cluster keeps a study ID, and who is included."""

import numpy as np
import pytest

from linkage_unit.runs.inclusion import included_clusters
from pprl.agreement.studies.study import Study
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.linkage.identifiers import PublishedRun, StudyScope, assign_ids
from pprl.linkage.pairs import Pairs


def test_the_largest_part_of_a_split_or_merge_keeps_the_study_id():
    """Cluster 0 splits, 4 and 6 merge, 9 comes apart, and 11 is removed."""
    old = np.array([0, 0, 0, 0, 4, 4, 6, 6, 6, 9, 9, 11, 11, 0], np.int32)
    new = np.array([0, 0, 0, 3, 4, 4, 4, 4, 4, 9, 10, 3], np.int32)
    same_people = Pairs(np.array([*range(11), 13], np.int32), np.arange(12, dtype=np.int32))
    old_ids = np.array([bytes([ord("A") + cluster]) * 16 for cluster in old])
    scope = StudyScope(np.ones(len(old), bool), np.bincount(new, minlength=len(new)) > 1)
    ids = assign_ids(new, PublishedRun(old, old_ids, same_people, {}), {"heart": scope})
    study_ids = ids.study_ids(new)
    assert [study_ids[record] for record in (0, 4)] == [b"A" * 16, b"G" * 16]
    assert ids.changes["heart"][["old", "new", "kind"]].tolist() == [
        (b"A" * 16, study_ids[3], wire.CHANGE_SPLIT),
        (b"E" * 16, b"G" * 16, wire.CHANGE_MERGED),
        (b"J" * 16, b"", wire.CHANGE_LEFT),
        (b"L" * 16, b"", wire.CHANGE_LEFT),
    ]


def test_a_split_leaves_the_study_id_where_most_studies_keep_it():
    old = np.zeros(3, np.int32)
    new = np.array([0, 1, 1], np.int32)
    seen = np.array([True, False, False])
    scopes = {"cohort": StudyScope(seen, seen), "everyone": StudyScope(seen, np.array([True, True, False]))}
    earlier = PublishedRun(old, np.array([b"A" * 16] * 3), Pairs(*[np.arange(3, dtype=np.int32)] * 2), {})
    ids = assign_ids(new, earlier, scopes)
    assert ids.study_ids(new)[0] == b"A" * 16
    assert not len(ids.changes["cohort"])
    assert ids.changes["everyone"]["kind"].tolist() == [wire.CHANGE_SPLIT]


CLUSTERS = np.array([0, 1, 2, 2, 0, 1, 6, 0], np.int32)
OWNERS = {"a": CLUSTERS[:4], "b": CLUSTERS[4:7], "c": CLUSTERS[7:]}


@pytest.mark.parametrize(
    ("policy", "included"),
    [
        (Study(), {0, 1}),
        (Study(admit="linked-to-all"), {0}),
        (Study(admit="cohort", cohort="b"), {0, 1, 6}),
        (Study(admit="all"), {0, 1, 2, 6}),
    ],
)
def test_the_policy_counts_owners_and_not_records(policy, included):
    assert set(np.flatnonzero(included_clusters(policy, OWNERS, len(OWNERS)))) == included


def test_link_ids_follow_the_clusters_and_are_unrelated_to_study_ids_and_to_other_runs():
    one, other = (assign_ids(CLUSTERS, None, {}) for _ in range(2))
    link_ids = one.link_ids(CLUSTERS)
    assert np.array_equal(link_ids[:, None] == link_ids, CLUSTERS[:, None] == CLUSTERS)
    assert not set(link_ids) & {*one.study_ids(CLUSTERS), *other.link_ids(CLUSTERS)}
