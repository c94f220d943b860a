"""An owner's payload file, as the terms of a study read it."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from owner_agent.releasing.dates import moved, read_dates
from pprl.core.errors import InputError
from pprl.core.wording import Control, Message, Need
from pprl.records.cleaning.calendars import in_common_era
from pprl.records.cleaning.lookups import MISSING
from pprl.records.cleaning.shape import Shape
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import Origin, candidates, mapped_origin
from pprl.records.mapping.roles import headers_of_role
from pprl.records.splitting.fields import split_cells
from pprl.records.table import Table
from pprl.schema.schema import Kind, Schema


@dataclass(frozen=True, repr=False)
class SourceTable:
    table: Table
    mapping: ColumnMapping
    schema: Schema
    shift: int = 0
    """The days by which every date is moved as it is read. Anything made from a true date would give them away."""

    def __getitem__(self, name: str) -> pl.Series:
        """The column that the terms call so, under the header that it has in the file."""
        return self.table[self.find(name) or name]

    def find(self, name: str) -> str | None:
        """The header of the column that the terms call so, or None if the file lacks it."""
        return self.table.find(self.mapping.payload_header(name))

    def dates(self, cells: pl.Series) -> pl.DataFrame:
        subject = f"{self.table.name}: the column '{cells.name}'"
        return moved(read_dates(in_common_era(cells), self.mapping.date_order, subject), self.shift)

    def field(self, kind: Kind) -> pl.Series | None:
        """The cells of an identifying field, found as for a submission, or None if the file lacks it."""
        origin = self._origin(kind)
        if origin is None:
            return None
        cells = origin.read(self.table)
        if origin.shape is Shape.FULL_ADDRESS:
            cells = split_cells(cells, origin.shape, self.schema.lookups).parts[kind]
        elif origin.shape is Shape.DATE_PARTS:
            has_century = self.table[origin.headers[0]].str.contains(r"\d{4}").fill_null(True)
            cells = cells.set(~has_century, "?")  # joining the parts made one up
        return cells.alias(str(origin))

    def has_field(self, kind: Kind) -> bool:
        return self._origin(kind) is not None

    def _origin(self, kind: Kind) -> Origin | None:
        shape = Shape.DATE_PARTS if kind is Kind.DATE_OF_BIRTH else Shape.PLAIN
        names = [entry.name for entry in self.schema.fields if entry.kind is kind]
        mapped = mapped_origin(self.table, self.mapping, names[0], shape) if names else None
        origins = [mapped] if mapped else self._of_first_role(kind) or self._suggested[kind]
        # A year that was worked out from an age may be one off, and has no century.
        origins = [origin for origin in origins if origin.headers and origin.shape is not Shape.AGE_AND_DATE]
        if len(origins) > 1:
            headers = " or ".join(f"'{origin}'" for origin in origins)
            remedy = Message("Say which with --column.", "Choose its column.", Need(Control.COLUMN, about=kind))
            raise InputError(f"{self.table.name}: the {kind} could be in {headers}. " + remedy)
        return origins[0] if origins else None

    def _of_first_role(self, kind: Kind) -> list[Origin]:
        """The first role's columns of this kind. Where a row holds several people, its payload belongs to the first."""
        if not self.mapping.roles:
            return []
        try:
            headings = headers_of_role(self.table, self.mapping.roles[0])
        except InputError:
            return []  # the roles are those of the file that was submitted
        return [Origin((header,)) for header, heading in headings.items() if heading.meant is kind]

    @cached_property
    def _suggested(self) -> dict[Kind, list[Origin]]:
        return candidates(self.table, self.mapping)


def says_something(cells: pl.Series) -> pl.Series:
    """Whether each cell is neither empty nor a spelling of "no value"."""
    bare = cells.str.to_lowercase().str.replace_all(r"[^\pL\pN]+", "")
    return (~bare.is_in(MISSING)).fill_null(False)
