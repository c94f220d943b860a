"""Columns that cannot be local IDs, and the row numbers that a trial may use in their place."""

from dataclasses import replace

import polars as pl

from pprl.core.wording import Control, Message
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table

ROW_NUMBER = "row-number"
"""The name that, given as the ID column, asks for each record's place in its file, from 1."""

OFFER_OF_ROW_NUMBERS = Message(
    f"a trial can use row numbers, with --id-column {ROW_NUMBER}",
    "a trial can use row numbers",
    Control.ID_COLUMN,
)

_FEWEST_ROWS = 10
"""The fewest rows by which a column is judged. Fewer may well be one person's."""
_MOST_ROWS_PER_PERSON = 200
"""The most rows that a person has on average. Even a file of prescriptions has fewer."""


def with_row_numbers(table: Table, mapping: ColumnMapping) -> Table:
    """The table with a column of row numbers, if the mapping asks for those.

    An owner's path looks for its ID column before this is called, and so refuses them: they change with every export.
    """
    if not asks_for_row_numbers(mapping) or table.find(ROW_NUMBER):
        return table
    numbers = pl.int_range(1, len(table) + 1, eager=True).cast(pl.String)
    return replace(table, frame=table.frame.with_columns(numbers.alias(ROW_NUMBER)))


def asks_for_row_numbers(mapping: ColumnMapping) -> bool:
    return (mapping.id_column or "").lower().replace("_", "-") == ROW_NUMBER


def has_few_values(cells: pl.Series) -> bool:
    """Whether a column names groups, such as wards, and not people: each value has more rows than there are values."""
    rows = cells.count()
    if rows < _FEWEST_ROWS:
        return False
    values: int = cells.drop_nulls().to_frame().select(pl.first().approx_n_unique()).item()
    return rows / values > min(values, _MOST_ROWS_PER_PERSON)
