import pytest

from pprl.schema.schema import Field, Kind, Schema
from pprl.schemes.match_keys.keys import MOST_RANKED_KEYS, match_keys
from pprl.schemes.match_keys.layout import BlindLayout

USUAL = ["given_name", "surname", "date_of_birth", "sex", "street", "postcode", "city"]


def schema_of(*kinds):
    return Schema(fields=tuple(Field(name=kind, kind=Kind(kind), bits=50) for kind in kinds))


@pytest.mark.parametrize("lacking", USUAL)
def test_a_schema_that_lacks_a_field_gets_as_many_different_keys(lacking):
    keys = match_keys(schema_of(*(kind for kind in USUAL if kind != lacking)))
    assert len(set(keys)) == len(keys) == MOST_RANKED_KEYS


@pytest.mark.parametrize("further", ["identifier", "phone", "email", "middle_name"])
def test_a_further_field_adds_keys_and_displaces_none(further):
    keys = match_keys(schema_of(*USUAL, further))
    assert keys[:MOST_RANKED_KEYS] == match_keys(schema_of(*USUAL))
    assert {key[0][0].field for key in keys[MOST_RANKED_KEYS:]} == {further}


def test_fields_that_tell_nobody_apart_give_no_key():
    assert not match_keys(schema_of("sex", "text"))
    assert match_keys(schema_of("identifier"))


def test_a_row_of_the_usual_fields_stays_under_four_kibibytes():
    assert BlindLayout.of(schema_of(*USUAL)).row_bytes < 4096
