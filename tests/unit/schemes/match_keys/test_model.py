"""Levels of agreement, and the latent class model over them."""

import numpy as np
import polars as pl
import pytest

from pprl.core.options import Profile
from pprl.linkage.pairs import Pairs
from pprl.records.extract import Extract
from pprl.records.io.formats import from_frame
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Field, Kind, Schema
from pprl.schemes.match_keys.best_rows import of_best_rows
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.model.levels import read_levels
from pprl.schemes.match_keys.model.mixture import SURE_LOG_ODDS, Mixture, Structure
from pprl.schemes.match_keys.owner.compare import compare_rows
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.keys import Keys

PERSON = {
    "given_name": "Margaret",
    "surname": "Thompson",
    "date_of_birth": "1980-03-07",
    "street": "12 Harbour Road",
    "postcode": "40213",
    "identifier": "483920175",
    "suffix": "Jr",
}
SCHEMA = Schema(encoding_version=2, fields=tuple(Field(name=name, kind=Kind(name), bits=50) for name in PERSON))
LAYOUT = BlindLayout.of(SCHEMA.under(Profile.BLIND))
STRUCTURE = Structure.of(LAYOUT)
MIXTURE = Mixture(STRUCTURE, STRUCTURE.first_chances, np.ones(len(STRUCTURE.classes)))


def vectors_against(*changes):
    frame = pl.DataFrame([PERSON, *(PERSON | change for change in changes)]).with_row_index("id")
    fields = Extract.of(from_frame("people", frame), SCHEMA, ColumnMapping()).fields
    rows = ClearRows.of(fields, LAYOUT, Keys.throwaway(1))
    others = np.arange(1, len(rows), dtype=np.int32)
    return compare_rows(rows, Pairs(np.zeros_like(others), others))


def levels_against(*changes):
    return read_levels(STRUCTURE.scales, vectors_against(*changes))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, {}),
        ({"surname": "Thomson"}, {"surname": "close"}),
        ({"surname": "Okafor"}, {"surname": "different"}),
        ({"given_name": "Thompson", "surname": "Margaret"}, {"given_name": "swapped", "surname": "missing"}),
        ({"date_of_birth": "1980-07-03"}, {"date_of_birth": "close"}),
        ({"date_of_birth": "1980"}, {"date_of_birth": "partly"}),
        ({"date_of_birth": "1952-11-21"}, {"date_of_birth": "different"}),
        ({"postcode": None}, {"postcode": "missing"}),
        ({"suffix": "Sr"}, {"suffix": "different"}),
    ],
)
def test_a_difference_shows_in_its_own_field_alone(change, words):
    (levels,) = levels_against(change)
    found = {scale.field.name: scale.words[level] for scale, level in zip(STRUCTURE.scales, levels, strict=True)}
    assert found == dict.fromkeys(PERSON, "equal") | words


def test_less_agreement_gives_lower_odds():
    steps = [{}, {"surname": "Thomson"}, {"surname": "Okafor"}, {"surname": "Okafor", "date_of_birth": "1952-11-21"}]
    log_odds = MIXTURE.log_odds(levels_against(*({"identifier": None} | step for step in steps)))
    assert (np.diff(log_odds) < 0).all()


def test_only_a_suffix_or_two_differences_rule_a_match_out():
    other_number = {"identifier": "771054368"}
    log_odds = MIXTURE.log_odds(levels_against({"suffix": "Sr"}, other_number | {"given_name": "Lucy"}, other_number))
    assert (log_odds == -SURE_LOG_ODDS).tolist() == [True, True, False]


def test_the_kernel_gives_the_odds_of_the_plain_sum():
    levels = levels_against({"surname": "Okafor"}, {"street": "9 Mill Lane", "identifier": None})
    likelihoods = MIXTURE.likelihoods(levels)
    is_match = STRUCTURE.classes.is_match
    plain = np.log(likelihoods[:, is_match].sum(axis=1) / likelihoods[:, ~is_match].sum(axis=1))
    assert MIXTURE.log_odds(levels) == pytest.approx(plain, abs=1e-4)


def test_chances_add_up_to_one_among_the_levels_with_the_same_parts():
    counts = np.random.default_rng(0).integers(50, size=MIXTURE.chances.shape).astype(float)
    tables = np.split(STRUCTURE.fitted_chances(counts, stiffness=30), STRUCTURE.starts[1:-1])
    for scale, table in zip(STRUCTURE.scales, tables, strict=True):
        for presence in np.unique(scale.presence):
            assert table[scale.presence == presence].sum(axis=0) == pytest.approx(1)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_two_non_matches_of_one_pair_of_persons_do_not_add_up_to_a_match(order):
    housemate = {"given_name": "Lucy", "date_of_birth": "1952-11-21", "identifier": None}
    stranger = {"surname": "Okafor", "street": "9 Mill Lane", "postcode": "77001", "identifier": "771054368"}
    vectors = vectors_against(housemate, stranger | {"date_of_birth": "1980-03-08"}, {})
    vectors[:, -1] = [200, 100, 1]
    persons = Pairs(np.array([5, 1, 1], np.int32), np.array([1, 5, 2], np.int32))
    table = of_best_rows(LAYOUT, persons[np.array(order)], vectors[order])
    assert table.pairs.right.tolist() == [2, 5]
    assert table.vectors[:, -1].tolist() == [1, 255]
    assert table.vectors[1, :-1].tolist() in vectors[:2, :-1].tolist()
    assert (MIXTURE.log_odds(read_levels(STRUCTURE.scales, table.vectors)) > 0).tolist() == [True, False]


def test_a_persons_matching_row_beats_the_row_of_a_housemate():
    vectors = vectors_against(
        {"street": "9 Mill Lane", "postcode": "77001"}, {"given_name": "Lucy", "identifier": None}
    )
    table = of_best_rows(LAYOUT, Pairs(np.zeros(2, np.int32), np.ones(2, np.int32)), vectors)
    assert table.vectors.tolist() == vectors[:1].tolist()
