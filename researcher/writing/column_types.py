"""Payload travels as text. A column becomes numbers or dates only if every one of its cells can, with nothing lost."""

from collections.abc import Collection

import polars as pl

from pprl.records.io.formats import as_text

_MOST_DIGITS = 15
"""Excel, Stata and SPSS hold numbers as 64-bit floats, which keep any number of this many."""
_FIRST_YEAR = 1901
"""Excel has no days before 1900, and miscounts those of that year."""

_WHOLE = r"-?(?:0|[1-9][0-9]*)"
_MINUS_ZERO = r"-0(?:\.0+)?"
_FLOAT_STYLES = (
    rf"{_WHOLE}(?:\.[0-9]*[1-9])?",  # 3 and 3.25
    rf"{_WHOLE}\.(?:0|[0-9]*[1-9])",  # 3.0 and 3.25
)
"""Within a style each number has one spelling. A column that mixes them, as with 250 and 250.0, may hold codes."""
_DAY = "%Y-%m-%d"
_TIMES = (f"{_DAY} %H:%M:%S", f"{_DAY}T%H:%M:%S", f"{_DAY} %H:%M", f"{_DAY}T%H:%M", f"{_DAY} %H:%M:%S%.f")
_PAST_MILLISECONDS = r"\.[0-9]{4}"  # Excel and Stata keep no finer times
_STARTS_WITH_A_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*"


def with_types(table: pl.DataFrame, text_columns: Collection[str] = (), *, for_workbook: bool = False) -> pl.DataFrame:
    return pl.DataFrame(
        [cells if cells.name in text_columns else typed(cells, for_workbook=for_workbook) for cells in table]
    )


def typed(cells: pl.Series, *, for_workbook: bool = False) -> pl.Series:
    """The column as numbers or dates if nothing is lost, or else as it is.

    A workbook cuts every number to 15 digits, where the other formats keep all 17 of a float.
    """
    if cells.dtype != pl.String:
        return cells
    values = cells.drop_nulls()
    if values.is_empty():
        return cells
    if _all_match(values, _STARTS_WITH_A_DAY):
        return _as_dates(cells)
    number_type = _number_type(values, for_workbook=for_workbook)
    return cells if number_type is None else cells.cast(number_type)


def _all_match(values: pl.Series, pattern: str) -> bool:
    return values.str.contains(f"^{pattern}$").all()


def _number_type(values: pl.Series, *, for_workbook: bool) -> pl.DataType | None:
    if not _all_match(values, rf"{_WHOLE}(?:\.[0-9]+)?") or values.str.contains(f"^{_MINUS_ZERO}$").any():
        return None
    digits = values.str.strip_chars_start("-0.").str.count_matches("[0-9]")
    is_too_long = (digits > _MOST_DIGITS).any()
    if _all_match(values, _WHOLE):
        return None if is_too_long else pl.Int64()
    if any(_all_match(values, style) for style in _FLOAT_STYLES):
        comes_back = as_text(values.cast(pl.Float64)).equals(values.str.strip_suffix(".0"))
        return pl.Float64() if comes_back and not (is_too_long and for_workbook) else None
    decimals = len(values[0].partition(".")[2])
    fits = not is_too_long and decimals < _MOST_DIGITS
    if fits and _all_match(values, rf"{_WHOLE}\.[0-9]{{{decimals}}}"):  # 12.50 keeps its last zero
        return pl.Decimal(_MOST_DIGITS, decimals)
    return None


def _as_dates(cells: pl.Series) -> pl.Series:
    """The column as dates if all of it can be, or else as it is.

    Only what is written year first is taken, since nothing here says whether 03/04 is in March or in April.
    """
    if cells.str.contains(_PAST_MILLISECONDS).any():
        return cells
    for layout in (_DAY, *_TIMES):
        dates = cells.str.strptime(pl.Date if layout == _DAY else pl.Datetime("us"), layout, strict=False)
        if dates.dt.to_string(layout).equals(cells) and (dates.dt.year() >= _FIRST_YEAR).all():
            return dates
    return cells
