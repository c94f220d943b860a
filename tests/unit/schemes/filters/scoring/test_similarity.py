"""Each similarity on an example small enough to work out on paper."""

from math import sqrt

import numpy as np
import pytest

from pprl.core.arrays import pack
from pprl.linkage.methods.registry import choose
from pprl.linkage.pairs import Pairs
from pprl.schemes.filters.unit.pool import FilterPool, Source
from pprl.schemes.filters.unit.scoring.similarity import ScoringInput
from tests.support.parties import SCHEMA


def pairs(*ends):
    return Pairs(*np.array(ends, np.int32).T.copy())


@pytest.mark.parametrize(
    ("name", "value"), {"dice": 10 / 12, "jaccard": 5 / 7, "cosine": 5 / sqrt(35), "hamming": 1022 / 1024}.items()
)
def test_similarity_of_filters_with_seven_and_five_bits_that_share_five(name, value):
    filters = pack(np.arange(1024) < np.array([[7], [5]]))
    scorer = choose("similarity", name)(ScoringInput(FilterPool.of([Source("a", filters)]), SCHEMA))
    assert scorer(pairs((0, 1)))[0] == pytest.approx(value)
