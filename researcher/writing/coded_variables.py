"""A column with the labels and missing values of its codes, as far as Stata or SPSS can hold them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from researcher.writing.column_types import typed

_REASON = r"^\.[A-Za-z]$"
"""Why a value is missing, as Stata and SAS write it."""
_STATA_LABELLED = range(-2_147_483_647, 2_147_483_621)  # Stata labels only whole numbers, and only these
_SPSS_LABEL_BYTES = 120
_SPSS_MISSING_VALUES = 3
_SPSS_MISSING_TEXT_BYTES = 8


@dataclass(frozen=True, repr=False)
class Variable:
    cells: pl.Series
    labels: dict[Any, str]
    missing: list[Any]
    """The missing values, in the form that pyreadstat takes for the program."""
    has_all_labels: bool
    marks_all_missing: bool


def stata_variable(cells: pl.Series, codes: pl.DataFrame, is_text: bool) -> Variable:
    """A column for Stata. A reason such as `.a` becomes that missing value, and no number can be declared missing."""
    missing = codes.filter("missing")["code"]
    reasons = {code: code[1].lower() for code in missing.filter(missing.str.contains(_REASON))}
    values = cells if is_text else typed(cells.replace(dict.fromkeys(reasons)) if reasons else cells)
    if values.dtype == pl.String and (is_text or values.count() or not reasons):
        return Variable(cells, {}, [], has_all_labels=not codes["label"].count(), marks_all_missing=missing.is_empty())

    value_of = _values_of_codes(cells, values, codes)
    labels: dict[int | str, str] = {}
    for code, label in codes.drop_nulls("label").select("code", "label").iter_rows():
        value = value_of.get(code)
        if code in reasons:
            labels[reasons[code]] = label
        elif isinstance(value, float) and value.is_integer() and int(value) in _STATA_LABELLED:
            labels[int(value)] = label
    if reasons:
        mixed = [reasons.get(cell, value) for cell, value in zip(cells, _as_floats(values), strict=True)]
        values = pl.Series(cells.name, mixed, pl.Object)
    has_all_labels = len(labels) == codes["label"].count()
    return Variable(values, labels, list(reasons.values()), has_all_labels, len(reasons) == len(missing))


def spss_variable(cells: pl.Series, codes: pl.DataFrame, is_text: bool) -> Variable:
    values = cells if is_text else typed(cells)
    value_of = _values_of_codes(cells, values, codes)
    whole = {value_of[code]: label for code, label in codes.select("code", "label").iter_rows() if label}
    labels = {value: label.encode()[:_SPSS_LABEL_BYTES].decode(errors="ignore") for value, label in whole.items()}
    missing = sorted(value_of[code] for code in codes.filter("missing")["code"])
    declared = _spss_missing_values(missing, values)
    return Variable(values, labels, declared, labels == whole, marks_all_missing=bool(declared) or not missing)


def _spss_missing_values(missing: list[Any], values: pl.Series) -> list[Any]:
    """The missing values to declare, or none if they do not fit.

    SPSS takes three short texts, three numbers, or a range and one number.
    """
    if values.dtype == pl.String:
        are_short = all(len(text.encode()) <= _SPSS_MISSING_TEXT_BYTES for text in missing)
        return missing if are_short and len(missing) <= _SPSS_MISSING_VALUES else []
    if not values.dtype.is_numeric():
        return []
    if len(missing) <= _SPSS_MISSING_VALUES:
        return missing
    numbers = _as_floats(values)
    valid = numbers.filter(~numbers.is_in(missing))
    for ranged, single in ((missing, []), (missing[1:], missing[:1]), (missing[:-1], missing[-1:])):
        if not valid.is_between(ranged[0], ranged[-1]).any():
            return [{"lo": ranged[0], "hi": ranged[-1]}, *single]
    return []


def _values_of_codes(cells: pl.Series, values: pl.Series, codes: pl.DataFrame) -> dict[str, Any]:
    """What each code has become in the typed column."""
    if codes.is_empty():
        return {}
    pairs = pl.DataFrame({"code": cells, "value": _as_floats(values)})
    return dict(pairs.filter(pl.col("code").is_in(codes["code"].implode())).unique().iter_rows())


def _as_floats(values: pl.Series) -> pl.Series:
    return values.cast(pl.Float64) if values.dtype.is_numeric() else values
