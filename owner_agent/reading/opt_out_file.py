"""Read the file in which an owner lists who opted out. What could be read in two ways is refused.

`known_ids` are the owner's own IDs, as far as they are at hand. They show which column and which words are IDs.
"""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZipFile

import polars as pl

from pprl.core.errors import InputError
from pprl.core.text import decode
from pprl.core.wording import Control, Message
from pprl.records.cleaning.version_2 import SPREADSHEET_ERROR
from pprl.records.headers import fold, names_an_id
from pprl.records.io.export_lines import is_added_to_a_list
from pprl.records.io.fixed_width import Span, cut_column, looks_fixed_width, parse_layout
from pprl.records.io.reading import read_table
from pprl.records.io.source import Source, load_source, refuse_other_formats
from pprl.records.io.workbook_survey import has_error_cells
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import HEAD_ROWS, Table, filled_rows, row_numbers

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".prn", ".fwf", ".asc", "")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATOR = re.compile(r"[,;\t|]")
_AROUND_AN_ID = ' ",;\t|'
_WORD = r"[\p{L}\p{N}]+"
_EXPONENT = r"^\d(?:[.,]\d+)?[eE]\+\d+$"
_FAILED_FORMULA = rf"(?i)^#n/a$|{SPREADSHEET_ERROR}"
_GENERIC_HEADER = "id"

_Line = tuple[int, str]
"""A line's number in the file, and its text."""


@dataclass(frozen=True)
class Listed:
    ids: pl.Series = field(repr=False)
    rows: pl.Series
    """Each ID's row in the file."""
    notes: tuple[str, ...] = ()


def comparable(ids: pl.Series) -> pl.Series:
    """The IDs without what a spreadsheet or a typist may change: case, width, spaces, leading zeros and apostrophes."""
    if ids.str.contains(r"[^!-~]").any():  # the next step is slow, and changes nothing in printable ASCII
        ids = ids.str.normalize("NFKC").str.replace_all(r"[\s\p{Cf}]+", "")
    return ids.str.to_lowercase().str.strip_chars_start("'0")


def is_among(ids: pl.Series, others: pl.Series) -> pl.Series:
    if ids.is_empty() or others.is_empty():
        return pl.repeat(False, len(ids), eager=True).alias(ids.name)
    ids, others = comparable(ids), comparable(others)
    if len(ids) < len(others):  # a set of the few is far quicker to build than one of the many
        others = others.filter(others.is_in(ids.implode()))
    return ids.is_in(others.implode()).fill_null(False)


def read_opt_outs(path: Path, id_column: str, mapping: ColumnMapping, known_ids: pl.Series) -> Listed:
    """The IDs in a file that has one on each line, or in the ID column of a table.

    `mapping` is that of the owner's own table, whose encoding and layout the list may share.
    """
    source = load_source(path)
    listed = None
    if source.suffix in _TEXT_SUFFIXES:
        listed = _plain_list(_text_lines(source, id_column, mapping), id_column, known_ids)
    elif source.suffix in _WORKBOOK_SUFFIXES and (lines := _lines_of_only_sheet(source)):
        listed = _plain_list(lines, id_column, known_ids)
    if listed is None:
        listed = _from_table(read_table(path, ColumnMapping(encoding=mapping.encoding)), id_column, known_ids)

    is_unknown = ~is_among(listed.ids, known_ids)
    if (is_error := listed.ids.str.contains(_FAILED_FORMULA) & is_unknown).any():
        raise InputError(
            f"{path}: a spreadsheet's error stands in place of the ID in {row_numbers(listed.rows.filter(is_error))}. "
            "Type the ID there."
        )
    if (is_rounded := listed.ids.str.contains(_EXPONENT) & is_unknown).any():
        raise InputError(
            f"{path}: a spreadsheet has rounded the ID in {row_numbers(listed.rows.filter(is_rounded))} to a number "
            "like 1.2E+11. List each ID in full."
        )
    if (is_more := _is_more_than_an_id(listed.ids, is_unknown, known_ids)).any():
        raise InputError(
            f"{path}: there is more than an ID, or an ID written unlike yours, in "
            f"{row_numbers(listed.rows.filter(is_more))}. List one ID on each line, or put remarks in a second column."
        )
    return listed


def _text_lines(source: Source, id_column: str, mapping: ColumnMapping) -> list[_Line]:
    refuse_other_formats(source)
    text, encoding = decode(source.content, source.name, mapping.encoding)
    if "\0" in text:
        remedy = Message("it needs an --encoding such as utf-16-le.", "it must be saved as UTF-8.", Control.OPT_OUT)
        raise InputError(f"{source.name} is not a text file, or " + remedy)
    lines = [(number, line) for number, line in enumerate(text.rstrip("\x1a").splitlines(), 1) if line.strip()]
    if id_column in mapping.layout and not _is_delimited([line for _, line in lines[:HEAD_ROWS]]):
        (span,) = (span for span in parse_layout(mapping.layout) if span.header == id_column)
        texts = pl.Series([line for _, line in lines], dtype=pl.String)
        ids = cut_column(texts, mapping.layout, id_column, encoding, source.name)
        return [(number, _id_or_line(cell, line, span)) for (number, line), cell in zip(lines, ids, strict=True)]
    if looks_fixed_width(text):
        raise InputError(f"{source.name} looks like fixed-width text. List one ID on each line.")
    return lines


def _is_delimited(lines: list[str]) -> bool:
    """Whether the lines have separated columns.

    A line of fixed-width text may hold a comma too, but not beside a header that names an ID.
    """
    separated = [_SEPARATOR.split(line) for line in lines if _SEPARATOR.search(line)]
    has_header = any(names_an_id(cell) for cells in separated for cell in cells)
    return has_header or len(separated) > len(lines) / 2


def _id_or_line(cell: str, line: str, span: Span) -> str:
    """The ID in a line under a fixed-width layout.

    A line that is too long to be an ID is a record in the layout, unless it has nothing in the ID's place.
    """
    if len(line.strip()) <= span.last - span.first + 1:
        return line
    return cell or line


def _lines_of_only_sheet(source: Source) -> list[_Line] | None:
    """The lines of a workbook's only sheet, or None unless that sheet has a single column."""
    from pprl.records.io.sheets import load_sheets

    visible, names = load_sheets(source, None)
    if source.content.startswith(b"PK") and has_error_cells(ZipFile(io.BytesIO(source.content))):
        raise InputError(f"{source.name} has an error such as #N/A in a cell, which may stand for an ID. Mend it.")
    filled = [sheet for sheet in visible if filled_rows(sheet.cells).any()]
    if len(filled) + len(names) - len(visible) > 1:
        raise InputError(f"{source.name} has several sheets, hidden ones included. Put the whole list on one.")
    columns = [(sheet.rows, cells) for sheet in filled for cells in sheet.cells if filled_rows(cells.to_frame()).any()]
    if len(columns) != 1:
        return None
    return [(number, cell) for number, cell in zip(*columns[0], strict=True) if cell and cell.strip()]


def _plain_list(typed: list[_Line], id_column: str, known_ids: pl.Series) -> Listed | None:
    """The IDs of a list that has one on each line, or None if the lines have several columns."""
    lines = [(number, text) for number, line in typed if (text := line.strip().strip(_AROUND_AN_ID))]
    lines = [(number, line) for number, line in lines if not is_added_to_a_list(line)]
    above_header, below_header = _split_at_header(lines, id_column, known_ids)
    if any(_SEPARATOR.search(line) for _, line in below_header):
        return None
    above = _as_listed(above_header)
    is_title = above.ids.str.contains(r"\s") & ~_has_known_word(above.ids, known_ids) & ~is_among(above.ids, known_ids)
    return _as_listed([line for line, title in zip(above_header, is_title, strict=True) if not title] + below_header)


def _as_listed(lines: list[_Line]) -> Listed:
    frame = pl.DataFrame(lines, schema={"row": pl.UInt32, "id": pl.String}, orient="row")
    return Listed(frame["id"], frame["row"])


def _split_at_header(lines: list[_Line], id_column: str, known_ids: pl.Series) -> tuple[list[_Line], list[_Line]]:
    """The lines above the header and those below it. Without a header, all count as below."""
    for index, (_, line) in enumerate(lines[:HEAD_ROWS]):
        is_header = fold(line) == fold(id_column) or names_an_id(line)
        if is_header and not is_among(pl.Series([line]), known_ids).item():
            return lines[:index], lines[index + 1 :]
    return [], lines


def _from_table(table: Table, id_column: str, known_ids: pl.Series) -> Listed:
    ids = table[_column_of_ids(table, id_column, known_ids)].str.strip_chars().fill_null("")
    if (is_empty := ids == "").any():
        raise InputError(
            f"{table.name}: there is no ID in {row_numbers(table.rows.filter(is_empty))}. "
            "Fill it in, or delete the row."
        )
    return Listed(ids, table.rows, table.notes)


def _column_of_ids(table: Table, id_column: str, known_ids: pl.Series) -> str:
    """The header of the IDs' column.

    Header and values must agree, since a column `ID` may only number the list's rows.
    """
    known = comparable(known_ids).implode()
    matches = {header: comparable(table[header]).is_in(known).sum() for header in table.columns}
    named = [header for header in table.columns if names_an_id(header) or fold(header) == fold(id_column)]
    possible = [header for header in table.columns if header in named or matches[header]]
    possible = [header for header in possible if not _counts_the_rows(table[header])] or possible

    own_header = table.find(id_column) if fold(id_column) != _GENERIC_HEADER else None
    chosen = [own_header] if own_header else [header for header in named if header in possible]
    if len(chosen) > 1:
        chosen = [header for header in chosen if matches[header]]
    if len(chosen) != 1 or any(matches[header] > matches[chosen[0]] for header in possible):
        raise InputError(
            f"{table.name}: cannot tell which column holds the IDs. Head it '{id_column}' and take out other columns "
            "of numbers, or list one ID on each line."
        )
    return chosen[0]


def _counts_the_rows(cells: pl.Series) -> bool:
    numbers = cells.str.strip_chars().cast(pl.Int64, strict=False).to_list()
    return numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))


def _is_more_than_an_id(entries: pl.Series, is_unknown: pl.Series, known_ids: pl.Series) -> pl.Series:
    """Whether each entry holds more than an ID, as `a3 withdrew by phone` or `17.0` does.

    Such an entry is unknown, is punctuated as no known ID is, and has a possible ID in it.
    """
    is_odd = entries.str.contains(r"[^\p{L}\p{N}]") & is_unknown
    if not is_odd.any():
        return is_odd
    known_shapes = known_ids.str.strip_chars().str.replace_all(_WORD, "w").unique()
    is_odd &= ~entries.str.replace_all(_WORD, "w").is_in(known_shapes.implode())
    has_remark = entries.str.contains(r"\s") & entries.str.contains(r"\d")
    return is_odd & (has_remark | _has_known_word(entries, known_ids))


def _has_known_word(entries: pl.Series, known_ids: pl.Series) -> pl.Series:
    """Whether each entry has a known ID as a word.

    Words are cut at spaces and at punctuation, since an ID may hold some.
    """
    words = pl.concat_list(entries.str.extract_all(_WORD), entries.str.extract_all(r"[^\s,;:()]+"))
    by_entry = pl.select(word=words).with_row_index("entry").explode("word")
    with_known = by_entry["entry"].filter(is_among(by_entry["word"], known_ids))
    return pl.int_range(len(entries), dtype=pl.UInt32, eager=True).is_in(with_known.implode())
