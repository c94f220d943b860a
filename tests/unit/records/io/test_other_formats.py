"""Packed, statistical, fixed-width and FHIR files give the table of the CSV, and other formats are named."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.records.io.reading import read_table, source_names
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.owner.load import load_extracts

CSV = "id,surname\n007,Müller\n8,Ray\n".encode()
ROWS = [("007", "Müller"), ("8", "Ray")]
LAYOUT = {"id": "1-3", "surname": "4-12"}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_packed_files_are_read(read_file):
    archive = zipped({"out/a.csv": CSV, "__MACOSX/out/._a.csv": b"", "README.txt": b"Hello"})
    packed = {"csv.gz": gzip.compress(CSV), "bz2": bz2.compress(CSV, 1), "csv.xz": lzma.compress(CSV), "zip": archive}
    for suffix, content in packed.items():
        assert read_file(content, f"a.{suffix}").frame.rows() == ROWS
        assert source_names([Path(f"a.{suffix}")]) == ["a"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "holds 2 files"),
        ("a.csv.gz", gzip.compress(CSV)[:-9], "damaged"),
        ("a.csv", b"%PDF-1.7", "a PDF document"),
        ("a.xls", b"<html><table>", "HTML"),
        ("a.txt", b"MSH|^~\\&|", "HL7 version 2"),
        ("a.xml", b"<?xml version='1.0'?>", "XML"),
        ("a.sas7bdat", CSV, "not a .sas7bdat file"),
        ("a.ndjson", b'{"resourceType": "Observation"}', "line 1 is not a FHIR R4 Patient"),
        ("a.txt", b"1    Ann    Lee\n2    Bob    Ray\n", "--layout"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_named(read_file, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_file(content, name)


@pytest.mark.parametrize(("offset", "value", "cause"), [(10, 9, "Deflate64"), (8, 1, "locked with a password")])
def test_a_zip_that_python_cannot_unpack_is_not_called_damaged(read_file, offset, value, cause):
    content = bytearray(zipped({"a.csv": CSV}))
    content[content.index(b"PK\x01\x02") + offset] = value
    with pytest.raises(InputError, match=cause):
        read_file(bytes(content), "a.zip")


def test_a_file_that_unpacks_past_the_limit_is_refused(read_file):
    with pytest.raises(InputError, match="200 times its size"):
        read_file(gzip.compress(bytes(1 << 20)) * 100, "a.csv.gz")


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_statistical_files_give_ids_and_dates_as_a_csv_would(tmp_path, suffix):
    write = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}[suffix]
    frame = pd.DataFrame({"id": [123456789.0, 8.0], "surname": ["Müller", ""], "dob": [date(1940, 3, 4), None]})
    write(frame, tmp_path / f"a.{suffix}")
    assert read_table(tmp_path / f"a.{suffix}").frame.rows() == [
        ("123456789", "Müller", "1940-03-04"),
        ("8", None, None),
    ]


@pytest.mark.parametrize("header", ["", "ID Surname\r\n--- -------\r\n"])
def test_fixed_width_text_is_cut_by_its_layout(read_file, header):
    content = f"{header}007Müller   \r\n  8Ray\r\n\r\n(2 rows affected)\r\n".encode("cp850")
    assert read_file(content, "a.txt", layout=LAYOUT, encoding="cp850").frame.rows() == ROWS


PEOPLE = [
    ("p1", "Müller", "Jürgen", "19840307", "York"),
    ("p2", "Orlow", "Keith", "19511123", "Bradford"),
    ("p3", "Nuñez-Peña", "Inés", "20191231", "Ely"),
    ("p4", "Ng", "Wei", "19990101", "Hull"),
]
WIDTHS = {"id": (1, 4), "surname": (5, 18), "given_name": (19, 28), "dob": (29, 36), "city": (37, 46)}


@pytest.mark.parametrize("by_bytes", [False, True])
@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize(
    ("people", "encoding"),
    [(PEOPLE, "utf-8"), (PEOPLE[:1], "utf-8"), ([("p0", "山田", "花子", "19700101", "京都"), PEOPLE[1]], "cp932")],
)
def test_padding_by_bytes_and_by_characters_are_told_apart(read_file, people, encoding, trimmed, by_bytes):
    def padded(cell, first, last):
        return cell + " " * (last - first + 1 - len(cell.encode(encoding) if by_bytes else cell))

    lines = ["".join(padded(cell, *span) for cell, span in zip(row, WIDTHS.values(), strict=True)) for row in people]
    content = "\n".join(line.rstrip() if trimmed else line for line in lines).encode(encoding)
    layout = {header: f"{first}-{last}" for header, (first, last) in WIDTHS.items()}
    assert read_file(content, "a.txt", layout=layout, encoding=encoding).frame.rows() == people


def test_lines_that_fit_both_ways_of_counting_are_refused(read_file):
    with pytest.raises(InputError, match="counts bytes or characters"):
        read_file("1Leeann\n2Nüxbo\n3Orrchristine", "a.txt", layout={"id": "1", "surname": "2-4", "given": "5-20"})


@pytest.mark.parametrize(
    "content",
    ["id,x,surname\n--,-,-------\n8,,Ray\n\n(1 rows affected)\n", "id\tsurname\n--\t--\n8\tRay\n", "id\n--\n8\n"],
)
def test_a_short_rule_under_the_header_is_no_person(read_file, content):
    assert read_file(content)["id"].to_list() == ["8"]


def test_a_csv_is_not_cut_by_the_layout_that_another_file_needs(read_file):
    assert read_file(CSV, layout=LAYOUT).frame.rows() == ROWS


@pytest.mark.parametrize(("span", "cause"), [("3-9", "overlap"), ("9-4", "first and last"), ("x", "first and last")])
def test_a_wrong_layout_is_refused(read_file, span, cause):
    with pytest.raises(InputError, match=cause):
        read_file("007Lee", layout=LAYOUT | {"surname": span})


PATIENT = {
    "resourceType": "Patient",
    "id": "p1",
    "birthDate": "1980-03-04",
    "name": [{"use": "maiden", "family": "Ray"}, {"use": "official", "family": "Lee", "given": ["Ann", "May"]}],
    "address": [{"use": "old", "line": ["1 Old Rd"], "city": "York"}, {"line": ["2 New St"], "city": "Hull"}],
}


def extract_of(table, profile):
    (extract,) = load_extracts([(table, ColumnMapping())], None, Profile(profile), print)
    return extract.frame().select("given_name", "surname", "city").rows()


def test_a_patients_other_names_and_addresses_are_further_values(read_file):
    table = read_file(json.dumps(PATIENT), "Patient.ndjson")
    given = extract_of(table, "standard")[0][0]
    assert extract_of(table, "standard") == extract_of(table, "blind")
    assert set(extract_of(table, "blind")) == {
        (given, name, city) for name in ("lee", "ray") for city in ("hull", "york")
    }


def test_values_past_the_limit_are_left_out_with_a_note(read_file):
    names = [{"family": family, "given": ["Ann", "May"]} for family in ("Lee", "Ray", "Ng", "Fox", "Orr", "Day")]
    cities = ("Hull", "York", "Bath", "Ely", "Rye")
    addresses = [{"line": ["2 New St"], "city": city, "postalCode": "HU1 1AA"} for city in cities]
    telecom = [{"system": "phone", "value": f"0161 496 073{last}"} for last in "123"]
    table = read_file(json.dumps(PATIENT | {"name": names, "address": addresses, "telecom": telecom}), "a.ndjson")
    _, surnames, found_cities = map(set, zip(*extract_of(table, "blind"), strict=True))
    assert surnames == {"lee", "ray", "ng", "fox", "orr"}
    assert found_cities == {city.lower() for city in cities}
    assert "past the limit in row 1" in table.notes[0]
