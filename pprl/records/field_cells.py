"""One field of a table: its distinct cells as typed, their clean values, and which of them each row has."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pprl.core.arrays import Flags, Integers
from pprl.core.columns import DictionaryColumn


@dataclass(frozen=True)
class FieldCells:
    typed: pl.Series = field(repr=False)
    column: DictionaryColumn
    """The clean value of each cell in `typed`, and which of them each row has."""

    @classmethod
    def stacked(cls, first: "FieldCells", further: Sequence["FieldCells"]) -> "FieldCells":
        """The rows of `first`, and then those of the others. Cells that they took from `first` are not copied."""
        typed = [first.typed]
        values = [first.column.values]
        codes = [first.column.codes]
        for cells in further:
            if cells.typed is first.typed:
                codes.append(cells.column.codes)
            else:
                codes.append(cells.column.codes + sum(map(len, typed)))
                typed.append(cells.typed)
                values.append(cells.column.values)
        column = DictionaryColumn(pl.concat(values, rechunk=True), np.concatenate(codes))
        return cls(pl.concat(typed, rechunk=True), column)

    @classmethod
    def missing(cls, rows: int) -> "FieldCells":
        nothing = pl.Series([None], dtype=pl.String)
        return cls(nothing, DictionaryColumn(nothing, np.zeros(rows, np.uint32)))

    def rows_with(self, chosen: pl.Series) -> Flags:
        """Turn a flag for each distinct cell into a flag for each row."""
        if not chosen.any():
            return np.zeros(len(self.column.codes), bool)
        flags: Flags = chosen.fill_null(False).to_numpy()[self.column.codes]
        return flags

    def in_rows(self, rows: Integers) -> "FieldCells":
        return FieldCells(self.typed, DictionaryColumn(self.column.values, self.column.codes[rows]))

    def blanked(self, rows: Flags) -> "FieldCells":
        """The field with these rows' cells made empty."""
        if not rows.any():
            return self
        codes = self.column.codes.copy()
        codes[rows] = len(self.typed)
        values = self.column.values.extend_constant(None, 1).rechunk()
        return FieldCells(self.typed.extend_constant(None, 1).rechunk(), DictionaryColumn(values, codes))
