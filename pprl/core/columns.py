"""A dictionary-encoded column, so that work is done once for each distinct value."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pprl.core.arrays import Integers


@dataclass(frozen=True)
class DictionaryColumn:
    values: pl.Series = field(repr=False)
    codes: Integers
    """The position of each row's value in `values`."""

    @classmethod
    def of(cls, column: pl.Series) -> "DictionaryColumn":
        """Encode a column. The distinct values come in the order of their first rows."""
        return cls._told_apart_by(column, column)

    @classmethod
    def by_hash(cls, column: pl.Series) -> "DictionaryColumn":
        """Encode a column as `of` does, in half the time.

        Of a million texts, two share their 64-bit hash once in 30 million files.
        """
        return cls._told_apart_by(column.hash(), column)

    @classmethod
    def _told_apart_by(cls, keys: pl.Series, column: pl.Series) -> "DictionaryColumn":
        rows = keys.to_frame("value").with_row_index("row")
        first_rows = rows.select(pl.col("row").min().over("value")).to_series().to_numpy()
        is_first = first_rows == np.arange(len(first_rows))
        code_of_first_row = np.cumsum(is_first, dtype=np.uint32) - np.uint32(1)
        return cls(column.filter(is_first), code_of_first_row[first_rows])

    def expanded(self) -> pl.Series:
        """The column with a value for each row again."""
        return self.values.gather(self.codes)


def ascending(numbers: Integers) -> Integers:
    """A sorted copy. NumPy's own sort takes four times as long on AMD's Zen 4, and is no quicker with AVX2."""
    return pl.Series(numbers).sort().to_numpy(writable=True)


def starts_of_runs(numbers: Integers) -> Integers:
    """Where each run of equal numbers starts."""
    is_first = np.ones(len(numbers), np.bool_)
    is_first[1:] = numbers[1:] != numbers[:-1]
    return np.flatnonzero(is_first)
