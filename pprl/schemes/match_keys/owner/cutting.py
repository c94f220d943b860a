"""Cut the pieces of a layout from clean values."""

from collections.abc import Callable
from functools import partial

import jellyfish
import polars as pl

from pprl.schema.pieces import Rule

_PRESENT = "present"


def _present(values: pl.Series) -> pl.Series:
    return pl.select(pl.when(values.is_not_null()).then(pl.lit(_PRESENT))).to_series()


def _sound(values: pl.Series) -> pl.Series:
    return pl.Series([value and jellyfish.soundex(value) for value in values.to_list()], dtype=pl.String)


def _street_name(streets: pl.Series) -> pl.Series:
    return streets.str.replace_all(r"\b\w*\d\w*| ", "").replace("", None)


def _of_date(dates: pl.Series, start: int, length: int) -> pl.Series:
    """These digits of each date, or null if it lacks any.

    A clean date is `yymmdd`, with `--` for a part that it lacks.
    """
    digits = dates.str.slice(start, length)
    return digits.set(digits.str.contains("-", literal=True), None)


_CUTS: dict[Rule, Callable[[pl.Series], pl.Series]] = {
    Rule.WHOLE: lambda values: values,
    Rule.PRESENT: _present,
    Rule.SOUND: _sound,
    Rule.INITIAL: lambda values: values.str.head(1),
    Rule.FIRST_TWO: lambda values: values.str.head(2),
    Rule.FIRST_THREE: lambda values: values.str.head(3),
    Rule.LAST_TWO: lambda values: values.str.tail(2),
    Rule.LAST_THREE: lambda values: values.str.tail(3),
    Rule.LAST_FOUR: lambda values: values.str.tail(4),
    Rule.HOUSE_NUMBER: lambda streets: streets.str.extract(r"(\d+)"),
    Rule.STREET_NAME: _street_name,
    Rule.STREET_START: lambda streets: _street_name(streets).str.head(3),
    Rule.DATE: partial(_of_date, start=0, length=6),
    Rule.YEAR: partial(_of_date, start=0, length=2),
    Rule.MONTH: partial(_of_date, start=2, length=2),
    Rule.DAY: partial(_of_date, start=4, length=2),
    Rule.YEAR_PRESENT: lambda dates: _present(_of_date(dates, start=0, length=2)),
    Rule.MONTH_PRESENT: lambda dates: _present(_of_date(dates, start=2, length=2)),
    Rule.DAY_PRESENT: lambda dates: _present(_of_date(dates, start=4, length=2)),
    Rule.YEAR_TENS: partial(_of_date, start=0, length=1),
    Rule.YEAR_UNITS: partial(_of_date, start=1, length=1),
    Rule.MONTH_TENS: partial(_of_date, start=2, length=1),
    Rule.MONTH_UNITS: partial(_of_date, start=3, length=1),
    Rule.DAY_TENS: partial(_of_date, start=4, length=1),
    Rule.DAY_UNITS: partial(_of_date, start=5, length=1),
}


def cut_piece(values: pl.Series, rule: Rule) -> pl.Series:
    """The piece that the rule cuts from each value, or null where the value has none."""
    return _CUTS[rule](values)
