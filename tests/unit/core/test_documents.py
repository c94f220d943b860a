"""Documents are written at their current version, and read from any known one."""

import json
import math
from typing import ClassVar, Literal

import pytest
from pydantic import Field

from pprl.core.documents import Document
from pprl.core.errors import InputError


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
