"""Each measure of plain text on an example small enough to work out on paper."""

from math import log, sqrt

import numpy as np
import polars as pl
import pytest

from pprl.schema.schema import Phonetic
from pprl.schemes.filters.owner.tokens import phonetic_codes
from pprl.schemes.filters.trial.string_measures import MEASURES


@pytest.mark.parametrize(
    ("name", "one", "other", "value"),
    [
        ("q-gram-dice", "peter", "pete", 6 / 7),
        ("q-gram-jaccard", "peter", "pete", 3 / 4),
        ("q-gram-overlap", "peter", "pete", 1),
        ("edit-distance", "peter", "pete", 0.8),
        ("jaro-winkler", "martha", "marhta", 17 / 18 + 0.3 / 18),
        ("monge-elkan", "ab cd", "cd", (1 / 2 + 1) / 2),
        ("soft-tf-idf", "ab cd", "cd", log(2) / sqrt(log(2) ** 2 + log(3) ** 2)),
        ("soft-tf-idf", "martha", "marhta", 17 / 18 + 0.3 / 18),
    ],
)
def test_each_measure_gives_the_value_worked_out_on_paper(name, one, other, value):
    assert MEASURES[name](pl.Series([one, other]))(np.array([0]), np.array([1]))[0] == pytest.approx(value)


def test_soundex_gives_the_known_codes():
    names = "stephen", "steve", "gail", "gayle", "christine", "kristina"
    assert [phonetic_codes(name, Phonetic.SOUNDEX)[0] for name in names] == [
        "S315",
        "S310",
        "G400",
        "G400",
        "C623",
        "K623",
    ]
