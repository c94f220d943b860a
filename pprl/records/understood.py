"""An extract's clean values as people read them, for `pprl clean`."""

from dataclasses import replace
from datetime import date

import polars as pl

from pprl.core.errors import InputError
from pprl.records.cleaning.cleaning import clean, plain_text
from pprl.records.cleaning.dates import date_parts
from pprl.records.cleaning.shape import Shape
from pprl.records.extract import Extract
from pprl.schema.schema import Field, Kind


def understood(extract: Extract) -> pl.DataFrame:
    """Each record's `id` and clean values. Nicknames, centuries and leading zeros stay as they were typed."""
    if "id" in extract.fields:
        raise InputError("The schema has a field called 'id', which is the header of the IDs here. Rename it.")
    columns = {"id": extract.ids}
    for entry in extract.schema.fields:
        columns[entry.name] = readable_values(extract, entry).gather(extract.fields[entry.name].codes)
    if extract.validation is not None and extract.schema.validation_field:
        columns[extract.schema.validation_field] = extract.validation.expanded()
    return pl.DataFrame(columns).head(extract.records)


def readable_values(extract: Extract, entry: Field) -> pl.Series:
    """A value for each of the field's distinct cells."""
    typed = extract.typed[entry.name]
    values = extract.fields[entry.name].values
    conventions = extract.conventions[entry.name]
    if entry.kind in (Kind.GIVEN_NAME, Kind.MIDDLE_NAME):
        return clean(typed, entry.kind, replace(conventions, tables=replace(conventions.tables, nicknames={})))
    if entry.kind in (Kind.POSTCODE, Kind.IDENTIFIER):
        zeros = typed.str.replace_all(r"[\s-]", "").str.extract(r"^(0*)")
        return (zeros + values.str.strip_chars_start("0")).zip_with(zeros != "", values)
    if entry.kind is not Kind.DATE_OF_BIRTH:
        return values
    years = date_parts(plain_text(typed), conventions.date_order)["year"].cast(pl.String)
    # A year that was worked out from an age, or joined from two digits, was given a century that nobody typed.
    has_future_years = (years > str(date.today().year)).any()
    if conventions.shape is Shape.AGE_AND_DATE or (conventions.shape is Shape.DATE_PARTS and has_future_years):
        years = years.str.replace(r"^20(\d\d)$", "$1")
    dates = years.str.zfill(2) + "-" + values.str.slice(2, 2) + "-" + values.str.tail(2)
    return dates.str.replace(r"-{3,}$", "").str.replace("----", "-??-", literal=True)
