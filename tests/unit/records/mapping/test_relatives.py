"""Relatives' names are fields of their own, and a schema says how much its owners have of a date."""

import polars as pl
import pytest

from pprl.core.errors import InputError
from pprl.records.extract import Extract
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.schema.schema import Schema
from tests.unit.records.samples import BORN, PEOPLE
from tests.unit.records.test_registers import load, table_of


@pytest.mark.parametrize(
    ("headers", "cells", "fields"),
    [
        ("MOM_FST_NM,MMN", "Ida,Fox", {"mother_given_name": "ida", "mother_maiden_name": "fox"}),
        ("Mother's maiden name", "Ida Fox", {"mother_maiden_name": "fox"}),
        ("father_name", "Tom Day", {"father_given_name": "thomas", "father_surname": "day"}),
        ("Name of father", "Tom", {"father_given_name": "thomas"}),
        ("wife_first,wife_last", "Ida,Fox", {"spouse_given_name": "ida", "spouse_surname": "fox"}),
        ("Parent/Guardian Last Name", "Fox", {"guardian_surname": "fox"}),
        ("Prénom de la mère", "Ida", {"mother_given_name": "ida"}),
        ("mother,mother_occupation,gp_surname", "yes,Cook,Fox", {}),
    ],
)
def test_relatives_names_are_known_by_their_headers(headers, cells, fields):
    source = f"id,first_name,surname,{headers}\n1,Ann,Lee,{cells}"
    extract = load(source)
    assert extract.frame().rows(named=True) == [{"given_name": "ann", "surname": "lee"} | fields]
    assert [entry.name for entry in extract.schema.own_fields] == ["given_name", "surname"]
    saved = extract.mapping.as_mapping(ColumnMapping())
    assert Extract.of(table_of(source), extract.schema, saved).frame().equals(extract.frame())


@pytest.mark.parametrize(
    "headers",
    [
        "groom_first_name,groom_surname,bride_first_name,bride_surname",
        "husband_given,husband_last,wife_given,wife_last",
        "firstnamemen,lastnamemen,firstnamewomen,lastnamewomen",
        "male_forename,male_surname,female_forename,female_surname",
        "h_fname,h_lname,w_fname,w_lname",
        "mfirst,mlast,wfirst,wlast",
    ],
)
def test_a_register_of_couples_is_read_as_husbands_with_their_wives(headers):
    couple = {"given_name": "jan", "surname": "smit", "spouse_given_name": "anna", "spouse_surname": "bos"}
    assert load(f"id,{headers}\n1,Jan,Smit,Anna,Bos").frame().rows(named=True) == [couple]


def test_a_couples_full_names_need_no_word_for_name_and_no_listed_given_name():
    rows = "1,Ockert Smit,Aletta Bos\n2,Schalk Nel,Hester Brits\n3,Barend Fourie,Elsje Kok"
    assert load(f"id,husband,wife\n{rows}").frame().select("surname", "spouse_surname").row(0) == ("smit", "bos")


@pytest.mark.parametrize(
    "headers",
    [
        "Name of child,Surname,mother_first,father_first",
        "prenom_enfant,nom_enfant,prenom_mere,prenom_pere",
        "first,last,m_first_name,f_first_name",
        "cfname,clname,mfname,ffname",
    ],
)
def test_a_register_of_children_is_read_as_children_with_their_parents(headers):
    child = {"given_name": "awa", "surname": "keita", "mother_given_name": "rokia", "father_given_name": "seydou"}
    assert load(f"id,{headers}\n1,Awa,Keita,Rokia,Seydou").frame().rows(named=True) == [child]


def test_a_first_child_is_no_name():
    assert load("id,surname,first_child\n1,Lee,yes").frame().columns == ["surname"]


@pytest.mark.parametrize(
    ("one", "other", "fields"),
    [
        ("Village name", "home_village", ["city"]),
        ("District", "district", ["district"]),
        ("parish_code", "parish_code", ["parish_code"]),
        ("district", "city", []),
        ("school_district", "school_district", []),
    ],
)
def test_an_area_stands_in_for_a_town_where_all_have_the_same_kind(one, other, fields):
    frames = [PEOPLE.select("id", "given_name", "surname", pl.col("city").alias(header)) for header in (one, other)]
    schema = propose_schema([(table_of(frame), ColumnMapping()) for frame in frames])
    assert [entry.name for entry in schema.fields if entry.kind == "city"] == fields
    assert load(frames[0], schema).frame().width == 2 + len(fields)


def test_surnames_are_known_by_their_values_and_trades_are_not():
    surnames = """Smith Jones Brown Davis Miller Wilson Moore Harris Clark Walker Hall Young King Wright Hill Green
    Adams Baker Carter Roberts Turner Okafor Lindqvist Tsosie"""
    trades = "cook baker carpenter farmer fisher porter butler barber miller weaver smith clerk " * 2
    frame = pl.DataFrame({"id": range(24), "first": "Ann", "x": trades.split(), "y": surnames.split()})
    assert load(frame).frame().row(0) == ("ann", "smith")


def test_an_owner_names_a_relatives_column_or_lacks_it():
    extract = load("id,first_name,surname,x\n1,Ann,Lee,Ida Fox", columns=["mother_full_name=x"])
    assert extract.frame().rows() == [("ann", "lee", "ida", "fox")]
    assert load("id,first_name,surname\n1,Ann,Lee", extract.schema).frame().rows() == [("ann", "lee", None, None)]


@pytest.mark.parametrize(
    ("spelling", "parts", "length"),
    [
        ("%F", "whole", 6),
        ("%Y", "year", 2),
        ("%Y-07-01", "year", 2),
        ("%m/%Y", "year-month", 4),
        ("%Y-%m-15", "year-month", 4),
    ],
)
def test_the_schema_says_the_least_that_a_file_has_of_a_date(spelling, parts, length):
    coarse = PEOPLE.with_columns(BORN.dt.strftime(spelling))
    schema = propose_schema([(table_of(frame), ColumnMapping()) for frame in (PEOPLE, coarse)])
    assert [entry.date_parts for entry in schema.fields if entry.kind == "date_of_birth"] == [parts]
    digits = load(coarse, schema).frame().select(pl.col("date_of_birth").str.count_matches(r"\d")).to_series()
    assert digits.unique().to_list() == [length]


@pytest.mark.parametrize("setting", [{"relative": "mother"}, {"maiden": True}, {"date_parts": "year"}])
def test_a_setting_that_does_not_suit_the_kind_is_refused(setting):
    with pytest.raises(InputError, match="only a"):
        Schema.checked({"encoding_version": 2, "fields": [{"name": "a", "kind": "city", "bits": 9} | setting]}, "No")
