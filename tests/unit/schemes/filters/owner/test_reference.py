"""What a record's filter is like."""

import numpy as np

from pprl.schema.schema import Kind
from pprl.schemes.filters.owner.reference import encode_record
from pprl.schemes.owner.keys import Keys
from tests.support.parties import SCHEMA

KEYS = Keys.throwaway(1)

PERSON = dict(zip(Kind, ["mary", "smith", "800325", "f", "1 high st", "1234", "leeds"], strict=False))


def test_a_full_record_fills_about_half_and_an_empty_one_nothing():
    assert 470 < encode_record(PERSON, SCHEMA, KEYS).count() < 540
    assert not encode_record(dict.fromkeys(PERSON), SCHEMA, KEYS).any()


def test_another_secret_or_project_gives_unrelated_bits():
    original = encode_record(PERSON, SCHEMA, KEYS)
    for keys in (Keys.throwaway(2), Keys(KEYS.secret, b"another project")):
        assert np.isclose((original ^ encode_record(PERSON, SCHEMA, keys)).count(), 512, atol=60)
    assert "seed" not in repr(KEYS)


def test_swapped_names_still_meet():
    swapped = PERSON | {Kind.GIVEN_NAME: "smith", Kind.SURNAME: "mary"}
    assert (encode_record(PERSON, SCHEMA, KEYS) ^ encode_record(swapped, SCHEMA, KEYS)).count() < 50
