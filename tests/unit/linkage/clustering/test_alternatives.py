"""Each clustering method, chosen by name, on an example small enough to work out on paper."""

import pytest

from tests.unit.linkage.clustering.tables import cluster, groups

SCORES = {(0, 3): 0.95, (1, 3): 0.85, (0, 4): 0.75, (2, 3): 0.65, (2, 5): 0.55}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unique-mapping", [{0, 3}, {2, 5}]),
        ("stable-marriage", [{0, 3}, {2, 5}]),
        ("mutual-best", [{0, 3}]),
        ("best-match", [{0, 1, 2, 3}]),
        ("optimal-assignment", [{0, 4}, {1, 3}, {2, 5}]),
        ("connected-components", [{0, 1, 2, 3, 4, 5}]),
        ("centre", [{0, 3, 4}, {2, 5}]),
    ],
)
def test_each_method_makes_the_clusters_worked_out_on_paper(name, expected):
    assert groups(cluster("aaabbb", SCORES, method=name)) == expected
