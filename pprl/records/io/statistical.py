"""Read the data files of SAS, Stata and SPSS."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyreadstat

from pprl.core.errors import InputError
from pprl.core.text import ITS_ENCODING, decode
from pprl.core.wording import Control, Message
from pprl.records.io.display_formats import sas_text, spss_text, stata_text
from pprl.records.io.formats import typed_table
from pprl.records.io.source import Source, notes_on_encoding
from pprl.records.table import Table, check_width, row_numbers

_FIRST_ROW = 2  # the names of the variables count as a row, as they would in a spreadsheet
_EVERY_BYTE = "ISO-8859-1"
"""An encoding under which each byte is one character, so that the bytes of a text can be had back."""
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")


@dataclass(frozen=True)
class _Program:
    read: Callable[..., Any]
    numbers_as_text: Callable[[pl.Series, str], pl.Series]
    gives_missing_codes: bool = True


_PROGRAMS = {
    ".sas7bdat": _Program(pyreadstat.read_sas7bdat, sas_text),
    ".xpt": _Program(pyreadstat.read_xport, sas_text, gives_missing_codes=False),
    ".dta": _Program(pyreadstat.read_dta, stata_text),
    ".sav": _Program(pyreadstat.read_sav, spss_text),
    ".zsav": _Program(pyreadstat.read_sav, spss_text),
}


@dataclass(frozen=True, repr=False)
class _Variable:
    name: str
    values: list[Any]
    """The variable's values.

    In a variable of numbers, a letter is the reason for a missing value, as in Stata's `.a`.
    """
    storage: str
    display_format: str
    labels: dict[Any, str]
    missing_ranges: list[tuple[Any, Any]]

    def recoded(self, recode: Callable[[Any], Any]) -> "_Variable":
        """The variable with `recode` applied to each name, value and label."""
        return replace(
            self,
            name=recode(self.name),
            values=list(map(recode, self.values)) if self.storage == "string" else self.values,
            labels={recode(code): recode(label) for code, label in self.labels.items()},
            missing_ranges=[(recode(low), recode(high)) for low, high in self.missing_ranges],
        )


def read_statistical(source: Source, encoding: str | None) -> Table:
    """Read a data file.

    The table has a labelled code, such as 1 for `Male`, as its label. Its `codes` keep what the file stores.
    """
    variables, notes = _read_variables(source, encoding)
    check_width(source.name, len(variables))
    coded = {variable.name: _coded(variable, source, notes) for variable in variables}
    shown = pl.col("label").fill_null(pl.col("code"))
    cells = [codes.select(pl.when(~pl.col("missing")).then(shown).alias(name)) for name, codes in coded.items()]
    table = typed_table(source.name, list(coded), pl.DataFrame([column.to_series() for column in cells]), notes)
    kept = {
        header: codes[table.rows - _FIRST_ROW]
        for header, codes in zip(table.columns, coded.values(), strict=True)
        if codes["label"].count() or codes["missing"].any()
    }
    return replace(table, codes=kept)


def _read_variables(source: Source, encoding: str | None) -> tuple[list[_Variable], list[str]]:
    """The variables, and notes on their encoding.

    Unicode is read as such. A given encoding takes the place of any other, and of one that is not declared.
    """
    with suppress(InputError):  # the declaration may be wrong, and a damaged file fails again below
        declared = _declared_encoding(source)
        if declared and (declared.upper().startswith("UTF") or not encoding):
            return _variables(source, None), []
    if encoding == "utf-8":  # the library forgives a letter that the width of a variable has cut in two
        return _variables(source, "UTF-8"), []

    variables = _variables(source, _EVERY_BYTE)
    beyond_ascii = dict.fromkeys(text for variable in variables for text in _texts(variable) if not text.isascii())
    try:
        used = decode("\n".join([*(one.name for one in variables), *beyond_ascii]).encode(_EVERY_BYTE), "", encoding)
        meant = {text: text.encode(_EVERY_BYTE).decode(used.encoding) for text in beyond_ascii}
    except (InputError, UnicodeError):
        raise InputError(
            f"{source.name} has text that is not in UTF-8 or {encoding or 'Windows-1252'}. Give "
            + ITS_ENCODING
            + ", such as cp1250 (Central European), cp1251 (Cyrillic) or cp1252 (Western)."
        ) from None
    recoded = [variable.recoded(lambda value: meant.get(value, value)) for variable in variables]
    return recoded, notes_on_encoding(source.name, used, encoding)


def _declared_encoding(source: Source) -> str | None:
    return "UTF-8" if _UNICODE_STATA.match(source.content) else _read(source, metadataonly=True)[1].file_encoding


def _texts(variable: _Variable) -> list[str]:
    values = variable.values if variable.storage == "string" else []
    texts = [variable.name, *values, *variable.labels, *variable.labels.values()]
    return [text for text in texts if isinstance(text, str)]


def _read(source: Source, **options: Any) -> Any:
    read = _PROGRAMS[source.suffix].read
    try:
        return read(io.BytesIO(source.content), output_format="dict", disable_datetime_conversion=True, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise InputError(
            f"{source.name} is not a {source.suffix} file, or is damaged, or its text needs "
            + Message("--encoding.", "another encoding.", Control.ENCODING)
        ) from None


def _variables(source: Source, encoding: str | None) -> list[_Variable]:
    options = {"user_missing": True} if _PROGRAMS[source.suffix].gives_missing_codes else {}
    columns, about = _read(source, encoding=encoding, **options)
    return [
        _Variable(
            name=name,
            values=list(values),
            storage=about.readstat_variable_types[name],
            display_format=about.original_variable_types.get(name) or "",
            labels=about.variable_value_labels.get(name, {}),
            missing_ranges=[(ends["lo"], ends["hi"]) for ends in about.missing_ranges.get(name, [])],
        )
        for name, values in columns.items()
    ]


def _coded(variable: _Variable, source: Source, notes: list[str]) -> pl.DataFrame:
    """Each row's `code` as text, the code's `label`, and whether the code stands for a `missing` value."""
    if variable.storage == "string":
        values = pl.Series(variable.values, dtype=pl.String)
        is_missing = _is_in_ranges(values, variable.missing_ranges)
        codes = values.replace("", None)
    else:
        values = pl.Series([None if isinstance(value, str) else value for value in variable.values], dtype=pl.Float64)
        letters = [value if isinstance(value, str) else None for value in variable.values]
        reasons = "." + pl.Series(letters, dtype=pl.String)
        is_missing = _is_in_ranges(values, variable.missing_ranges) | reasons.is_not_null()
        codes = _numbers_as_text(values, is_missing, variable, source, notes).fill_null(reasons)
    labels = pl.Series(dtype=pl.String).clear(len(codes))
    if variable.labels:
        labels = pl.Series([variable.labels.get(value) or None for value in variable.values], dtype=pl.String)
    is_filled = codes.is_not_null()
    return pl.DataFrame({"code": codes, "label": labels.set(~is_filled, None), "missing": is_missing & is_filled})


def _is_in_ranges(values: pl.Series, ranges: list[tuple[Any, Any]]) -> pl.Series:
    is_in = pl.repeat(False, len(values), eager=True)
    for low, high in ranges:
        is_in |= ((values >= low) & (values <= high)).fill_null(False)
    return is_in


def _numbers_as_text(
    numbers: pl.Series, is_missing: pl.Series, variable: _Variable, source: Source, notes: list[str]
) -> pl.Series:
    as_text = _PROGRAMS[source.suffix].numbers_as_text
    if variable.storage == "float":
        numbers = numbers.cast(pl.Float32)
    # A code for a missing answer, such as -9, is no date even in a variable of dates.
    is_bare_code = is_missing & (numbers <= 0).fill_null(False)
    texts = as_text(numbers.set(is_bare_code, None), variable.display_format)
    texts = texts.fill_null(as_text(numbers.set(~is_missing, None), ""))
    if len(lost := (texts.is_null() & numbers.is_not_nan()).arg_true()):
        notes.append(
            f"{source.name}: column '{variable.name}' is left empty in "
            f"{row_numbers(lost + _FIRST_ROW, 'left_empty', source.name, variable.name)}, "
            "whose date is outside the years 1 to 9999."
        )
    if re.match("%-?tb", variable.display_format):
        notes.append(
            f"{source.name}: column '{variable.name}' counts the days of a business calendar, which the file does not "
            "hold, so it was read as numbers. Stata's dofb() makes dates of them."
        )
    return texts
