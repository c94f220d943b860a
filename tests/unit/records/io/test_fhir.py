"""FHIR Patient resources are read by R4's rules on `use`, `period`, `active` and `link`."""

import json

import pytest

from pprl.core.errors import InputError


@pytest.fixture
def patients(read_file):
    def read(*elements):
        lines = ({"resourceType": "Patient", "id": f"p{number}"} | one for number, one in enumerate(elements, 1))
        return read_file("\n".join(map(json.dumps, lines)), "Patient.ndjson")

    return read


def number(system, value, code="MR", **more):
    return {"type": {"coding": [{"code": code}]}, "system": system, "value": value, **more}


def test_identifiers_go_by_their_system_in_any_order(patients):
    by_oid = {"system": "urn:oid:2.16.840.1.113883.4.1", "value": "900-41-7305"}
    by_url = {"system": "http://hl7.org/fhir/sid/us-ssn", "value": "900-62-1884"}
    british = {"system": "https://fhir.nhs.uk/Id/nhs-number", "value": "9000000009"}
    table = patients(
        {"identifier": [number("lab", "L1"), number("ward", "H0", use="old"), number("ward", "H1"), by_oid]},
        {"identifier": [british, by_url, number("ward", "H2")]},
        {"identifier": [number("clinic", "C3"), british | {"system": "other"}]},
        {},
    )
    assert table.frame.rows() == [
        ("p1", "H1", "900-41-7305"),
        ("p2", "H2", "900-62-1884"),
        ("p3", None, None),
        ("p4", None, None),
    ]
    assert "rows 1, 3" in table.notes[0]
    assert "row 2" in table.notes[1]


@pytest.mark.parametrize(
    ("later", "first"),
    [
        ({"use": "nickname"}, {}),
        ({}, {"use": "usual"}),
        ({"use": "usual"}, {"use": "official", "period": {"end": "2999"}}),
        ({"use": "official", "period": {"end": "2001-05"}}, {"use": "nickname"}),
        ({"use": "official", "period": {"start": "2999-01-01"}}, {}),
        ({"period": {"start": "1990"}}, {"period": {"start": "2010-03-04T10:00:00Z"}}),
        ({"use": "old", "period": {"end": "1990"}}, {"use": "maiden", "period": {"end": "2010"}}),
    ],
)
def test_the_present_name_comes_first(patients, later, first):
    table = patients({"name": [later | {"family": "Ray"}, first | {"family": "Lee", "suffix": ["Jr.", "MD"]}]})
    assert table.frame.select("surname", "suffix", "surname other 2").row(0) == ("Lee", "Jr. MD", "Ray")


def test_what_strangers_share_counts_only_where_there_is_nothing_else(patients):
    stand_ins = {"name": [{"use": "temp", "family": "Delta"}], "address": [{"use": "work", "city": "York"}]}
    own = {"name": [*stand_ins["name"], {"family": "Lee"}], "address": [*stand_ins["address"], {"city": "Hull"}]}
    table = patients(own, stand_ins)
    assert table.frame.rows() == [("p1", "Lee", "Hull"), ("p2", "Delta", "York")]
    assert "row 1" in table.notes[0]


def test_contacts_go_by_rank(patients):
    phones = [{"system": "phone", "value": "2", "use": "home", "rank": 2}, {"system": "phone", "value": "1", "rank": 1}]
    assert patients({"telecom": phones})["phone"][0] == "1"


def test_a_replaced_record_is_no_person_whichever_record_says_so(patients):
    def link(kind, reference):
        return {"link": [{"type": kind, "other": {"reference": reference}}]}

    table = patients(
        link("replaces", "Patient/p2/_history/3"),
        {},
        link("replaced-by", "Patient/p1"),
        link("replaces", "https://elsewhere.example/Patient/p5"),
        link("seealso", "Patient/p1"),
        {"active": False},
    )
    assert table["id"].to_list() == ["p1", "p4", "p5", "p6"]
    assert ["rows 2, 3" in table.notes[0], "row 6" in table.notes[1], "row 5" in table.notes[2]] == [True] * 3


@pytest.mark.parametrize("wrong", [{"identifier": [number("a", 5)]}, {"name": "Lee"}, {"link": [1]}, {"id": 1}])
def test_a_resource_of_the_wrong_shape_is_refused_by_its_line(patients, wrong):
    with pytest.raises(InputError, match="line 2 is not a FHIR"):
        patients({}, wrong)
