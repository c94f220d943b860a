"""Reduce the spellings of one value to one. Clean values hold only a-z, 0-9 and single spaces, or are null."""

from dataclasses import dataclass, field

import polars as pl
from anyascii import anyascii

from pprl.encoding.schema import NAMES, Kind
from pprl.options import DateOrder
from pprl.records.dates import clean_dates
from pprl.records.lookups import ALSO_NAMES, MISSING, SEXES, STREET_WORDS

MAX_VALUE_CHARACTERS = 600
"""Only this much of a value is encoded: a filter has no room for the q-grams of more."""

_value = pl.col("value")


@dataclass(frozen=True)
class Conventions:
    """How one column of one file writes things down."""

    date_order: DateOrder = DateOrder.DMY
    codes: dict[str, str] = field(default_factory=dict)
    missing_names: tuple[str, ...] = ()
    """Spellings such as `NA` that could be names, but that this file uses for missing values."""


def clean(values: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    """Clean a column, with the work done once for each distinct value."""
    distinct = values.drop_nulls().unique()
    cleaned = _clean_distinct(distinct, kind, conventions)
    return values.replace_strict(distinct, cleaned, default=None, return_dtype=pl.String)


def _clean_distinct(values: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    if kind is Kind.DATE_OF_BIRTH:
        return clean_dates(_ascii(values), conventions.date_order)
    frame = pl.DataFrame({"typed": values.str.strip_chars(), "value": _ascii(values).str.to_lowercase()})
    frame = frame.with_columns(
        _value.str.strip_chars().str.replace(r"^(\d+)\.0$", "$1").str.slice(0, MAX_VALUE_CHARACTERS)
    )
    frame = frame.with_columns(packed=_value.str.replace_all(r"[^a-z0-9]+", ""))
    packed = pl.col("packed")
    missing = packed.is_in(MISSING)
    if kind in NAMES:
        missing &= ~_value.is_in(ALSO_NAMES) | pl.col("typed").is_in(conventions.missing_names)
    match kind:
        case Kind.SEX:
            value = packed.replace(conventions.codes).replace_strict(SEXES, default=None)
        case Kind.POSTCODE:
            value = packed.str.strip_chars_start("0")  # spreadsheets drop leading zeros
        case Kind.STREET:
            words = _value.str.replace_all(r"['`.]", "").str.extract_all(r"[a-z0-9]+")
            value = words.list.eval(pl.element().replace(STREET_WORDS)).list.join(" ")
        case Kind.TEXT:
            value = _value.str.replace_all(r"[^a-z0-9\s]+", "").str.replace_all(r"\s+", " ").str.strip_chars()
        case _:
            value = packed
    frame = frame.select(value=pl.when(~missing).then(value))
    return frame.select(pl.when(_value != "").then(_value)).to_series()


def _ascii(values: pl.Series) -> pl.Series:
    foreign = (values.str.len_bytes() != values.str.len_chars()).arg_true()
    if foreign.is_empty():
        return values
    return values.clone().scatter(foreign, [anyascii(value) for value in values.gather(foreign).str.normalize("NFKC")])
