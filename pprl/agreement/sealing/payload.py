"""A record's payload as bytes: a line of CSV for each of its rows, with every cell that is not empty in quotes.

A row with codes is followed by a line of their meanings. A label thus travels only inside the records that have its
code, and a researcher reads none that belongs only to people outside the study.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.core.errors import InputError

ROW_MARK = "\x01"
"""Starts each row. Where the release has a row key, a keyed digest of the row's key follows it in the same cell."""
DELETION_MARK = "\x03"
"""Starts a line that holds no row, and only takes away the earlier rows with its digest."""
_MEANINGS_MARK = "\x02"
# The first character of a meaning. Any label follows it.
_VALUE = "v"
_MISSING = "m"


def meanings_of(codes: pl.DataFrame) -> pl.Series:
    """The meaning of each code: one cell for its `label` and for whether it means `missing`.

    It is null if there is neither.
    """
    label = pl.col("label")
    return codes.select(pl.when("missing").then(_MISSING + label.fill_null("")).otherwise(_VALUE + label)).to_series()


def as_lines(marks: pl.Expr, cells: list[pl.Expr], meanings: list[pl.Expr] | None = None) -> pl.Expr:
    """Each row as a line, and as another if it has meanings, which are given for every column or for none."""
    lines = _line(marks, cells)
    if not meanings:
        return lines
    has_any = pl.any_horizontal(meaning.is_not_null() for meaning in meanings)
    return lines + pl.when(has_any).then(_line(pl.lit(_MEANINGS_MARK), meanings)).otherwise(pl.lit(""))


def _line(mark: pl.Expr, cells: list[pl.Expr]) -> pl.Expr:
    """The cells as a line of CSV. It starts with a mark, so that a row of no cells or of empty cells is still a row."""
    return pl.concat_str(mark, *map(_quoted, cells), separator=",") + "\n"


def _quoted(cell: pl.Expr) -> pl.Expr:
    escaped = cell.str.replace_all('"', '""', literal=True)
    return ('"' + escaped + '"').fill_null("")


class Opened(NamedTuple):
    payload_of_row: Integers
    """The number of the payload that each row came from."""
    rows: pl.DataFrame
    marks: pl.Series
    meanings: pl.DataFrame
    """The meaning of each cell of `rows`, or null where it has none."""


def from_lines(payloads: list[bytes], columns: tuple[str, ...], subject: str) -> Opened:
    mismatch = InputError(f"{subject} does not have the columns that the manifest approves.")
    schema = dict.fromkeys([ROW_MARK, *columns], pl.String)
    try:
        row_counts = _count_rows(payloads)
        if row_counts.any():
            rows = pl.read_csv(b"".join(payloads), has_header=False, schema=schema)
        else:
            rows = pl.DataFrame(schema=schema)
    except pl.exceptions.PolarsError:
        raise mismatch from None  # the message of Polars quotes the cell
    if rows.height != row_counts.sum():
        raise mismatch
    is_row = rows[ROW_MARK].ne_missing(_MEANINGS_MARK)
    payload_of_line = np.repeat(np.arange(len(payloads)), row_counts)
    following = rows.shift(-1).filter(is_row)
    meanings = following.with_columns(pl.when(pl.nth(0) == _MEANINGS_MARK).then(pl.all()).name.keep())
    rows = rows.filter(is_row)
    return Opened(payload_of_line[is_row.to_numpy()], rows[:, 1:], rows[ROW_MARK], meanings[:, 1:])


def codes_in(rows: pl.DataFrame, meanings: pl.DataFrame) -> pl.DataFrame:
    """Each `column` and `code` that has a meaning, with its `label` and whether it means `missing`."""
    found = [pl.DataFrame(schema=dict.fromkeys(["code", "meaning", "column"], pl.String))]
    for cells, of_cells in zip(rows, meanings, strict=True):
        pairs = pl.DataFrame({"code": cells, "meaning": of_cells}).drop_nulls().unique()
        found.append(pairs.with_columns(column=pl.lit(cells.name)))
    meaning = pl.col("meaning").str
    label = meaning.slice(1).replace("", None)
    return pl.concat(found).select("column", "code", label=label, missing=meaning.starts_with(_MISSING))


def _count_rows(payloads: list[bytes]) -> Integers:
    """The number of rows in each payload. A line break inside quotes is part of a cell, and ends no row."""
    texts = pl.Series(payloads, dtype=pl.Binary).cast(pl.String)
    outside_quotes = texts.str.replace_all(r'"[^"]*"', "")
    return outside_quotes.str.count_matches("\n", literal=True).to_numpy()
