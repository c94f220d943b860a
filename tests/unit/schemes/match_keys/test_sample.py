"""The sample of known non-matches teaches the model, and shows no pair."""

from dataclasses import replace

import numpy as np
import pytest

from pprl.core.options import Profile
from pprl.records.extract import Extract
from pprl.records.io.formats import from_frame
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.persons import examine_file
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import OPEN_SCHEMA

SCHEMA = OPEN_SCHEMA.under(Profile.BLIND)
TABLE = generate(SynthConfig(rows=2000, owners=1))[0]["a"]
KEYS = Keys.throwaway(2)


def own_pairs(table):
    extract = Extract.of(from_frame("a", table), SCHEMA, ColumnMapping())
    file = FileRows.of(extract.fields, extract.persons(), BlindLayout.of(SCHEMA), Keys.throwaway(1))
    return examine_file(file.rows, file.persons, duplicates=False)[1]


def share_found_in(vectors, others):
    return np.mean([tuple(vector) in {*map(tuple, others[:, :-1].tolist())} for vector in vectors[:200, :-1].tolist()])


@pytest.fixture(scope="module")
def pairs():
    return own_pairs(TABLE)


def test_the_sample_agrees_as_the_real_pairs_do_and_holds_hardly_any_of_them(pairs):
    sample = pairs.sample(KEYS)
    assert len(sample.vectors) == pytest.approx(len(pairs.vectors), rel=0.05)
    assert (sample.vectors[:, :-1] > 0).mean(axis=0) == pytest.approx(
        (pairs.vectors[:, :-1] > 0).mean(axis=0), abs=0.06
    )
    assert share_found_in(sample.vectors, pairs.vectors) < 0.1
    assert not sample.vectors[:, -1].any()


def test_the_sample_follows_from_the_file_and_the_keys_and_one_more_row_redraws_it(pairs):
    vectors = pairs.sample(KEYS).vectors
    assert np.array_equal(own_pairs(TABLE.reverse()).sample(KEYS).vectors, vectors)
    assert share_found_in(pairs.sample(Keys.throwaway(3)).vectors, vectors) < 0.1
    assert share_found_in(own_pairs(TABLE[1:]).sample(KEYS).vectors, vectors) < 0.1


def test_a_file_with_too_few_pairs_to_mix_sends_none(pairs):
    assert not len(replace(pairs, vectors=pairs.vectors[:9]).sample(KEYS).vectors)
