"""The default clustering, on fixed tables of scored pairs. No filter is involved."""

import numpy as np
import pytest

from pprl.linkage.classification.histogram import BIN_CENTRES
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.clustering.review import Agreement, review_table
from tests.unit.linkage.clustering.tables import cluster, groups, pairs


def test_a_record_goes_to_its_best_partner_and_the_loser_stays_alone():
    clustering = cluster("aab", {(0, 2): 0.7, (1, 2): 0.9})
    assert groups(clustering) == [{1, 2}]
    assert not len(clustering.possible)


def test_a_pair_under_the_threshold_is_only_a_possible_match():
    clustering = cluster("aabb", {(0, 2): 0.3, (1, 3): 0.05})
    assert groups(clustering) == []
    assert (clustering.possible.left.tolist(), clustering.possible.right.tolist()) == ([0], [2])
    assert clustering.possible_probabilities == pytest.approx([0.3])


def test_one_good_pair_does_not_chain_two_people():
    scores = {(0, 1): 0.9, (2, 3): 0.9, (1, 2): 0.8, (0, 2): 0.1, (0, 3): 0.1, (1, 3): 0.1}
    assert groups(cluster("abcd", scores)) == [{0, 1}, {2, 3}]
    assert groups(cluster("abcd", scores, method="connected-components")) == [{0, 1, 2, 3}]


def test_pairs_that_were_never_compared_count_neither_for_nor_against():
    assert groups(cluster("abc", {(0, 1): 0.9, (1, 2): 0.8})) == [{0, 1, 2}]


def test_large_clusters_merge_although_none_of_their_representatives_were_compared():
    chains = {(record, record + 1): 0.99 for start in (0, 30) for record in range(start, start + 29)}
    assert groups(cluster("a" * 60, chains | {(29, 59): 0.7}, duplicates="a")) == [set(range(60))]


def test_only_an_owner_with_duplicates_has_two_records_in_a_cluster():
    scores = {(0, 2): 0.9, (1, 2): 0.8}
    assert groups(cluster("aab", scores)) == [{0, 2}]
    assert groups(cluster("aab", scores, duplicates="a")) == [{0, 1, 2}]


def test_review_decisions_overrule_the_scores():
    decisions = LinkConstraints(forced=pairs((0, 2)), forbidden=pairs((1, 3)))
    clustering = cluster("aabb", {(0, 2): 0.2, (1, 3): 0.9}, constraints=decisions)
    assert groups(clustering) == [{0, 2}]
    assert clustering.probabilities[0] == 1


def test_a_forbidden_pair_is_not_joined_through_a_third_record():
    decisions = LinkConstraints(forbidden=pairs((0, 2)))
    assert groups(cluster("abc", {(0, 1): 0.99, (1, 2): 0.98}, constraints=decisions)) == [{0, 1}]


def test_precision_is_the_mean_over_all_links_of_the_merge_that_made_each():
    clustering = cluster("aabbc", {(0, 2): 0.9, (0, 4): 0.7, (2, 4): 0.5, (1, 3): 0.8})
    assert groups(clustering) == [{0, 2, 4}, {1, 3}]
    assert clustering.estimated_precision() == pytest.approx((0.9 + 2 * 0.6 + 0.8) / 4)
    assert clustering.probabilities == pytest.approx([0.9, 0.8, 0.9, 0.8, 0.6])


def test_review_lists_the_likeliest_possible_match_first():
    clustering = cluster("aabb", {(0, 2): 0.2, (1, 3): 0.4})
    table = review_table(clustering, lambda listed: Agreement(np.zeros(len(listed)), {}))
    assert table.pairs.left.tolist() == [1, 0]
    assert table.probabilities == pytest.approx([0.4, 0.2], abs=BIN_CENTRES[0])


def test_a_good_pair_that_its_clusters_overrule_has_their_probability():
    clustering = cluster("abcd", {(0, 1): 0.99, (2, 3): 0.99, (1, 2): 0.9, (0, 2): 0.1, (0, 3): 0.1, (1, 3): 0.1})
    assert groups(clustering) == [{0, 1}, {2, 3}]
    assert clustering.possible_probabilities.max() == pytest.approx(0.3)
