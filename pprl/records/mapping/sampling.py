"""The values by which a column's content is judged."""

import polars as pl

_SAMPLE_SIZE = 2000
_ROWS_FOR_EACH_VALUE = 20


def sample(values: pl.Series, size: int = _SAMPLE_SIZE) -> pl.Series:
    """Distinct values in lower case, chosen by their hash so that the order of the rows does not matter."""
    cells = values.to_frame("value").drop_nulls()
    # Where nearly all values differ, the lowest hashes are among so few rows that the others need not be compared.
    share_kept = min(1, _ROWS_FOR_EACH_VALUE * size / max(cells.height, 1))
    distinct = cells.filter(pl.col("value").hash() <= share_kept * 2.0**64).unique()
    if distinct.height < size:
        distinct = cells.unique()
    chosen = distinct.bottom_k(size, by=pl.col("value").hash()).to_series()
    chosen = chosen.str.strip_chars().str.to_lowercase()
    return chosen.filter(chosen != "").unique()
