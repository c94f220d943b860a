"""Load the sheets of a workbook as text.

Calamine is fast, but it holds the whole rectangle that a sheet spans with a copy of each shared string, ignores number
formats, and takes a date before 1900 for a time. An .xlsx for which any of that matters is read by openpyxl, and every
.xls by xlrd.
"""

import io
import re
import struct
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.records.io.formats import value_as_text
from pprl.records.io.source import (
    ARCHIVE_FAULTS,
    FREE_BYTES,
    Source,
    check_expansion,
    open_zip,
    refuse_other_formats,
)
from pprl.records.io.workbook_survey import SPARE_CELLS, ShownCells, holds, is_plain, survey_ods, zero_padding
from pprl.records.table import check_width

_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ZIP_SIGNATURE = b"PK"
_TEXT_PER_XML_BYTE = 4  # only repeated shared strings make more text than there is XML
_PARSER_FAULTS = (ParseError, LookupError, TypeError, ValueError, OverflowError, AssertionError, struct.error)
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|(.)')
_WHOLE_DIGITS = 2**53  # below this a float holds every whole number, which may be an ID
_FIRST_DAYS = datetime(1900, 1, 10)
"""Among times of day, a moment before this is a time that a sum has carried past midnight."""

_Row = dict[int, object]
"""The values of a row's filled cells, by column."""


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pl.DataFrame = field(repr=False)
    rows: pl.Series = field(repr=False)
    """Each row's number."""


def load_sheets(source: Source, wanted: str | None) -> tuple[list[Sheet], list[str]]:
    """The wanted sheet, or the visible ones if none is named, and the names of all."""
    require("excel", f"The workbook {source.name}")
    from python_calamine import CalamineError
    from xlrd import XLRDError
    from xlrd.compdoc import CompDocError

    try:
        if source.content.startswith(_ZIP_SIGNATURE):
            return _load_zipped(source, wanted)
        if not source.content.startswith(_OLD_OFFICE_SIGNATURE):
            refuse_other_formats(source)
        return _load_xls(source, wanted)
    except (CalamineError, XLRDError, CompDocError, *ARCHIVE_FAULTS, *_PARSER_FAULTS):
        raise InputError(f"{source.name} is not a workbook, or is damaged or locked with a password.") from None


def _load_zipped(source: Source, wanted: str | None) -> tuple[list[Sheet], list[str]]:
    archive = open_zip(source.content, source.name)
    xml_bytes = sum(member.file_size for member in archive.infolist())
    check_expansion(source.name, len(source.content), xml_bytes)
    if "content.xml" in archive.namelist():
        spanned, shown = survey_ods(archive)
        _check_span(source.name, spanned, xml_bytes)
        return _load_whole(source, wanted, shown)
    if is_plain(archive):
        sheets, names = _load_whole(source, wanted, {})
        if not _may_have_lost_dates(sheets, archive):
            return sheets, names
    return _load_by_cell(source, wanted, xml_bytes)


def _may_have_lost_dates(sheets: list[Sheet], archive: zipfile.ZipFile) -> bool:
    """A date before 1900 is a negative number, of which Calamine makes midnight."""
    return any((cells == "00:00:00").any() for sheet in sheets for cells in sheet.cells) and holds(archive, "v>-")


def _is_wanted(name: str, wanted: str | None, *, is_visible: bool) -> bool:
    return is_visible if wanted is None else name.strip().casefold() == wanted.strip().casefold()


def _check_span(name: str, cells: int, xml_bytes: int) -> None:
    if cells > SPARE_CELLS + xml_bytes:
        raise InputError(
            f"{name} has a sheet that spans more than {SPARE_CELLS:,} empty cells, which is the limit. "
            "Delete the stray cells beside and below its table, or save it as CSV."
        )


def _load_whole(source: Source, wanted: str | None, shown: ShownCells) -> tuple[list[Sheet], list[str]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(source.content))
    sheets = []
    for about in book.sheets_metadata:
        if _is_wanted(about.name, wanted, is_visible=about.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, empty_as_none=True)
            for row_places, column_places, text in shown.get(about.name, []):
                for row in rows[row_places]:
                    row[column_places] = [text] * len(row[column_places])
            sheets.append(_as_sheet(about.name, zip(*rows, strict=True), range(1, len(rows) + 1)))
    return sheets, book.sheet_names


def _load_by_cell(source: Source, wanted: str | None, xml_bytes: int) -> tuple[list[Sheet], list[str]]:
    from openpyxl import load_workbook

    def rows_of(sheet: Any) -> Iterator[tuple[int, _Row]]:
        sheet.reset_dimensions()  # or every row is padded to the width that the file claims
        for row in sheet.iter_rows():
            filled = (cell for cell in row if cell.value is not None and cell.data_type != "e")
            yield len(row), {cell.column: _with_zeros(cell.value, cell.number_format) for cell in filled}

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, and some quote a cell
        book: Any = load_workbook(io.BytesIO(source.content), read_only=True, data_only=True, keep_links=False)
        sheets = [
            _gather_cells(source.name, sheet.title, rows_of(sheet), xml_bytes)
            for sheet in book.worksheets
            if _is_wanted(sheet.title, wanted, is_visible=sheet.sheet_state == "visible")
        ]
    return sheets, book.sheetnames


def _load_xls(source: Source, wanted: str | None) -> tuple[list[Sheet], list[str]]:
    import xlrd
    from openpyxl.styles.numbers import is_timedelta_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    book = xlrd.open_workbook(
        file_contents=source.content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    number_formats = [getattr(book.format_map.get(style.format_key), "format_str", "") or "" for style in book.xf_list]
    is_duration = list(map(is_timedelta_format, number_formats))

    def value_of(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE or (cell.ctype == xlrd.XL_CELL_NUMBER and is_duration[cell.xf_index]):
            return from_excel(cell.value, MAC_EPOCH if book.datemode else WINDOWS_EPOCH, is_duration[cell.xf_index])
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return _with_zeros(cell.value, number_formats[cell.xf_index])

    def rows_of(sheet: Any) -> Iterator[tuple[int, _Row]]:
        empty = (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK, xlrd.XL_CELL_ERROR)
        for row in sheet.get_rows():
            yield len(row), {column: value_of(cell) for column, cell in enumerate(row) if cell.ctype not in empty}

    sheets = [
        _gather_cells(source.name, sheet.name, rows_of(sheet), len(source.content))
        for sheet in book.sheets()
        if _is_wanted(sheet.name, wanted, is_visible=not sheet.visibility)
    ]
    return sheets, book.sheet_names()


def _gather_cells(name: str, title: str, rows: Iterable[tuple[int, _Row]], xml_bytes: int) -> Sheet:
    """A sheet of only the rows and columns that hold something.

    Each row comes with the number of cells that it spans.
    """
    numbers: list[int] = []
    columns: defaultdict[int, dict[int, object]] = defaultdict(dict)
    visited = 0
    characters = 0
    for number, (width, values) in enumerate(rows, 1):
        for column, value in values.items():
            columns[column][len(numbers)] = value
            characters += len(value) if isinstance(value, str) else 0
        if values:
            numbers.append(number)
        visited += max(width, 1)
        check_width(name, len(columns))
        _check_span(name, max(visited, len(numbers) * len(columns)), xml_bytes)
        if characters > FREE_BYTES + _TEXT_PER_XML_BYTE * xml_bytes:
            raise InputError(
                f"{name} repeats long texts to more than {FREE_BYTES >> 20} MiB, which is the limit. Save it as CSV."
            )
    places = range(len(numbers))
    return _as_sheet(title, (list(map(columns[column].get, places)) for column in sorted(columns)), numbers)


def _as_sheet(title: str, columns: Iterable[Sequence[object]], numbers: Iterable[int]) -> Sheet:
    cells = [_column_as_text(values).alias(str(place)) for place, values in enumerate(columns)]
    return Sheet(title, pl.DataFrame(cells), pl.Series(list(numbers), dtype=pl.Int64))


def _column_as_text(values: Sequence[object]) -> pl.Series:
    has_times = time in set(map(type, values))

    def as_text(value: object) -> str | None:
        if type(value) is date:
            value = datetime.combine(value, time())
        if has_times and isinstance(value, datetime) and value.year == _FIRST_DAYS.year and value < _FIRST_DAYS:
            value = value.time()
        if isinstance(value, float):
            # A spreadsheet keeps 15 significant digits, and what follows is the noise of binary fractions.
            value = int(value) if value.is_integer() and abs(value) < _WHOLE_DIGITS else float(f"{value:.15g}")
        return value_as_text(value)

    return pl.Series([value if isinstance(value, str) else as_text(value) for value in values], dtype=pl.String)


def _with_zeros(value: object, number_format: str) -> object:
    """`7` under `000` is `007`, and `12345` under `"P"000-000` is `P012-345`. Any other value stays as it is."""
    is_count = isinstance(value, int | float) and not isinstance(value, bool) and value >= 0 and value % 1 == 0
    if not is_count or not (padding := zero_padding(number_format)):
        return value
    parts = _FORMAT_PART.findall(padding)
    places = sum(bare == "0" for _, _, bare in parts)
    digits = f"{value:0{places}.0f}"
    surplus = len(digits) - places  # goes into the first place
    groups = iter([digits[: surplus + 1], *digits[surplus + 1 :]])
    return "".join(next(groups) if bare == "0" else quoted + escaped + bare for quoted, escaped, bare in parts)
