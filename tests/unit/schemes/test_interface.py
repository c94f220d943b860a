import re
from pathlib import Path

import pytest

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schema.schema import Field, Schema
from pprl.schemes.interface import disclosure_of, scheme_module
from pprl.schemes.profiles import settle_profile

ROOT = Path(__file__).parents[3]
SCHEMES = ROOT / "pprl" / "schemes"
SOURCES = [
    path
    for package in ("pprl", "owner_agent", "linkage_unit", "researcher")
    for path in (ROOT / package).rglob("*")
    if path.suffix in (".py", ".html", ".js")
]
NAMES = "|".join(Profile)
ASKS_FOR_A_PROFILE = re.compile(
    rf"""\bProfile\.[A-Z]|is_blind|["']blind["'](?!$)|profile\s*(==|!=|in)\s*[(\[]?["']({NAMES})"""
    r"|isinstance\(.*\b(FileRows|Encoded|Blind\w+|Side)\b"
)


def lines_with(pattern, paths):
    return [f"{path}: {line}" for path in paths for line in path.read_text().splitlines() if pattern.search(line)]


def test_only_the_schemes_and_their_table_ask_which_profile_they_have():
    folders = [SCHEMES / "blind", SCHEMES / "mutual", SCHEMES / "filters"]
    # The first has the table, and the second names the default.
    tables = [SCHEMES / "interface.py", SCHEMES / "profiles.py"]
    others = [path for path in SOURCES if path not in tables and not any(map(path.is_relative_to, folders))]
    assert lines_with(ASKS_FOR_A_PROFILE, tables)
    assert lines_with(ASKS_FOR_A_PROFILE, others) == []


def test_no_folder_has_more_than_16_modules():
    folders = [path.parent for path in SOURCES if path.suffix == ".py" and path.name != "__init__.py"]
    assert [folder for folder in set(folders) if folders.count(folder) > 16] == []


@pytest.mark.parametrize("profile", [None, "whole"])
def test_an_open_or_unknown_profile_is_refused(profile):
    with pytest.raises(InputError, match="no scheme for the profile"):
        scheme_module(profile, "owner.side")


@pytest.mark.parametrize("profile", Profile)
def test_every_profile_says_what_an_update_shows(profile):
    fields = [Field(name=kind, kind=kind, bits=100) for kind in ("given_name", "surname", "date_of_birth", "postcode")]
    schema = settle_profile(Schema(profile=None, encoding_version=2, fields=fields), profile)
    said = " ".join(disclosure_of(profile).describe(schema))
    for fact in ("which rows changed", "moved to another handle", "has become someone else", "corrected row"):
        assert fact in said
