"""The terms of a study's payload: what is refused, and how they read."""

import re
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from pprl.agreement.studies.continuity import lasting_name
from pprl.agreement.studies.study import Study
from pprl.agreement.studies.terms_in_words import describe_terms
from pprl.core.errors import InputError
from tests.support.parties import SCHEMA


def study(text):
    return Study.checked(tomllib.loads(text), "The study")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('columns.a.y = "year"', "not in that owner's payload"),
        ('standing_approval.a = ["y"]', "neither 'uniqueness' nor"),
        ('columns.a.x = "age-band"', "needs on and years"),
        ('columns.a.x = { form = "postcode-prefix", characters = 2, source = "surname" }', "takes no source"),
        ("rows.a.x = {}", "either dates"),
        ("rows.a.x = { earliest = 2020 }", "whole date"),
        ("rows.a.x = { earliest = 2020-01-02, latest = 2020-01-01 }", "after latest"),
        ('rows.a.x = { prefixes = ["."] }', "plain start of one code"),
        ('rows.a.x = { prefixes = ["I2*"] }', "plain start of one code"),
        ('columns.a = { x = "household", z = "household" }', "more than one household"),
    ],
)
def test_terms_that_would_not_do_what_they_seem_to_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        study(f'payload.a = ["x", "z"]\n{text}')


def test_a_later_study_of_the_same_name_gets_a_shift_and_pseudonyms_of_its_own():
    history = [SimpleNamespace(studies=names) for names in (["heart"], ["heart", "lung"], ["lung"], ["heart", "lung"])]
    assert lasting_name("heart", history[:1]) == lasting_name("heart", history[:2]) != lasting_name("heart", history)
    assert lasting_name("lung", history[:2]) == lasting_name("lung", history)


def test_age_bands_cannot_spell_out_the_birthday():
    days = {f"age{day}": {"form": "age-band", "years": 1, "on": f"2020-01-0{day}"} for day in range(1, 5)}
    with pytest.raises(InputError, match="could show the birthday"):
        Study.checked({"payload": {"a": list(days)}, "columns": {"a": days}}, "The study")


@pytest.mark.parametrize(
    ("name", "form", "allowed"),
    [
        ("sex", None, True),
        ("date_of_birth", '"birth-year"', True),
        ("date_of_birth", None, False),
        ("x", '{ form = "month", source = "date_of_birth" }', False),
        ("surname", None, False),
        ("household_id", '"household"', False),
    ],
)
def test_of_identifying_fields_only_sex_and_coarse_forms_can_be_approved(name, form, allowed):
    terms = study(f'payload.a = ["{name}"]\n' + (f"columns.a.{name} = {form}" if form else ""))
    assert (not list(terms.problems_with_payload(SCHEMA))) == allowed


def test_the_manuals_example_is_put_in_words_and_survives_being_stored():
    manual = (Path(__file__).parents[4] / "docs" / "terms.md").read_text()
    example = re.findall(r"```toml(.*?)```", manual, re.DOTALL)[-1]
    terms = Study.checked(tomllib.loads(example)["studies"]["heart"], "It")
    assert Study.model_validate_json(terms.model_dump_json()) == terms
    words = "\n".join(describe_terms(terms, SCHEMA))
    for phrase in [
        "north's 'sex' is the person's sex",
        "'born' is the year of birth",
        "the age on the date in 'admitted', in bands of 10",
        "the first 2 character(s) of the postcode",
        "the person whom 'mother_id' refers to",
        "a pseudonym of 'home'",
        "only the year and month of 'died'",
        "'diagnosis' starts with 'I21' or 'I22'",
        "STANDING APPROVAL",
        "at most 180 either way",
    ]:
        assert phrase in words
