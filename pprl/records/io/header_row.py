"""Find the header among a file's first rows, below any title."""

from statistics import median_low

from pprl.records.table import known_headers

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


def filled_cells(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
