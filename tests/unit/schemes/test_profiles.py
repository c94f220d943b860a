"""Which profile a schema gets."""

import polars as pl
import pytest

import pprl
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schema.schema import Field, Hardening, Kind, Schema
from pprl.schemes.filters.wording import STANDARD_LEAK
from pprl.schemes.profiles import left_open, settle_for_trial, settle_profile

PEOPLE = tuple(Field(name=kind, kind=kind, bits=100) for kind in (Kind.GIVEN_NAME, Kind.SURNAME, Kind.DATE_OF_BIRTH))
TITLE = Field(name="title", kind=Kind.TEXT, bits=300)
OPEN = Schema(profile=None, fields=PEOPLE)
FIELD_TOML = '[[fields]]\nname = "surname"\nkind = "surname"\nbits = 100\n'


def settled(schema, named=None, needing_filters=()):
    notes = []
    return settle_for_trial(schema, named, needing_filters, notes.append).profile, notes


@pytest.mark.parametrize(
    ("opening", "profile"),
    [
        ("", None),
        ("version = 1\n", None),
        ("encoding_version = 2\n", None),
        ("version = 2\n", None),
        ('version = 2\nprofile = "standard"\n', Profile.STANDARD),
        ('profile = "blind"\n', Profile.BLIND),
    ],
)
def test_every_version_leaves_a_missing_profile_open_and_saving_keeps_the_meaning(opening, profile, tmp_path):
    path = tmp_path / "schema.toml"
    path.write_text(opening + FIELD_TOML)
    schema = Schema.load_toml(path)
    assert schema.profile is profile
    path.write_text(schema.to_toml())
    assert Schema.load_toml(path) == schema == Schema.from_json(schema.to_json(), "It")


@pytest.mark.parametrize("fields", [PEOPLE, (*PEOPLE, TITLE)])
def test_records_of_people_get_blind_without_a_note(fields):
    assert settled(Schema(profile=None, fields=fields)) == (Profile.BLIND, [])


@pytest.mark.parametrize(
    ("schema", "needing_filters", "reason"),
    [
        (OPEN, ["a threshold"], "a threshold"),
        (Schema(profile=None, fields=(TITLE,)), [], "free text"),
        (Schema(profile=None, fields=PEOPLE, hardening=Hardening(balance=True)), [], "hardening"),
        (Schema(profile=None, fields=PEOPLE, filter_bits=2048), [], "filter_bits"),
    ],
)
def test_what_needs_whole_filters_gets_them_in_a_trial_and_is_refused_for_a_project(schema, needing_filters, reason):
    profile, (note,) = settled(schema, None, needing_filters)
    assert profile is Profile.STANDARD
    assert reason in note
    assert STANDARD_LEAK in note
    with pytest.raises(InputError, match=reason) as refusal:
        settle_profile(schema, None, needing_filters)
    assert STANDARD_LEAK in str(refusal.value)
    assert settle_profile(schema, Profile.STANDARD, needing_filters).profile is Profile.STANDARD


def test_people_whose_fields_tell_too_little_are_refused_even_in_a_trial():
    sex = Field(name="sex", kind=Kind.SEX, bits=9)
    for fields in ((sex,), (sex, TITLE)):
        with pytest.raises(InputError, match=STANDARD_LEAK):
            settle_profile(Schema(fields=fields), None)
    people = pl.DataFrame({"id": ["1", "2"], "surname": ["Okafor", "Lindqvist"]})
    with pytest.raises(InputError, match="too little to tell people apart"):
        pprl.link({"a": people, "b": people})


@pytest.mark.parametrize("own", Profile)
@pytest.mark.parametrize("named", Profile)
def test_a_project_takes_only_a_profile_that_hides_all_that_the_schemas_does(own, named):
    hides_more = (own is Profile.STANDARD and named is not Profile.FIELDS) or (own, named) == (
        Profile.BLIND,
        Profile.MUTUAL,
    )
    if own in (named, Profile.FIELDS) or hides_more:
        assert settle_profile(OPEN.under(own), named).profile is named
    else:
        with pytest.raises(InputError, match=f"The schema names the {own} profile"):
            settle_profile(OPEN.under(own), named)


def test_a_named_profile_comes_before_the_schemas_and_that_before_the_default():
    standard = OPEN.under(Profile.STANDARD)
    assert settled(standard, None, ["a threshold"]) == settled(standard) == (Profile.STANDARD, [])
    assert settled(standard, Profile.BLIND) == (Profile.BLIND, [])
    assert settled(OPEN.under(Profile.BLIND), Profile.FIELDS, ["a threshold"]) == (Profile.FIELDS, [])


@pytest.mark.parametrize(
    ("schema", "named", "needing_filters", "message"),
    [
        (OPEN, Profile.BLIND, ["a threshold"], "needed for a threshold"),
        (OPEN.under(Profile.BLIND), None, ["a threshold"], "needed for a threshold"),
        (Schema(fields=(TITLE,)), Profile.BLIND, [], "standard"),
        (Schema(fields=PEOPLE, hardening=Hardening(balance=True)), Profile.BLIND, [], "takes no hardening"),
    ],
)
def test_blind_once_named_never_gives_way_to_a_profile_that_leaks_more(schema, named, needing_filters, message):
    with pytest.raises(InputError, match=message):
        settled(schema, named, needing_filters)


def test_a_schema_is_handed_back_open_unless_its_profile_was_asked_for():
    blind = OPEN.under(Profile.BLIND)
    assert left_open(blind, None, None) == left_open(blind, OPEN, None) == OPEN
    assert left_open(blind, None, Profile.BLIND) == left_open(blind, blind, None) == blind
