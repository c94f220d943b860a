"""A table of text, whatever file it came from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from pprl.core.errors import InputError, NoRowsError
from pprl.core.wording import counted
from pprl.records.headers import fold, is_known

MAX_COLUMNS = 2000
MAX_CELL_BYTES = 100_000
MAX_ROW_BYTES = 1_000_000
HEAD_ROWS = 200
"""The header is looked for in so many of a file's first rows."""

_LONGEST_HEADER = 99
"""A longer cell is not worth looking up among the known headers."""
_ROWS_NAMED = 5
"""A message names so many rows, and counts the rest."""
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}( 00:00:00)?|\d{8}")


@dataclass(frozen=True)
class Table:
    """A table of text, in which empty cells are null and empty rows are gone."""

    name: str
    """What messages call the table."""
    frame: pl.DataFrame = field(repr=False)
    rows: pl.Series = field(repr=False)
    """Each record's row number, as a spreadsheet would show it."""
    notes: tuple[str, ...] = ()
    """Sentences on what reading left out or assumed. None holds a value."""
    empty_rows: "Table | None" = field(default=None, repr=False)
    """The rows whose cells were all empty, for readers to whom a row's position matters."""
    codes: Mapping[str, pl.DataFrame] = field(default_factory=dict, repr=False)
    """Each record's `code`, its `label`, and whether it means `missing`, by column where `frame` has labels."""

    @classmethod
    def of(
        cls,
        name: str,
        header: list[str],
        cells: pl.DataFrame,
        header_row: int,
        *,
        rows: pl.Series | None = None,
        notes: Iterable[str] = (),
    ) -> "Table":
        """Make a table of the text under a header, which is in row `header_row` from 1.

        Cells beyond the header must be empty.
        `rows` numbers the rows of `cells`, if they do not simply follow the header.
        """
        names = _column_names(name, header, header_row)
        if rows is None:
            rows = pl.int_range(cells.height, eager=True) + header_row + 1
        rows = rows.cast(pl.UInt32)
        cells = _empty_as_null(cells)
        _check_rows(name, cells, len(names), rows)
        frame = pl.DataFrame({heading: cells[:, place] for place, heading in enumerate(names) if heading})
        filled = filled_rows(frame)
        if not filled.any():
            raise NoRowsError(f"{name} has a header but no rows.")
        unnamed = filled_rows(cells.select(pl.nth(place) for place, heading in enumerate(names) if not heading))
        if unnamed.any():
            where = row_numbers(rows.filter(unnamed), "with_cells_under_no_header", name)
            notes = [*notes, f"{name}: left out the cells under no header in {where}."]
        empty_rows = None if filled.all() else cls(name, frame.filter(~filled), rows.filter(~filled))
        return cls(name, frame.filter(filled), rows.filter(filled), tuple(notes), empty_rows=empty_rows)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def __getitem__(self, header: str) -> pl.Series:
        return self.frame.get_column(header)

    def __len__(self) -> int:
        return self.frame.height

    def keeping(self, rows: pl.Series) -> "Table":
        """The rows for which the mask is true, each with the number that it had."""
        codes = {header: coded.filter(rows) for header, coded in self.codes.items()}
        return replace(self, frame=self.frame.filter(rows), rows=self.rows.filter(rows), codes=codes)

    def followed_by(self, other: "Table", count: int) -> "Table":
        """This table with up to so many first rows of another part of the same file."""
        frame = pl.concat([self.frame, other.frame.head(count)])
        codes = {header: pl.concat([coded, other.codes[header].head(count)]) for header, coded in self.codes.items()}
        return replace(self, frame=frame, rows=pl.concat([self.rows, other.rows.head(count)]), codes=codes)

    def with_empty_rows(self) -> "Table":
        """The table with its rows of empty cells back in their places, and without its codes."""
        if self.empty_rows is None:
            return self
        rows = pl.concat([self.rows, self.empty_rows.rows])
        frame = pl.concat([self.frame, self.empty_rows.frame])
        return replace(self, frame=frame[rows.arg_sort()], rows=rows.sort(), empty_rows=None, codes={})

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and punctuation."""
        if name in self.columns:
            return name
        alike = [header for header in self.columns if fold(header) == fold(name)]
        if len(alike) > 1:
            raise InputError(f"{self.name}: '{name}' could mean the column {' or '.join(map(repr, alike))}.")
        return alike[0] if alike else None


def column(name: str) -> pl.Expr:
    """A user's column. `pl.col` would read a header such as `*` or `^a$` as a pattern."""
    if name == "*" or name.startswith("^"):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def row_numbers(numbers: pl.Series, *counted_as: str) -> str:
    """Rows as a message names them: `row 7`, or `rows 2, 3, 5, 8, 9 and 40 more`.

    `counted_as` names their count, as in `counted`.
    """
    if counted_as:
        counted(len(numbers), *counted_as)
    noun = "rows" if len(numbers) > 1 else "row"
    named = ", ".join(map(str, numbers[:_ROWS_NAMED]))
    if len(numbers) > _ROWS_NAMED:
        return f"{noun} {named} and {len(numbers) - _ROWS_NAMED:,} more"
    return f"{noun} {named}"


def known_headers(cells: list[str]) -> int:
    """How many cells of a row name a field or an ID."""
    return sum(len(cell) <= _LONGEST_HEADER and is_known(cell) for cell in cells[:MAX_COLUMNS])


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Export only those that you need."
        )


def _column_names(name: str, header: list[str], header_row: int) -> list[str]:
    """The header's cells, each as one printable line. Those that are not empty must differ."""
    check_width(name, len(header))
    names = ["".join(filter(str.isprintable, " ".join(cell.split()))) for cell in header]
    if not known_headers(names) and any(map(_DATE.fullmatch, names)):
        raise InputError(
            f"{name} has no header: row {header_row} looks like a record. Add a row that names the columns."
        )
    first_places: dict[str, int] = {}
    for place, heading in enumerate(names, 1):
        first_place = first_places.setdefault(heading.casefold(), place)
        if heading and first_place != place:
            raise InputError(
                f"{name}: columns {first_place} and {place} of the header in row {header_row} have the same name. "
                "Rename one."
            )
    return names


def _empty_as_null(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(
        pl.when(pl.nth(place) != "").then(pl.nth(place)).alias(str(place)) for place in range(cells.width)
    )


def _check_rows(name: str, cells: pl.DataFrame, header_width: int, rows: pl.Series) -> None:
    """Refuse the first row that is past a limit, or longer than the header."""

    def refuse_first(faulty: pl.Series, fault: str) -> None:
        if faulty.any():
            raise InputError(f"{name}: row {rows.filter(faulty)[0]} {fault}")

    cell_bytes = pl.all().str.len_bytes()
    sizes = cells.select(cell=pl.max_horizontal(cell_bytes), row=pl.sum_horizontal(cell_bytes))
    refuse_first(sizes["cell"] > MAX_CELL_BYTES, f"has a cell of more than {MAX_CELL_BYTES:,} bytes, the limit.")
    refuse_first(sizes["row"] > MAX_ROW_BYTES, f"has more than {MAX_ROW_BYTES:,} bytes, the limit.")
    too_long = filled_rows(cells[:, header_width:])
    if header_width == 1 and too_long.any() and (rows.filter(too_long) > HEAD_ROWS).all():
        refuse_first(
            too_long,
            f"is the first with several cells, but the header must be within the first {HEAD_ROWS} rows. "
            "If it is the header, delete the rows above it. If not, put the cell that holds the separator in quotes.",
        )
    refuse_first(
        too_long, f"has more cells than the header's {header_width}. A cell that holds the separator must be in quotes."
    )


def filled_rows(cells: pl.DataFrame) -> pl.Series:
    """Whether each row holds more than white space."""
    filled = pl.repeat(False, cells.height, eager=True)
    for values in cells:
        if filled.all():
            break
        filled |= values.str.contains(r"\S").fill_null(False)
    return filled
