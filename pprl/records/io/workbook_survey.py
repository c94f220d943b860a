"""Measure a zipped workbook before it is loaded. A file of a few kilobytes can span billions of cells."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_uppercase, digits
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

import polars as pl

SPARE_CELLS = 10_000_000
"""A sheet may span so many cells, and one more for each byte of the workbook's XML."""

_LITERAL = r'"[^"]*"|\\.|[- ]'
_ZERO_PADDED = re.compile(rf"(?:{_LITERAL})*(?:0(?:{_LITERAL})*){{2,}}")
_DECORATION = re.compile(r'(?P<literal>"[^"]*"|\\.)|\[[^]]*]|[_*].|#')
"""Colours, conditions, spacing and optional digits, which add nothing to what a whole number shows."""

_CHUNK_BYTES = 1 << 23
_TEXT_PER_XML_BYTE = 20  # so that a sheet whose texts are of some hundred characters is still plain
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODS_DURATION = re.compile(r"(-?)PT(\d+)H(\d\d)M(\d\d)(?:\.0+|(\.\d+))?S")
_SHOWN_WITH_ZEROS = re.compile(r"0\d[\d -]*")

ShownCells = dict[str, list[tuple[slice, slice, str]]]
"""The rows, columns and text of the cells that Calamine would misread, by sheet."""


@lru_cache
def zero_padding(number_format: str) -> str | None:
    """The digits' places and literals of a format such as `000` or `00000-0000`. None if it adds no zeros."""
    bare = _DECORATION.sub(lambda match: match["literal"] or "", number_format.partition(";")[0])
    return bare if _ZERO_PADDED.fullmatch(bare) else None


def is_plain(archive: ZipFile) -> bool:
    """Whether an .xlsx has no padded numbers, and takes memory in proportion to its XML."""
    parts = [part for part in archive.namelist() if part.lower().endswith(".xml")]
    sheets = [part for part in parts if "worksheets/" in part.lower()]
    if not sheets or any(_pads_numbers(archive, part) for part in parts if "styles" in part.lower()):
        return False
    longest = max((_longest_string(archive, part) for part in parts if "sharedstrings" in part.lower()), default=0)
    return all(_is_plain_sheet(archive, part, longest) for part in sheets)


def has_error_cells(archive: ZipFile) -> bool:
    """Whether a formula in an .xlsx has failed. Such a cell is loaded as an empty one."""
    return holds(archive, ' t="e"')


def holds(archive: ZipFile, markup: str) -> bool:
    """Whether the XML of any sheet of an .xlsx has this piece of a tag."""
    sheets = [part for part in archive.namelist() if "worksheets/" in part.lower()]
    return any(markup in chunk for part in sheets for chunk in _chunks(archive, part))


def _chunks(archive: ZipFile, part: str) -> Iterator[str]:
    """The XML in pieces that do not cut a tag. Only its markup matters, which is ASCII."""
    rest = ""
    with archive.open(part) as stream:
        while block := stream.read(_CHUNK_BYTES):
            whole, bracket, started = (rest + block.decode("latin-1")).rpartition("<")
            rest = bracket + started
            yield whole


def _pads_numbers(archive: ZipFile, part: str) -> bool:
    codes = (code for chunk in _chunks(archive, part) for code in re.findall(r'formatCode="([^"]*)"', chunk))
    return any(zero_padding(html.unescape(code)) for code in codes)


def _longest_string(archive: ZipFile, part: str) -> int:
    return max((max(map(len, chunk.split("si>"))) for chunk in _chunks(archive, part)), default=0)


def _is_plain_sheet(archive: ZipFile, part: str, longest_string: int) -> bool:
    cells = 0
    last_row = 0
    last_column = 0
    for chunk in _chunks(archive, part):
        tags = pl.Series([chunk]).str.extract_all(r'<(?:[a-z0-9]+:)?c(?: r="[A-Z]{1,3}[0-9]{1,9}"|[\s/>])').explode()
        tags = tags.drop_nulls()
        references = tags.str.splitn('"', 3).struct[1]
        if references.has_nulls():
            return False
        cells += len(references)
        letters = references.str.strip_chars_end(digits).unique()
        rows = references.str.strip_chars_start(ascii_uppercase).cast(pl.Int64).top_k(1)
        last_column = max([last_column, *map(_column_number, letters)])
        last_row = max([last_row, *rows])
    xml_bytes = archive.getinfo(part).file_size
    return last_row * last_column <= xml_bytes and cells * longest_string <= _TEXT_PER_XML_BYTE * xml_bytes


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * len(ascii_uppercase) + ascii_uppercase.index(letter) + 1
    return number


def survey_ods(archive: ZipFile) -> tuple[int, ShownCells]:
    """How many cells the sheets span up to their last filled rows and columns, and the cells to take as shown."""
    spanned = 0
    shown: ShownCells = {}
    shown_in_sheet = []
    row = last_row = last_column = 0
    with archive.open("content.xml") as stream:
        for _, element in iterparse(stream):  # noqa: S314  (expat bounds the expansion of entities)
            if element.tag == f"{_ODS_TABLE}table-row":
                rows = slice(row, row + int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1)))
                row = rows.stop
                column = 0
                for cell in element:
                    columns = slice(column, column + int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1)))
                    column = columns.stop
                    if len(cell) or any(key.endswith("value-type") for key in cell.attrib):
                        last_row = row
                        last_column = max(last_column, column)
                        if text := _shown_in_ods(cell):
                            shown_in_sheet.append((rows, columns, text))
                element.clear()
            elif element.tag == f"{_ODS_TABLE}table":
                spanned += last_row * last_column
                shown[element.get(f"{_ODS_TABLE}name", "")] = shown_in_sheet
                shown_in_sheet = []
                row = last_row = last_column = 0
    return spanned, shown


def _shown_in_ods(cell: Element) -> str | None:
    """The text of a time or duration, or of a whole number with leading zeros. None for any other cell."""
    if duration := _ODS_DURATION.fullmatch(cell.get(f"{_ODS_OFFICE}time-value", "")):
        return "{}{}:{}:{}{}".format(*duration.groups(""))
    number = cell.get(f"{_ODS_OFFICE}value", "")
    text = "".join(cell[-1].itertext()) if number.isdigit() and len(cell) else ""
    return text if _SHOWN_WITH_ZEROS.fullmatch(text) else None
