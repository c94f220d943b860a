"""Which match-keys a schema gets, and which listed keys an owner accepts."""

from hashlib import sha256

import pytest

from pprl.agreement.identity import Identity, Role
from pprl.agreement.manifest import NONCE_BYTES, Manifest
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schema.pieces import Piece, Rule
from pprl.schema.schema import Field, Kind, Schema
from pprl.schemes.match_keys.keys import MAIN_KEYS, keys_of_unlisting_terms, match_keys
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.profiles import settle_profile, under_profile

USUAL = ["given_name", "surname", "date_of_birth", "sex", "street", "postcode", "city"]
NAMES = ["given_name", "surname"]
YEAR = Field(name="born", kind=Kind.DATE_OF_BIRTH, bits=50, date_parts="year")
WIFE = [Field(name=f"wife_{kind}", kind=kind, bits=50, relative="spouse") for kind in NAMES]


def schema_of(*fields, **settings):
    fields = (Field(name=field, kind=Kind(field), bits=50) if isinstance(field, str) else field for field in fields)
    return Schema(profile=Profile.BLIND, encoding_version=2, fields=tuple(fields), **settings)


def pieces_of(keys):
    return {piece for key in keys for term in key for piece in term}


@pytest.mark.parametrize(
    "fields",
    [
        *([kind for kind in USUAL if kind != lacking] for lacking in ("surname", "date_of_birth", "street")),
        [*NAMES, "date_of_birth"],
        [*NAMES, YEAR, "sex"],
        [*NAMES, *WIFE],
        NAMES,
    ],
)
def test_any_schema_with_enough_gets_the_full_number_of_keys_and_accepts_them_when_listed(fields):
    keys = match_keys(schema_of(*fields))
    assert len(set(keys)) == len(keys) == MAIN_KEYS
    assert match_keys(schema_of(*fields, match_keys=keys[::-1])) == keys[::-1]


def test_no_key_needs_more_of_a_date_than_the_owners_have():
    keys = match_keys(schema_of(*NAMES, YEAR, "postcode", "identifier", "middle_name"))
    assert {piece.rule for piece in pieces_of(keys) if piece.field == "born"} == {Rule.YEAR}


@pytest.mark.parametrize("further", ["identifier", "phone", "email", "middle_name", WIFE[0]])
def test_a_further_field_adds_keys_and_displaces_none(further):
    schema = schema_of(*USUAL, further)
    keys = match_keys(schema)
    assert keys[:MAIN_KEYS] == match_keys(schema_of(*USUAL))
    assert {key[0][0].field for key in keys[MAIN_KEYS:]} == {schema.fields[-1].name}


@pytest.mark.parametrize("fields", [["sex", "text"], ["surname"], ["date_of_birth", "sex"], [YEAR, "sex", "city"]])
def test_fields_that_tell_too_little_are_refused_with_the_reason(fields):
    with pytest.raises(InputError, match="too little to tell people apart"):
        settle_profile(schema_of(*fields), None)


def test_an_identifier_alone_is_enough():
    assert match_keys(schema_of("identifier")) == (((Piece("identifier", Rule.WHOLE),),),)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ([[[Piece("diagnosis", Rule.WHOLE)]]], "not known"),
        ([[[Piece("surname", Rule.YEAR)]]], "not known"),
        ([[[Piece("surname", Rule.PRESENT)]]], "not known"),
        ([[]], "from 1 to"),
        ([[[Piece("surname", Rule.WHOLE)]]] * 65, "at most 64"),
    ],
)
def test_only_keys_of_known_pieces_are_accepted(keys, reason):
    with pytest.raises(InputError, match=reason):
        BlindLayout.of(schema_of(*USUAL, match_keys=keys))


def test_new_terms_list_their_keys_and_terms_without_a_list_keep_the_ranked_ones():
    schema = schema_of(*NAMES, "postcode", "phone")
    cards = [Identity.generate(name, Role.OWNER).card() for name in ("north", "south")]
    manifest = Manifest(name="p", nonce=bytes(NONCE_BYTES), encoding_version=2, cards=cards, encoding=schema, policy={})
    assert Manifest.from_json(manifest.to_json(), "It").encoding.match_keys == match_keys(schema)

    stored = manifest.model_copy(update={"encoding": schema}).to_json()
    keys = Manifest.from_json(stored, "It").encoding.match_keys
    assert keys == keys_of_unlisting_terms(schema) != match_keys(schema)
    spelt = [[[(piece.field, piece.rule.value) for piece in term] for term in key] for key in keys]
    assert sha256(repr(spelt).encode()).hexdigest()[:16] == "0bb21a10da9d61b2"


def test_listed_keys_survive_a_schema_file_and_go_with_their_profile(tmp_path):
    schema = schema_of(*NAMES, match_keys=match_keys(schema_of(*NAMES)))
    (tmp_path / "schema.toml").write_text(schema.to_toml())
    assert Schema.load_toml(tmp_path / "schema.toml") == schema
    assert under_profile(schema, Profile.STANDARD).match_keys is None


def test_a_row_of_the_usual_fields_stays_under_four_kibibytes():
    assert BlindLayout.of(schema_of(*USUAL)).row_bytes < 4096
