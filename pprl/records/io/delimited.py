"""Read a delimited file as text, however it was saved."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl

from pprl.core.errors import InputError
from pprl.core.wording import Control, Message
from pprl.records.io.export_lines import table_of_export
from pprl.records.io.fixed_width import looks_fixed_width
from pprl.records.io.header_row import filled_cells, header_place, refuse_late_header
from pprl.records.io.source import Source
from pprl.records.table import HEAD_ROWS, MAX_CELL_BYTES, Table, check_width, filled_rows, known_headers

_SEPARATORS = ",;\t|"
_END_OF_FILE = "\r\n\x1a"  # DOS programs end a file with Ctrl-Z
_QUOTED_CELL_OR_RETURN = re.compile(rf'(?P<cell>(?<![^{_SEPARATORS}\r\n])"(?:[^"]|"")*+")|\r{{1,3}}\n|\r')
_HEAD_CHARACTERS = 1 << 20
"""The layout is judged from this much of the text."""
_SPARE_COLUMNS = 16
"""How far beyond the header a row that is too long is read."""


class _Merit(NamedTuple):
    """How well a separator explains a file, with the weightiest sign first."""

    has_several_columns: bool
    known_headers: int
    share_of_rows_as_wide_as_header: float
    columns: int


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    above: list[list[str]]
    lines_above: int
    """The number of lines above the header. It exceeds that of the rows if a quoted cell there holds a line break."""
    merit: _Merit


def read_delimited(source: Source, encoding: str | None) -> Table:
    name = source.name
    text, notes = source.text(encoding)
    text = _with_line_feeds(text.rstrip(_END_OF_FILE))
    text = text.replace("\n\ufeff", "\n")  # files that were joined keep their byte order marks
    layout = _find_layout(name, text[:_HEAD_CHARACTERS])
    check_width(name, len(layout.header))
    content = text.encode()
    del text  # so that a large file has one copy fewer in memory
    try:
        cells = _read_cells(content, layout)[1:]
    except pl.exceptions.PolarsError:  # its message quotes the cell
        line = _line_of_stray_quote(content.decode(), layout.separator)
        raise InputError(
            f"{name}: line {line} has a stray quotation mark. "
            'Put the whole cell in quotes and write each quotation mark inside it twice ("").'
        ) from None
    if len(layout.header) > 1 and all(heading.startswith(" ") for heading in layout.header[1:]):
        cells = cells.with_columns(pl.exclude("0").str.strip_prefix(" "))  # the space belongs to the separator
    header_row = len(layout.above) + 1
    rows = pl.int_range(cells.height, eager=True) + header_row + 1
    filled = filled_rows(cells)
    if not filled.all():
        is_row = filled | ~rows.is_in(_empty_lines(content, layout.separator))
        cells = cells.filter(is_row)
        rows = rows.filter(is_row)
    return table_of_export(
        name, layout.header, cells, header_row=header_row, rows=rows, above=layout.above, notes=notes
    )


def has_delimited_header(source: Source, encoding: str | None) -> bool:
    """Whether the file has a header with separators. It then needs no layout, even if another in the run does."""
    head = _with_line_feeds(source.text(encoding)[0][:_HEAD_CHARACTERS])
    merits = [layout.merit for separator in _SEPARATORS if (layout := _layout_under(separator, head))]
    return any(merit.has_several_columns and merit.known_headers for merit in merits)


def _with_line_feeds(text: str) -> str:
    """The text with every line ending in LF or CRLF, whatever mixture it had.

    Line breaks inside quotes stay as they are.
    """
    if "\r" not in text or text.count("\r") == text.count("\r\n"):
        return text
    return _QUOTED_CELL_OR_RETURN.sub(lambda match: match["cell"] or "\n", text)


def _empty_lines(content: bytes, separator: str) -> list[int]:
    """The numbers of the rows without even a separator. Polars reads them like rows of empty cells."""
    numbers = []
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), delimiter=separator)
    with suppress(csv.Error):  # a cell past the limit, which is refused later
        for number, cells in enumerate(reader, 1):
            if not cells:
                numbers.append(number)
    return numbers


def _read_cells(content: bytes, layout: _Layout) -> pl.DataFrame:
    """The header and the rows under it."""

    def read(width: int, *, truncate: bool) -> pl.DataFrame:
        return pl.scan_csv(
            content,
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.lines_above,
            schema=dict.fromkeys(map(str, range(width)), pl.String),
            missing_columns="insert",
            truncate_ragged_lines=truncate,
        ).collect()

    try:
        return read(len(layout.header), truncate=False)
    except pl.exceptions.PolarsError:  # spare columns show which row is too long, and whether that matters
        return read(len(layout.header) + _SPARE_COLUMNS, truncate=True)


def _find_layout(name: str, head: str) -> _Layout:
    if not head.strip():
        raise InputError(f"{name} is empty.")
    if "\0" in head:
        line = head.count("\n", 0, head.index("\0")) + 1
        raise InputError(
            f"{name} has a zero byte in line {line}. It is not a CSV file, or needs "
            + Message("an --encoding", "an encoding", Control.ENCODING)
            + " such as utf-16-le."
        )
    if looks_fixed_width(head):
        remedy = Message("Give its columns, as in --layout", "Give its layout, as in", Control.LAYOUT)
        raise InputError(f"{name} looks like fixed-width text. " + remedy + " id=1-8,surname=9-28.")
    attempts = [_layout_under(separator, head) for separator in _SEPARATORS]
    layouts = [layout for layout in attempts if layout]
    if not layouts:
        raise InputError(
            f"{name} has no header in its first {HEAD_ROWS} rows, or a cell of over {MAX_CELL_BYTES:,} bytes."
        )
    best = max(layouts, key=lambda layout: layout.merit)
    refuse_late_header(name, best.header, _later_rows(head))
    return best


def _later_rows(head: str) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows below those that may be the header, under each separator, since titles show none."""
    for separator in _SEPARATORS:
        with suppress(csv.Error):  # the full read names the place
            reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
            yield from islice(enumerate(reader, 1), HEAD_ROWS, None)


def _layout_under(separator: str, head: str) -> _Layout | None:
    """What the file looks like if this is its separator, or None if no cell can then be read."""
    rows, lines_before = _first_rows(head, separator)
    if not any(map(filled_cells, rows)):
        return None
    place = header_place(rows)
    header = rows[place]
    rows_of_width = Counter(len(cells) for cells in rows[place:] if any(cells))
    columns = filled_cells(header)
    merit = _Merit(columns > 1, known_headers(header), rows_of_width[len(header)] / rows_of_width.total(), columns)
    return _Layout(separator, header, rows[:place], lines_before[place], merit)


def _first_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and for each the number of lines before it."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    rows = []
    lines_before = [0]
    with suppress(csv.Error):  # the full read names the place
        for cells in islice(reader, HEAD_ROWS):
            rows.append(cells)
            lines_before.append(reader.line_num)
    return rows, lines_before


def _line_of_stray_quote(text: str, separator: str) -> int:
    """The line on which the text stops being well-formed cells. Possessive quantifiers keep the time linear."""
    separator = re.escape(separator)
    ordinary = rf'[^"{separator}\r\n]'
    quoted_cell = r'"(?:[^"]|"")*+"'
    bare_cell = rf'(?!")(?:{ordinary}|"{ordinary}*+")*+'
    well_formed = re.match(rf"(?:(?:{quoted_cell}|{bare_cell})(?:{separator}|\r?\n))*+", text)
    end = well_formed.end() if well_formed else 0
    return text.count("\n", 0, end) + 1
