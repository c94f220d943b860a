"""Write a table for Stata or SPSS."""

import re
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat
from anyascii import anyascii

from pprl.client.receiving.codebook import CODEBOOK_FILE, notes_on_missing_codes
from pprl.core.errors import InputError
from pprl.core.files import WRITING_PREFIX, replacing, scratch_folder
from researcher.writing.coded_variables import Variable, spss_variable, stata_variable

_NAME_CHARACTERS = 32  # Stata's limit; SPSS takes 64
_ROOM_FOR_A_NUMBER = 5  # characters, to tell apart names that came out alike
_LABEL_BYTES = 80  # Stata's limit on a variable's label
_RESERVED = re.compile(
    "byte|double|float|if|in|int|long|strl|str[0-9]+|using|with|all|and|by|eq|ge|gt|le|lt|ne|not|or|to", re.IGNORECASE
)
"""Words that one of the two programs refuses as a name. Both get the same names."""
_NUMBER_WIDTH = 17  # 15 digits, a sign and a point


@dataclass(frozen=True)
class _Program:
    name: str
    write: Callable[..., Any]
    cell_bytes: int
    number_format: str
    variable: Callable[[pl.Series, pl.DataFrame, bool], Variable]
    missing_option: str
    """The name under which `write` takes each variable's missing values."""


_write_dta = partial(pyreadstat.write_dta, version=14)
"""Stata 14 brought format 118, which every edition reads. Only Stata/MP reads the library's default, 119."""

PROGRAMS = {
    ".dta": _Program("Stata", _write_dta, 2045, "%{width}.{decimals}f", stata_variable, "missing_user_values"),
    ".sav": _Program("SPSS", pyreadstat.write_sav, 32_767, "F{width}.{decimals}", spss_variable, "missing_ranges"),
}


def write_statistical(
    table: pl.DataFrame, path: Path, label: str, codes: pl.DataFrame, text_columns: Collection[str] = ()
) -> list[str]:
    """Write a table of text, typed but for `text_columns`. `codes` are its owner's rows of the codebook.

    Returns what the user should know of how the file differs from the table.
    """
    program = PROGRAMS[path.suffix]
    variables = {
        cells.name: program.variable(cells, codes.filter(column=cells.name), cells.name in text_columns)
        for cells in table
    }
    texts = [variable.cells for variable in variables.values() if variable.cells.dtype == pl.String]
    for cells in texts:
        if ((cells.str.len_bytes() > program.cell_bytes) | cells.str.contains("\0", literal=True)).any():
            raise InputError(
                f"{path}: '{cells.name}' has a cell with a NUL character or more than {program.cell_bytes:,} bytes, "
                f"which a {program.name} file would cut short. Choose Parquet or CSV."
            )
    names = _variable_names(table.columns)
    options = {
        "file_label": label,
        "column_labels": [name.encode()[:_LABEL_BYTES].decode(errors="ignore") for name in table.columns],
        "variable_format": {
            names[name]: program.number_format.format(width=_NUMBER_WIDTH, decimals=decimals)
            for name, variable in variables.items()
            if (decimals := _fixed_decimals(variable.cells.dtype)) is not None
        },
        "variable_value_labels": {names[name]: one.labels for name, one in variables.items() if one.labels},
        program.missing_option: {names[name]: one.missing for name, one in variables.items() if one.missing},
    }
    stored = pl.DataFrame([_storable(variable.cells).alias(names[name]) for name, variable in variables.items()])

    # The library writes only to a path of its own, and with the default permissions.
    with replacing(path, private=True) as stream, scratch_folder(path.parent, WRITING_PREFIX) as scratch:
        try:
            program.write(stored, scratch / "table", **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
            raise InputError(f"{path} could not be written. Check the disk, or choose Parquet or CSV.") from None
        with (scratch / "table").open("rb") as written:
            shutil.copyfileobj(written, stream)

    notes = [f"{path}: '{old}' is the variable {new}." for old, new in names.items() if old != new]
    notes += [
        f"{path}: {program.name} may drop the spaces at the end of some cells of '{cells.name}'."
        for cells in texts
        if cells.str.ends_with(" ").any()
    ]
    notes += [
        f"{path}: {program.name} cannot hold every label of '{name}' in full. {CODEBOOK_FILE} has them."
        for name, variable in variables.items()
        if not variable.has_all_labels
    ]
    unmarked = [name for name, variable in variables.items() if not variable.marks_all_missing]
    return notes + notes_on_missing_codes(path, codes.filter(pl.col("column").is_in(unmarked)))


def _fixed_decimals(dtype: pl.DataType) -> int | None:
    if isinstance(dtype, pl.Decimal):
        return dtype.scale
    return 0 if dtype.is_integer() or dtype == pl.Boolean else None


def _storable(cells: pl.Series) -> pl.Series:
    """The column in a type that both programs have.

    Neither program has decimals, truth values, integers of 64 bits, or missing text other than the empty one.
    """
    if cells.dtype == pl.String:
        return cells.fill_null("")
    return cells if cells.dtype.is_temporal() or cells.dtype == pl.Object else cells.cast(pl.Float64)


def _variable_names(columns: list[str]) -> dict[str, str]:
    """A distinct variable name for each column. Names that are allowed as they stand come first, so that they stay."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for column in sorted(columns, key=lambda column: _allowed_name(column) != column):
        name = allowed = _allowed_name(column)
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{allowed[: _NAME_CHARACTERS - _ROOM_FOR_A_NUMBER]}_{number}"
        names[column] = name
        taken.add(name.lower())
    return names


def _allowed_name(column: str) -> str:
    name = re.sub("[^A-Za-z0-9_]+", "_", anyascii(column)).strip("_")
    if not name[:1].isalpha() or _RESERVED.fullmatch(name):
        name = f"v{name}"
    return name[:_NAME_CHARACTERS].rstrip("_")
