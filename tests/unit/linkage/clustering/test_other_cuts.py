"""A finished clustering at a stricter or a looser cut."""

from dataclasses import replace

import pytest

from pprl.linkage.clustering.other_cuts import recut
from tests.unit.linkage.clustering.test_average_linkage import cluster, groups

TWO_PAIRS = {(0, 1): 0.99, (2, 3): 0.99, (0, 2): 0.7, (0, 3): 0.7, (1, 2): 0.7, (1, 3): 0.7}


def test_a_stricter_cut_parts_a_weak_merge_into_the_clusters_that_it_joined():
    clustering = cluster("abcd", TWO_PAIRS)
    assert groups(clustering) == [{0, 1, 2, 3}]
    stricter = recut(clustering, 0.5, 0.9)
    assert groups(stricter) == [{0, 1}, {2, 3}]
    assert stricter.estimated_precision() == pytest.approx(0.99, abs=0.01)
    assert stricter.possible_probabilities == pytest.approx([0.7], abs=0.01)


def test_a_looser_cut_links_the_likeliest_possible_matches_and_keeps_an_owners_records_apart():
    clustering = cluster("aaabb", {(0, 3): 0.3, (1, 3): 0.4, (2, 4): 0.15})
    assert groups(recut(clustering, 0.5, 0.2)) == [{1, 3}]
    assert len(recut(clustering, 0.5, 0.2).possible) == 1


def test_a_stored_run_without_its_merges_can_be_cut_too():
    clustering = replace(cluster("aabb", {(0, 2): 0.6, (1, 3): 0.99}), merges=None)
    assert groups(recut(clustering, 0.5, 0.9)) == [{1, 3}]
