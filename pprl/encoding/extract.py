"""An owner's table, understood and ready to be encoded."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pprl.arrays import Filters, Integers, in_parallel, words_for
from pprl.encoding.encoder import Encoder
from pprl.encoding.keys import Keys
from pprl.encoding.schema import Field, Schema
from pprl.records.cleaning import clean
from pprl.records.mapping import Hints, Mapping, map_columns, read_ids
from pprl.records.table import Table

_BATCH_ROWS = 500_000


@dataclass(frozen=True)
class Extract:
    table: Table
    schema: Schema
    mapping: Mapping
    ids: pl.Series = field(repr=False)

    @classmethod
    def of(cls, table: Table, schema: Schema, hints: Hints) -> "Extract":
        mapping = map_columns(table, schema, hints)
        return cls(table, schema, mapping, read_ids(table, mapping.id_column))

    def encode(self, keys: Keys, places: Integers, advance: Callable[[float], None] = lambda done: None) -> Filters:
        """The filters, with row n of the table at `places[n]`."""
        encoder, start = Encoder(self.schema, keys), 0
        filters = np.empty((len(places), words_for(self.schema.filter_bits)), np.uint64)
        for batch in self.table.batches(list(self.mapping.columns.values()), _BATCH_ROWS):
            filters[places[start : start + batch.height]] = encoder.encode(self.cleaned(batch))
            start += batch.height
            advance(start / len(places))
        return filters

    def cleaned(self, batch: pl.DataFrame) -> pl.DataFrame:
        def clean_field(entry: Field) -> pl.Series:
            values = batch.get_column(self.mapping.columns[entry.name])
            return clean(values, entry.kind, self.mapping.conventions[entry.name]).alias(entry.name)

        return pl.DataFrame(in_parallel(clean_field, self.schema.fields))
