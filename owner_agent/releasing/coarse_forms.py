"""The little that terms may approve of an identifying field. Each function gives null where it cannot read a cell."""

import polars as pl

from owner_agent.releasing.source_table import says_something
from pprl.agreement.studies.terms import OLDEST_AGE
from pprl.core.columns import DictionaryColumn
from pprl.records.cleaning.cleaning import Conventions, clean, plain_text
from pprl.schema.schema import Kind

_SEX_CODE = r"^\s*(?:\pL|\d(?:\.0)?)\s*$"
_POSTCODE = r"^[A-Z0-9]{3,10}$"
_BRITISH_DISTRICT = r"^([A-Z]{1,2}\d[A-Z\d]?)\d[A-Z]{2}$"
_FULL_LENGTH_SHARE = 0.05
"""Longer numbers that are rarer than this are slips, and do not show how long a postcode is."""


def sexes(cells: pl.Series, codes: dict[str, str]) -> pl.Series:
    """The cells that are a word or code for a sex, as written. Others are null, since the guard skips this column."""
    distinct = DictionaryColumn.of(cells)
    is_known = clean(distinct.values, Kind.SEX, Conventions(sex_codes=codes)).is_not_null()
    is_safe = is_known | distinct.values.str.contains(_SEX_CODE) | ~says_something(distinct.values)
    return distinct.values.set(~is_safe, None).gather(distinct.codes)


def age_bands(born: pl.Series, on: pl.Series, years: int) -> pl.Series:
    """Each person's age band on the date beside it, written as `40 to 44`, which no spreadsheet takes for a date."""
    is_before_birthday = _month_and_day(on) < _month_and_day(born)
    ages = on.dt.year() - born.dt.year() - is_before_birthday.cast(pl.Int32)
    labels = {}
    for age in range(OLDEST_AGE):
        youngest = age - age % years
        oldest = min(youngest + years, OLDEST_AGE) - 1
        labels[age] = f"{youngest} to {oldest}" if oldest > youngest else str(age)
    labels[OLDEST_AGE] = f"{OLDEST_AGE} or more"
    return ages.clip(upper_bound=OLDEST_AGE).replace_strict(labels, default=None, return_dtype=pl.String)


def _month_and_day(dates: pl.Series) -> pl.Series:
    return dates.dt.month().cast(pl.Int32) * 100 + dates.dt.day()


def postcode_prefixes(cells: pl.Series, characters: int) -> pl.Series:
    """The start of each postcode. It is never a whole postcode, and of a British one never more than its district."""
    codes = whole_postcodes(cells)
    prefixes = codes.str.extract(_BRITISH_DISTRICT).fill_null(codes).str.head(characters)
    return prefixes.set((prefixes == codes).fill_null(False), None)


def whole_postcodes(cells: pl.Series) -> pl.Series:
    """Each postcode in capitals, without spaces, and with the leading zeros that a spreadsheet dropped."""
    text = plain_text(cells).str.to_uppercase().str.strip_suffix(".0").str.replace(r"^(\d{5})-\d{4}$", "$1")
    codes = text.str.replace_all(r"[\s-]+", "")
    is_postcode = codes.str.contains(_POSTCODE) & codes.str.contains(r"\d")
    codes = codes.set(~is_postcode.fill_null(False), None)

    is_number = codes.str.contains(r"^\d+$").fill_null(False)
    lengths = codes.filter(is_number).str.len_bytes().alias("length").value_counts(normalize=True)
    usual = lengths.filter(pl.col("proportion") >= _FULL_LENGTH_SHARE)["length"]
    one_short = usual.to_numpy().max(initial=1) - 1
    lost_a_zero = is_number & (codes.str.len_bytes() == one_short)
    return ("0" + codes).zip_with(lost_a_zero.fill_null(False), codes)
