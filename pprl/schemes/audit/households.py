"""The order in which an audit draws a sample."""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.records.table import column
from pprl.schema.schema import Kind, Schema


def shuffled_by_household(records: pl.DataFrame, schema: Schema, rng: np.random.Generator) -> Integers:
    """The rows in random order, but with the records of one address together.

    A sample then holds whole families, as the unit's records do, and an attack feeds on their likeness.
    """
    in_order = records.select(pl.arg_sort_by(map(column, records.columns))).to_series().to_numpy()
    rows: Integers = in_order[rng.permutation(records.height)]  # the file's order plays no part
    address_fields = [field.name for field in schema.fields if field.kind in (Kind.STREET, Kind.POSTCODE)]
    if not address_fields:
        return rows
    addresses = records[rows].select(address=pl.concat_str(map(column, address_fields))).with_row_index("row")
    first_at_address = pl.when(pl.col("address").is_null()).then("row").otherwise(pl.col("row").min().over("address"))
    return rows[np.argsort(addresses.select(first_at_address).to_series().to_numpy(), kind="stable")]
