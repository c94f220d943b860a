import numpy as np
import pytest

from pprl.linkage.accounting import with_clusters
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.pairs import NO_PAIRS
from pprl.linkage.settings import Settings
from pprl.linkage.summary import OwnerSummary, RelationSummary, Summary
from pprl.reports.text import in_words


def summary_of(**clusters_of):
    clusters = np.concatenate(list(clusters_of.values()))
    ones = np.ones(len(clusters))
    owners = [
        OwnerSummary(name=name, records=len(held), empty=0, declared_duplicates=True, undeclared_duplicates=0)
        for name, held in clusters_of.items()
    ]
    search = {"blocking": "", "tables": 0, "bits_per_table": 0, "pairs_compared": 0, "estimated_pairs_completeness": 1}
    relations = [RelationSummary(owners=tuple(pair), threshold=0.5, basis="", **search) for pair in ("aa", "ab")]
    figures = {"estimated_missed_links": 0, "pairs_compared": 0, "histogram": (), "estimated_false": ()}
    summary = Summary(score="", reason="", owners=owners, relations=relations, **figures)
    return with_clusters(summary, Clustering(clusters, ones, ones, ones, NO_PAIRS, NO_PAIRS, ones[:0]), Settings())


def test_people_are_counted_beside_pairs_for_each_two_owners():
    summary = summary_of(a=[0, 0, 0, 3, 4], b=[0, 0, 3, 8])
    assert [(relation.links, relation.people) for relation in summary.relations] == [(3, 1), (7, 2)]
    assert (summary.links, summary.people_linked) == (11, 2)
    assert "a and b: 2 people in common" in in_words(summary)


@pytest.mark.parametrize(("sizes", "warns"), [([39], True), ([2] * 99 + [39], True), ([20], False), ([30] * 50, False)])
def test_a_cluster_of_implausible_size_is_a_warning(sizes, warns):
    summary = summary_of(a=np.repeat(np.arange(len(sizes)), sizes), b=[len(sizes)])
    assert any("many for one person" in warning for warning in summary.warnings) == warns


def test_no_links_get_no_precision():
    summary = summary_of(a=[0, 1], b=[2])
    assert summary.estimated_precision is summary.precision_interval is None
    assert "precision" not in in_words(summary)


def test_even_sure_links_get_an_interval_that_narrows_as_they_grow():
    few, many = (summary_of(a=np.arange(links), b=np.arange(links)) for links in (10, 1000))
    assert (few.precision_interval, many.precision_interval) == ((0.7, 1), (0.997, 1))
    assert "precision is 1.000, probably from 0.997 to 1.000" in in_words(many)


def test_a_doubt_takes_the_place_of_the_figures():
    summary = summary_of(a=np.arange(1000), b=[0, *range(1001, 2000)])
    assert summary.estimated_precision is None
    assert "cannot be estimated, and the links need a review. Hardly any" in in_words(summary)
