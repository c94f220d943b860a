"""Documents are written at their current version, and read from any known one."""

import json
import math
from typing import ClassVar, Literal

import pytest
from pydantic import Field

from pprl.agreement.identity import Card
from pprl.agreement.manifest import Policy
from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Schema


class Route(Document):
    noun: ClassVar[str] = "route"
    current_version: ClassVar[int] = 3

    vehicle: Literal["bus", "tram"] = "bus"
    fares: dict[str, int] = Field(default_factory=dict)


class Network(Document):
    noun: ClassVar[str] = "network"

    route: Route
    length: float = 0


def test_an_earlier_version_is_read_with_defaults_and_written_at_the_current_one():
    route = Route.from_json('{"version": 1, "vehicle": "tram"}', "It")
    assert list(json.loads(route.to_json()).items()) == [("version", 3), ("vehicle", "tram"), ("fares", {})]


def test_a_document_inside_another_has_its_own_version():
    written = json.loads(Network(route=Route(vehicle="tram")).to_json())
    assert (written["version"], written["route"]["version"]) == (1, 3)


@pytest.mark.parametrize("version_line", ["", "version = 1\n"])
def test_toml_may_use_every_field_whatever_version_it_states(version_line, tmp_path):
    (tmp_path / "route.toml").write_text(version_line + "[fares]\nchild = 1\n")
    assert Route.load_toml(tmp_path / "route.toml") == Route(fares={"child": 1})


@pytest.mark.parametrize(
    "values", [{"version": 2, "colour": "red"}, {"colour": "red", "route": {"version": 4, "vehicle": "ferry"}}]
)
def test_a_newer_version_gets_one_message_that_says_to_upgrade(values):
    with pytest.raises(InputError, match=r"^It is not a valid network: this release [^\n]*; upgrade pprl-suite$"):
        Network.from_json(json.dumps(values), "It")


@pytest.mark.parametrize("version", [0, -1, 1.5, "new", None, []])
def test_a_version_must_be_a_positive_whole_number(version):
    with pytest.raises(InputError, match="version must be a whole number"):
        Route.checked({"version": version}, "It")


def test_an_infinite_number_is_read_back():
    network = Network(route=Route(), length=math.inf)
    assert Network.from_json(network.to_json(), "It") == network


@pytest.mark.parametrize(
    ("kind", "values", "problem"),
    [
        (Schema, {}, "fields: this setting is missing; add it"),
        (Schema, {"fields": [{"name": "a", "kind": "sex", "bits": "many"}]}, "fields.1.bits: must be a whole number"),
        (Schema, {"fields": ["surname"]}, "fields.1: must be a table of settings"),
        (Policy, {"publish": "soon"}, "publish: must be 'at-once' or 'after-review'"),
        (Policy, {"ends": "May"}, "ends: must be a date, such as 2020-12-31"),
        (Policy, {"owners": {"nul": {}}}, "owners.nul: Windows reserves this name"),
        (Policy, {"owners": {"a": {"max_rows": 0}}}, "owners.a.max_rows: must be at least 1"),
        (
            Policy,
            {"studies": {"s": {"date_shift": "a week"}}},
            "studies.s.date_shift: give the date shift as a number of days, at least 7 and at most 3650",
        ),
        (ColumnMapping, {"roles": "mother"}, "roles: must be a list, in square brackets"),
        (ColumnMapping, {"repeated_ids": "often"}, "repeated_ids: must be true or false"),
        (ColumnMapping, {"sheet": 2}, "sheet: must be text, in quotation marks"),
        (ColumnMapping, {"shet": "a"}, "shet: unknown setting; check its spelling and the table that it stands in"),
    ],
)
def test_a_wrong_setting_is_told_what_it_must_be(kind, values, problem):
    with pytest.raises(InputError) as refusal:
        kind.checked(values, "It")
    assert str(refusal.value) == f"It: {problem}"


@pytest.mark.parametrize(
    ("text", "problem"),
    [('{"name": "a', "damaged or cut short"), ('{"signing_key": "xyz"}', "signing_key: is damaged")],
)
def test_a_damaged_card_is_called_so(text, problem):
    with pytest.raises(InputError, match=problem):
        Card.from_json(text, "It")
