"""Leave out the lines that an export adds to the records: titles, rules, repeated headers, totals and counts."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from pprl.core.wording import counted
from pprl.records.table import Table, filled_rows, row_numbers

_FOOTER_ROWS = 30
_SAMPLED_ROWS = 1000
_WIDTH_OF_RECORDS = 3  # a narrower table may be a list of IDs
_SENTENCE_WORDS = 5  # more than a name has

_RULE = r"[-=_*+|]{3}[-=_*+| ]*$|```"
_PIECE_OF_RULE = r"[-=][-=+| ]*"
_COUNT = r"\(?\d[\d,.]* (?:rows?|records?|lines?|patients?|zeilen|lignes)\b|\(\d+ row\(s\)"
_PAGE = r"(?:page|seite) \d"
_TOTAL = r"(?:(?:grand|sub)[ -]?)?totals?\b|(?:gesamt|zwischen)?summe\b|gesamt\b|totaal\b"
EXPORT_LINE = rf"(?i)^\s*(?:{_RULE}|{_COUNT}|{_PAGE}|{_TOTAL})"
"""How a line starts that is no record, wherever it stands, if its other cells are empty or amounts."""
_FOOTER = re.compile(
    r"(?i)(?:(?:report|data|file) )?(?:generated|exported|printed|created|produced|extracted|downloaded)\b"
    r"|end of |(?:row|record)s? ?count|number of |trailer\b|eof$|confidential|\W*\*\*|# "
)
_SUMMARY = re.compile(r"(?i)(?:sum|count|average|mean|rows|records|n|t|trl|end|footer)\b\W*\d*$")
_UNIT = re.compile(r"-|\(\D+\)|\[\D+]")
_AMOUNT = re.compile(r"[^\w\s]?\s?\d[\d,.' ]*%?|[-=_*+| ]+")


def table_of_export(
    name: str,
    header: list[str],
    cells: pl.DataFrame,
    *,
    header_row: int,
    rows: pl.Series,
    above: Sequence[list[str]],
    notes: Iterable[str] = (),
) -> Table:
    """The table without the lines that an export adds.

    `cells` are the rows under the header, with their numbers in `rows`, and `above` those over it.
    """
    notes = list(notes)
    titles = [row for row in above if _filled(row)]
    if titles:
        lines = counted(len(titles), "lines_above_header", name)
        notes.append(f"{name}: row {header_row} is the header, and {lines} line(s) above it were left out.")
    added = pl.repeat(False, cells.height, eager=True)
    if cells.height:
        added[0] = _are_units(cells.row(0))
        added.scatter(_places_between_records(cells, [header, *titles]), True)
        added.scatter(_places_of_footer(cells, len(header), added), True)
    if added.any():
        left_out = row_numbers(rows.filter(added), "export_lines", name)
        notes.append(f"{name}: left out {left_out}, taken for totals or other lines of an export.")
        cells = cells.filter(~added)
        rows = rows.filter(~added)
    return Table.of(name, header, cells, header_row, rows=rows, notes=notes)


def _filled(row: Iterable[str | None]) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _are_units(cells: tuple[str | None, ...]) -> bool:
    """Whether the row under the header only says how its columns are measured or written, as `-,,(dd/mm/yyyy),[kg]`."""
    row = _filled(cells)
    return len(cells) >= _WIDTH_OF_RECORDS and bool(row) and all(map(_UNIT.fullmatch, row))


def _places_between_records(cells: pl.DataFrame, headings: list[list[str]]) -> list[int]:
    """The places of rules, subtotals, page numbers, and the title and header repeated on each page."""
    repeatable = [_filled(row) for row in headings if _filled(row)]
    first_cells = cells.select(pl.coalesce(pl.all())).to_series().str.strip_chars()
    starts_like_one = first_cells.str.contains(f"{EXPORT_LINE}|^{_PIECE_OF_RULE}$")
    suspects = (starts_like_one | first_cells.is_in([row[0] for row in repeatable])).arg_true()
    suspect_rows = zip(suspects, map(_filled, cells[suspects].iter_rows()), strict=True)
    return [place for place, row in suspect_rows if row in repeatable or _is_labelled_amounts(row) or _is_rule(row)]


def is_added_to_a_list(line: str) -> bool:
    """Whether a line is a rule, a count of rows, a code fence or Excel's `sep=`, none of which can be an ID."""
    return bool(re.fullmatch(rf"{_PIECE_OF_RULE}|\(\d+ row(?:s|\(s\))?(?: affected)?\)|```\w*|sep=", line))


def _is_rule(cells: list[str]) -> bool:
    """Whether the cells are only dashes, of which sqlcmd writes as few as the header above them has letters."""
    return all(re.fullmatch(_PIECE_OF_RULE, cell) for cell in cells)


def _is_labelled_amounts(row: list[str]) -> bool:
    return bool(re.match(EXPORT_LINE, row[0])) and _are_amounts(row[1:])


def _are_amounts(cells: list[str]) -> bool:
    return all(_AMOUNT.fullmatch(cell) or re.match(EXPORT_LINE, cell) for cell in cells)


def _places_of_footer(cells: pl.DataFrame, width: int, already_left_out: pl.Series) -> list[int]:
    """The last rows, as far up as none of them could be a record."""
    places = (filled_rows(cells) & ~already_left_out).arg_true()
    first_column = cells.to_series().gather(places[:_SAMPLED_ROWS]).str.strip_chars()
    starts_with_ids = bool(first_column.str.contains(r"^\S*\d\S*$").sum() >= len(first_column) / 2)
    footer: list[int] = []
    for place in places[1:].tail(_FOOTER_ROWS).reverse():
        row = cells.row(place)
        is_bare_count = width >= _WIDTH_OF_RECORDS and _filled(row) == [str(len(places) - len(footer) - 1)]
        if not (is_bare_count or _is_footer(row, width, starts_with_ids=starts_with_ids)):
            break
        footer.append(place)
    return footer


def _is_footer(cells: tuple[str | None, ...], width: int, *, starts_with_ids: bool) -> bool:
    """Whether a row is a footer.

    A row that starts with what could be an ID is never a footer, however little else it holds.
    """
    row = _filled(cells)
    label = row[0]
    is_sparse = len(row) <= max(1, width / 2)
    if _FOOTER.match(label) or re.match(EXPORT_LINE, label):
        return is_sparse or starts_with_ids or _are_amounts(row[1:])
    if width == 1:
        return False
    if not _filled(cells[:1]):  # sums without a label
        return starts_with_ids and _are_amounts(row)
    words = label.split()
    if re.search(r"\d", words[0].partition(":")[0]):
        return False
    if starts_with_ids:
        is_summary = bool(_SUMMARY.match(label)) and _are_amounts(row[1:])
        return is_summary or (is_sparse and (len(words) > 1 or ":" in label))
    return len(row) == 1 and (len(words) >= _SENTENCE_WORDS or ": " in label)
