"""The values by which a column's content is judged."""

import polars as pl

_SAMPLE_SIZE = 2000


def sample(values: pl.Series, size: int = _SAMPLE_SIZE) -> pl.Series:
    """Distinct values in lower case, chosen by their hash so that the order of the rows does not matter."""
    distinct = values.to_frame("value").drop_nulls().unique()
    chosen = distinct.bottom_k(size, by=pl.col("value").hash()).to_series()
    chosen = chosen.str.strip_chars().str.to_lowercase()
    return chosen.filter(chosen != "").unique()
