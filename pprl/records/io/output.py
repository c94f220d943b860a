"""Write result tables, in the format that the file's name asks for."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.core.files import replacing
from pprl.records.table import column

_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
GUARDED_FORMULA = r"^'+\s*([=+\-@])"
"""Text after the apostrophe that keeps a spreadsheet from running it. The apostrophe is no part of an ID."""
_NUMBER_OR_SIGN = r"^\s*[+-]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)?\s*$"

# Excel's limits. The header takes one more row.
_SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_FORMATTED_WIDTH = 20  # characters, for a date with its time; a narrower column shows ####


def write_table(
    frame: pl.DataFrame, path: Path, *, verbatim: bool = False, private: bool = False, label: str = ""
) -> int:
    """Write a table, and return how many cells got an apostrophe to keep a spreadsheet from running them.

    `label` goes into the file's properties, where its format has any.
    """
    escaped_cells = 0
    suffix = path.suffix.lower()
    with replacing(path, private=private) as stream:
        content = io.BytesIO()  # both libraries would turn a failed write into an error of their own
        if suffix == ".parquet":
            frame.write_parquet(content, metadata={"pprl-label": label} if label else None)
            stream.write(content.getbuffer())
        elif suffix == ".xlsx":
            _write_workbook(frame, content, path, label)
            stream.write(content.getbuffer())
        else:
            if not verbatim:
                frame, escaped_cells = _without_formulas(frame)
            frame.write_csv(stream, separator="\t" if suffix == ".tsv" else ",")
    return escaped_cells


def hexadecimal(ids: bytes, width: int, prefix: str) -> pl.Series:
    """IDs of `width` bytes each, as text. A letter as the prefix keeps a spreadsheet from reading one as a number."""
    digits = np.frombuffer(ids.hex().encode(), f"S{2 * width}")
    return prefix + pl.Series(digits, dtype=pl.Binary).cast(pl.String)


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER_OR_SIGN)


def _escaped(text: pl.Expr) -> pl.Expr:
    return pl.when(_is_formula(text)).then("'" + text).otherwise(text)


def _without_formulas(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The frame with an apostrophe before each formula, in the header too, and how many there were."""
    text_columns = [name for name, dtype in frame.schema.items() if dtype == pl.String]
    # Few cells start as a formula does, and only those need the slower test.
    suspects = [column(name).filter(column(name).str.contains(_FORMULA)) for name in text_columns]
    counts = frame.select(_is_formula(cells).sum() for cells in suspects)
    formulas = {count.name: count.item() for count in counts}
    frame = frame.with_columns(_escaped(column(name)).alias(name) for name in text_columns if formulas[name])
    headers = pl.DataFrame({"name": frame.columns}).select(_escaped(pl.col("name"))).to_series().to_list()
    renamed = {old: new for old, new in zip(frame.columns, headers, strict=True) if old != new}
    return frame.rename(renamed), sum(formulas.values()) + len(renamed)


def _number_format(dtype: pl.DataType) -> str | None:
    """Excel's number format for a type.

    Without one, Excel shows a date as a count of days, and a long whole number with an exponent.
    """
    if dtype.is_temporal():
        return "yyyy-mm-dd" if dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
    if isinstance(dtype, pl.Decimal):
        return "0." + "0" * dtype.scale
    return "0" if dtype.is_integer() else None


def check_rows_fit(path: Path, rows: int) -> None:
    if path.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise InputError(f"{path}: a sheet holds {_SHEET_ROWS:,} rows, and this table has more. Use CSV.")


def _write_workbook(frame: pl.DataFrame, stream: BinaryIO, path: Path, label: str) -> None:
    require("excel", f"Writing {path}")
    from xlsxwriter import Workbook

    text_columns = (values for values in frame if values.dtype == pl.String)
    has_long_cell = any((values.str.len_chars() > _CELL_CHARACTERS).any() for values in text_columns)
    check_rows_fit(path, frame.height)
    if has_long_cell:
        raise InputError(f"{path}: a cell holds {_CELL_CHARACTERS:,} characters, and a value here has more. Use CSV.")
    with Workbook(stream, {"in_memory": True}) as workbook:
        workbook.set_properties({"title": label})
        sheet = workbook.add_worksheet()
        for number, dtype in enumerate(frame.dtypes):
            if number_format := _number_format(dtype):
                sheet.set_column(number, number, _FORMATTED_WIDTH, workbook.add_format({"num_format": number_format}))
        sheet.add_write_handler(str, type(sheet).write_string)  # text is never a formula or a link
        for number, row in enumerate([frame.columns, *frame.iter_rows()]):
            sheet.write_row(number, 0, row)
