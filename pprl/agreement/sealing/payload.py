"""A record's payload as bytes: a line of CSV for each of its rows, with every cell that is not empty in quotes."""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.core.errors import InputError

_ROW_MARK = "\x01"


def as_lines(cells: list[pl.Expr]) -> pl.Expr:
    """Each row as a line. It starts with a mark, so that a row of no cells or of empty cells is still a row."""
    return pl.concat_str(pl.lit(_ROW_MARK), *map(_quoted, cells), separator=",") + "\n"


def _quoted(cell: pl.Expr) -> pl.Expr:
    escaped = cell.str.replace_all('"', '""', literal=True)
    return ('"' + escaped + '"').fill_null("")


def from_lines(payloads: list[bytes], columns: tuple[str, ...], subject: str) -> tuple[Integers, pl.DataFrame]:
    """For each row of all the payloads the number of the payload that it came from, and the rows themselves."""
    mismatch = InputError(f"{subject} does not have the columns that the manifest approves.")
    schema = dict.fromkeys([_ROW_MARK, *columns], pl.String)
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
    return np.repeat(np.arange(len(payloads)), row_counts), rows[:, 1:]


def _count_rows(payloads: list[bytes]) -> Integers:
    """A line break inside quotes is part of a cell, and ends no row."""
    texts = pl.Series(payloads, dtype=pl.Binary).cast(pl.String)
    outside_quotes = texts.str.replace_all(r'"[^"]*"', "")
    return outside_quotes.str.count_matches("\n", literal=True).to_numpy()
