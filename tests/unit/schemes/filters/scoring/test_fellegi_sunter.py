from math import log2

import numpy as np
import pytest

from pprl.linkage.pairs import Pairs
from pprl.schema.schema import Kind
from pprl.schemes.filters.unit.scoring.fellegi_sunter import FellegiSunter
from pprl.schemes.filters.unit.scoring.field_agreement import EQUAL, LEVELS, FieldComparison


def test_month_of_birth_gets_the_weights_worked_out_on_paper():
    m, u = np.zeros((2, LEVELS))
    m[[EQUAL, -1]] = 0.97, 0.03
    u[[EQUAL, -1]] = 1 / 12, 11 / 12
    model = {
        "m": np.tile(m, (5, 1, 1)),
        "u": u[None],
        "priors": np.array([1.0, 0, 0, 0, 0]),
        "values 0": np.zeros(1, np.uint64),
        "shares 0": np.full(2, 1 / 12),
    }
    equal_then_different = np.array([[EQUAL], [LEVELS - 1]], np.uint8)
    comparison = FieldComparison([Kind.TEXT], lambda _: equal_then_different, lambda: [np.ones(2, np.uint64)])
    scorer = FellegiSunter(comparison, model)

    chances = scorer.own_probabilities(scorer(Pairs(np.zeros(2, np.int32), np.ones(2, np.int32))))

    assert [log2(chance / (1 - chance)) for chance in chances] == pytest.approx([3.54, -4.93], abs=0.01)
