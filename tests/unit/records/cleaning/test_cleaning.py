"""The spellings of one value become one, and encoding version 1 cleans as it always has."""

import hashlib
import json
from pathlib import Path

import polars as pl
import pytest
from anyascii import anyascii

from pprl.core.options import DateOrder
from pprl.records.cleaning.cleaning import Conventions, clean
from pprl.records.cleaning.probe_lines import clean_probe_lines
from pprl.records.cleaning.shape import SEVERAL_FIELDS, Shape
from pprl.schema.schema import MARKS, Kind
from tests.unit.records.samples import cleaned

# The clean values that release 0.1.0 gave. They are never generated again: a change needs a new encoding version.
VERSION_1 = json.loads(Path(__file__).with_name("version_1.json").read_text("utf-8"))


@pytest.mark.parametrize(
    ("kind", "cells", "value"),
    [
        ("given_name", ["José", "JOSE", " jose ", "Jose\u0301", "Mr. José"], "jose"),
        ("given_name", ["Bill", "William", "William Henry"], "william"),
        ("surname", ["O'Brien", "O’Brien", "OBRIEN", "O Brien", "O'Brien Jr."], "obrien"),
        ("surname", ["van der Berg", "VanderBerg"], "vanderberg"),
        ("surname", ["Smith-Jones", "Smith Jones"], "smithjones"),
        ("surname", ["Иванова", "Ivanova"], "ivanova"),
        ("surname", ["李", "Li"], "li"),
        ("surname", ["Na", "NA"], "na"),
        ("surname", ["N/A", "unknown", "-", "?", "not known"], None),
        ("date_of_birth", ["1980-03-25", "25/03/1980", "19800325", "25 Mar 1980"], "800325"),
        ("date_of_birth", ["9999-12-31", "N/A", "unknown", "-", "0000-00-00"], None),
        ("sex", ["M", "male", " MALE"], "m"),
        ("sex", ["F", "Female"], "f"),
        ("postcode", ["02134", "2134", "2134.0", "02134-1001"], "2134"),
        ("street", ["Flat 2, 14 High Road", "2/14 High Rd.", "14 HIGH RD APT 2"], "14 high rd 2"),
        ("phone", ["+44 113 496 0000", "(0113) 496-0000 x12"], "134960000"),
        ("email", ["Ann.Lee@Example.org", "Ann <ann.lee@example.org>"], "annleeexampleorg"),
        ("identifier", ["012-34-5678", "12345678"], "12345678"),
    ],
)
def test_the_spellings_of_one_value_clean_alike(kind, cells, value):
    assert cleaned(kind, cells) == [value] * len(cells)


@pytest.mark.parametrize("case", VERSION_1, ids=lambda case: f"{case['kind']}-{case['shape']}-{case['date_order']}")
def test_version_1_gives_the_clean_values_that_it_was_released_with(case):
    cells = pl.Series([cell for cell, _ in case["spellings"]], dtype=pl.String)
    conventions = Conventions(Shape(case["shape"]), DateOrder(case["date_order"]))
    values = clean(cells, Kind(case["kind"]), conventions)
    if conventions.shape in SEVERAL_FIELDS:
        values = clean_probe_lines(cells, Kind(case["kind"]), conventions.tables)
    assert values.to_list() == [value for _, value in case["spellings"]]


def test_every_kind_has_its_clean_values_pinned():
    assert {case["kind"] for case in VERSION_1} == set(Kind) - set(MARKS)


def test_the_installed_transliteration_is_that_of_version_1():
    scripts = {
        "accented Latin": range(0xC0, 0x250),
        "Greek to Arabic": range(0x370, 0x700),
        "Devanagari": range(0x900, 0x980),
        "further Latin": range(0x1E00, 0x1F00),
        "kana": range(0x3040, 0x3100),
        "Han": range(0x4E00, 0xA000),
        "Hangul": range(0xAC00, 0xD7A4),
    }
    latin = "\n".join(anyascii(chr(point)) for points in scripts.values() for point in points)
    digest = hashlib.sha256(latin.encode()).hexdigest()
    assert digest == "c086911a6664ec5ebd4345ef631d793c6f6c787c24483f0ce46e59b221b83468"
