"""Read the sheet of a workbook that holds the records."""

from dataclasses import replace

import polars as pl

from pprl.core.errors import InputError
from pprl.core.wording import Control, Message, Need
from pprl.records.io.export_lines import table_of_export
from pprl.records.io.formats import without_midnights
from pprl.records.io.header_row import header_place, refuse_late_header
from pprl.records.io.sheets import Sheet, load_sheets
from pprl.records.io.source import Source
from pprl.records.table import HEAD_ROWS, Table, filled_rows, known_headers

_ROWS_SEARCHED = 5000
"""How far down a misplaced header is looked for. No title is longer, and the search must stay quick."""


def read_workbook(source: Source, wanted: str | None) -> Table:
    """The named sheet, or else the only visible one that looks like a table of records."""
    sheets, all_names = load_sheets(source, wanted)
    filled = [sheet for sheet in map(_without_empty_rows, sheets) if sheet.cells.height]
    if sheets and not filled and len(all_names) == len(sheets):
        raise InputError(f"{source.name} is empty.")
    likely = [sheet for sheet in filled if known_headers(_down_to_header(sheet)[-1]) > 1] or filled
    if len(likely) != 1:
        choices = tuple([sheet.name for sheet in likely] or all_names)
        how = Message(" with --sheet.", ".", Need(Control.SHEET, choices=choices))
        raise InputError(f"{source.name}: choose one of the sheets {', '.join(map(repr, choices))}" + how)
    (sheet,) = likely

    notes = []
    empty = {other.name for other in sheets} - {other.name for other in filled}
    others = [name for name in all_names if name != sheet.name and name not in empty]
    if others and wanted is None:
        note = f"{source.name}: read the sheet '{sheet.name}', and left out {', '.join(map(repr, others))}."
        notes.append(Message(note, note, Need(Control.SHEET, choices=(sheet.name, *others))))
    *above, header = _down_to_header(sheet)
    later = slice(HEAD_ROWS, _ROWS_SEARCHED)
    later_cells = map(list, sheet.cells[later].fill_null("").iter_rows())
    refuse_late_header(source.name, header, zip(sheet.rows[later], later_cells, strict=True))
    start = len(above) + 1
    table = table_of_export(
        source.name,
        header,
        sheet.cells[start:],
        header_row=sheet.rows[len(above)],
        rows=sheet.rows[start:],
        above=above,
        notes=notes,
    )
    return replace(table, frame=pl.DataFrame([without_midnights(cells) for cells in table.frame]))


def _without_empty_rows(sheet: Sheet) -> Sheet:
    filled = filled_rows(sheet.cells)
    return Sheet(sheet.name, sheet.cells.filter(filled), sheet.rows.filter(filled))


def _down_to_header(sheet: Sheet) -> list[list[str]]:
    head = [list(row) for row in sheet.cells.head(HEAD_ROWS).fill_null("").rows()]
    return head[: header_place(head) + 1]
