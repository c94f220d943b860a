"""Find the header among a file's first rows, below any title."""

from collections.abc import Iterable
from statistics import median_low

from pprl.core.errors import InputError
from pprl.records.table import HEAD_ROWS, known_headers

_ROWS_LOOKED_UP = 30
"""The number of first rows whose cells are compared with known headers. Further down, a row is judged by its width."""


def header_place(rows: list[list[str]]) -> int:
    """The header's index. A title fills a cell or two, and a header about as many as a record."""
    widths = [filled_cells(cells) for cells in rows]
    usual_width = median_low([width for width in widths if width] or [0])
    least_width = min(max(2, usual_width - 1), max(widths))

    def merit(place: int) -> tuple[bool, int]:
        known = known_headers(rows[place]) if place < _ROWS_LOOKED_UP else 0
        could_be_header = widths[place] >= least_width or known > 1
        return could_be_header, known

    return max(range(len(rows)), key=merit)  # of equals, the first


def refuse_late_header(name: str, header: list[str], later_rows: Iterable[tuple[int, list[str]]]) -> None:
    """Refuse a file in which `header` is only a title, because the real one is among the numbered `later_rows`."""
    if known_headers(header):
        return
    width = filled_cells(header)
    for number, cells in later_rows:
        if filled_cells(cells) > width and known_headers(cells) > 1:
            raise InputError(
                f"{name}: the header seems to be in row {number}, but must be within the first {HEAD_ROWS} rows. "
                "Delete the rows above it."
            )


def filled_cells(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
