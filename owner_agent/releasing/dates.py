"""Read the dates in a payload column with their century, and move them by a study's secret shift."""

from datetime import date, timedelta

import polars as pl

from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.core.options import DateOrder
from pprl.records.cleaning.cleaning import plain_text
from pprl.records.cleaning.dates import MONTHS, date_parts, possible_orders
from pprl.records.conventions import ask_for_date_order

# Outside these, a year is a placeholder, a slip, or has lost its century.
_FIRST_YEAR = 1801
_LAST_YEAR = 2200
_PLACEHOLDERS = [date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1)]
"""What spreadsheets and databases make of an empty date. Moved, these would give the shift away."""

_SPREADSHEET_EPOCH = date(1899, 12, 30)
_FIRST_DAY_NUMBER = 18264
"""A spreadsheet's 1 January 1950. SAS and Stata have counted beyond it since 2010, and R since 2020."""
_DAY_NUMBER_SHARE = 0.8  # costs and weights spread over a wider range, and a column of dates may have placeholders

_WITH_SEPARATORS = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_YEAR = r"(?:19|20)\d\d"
_DIGITS_ALONE = rf"{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d|[0-3]\d[0-3]\d{_YEAR}"
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_WORDS = rf"{_DAY}[ /-]?(?:of )?{_MONTH}[ ,/-]*\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}}"
_WRITTEN_DATE = rf"(?i:{_WITH_SEPARATORS}|{_IN_WORDS}|{_DIGITS_ALONE})"
_DATE_ALONE = rf"^\s*{_WRITTEN_DATE}(?:[T ]+\d\d?:\d\d\S*(?: \S+)?)?\s*$"
_DATE_INSIDE = rf"(?:^|\D){_WRITTEN_DATE}(?:\D|$)"
_PERIOD_ALONE = rf"(?i)^\s*{_YEAR}(?:-(?:0[1-9]|1[0-2])|-?(?:q[1-4]|h[12]|w\d\d?))\s*$"
"""A month, quarter, half year or week. It cannot be moved by days, and beside moved dates it shows the shift."""


def read_dates(cells: pl.Series, given_order: DateOrder | None, subject: str) -> pl.DataFrame:
    """The `year`, the first day of the `month`, and the `date` of each cell, as far as it surely gives them."""
    distinct = DictionaryColumn.of(cells)
    text = plain_text(distinct.values)
    parts = date_parts(text, given_order or _only_order(text, subject))

    year = pl.col("year")
    month = pl.col("month").replace(0, None)
    day = pl.col("day").replace(0, None)
    first_day = pl.format("{}-{}-{}", year, month.fill_null(1), day.fill_null(1)).str.to_date("%Y-%m-%d", strict=False)
    is_real = year.is_between(_FIRST_YEAR, _LAST_YEAR) & ~(first_day.is_in(_PLACEHOLDERS) & day.is_not_null())
    known = pl.when(is_real).then(first_day)
    dates = parts.select(
        year=known.dt.year(),
        month=pl.when(month.is_not_null()).then(known.dt.month_start()),
        date=pl.when(month.is_not_null() & day.is_not_null()).then(known),
    )
    return dates[distinct.codes]


def moved(dates: pl.DataFrame, days: int) -> pl.DataFrame:
    """The result of `read_dates` under a shift, if there is one. Only a whole date can be moved."""
    if not days:
        return dates
    whole = pl.col("date") + timedelta(days)
    return dates.select(year=whole.dt.year(), month=whole.dt.month_start(), date=whole)


def _only_order(text: pl.Series, subject: str) -> DateOrder:
    orders = possible_orders(text)
    if len(orders) > 1:
        remedy = ask_for_date_order("Add", "Choose", orders) + "."
        raise InputError(f"{subject} does not show one order of day and month, so nothing was released. " + remedy)
    return orders[0]


def is_column_of_dates(cells: pl.Series) -> bool:
    """Whether most cells that have a digit are a date and nothing more."""
    with_digits = cells.filter(cells.str.contains(r"\d"))
    return bool(2 * with_digits.str.contains(_DATE_ALONE).sum() > len(with_digits))


def is_column_of_years(cells: pl.Series) -> bool:
    """Whether most cells that have a digit are a year and nothing more."""
    with_digits = cells.filter(cells.str.contains(r"\d"))
    return bool(2 * with_digits.str.contains(rf"^\s*{_YEAR}\s*$").sum() > len(with_digits))


def is_column_of_day_numbers(cells: pl.Series) -> bool:
    """Whether nearly all cells that have a digit could be a spreadsheet's count of days, up to a year from today."""
    with_digits = cells.filter(cells.str.contains(r"\d"))
    days = with_digits.str.extract(r"^\s*(\d{5})(?:[.,]\d+)?\s*$").cast(pl.Int32, strict=False)
    latest = (date.today() - _SPREADSHEET_EPOCH + timedelta(366)).days
    return bool(days.is_between(_FIRST_DAY_NUMBER, latest).sum() > _DAY_NUMBER_SHARE * len(with_digits))


def holds_a_date(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(_DATE_INSIDE) | cells.str.contains(_PERIOD_ALONE)).fill_null(False)


def shift_in_days(key: bytes, most: int) -> int:
    """The date shift that follows from a study's key for it: up to `most` days in either direction, but not zero."""
    drawn = int.from_bytes(key) % (2 * most) - most
    return drawn if drawn < 0 else drawn + 1
