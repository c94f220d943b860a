"""Read text whose columns stand at fixed positions, which the owner gives as a layout."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pprl.core.errors import InputError
from pprl.core.text import decode
from pprl.records.headers import fold
from pprl.records.io.export_lines import EXPORT_LINE, table_of_export
from pprl.records.io.source import Source, notes_on_encoding
from pprl.records.table import HEAD_ROWS, Table, check_width, known_headers, row_numbers

_HEADER_LINES = 30
_FURTHER_BYTE = "\uffff"
"""The mark that stands for each byte of a letter after its first. Unicode keeps this code free for such uses."""
_CLEAR_RATIO = 2
"""One way of counting is taken if the other has more than this many times as many signs against it."""
_SHIFTED = r"\S  +\S|^ +\S.* $"
"""A cell that has the start of its neighbour after its padding, or padding on both sides."""
_SHIFTED_SHARE = 0.1  # a column with more such cells is written that way
_PADDED_SHARE = 0.6
"""The share of the lines that must have one length for the file to count as padded. The rest are titles and headers."""


class Span(NamedTuple):
    """A column's positions, counted from 1."""

    first: int
    last: int
    header: str


def read_fixed_width(source: Source, layout: Mapping[str, str], encoding: str | None) -> Table:
    """Read fixed-width text.

    The layout names the columns, so the file needs no header. If it has one, that is left out.
    """
    check_width(source.name, len(layout))
    spans = parse_layout(layout)
    decoded = decode(source.content, source.name, encoding)
    notes = notes_on_encoding(source.name, decoded, encoding)
    lines = pl.Series(re.split(r"\r*\n|\r", decoded.text.rstrip("\r\n\x1a")))
    positioned = _as_positioned(lines, spans, spans, decoded.encoding, source.name)
    cells = pl.DataFrame(_cut(positioned, span).alias(span.header) for span in spans)
    header_row = _header_row(cells)
    above = [list(row) for row in cells.head(max(header_row - 1, 0)).rows()]
    lines = lines[header_row:]
    cells = cells[header_row:]
    rows = pl.int_range(len(lines), eager=True) + header_row + 1

    overlong = positioned[header_row:].str.slice(max(span.last for span in spans)).str.contains(r"\S")
    if overlong.any():
        where = row_numbers(rows.filter(overlong), "overlong_lines", source.name)
        notes.append(f"{source.name}: left out the text past the layout's end in {where}.")
    cells = _with_export_lines_whole(cells, lines)
    return table_of_export(
        source.name, cells.columns, cells, header_row=header_row, rows=rows, above=above, notes=notes
    )


def cut_column(lines: pl.Series, layout: Mapping[str, str], header: str, encoding: str, name: str) -> pl.Series:
    """One column of lines that were decoded from `encoding`. `name` is that of their file."""
    spans = parse_layout(layout)
    (wanted,) = (span for span in spans if span.header == header)
    return _cut(_as_positioned(lines, spans, [wanted], encoding, name), wanted)


def _slice(lines: pl.Series, span: Span) -> pl.Series:
    return lines.str.slice(span.first - 1, span.last - span.first + 1)


def _cut(lines: pl.Series, span: Span) -> pl.Series:
    return _slice(lines, span).str.replace_all(_FURTHER_BYTE, "", literal=True).str.strip_chars()


def _as_positioned(lines: pl.Series, spans: list[Span], wanted: list[Span], encoding: str, name: str) -> pl.Series:
    """The lines with one character for each position of the layout.

    Some programs pad a value to so many bytes, and others to so many characters. The two differ only in lines with a
    letter of several bytes, and the way is taken under which those lines look like the others.
    """
    if encoding.startswith(("utf-16", "utf-32")):
        return lines
    letters = lines.str.extract_all(r"[^\x00-\x7f]").explode().drop_nulls().unique()
    sizes = {letter: len(letter.encode(encoding.removesuffix("-sig"), "replace")) for letter in letters}
    widened = {letter: letter.ljust(size, _FURTHER_BYTE) for letter, size in sizes.items() if size > 1}
    by_bytes = lines.str.replace_many(widened) if widened else lines
    differs = by_bytes != lines
    readings = [lines.filter(differs), by_bytes.filter(differs)]
    if all(_cut(readings[0], span).equals(_cut(readings[1], span)) for span in wanted):
        return lines
    others = lines.filter(~differs & lines.str.contains(r"\S") & ~lines.str.contains(EXPORT_LINE))
    # The signs against each way of counting.
    as_characters = _odd_cells(readings[0], others, spans) + _full_lines(readings[1], others, spans)
    as_bytes = _odd_cells(readings[1], others, spans) + _full_lines(readings[0], others, spans)
    if _CLEAR_RATIO * min(as_characters, as_bytes) >= max(as_characters, as_bytes):
        raise InputError(
            f"{name} has letters of several bytes, and does not show whether its layout counts bytes or characters. "
            "Export it with every line padded to its full length, or as CSV."
        )
    return by_bytes if as_bytes < as_characters else lines


def _full_lines(lines: pl.Series, others: pl.Series, spans: list[Span]) -> int:
    """How many of the lines have the length to which the `others` are padded, or without others that of the layout."""
    lengths = others.str.len_chars()
    usual_length = lengths.mode().max() if len(others) else max(span.last for span in spans)
    is_padded = (lengths == usual_length).sum() >= _PADDED_SHARE * len(others)
    return int((lines.str.len_chars() == usual_length).sum()) if is_padded else 0


def _odd_cells(lines: pl.Series, others: pl.Series, spans: list[Span]) -> int:
    """How many cells look cut in the wrong place, unlike those in the same column of the `others`."""
    odd = 0
    for span in spans:
        cells = _slice(lines, span)
        usual = _slice(others, span)
        is_odd = cells.str.starts_with(_FURTHER_BYTE)
        if usual.str.contains(_SHIFTED).sum() <= _SHIFTED_SHARE * len(usual):
            is_odd |= cells.str.contains(_SHIFTED)
        if len(usual):
            is_odd |= ~_outline(cells).is_in(_outline(usual).unique().implode())
        odd += int(is_odd.sum())
    return odd


def _outline(cells: pl.Series) -> pl.Series:
    """Whether each cell starts with a space, a digit or anything else."""
    return cells.str.head(1).str.replace(r"[^\d\s]", "a").str.replace(r"\d", "0").str.pad_end(1)


def looks_fixed_width(text: str) -> bool:
    """Whether most of the first lines have runs of spaces between their values, and no separator."""
    lines = [line.strip() for line in text.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    padded = [line for line in lines if len(re.findall("  +", line)) > 1 and not re.search(r"[,;\t|]", line)]
    return len(padded) > len(lines) / 2


def parse_layout(layout: Mapping[str, str]) -> list[Span]:
    spans = []
    for header, positions in layout.items():
        match = re.fullmatch(r"([1-9]\d{0,5})(?:-([1-9]\d{0,5}))?", positions.replace(" ", ""))
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(f"The layout must give the first and last character of '{header}', from 1, as in 9-28.")
        spans.append(Span(int(match[1]), int(match[2] or match[1]), header))
    for left, right in pairwise(sorted(spans)):
        if left.last >= right.first:
            raise InputError(f"In the layout, '{left.header}' and '{right.header}' overlap.")
    return spans


def _header_row(cells: pl.DataFrame) -> int:
    """The number of the line that names the columns, or 0. A name may be cut short by its column's width."""
    for number, row in enumerate(cells.head(_HEADER_LINES).iter_rows(), 1):
        names_all = all(
            cell and fold(header).startswith(fold(cell)) for header, cell in zip(cells.columns, row, strict=True)
        )
        if names_all or known_headers(list(row)) > max(1, len(row) / 2):
            return number
    return 0


def _with_export_lines_whole(cells: pl.DataFrame, lines: pl.Series) -> pl.DataFrame:
    """Keep an export's own lines whole.

    A line such as `(500 rows affected)` ignores the layout, so it goes into the first cell uncut.
    """
    is_whole = lines.str.contains(EXPORT_LINE) & (lines.str.strip_chars().str.count_matches("  +") <= 1)
    first, *others = cells
    return pl.DataFrame([first.zip_with(~is_whole, lines), *(values.set(is_whole, None) for values in others)])
