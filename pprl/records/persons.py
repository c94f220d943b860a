"""Which rows belong to one person: those with one local ID."""

from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
import polars as pl

from pprl.core.columns import DictionaryColumn


@dataclass(frozen=True)
class Persons:
    """The people in a table, numbered from 0 in the order of their first rows."""

    ids: pl.Series = field(repr=False)
    """Each person's ID, as typed in the first row that has it."""
    of_row: npt.NDArray[np.int32] = field(repr=False)
    """The number of each row's person."""

    @classmethod
    def one_per_row(cls, ids: pl.Series) -> "Persons":
        return cls(ids, np.arange(len(ids), dtype=np.int32))

    @classmethod
    def by_id(cls, ids: pl.Series) -> "Persons":
        """Group rows by ID. IDs that differ only in surrounding spaces are one."""
        trimmed = ids.str.strip_chars()
        return cls(ids.filter(trimmed.is_first_distinct()), DictionaryColumn.of(trimmed).codes.astype(np.int32))

    def __len__(self) -> int:
        return len(self.ids)
