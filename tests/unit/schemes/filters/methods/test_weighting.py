from math import log, sqrt

import pytest

from pprl.linkage.methods.registry import choose
from tests.unit.schemes.filters.methods.paper_example import by_edge

# Of the edge 1-2. By size, the blocks of 1 add up to 3/4 and those of 2 to 13/12; by comparisons, to 5/4 and 7/4.
WEIGHTS = {
    "arcs": 1 / 4,
    "cbs": 1,
    "ecbs": log(4 / 2) * log(4 / 3),
    "js": 1 / 4,
    "ejs": 1 / 4 * log(5 / 2) * log(5 / 2),
    "cosine": 1 / sqrt(6),
    "dice": 2 / 5,
    "sn-cbs": 1 / 4,
    "sn-cosine": 1 / 4 / sqrt(3 / 4 * 13 / 12),
    "sn-dice": 3 / 11,
    "sn-jaccard": 3 / 19,
    "cn-cbs": 1 / 4,
    "cn-cosine": 1 / 4 / sqrt(5 / 4 * 7 / 4),
    "cn-dice": 1 / 6,
    "cn-jaccard": 1 / 11,
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_each_scheme_gives_the_weight_worked_out_on_paper(name):
    assert by_edge(choose("weighting", name))[1, 2] == pytest.approx(WEIGHTS[name])


def test_weights_add_up_over_common_blocks():
    found = [by_edge(choose("weighting", name))[0, 2] for name in ("cbs", "sn-cbs", "arcs")]
    assert found == pytest.approx([3, 1 / 2 + 1 / 4 + 1 / 3, 1 + 1 / 4 + 1 / 2])
