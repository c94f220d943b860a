"""A field is found under other headers, in parts, or inside a full name or address."""

import polars as pl
import pytest

from pprl.records.io.formats import from_frame
from tests.unit.records.samples import BORN, PEOPLE, filters

SHAPES = {
    "headers": PEOPLE.rename({"date_of_birth": "DATE OF BIRTH", "surname": "Last Name", "postcode": "Zip"}),
    "short headers": PEOPLE.rename({"date_of_birth": "DOB", "given_name": "FirstName", "sex": "Gender", "id": "MRN"}),
    "capitals": PEOPLE.with_columns(pl.col("given_name", "surname", "street", "city").str.to_uppercase() + " "),
    "full name": PEOPLE.with_columns(name=pl.format("Dr {} {}", "given_name", "surname")).drop("given_name", "surname"),
    "inverted": PEOPLE.with_columns(name=pl.format("{}, {}", "surname", "given_name")).drop("given_name", "surname"),
    "date parts": PEOPLE.with_columns(
        birth_year=BORN.dt.year(), birth_month=BORN.dt.month(), birth_day=BORN.dt.day()
    ).drop("date_of_birth"),
    "terse date parts": PEOPLE.with_columns(bd=BORN.dt.day(), bm=BORN.dt.month(), by=BORN.dt.year()).drop(
        "date_of_birth"
    ),
    "date parts in other words": PEOPLE.with_columns(
        DD_DOB=BORN.dt.day(), dob_mon=BORN.dt.strftime("%b"), yr_born=BORN.dt.year()
    ).drop("date_of_birth"),
    "address without commas": PEOPLE.with_columns(address=pl.format("{} {} IL {}", "street", "city", "postcode")).drop(
        "street", "city", "postcode"
    ),
    "one-line address": PEOPLE.with_columns(address=pl.format("{}, {} {}", "street", "city", "postcode")).drop(
        "street", "city", "postcode"
    ),
    "street in parts": PEOPLE.with_columns(
        house_number=pl.col("street").str.extract(r"^(\d+)"), street=pl.col("street").str.replace(r"^\d+ ", "")
    ),
} | {
    form: PEOPLE.with_columns(BORN.dt.strftime(form))
    for form in ("%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", "%-d.%-m.%Y", "%B %-d, %Y", "%d-%b-%y", "%F 00:00:00")
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_headers_shapes_and_date_formats_give_the_same_filters(clean_filters, shape):
    assert filters(from_frame("in", SHAPES[shape])) == clean_filters
