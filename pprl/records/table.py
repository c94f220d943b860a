"""Read a delimited file as text, however it was saved."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import median_low

import polars as pl

from pprl.documents import read_text
from pprl.errors import InputError
from pprl.records.headers import fold, is_known

ROW = "\0row"
"""The column that holds each record's row number, as a spreadsheet would show it."""

MAX_COLUMNS = 2000
MAX_CELL_BYTES = 100_000
_HEAD_CHARACTERS = 1 << 20
_HEAD_ROWS = 200
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}|\d{8}")


@dataclass(frozen=True)
class Table:
    """Named text columns, read in batches on demand. Empty cells are null and empty rows are gone."""

    path: Path
    columns: tuple[str, ...]
    rows: pl.LazyFrame = field(repr=False)
    height: int

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and punctuation."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if fold(column) == fold(name)]
        if len(alike) > 1:
            raise InputError(f"{self.path}: '{name}' could mean the column {' or '.join(map(repr, alike))}.")
        return alike[0] if alike else None

    def batches(self, columns: list[str], size: int) -> Iterator[pl.DataFrame]:
        yield from self.rows.select(*map(column, dict.fromkeys(columns))).collect_batches(chunk_size=size)


def column(name: str) -> pl.Expr:
    """A user's column. `pl.col` would read a header such as `*` or `^a$` as a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$") if name == "*" or name.startswith("^") else pl.col(name)


def read_table(path: Path) -> Table:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if "\0" in text[:_HEAD_CHARACTERS]:
        raise InputError(f"{path} is not a CSV file. Save it as CSV, in UTF-8.")
    separator, above, skipped_lines, header = _find_header(path, text[:_HEAD_CHARACTERS])
    names = _column_names(path, header, above + 1)
    places = [str(place) for place in range(len(names) + 1)]  # one more, to catch rows that overflow
    cells = pl.scan_csv(
        text.encode(),
        has_header=False,
        separator=separator,
        eol_char="\n" if "\n" in text[:_HEAD_CHARACTERS] else "\r",
        skip_lines=skipped_lines,
        schema=dict.fromkeys(places, pl.String),
        missing_columns="insert",
        truncate_ragged_lines=True,
        row_index_name=ROW,
        row_index_offset=above + 1,
    )
    cells = cells.filter(pl.col(ROW) > above + 1, pl.any_horizontal(pl.col(places).str.contains(r"\S")))
    try:
        height = _check_rows(path, cells, places)
    except pl.exceptions.PolarsError:  # its message quotes the cell
        raise InputError(
            f"{path}: line {_line_of_stray_quote(text, separator)} has a stray quotation mark. "
            'Put the whole cell in quotes and write each quotation mark inside it twice ("").'
        ) from None
    named = {place: name for place, name in zip(places, names, strict=False) if name}
    rows = cells.select(ROW, *(pl.when(pl.col(place) != "").then(place).alias(name) for place, name in named.items()))
    return Table(path, tuple(named.values()), rows, height)


def _find_header(path: Path, head: str) -> tuple[str, int, int, list[str]]:
    """The separator, the rows and the lines above the header, and the header's cells."""
    layouts = []
    for separator in ",;\t|":
        rows = _first_rows(head, separator)
        filled = [sum(1 for cell in cells if cell.strip()) for _, cells in rows]
        if not any(filled):
            continue
        known = [sum(len(cell) < 100 and is_known(cell) for cell in cells) for _, cells in rows[:30]]
        usual = median_low(count for count in filled if count)
        # A title fills a cell or two. A header fills about as many as a record does.
        wide = [count >= min(max(2, usual - 1), max(filled)) for count in filled]
        place = max(range(len(rows)), key=lambda k: (wide[k], sum(known[k : k + 1]), -k))
        widths = Counter(len(cells) for _, cells in rows[place:] if any(cells))
        steady = widths[len(rows[place][1])] / widths.total()
        merit = (filled[place] > 1, sum(known[place : place + 1]), steady, filled[place])
        layouts.append((merit, separator, place, *rows[place]))
    if not layouts:
        raise InputError(f"{path} has no header in its first {_HEAD_ROWS} rows, or a cell there is far too long.")
    return max(layouts, key=lambda layout: layout[0])[1:]


def _first_rows(head: str, separator: str) -> list[tuple[int, list[str]]]:
    """Each row with the number of lines before it."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    rows, lines = [], 0
    try:
        for cells in islice(reader, _HEAD_ROWS):
            rows.append((lines, cells))
            lines = reader.line_num
    except csv.Error:
        pass  # the full read names the place
    return rows


def _column_names(path: Path, header: list[str], row: int) -> list[str]:
    names = [" ".join(cell.split()) for cell in header]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    if not any(map(is_known, names)) and any(map(_DATE.fullmatch, names)):
        raise InputError(f"{path} has no header: row {row} looks like a record. Add a row that names the columns.")
    first: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        if name and first.setdefault(name.casefold(), place) != place:
            raise InputError(
                f"{path}: columns {first[name.casefold()]} and {place} of the header in row {row} have the same name."
            )
    return names


def _check_rows(path: Path, cells: pl.LazyFrame, places: list[str]) -> int:
    longest = pl.max_horizontal(pl.col(places).str.len_bytes())
    height, overflowing, overlong = (
        cells.select(
            pl.len(),
            pl.when(pl.col(places[-1]).str.contains(r"\S")).then(ROW).min().alias("overflowing"),
            pl.when(longest > MAX_CELL_BYTES).then(ROW).min().alias("overlong"),
        )
        .collect()
        .row(0)
    )
    if not height:
        raise InputError(f"{path} has a header but no rows.")
    if overflowing:
        raise InputError(
            f"{path}: row {overflowing} has more cells than the header's {len(places) - 1}. "
            "A cell that holds the separator must be in quotes."
        )
    if overlong:
        raise InputError(f"{path}: row {overlong} has a cell of more than {MAX_CELL_BYTES:,} bytes, the limit.")
    return int(height)


def _line_of_stray_quote(text: str, separator: str) -> int:
    between = re.escape(separator)
    cell = rf'(?:"(?:[^"]|"")*+"|(?!")(?:[^"{between}\r\n]|"[^"{between}\r\n]*+")*+)'
    sound = re.match(rf"(?:{cell}(?:{between}|\r?\n))*+", text)
    return text.count("\n", 0, sound.end() if sound else 0) + 1


def source_names(paths: list[Path]) -> list[str]:
    stems = [path.stem for path in paths]
    if repeated := [stem for stem, count in Counter(stems).items() if count > 1]:
        raise InputError(f"Two files are named '{repeated[0]}', so their records could not be told apart. Rename one.")
    return stems
