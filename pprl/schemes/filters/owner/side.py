"""An owner's rows where whole filters are sent: one for each distinct row of a person."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from pprl.core.arrays import Filters, Integers, spans
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import handle_words
from pprl.core.row_blocks import WORD, RowParts
from pprl.linkage.settings import Settings
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.filters.owner.dummies import make_dummies
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.owner.exact_keys import block_keys
from pprl.schemes.filters.owner.hardening import flipped
from pprl.schemes.filters.owner.person_filters import PersonFilters
from pprl.schemes.filters.wire import row_shape
from pprl.schemes.interface import Draft, DraftRequest, Fitness
from pprl.schemes.owner.handles import dummy_handles
from pprl.schemes.owner.keys import Keys
from pprl.schemes.owner.padding import DUMMY

_MAX_FILL = 0.75  # fuller filters all look alike
_FILL_SAMPLE = 1000  # records encoded to measure the fill
_MIX_SHIFT = np.uint64(29)
_MIX_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_MARK_BATCH = 1 << 13  # rows, few enough to stay in the cache while each of their words is visited


class Side:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._schema = schema
        self._block_keys = settings.block_keys
        self.shape = row_shape(schema, settings)

    def draft(self, request: DraftRequest) -> Draft:
        schema = self._schema
        shared_keys = _of_epoch(request.shared_keys, request.epoch)
        dummies = make_dummies(request, schema)
        fields = dict(request.fields)
        if dummies.height:
            fields = {name: DictionaryColumn.of(pl.concat([fields[name].expanded(), dummies[name]])) for name in fields}
        record_of_row = np.r_[request.persons.of_row, len(request.persons) + dummies[DUMMY].to_numpy()]
        handles = np.r_[request.handles.result(), dummy_handles(request.owner_keys, dummies[DUMMY].unique().sort())]

        with request.progress.stage("encode") as advance:
            everyone = np.arange(len(handles), dtype=np.uint32)
            made = PersonFilters.of(Encoder(schema, shared_keys), fields, record_of_row, everyone, advance)
            identities = handle_words(handles[record_of_row[made.made_from]])
            rows = flipped(made.filters, identities, schema, request.owner_keys)
            if self._block_keys:
                rows = np.hstack([rows, block_keys(fields, schema, self._block_keys, shared_keys)[made.made_from]])

        def maker(wanted: Integers) -> Callable[[slice], RowParts]:
            def make(span: slice) -> RowParts:
                filters, keys = np.hsplit(rows[wanted[span]], [self.shape.head_bytes // WORD.itemsize])
                return RowParts(filters, np.ascontiguousarray(keys).view(np.uint8))

            return make

        notes = made.notes(request.name)
        if several := np.count_nonzero(made.rows.counts(everyone) > 1):
            leak = f"{several:,} record(s) have several filters, and the unit sees which filters belong together."
            notes.insert(0, leak)
        no_sample = np.empty(0, np.uint8)
        return Draft(request.handles.result(), dummies, made.made_from, _marks(rows), maker, no_sample, notes)

    def fitness(self, extract: Extract, *, duplicates: bool, thorough: bool) -> Fitness:
        """Measure the fill of evenly spaced records, without hardening, which would hide a filter that is too full."""
        unhardened = self._schema.model_copy(update={"hardening": None})
        sample = slice(0, extract.records, math.ceil(extract.records / _FILL_SAMPLE))
        columns = {
            name: DictionaryColumn.of(field.values[field.codes[sample]]) for name, field in extract.fields.items()
        }
        filters = Encoder(unhardened, Keys.throwaway(0)).encode(columns)
        low, median, high = np.quantile(np.bitwise_count(filters).sum(axis=1) / unhardened.length, [0.05, 0.5, 0.95])
        notes = [f"Filters are {median:.0%} full, and nine in ten lie between {low:.0%} and {high:.0%}."]
        stop = f"the filters are {median:.0%} full, so all would look alike; lower the schema's bits"
        return Fitness({"Filters are full to": median}, notes, stops=[stop] if median > _MAX_FILL else [])

    def probe(self, columns: Mapping[str, DictionaryColumn], keys: Keys) -> bytes:
        return Encoder(self._schema, keys).encode(columns).tobytes()


def _of_epoch(keys: Keys, epoch: int) -> Keys:
    """The keys of one epoch.

    Filters of two epochs are unrelated, so the unit cannot single out a field that an amendment has added.
    """
    return replace(keys, salt=keys.salt + b" epoch %d" % epoch) if epoch else keys


def _marks(rows: Filters) -> Integers:
    """A quick hash of each row. It needs no key, since the unit has the rows themselves."""
    mixed = np.zeros(len(rows), np.uint64)
    for span in spans(len(rows), _MARK_BATCH):
        for word in rows[span].T:
            state = mixed[span]
            mixed[span] = (state ^ (state >> _MIX_SHIFT) ^ word) * _MIX_MULTIPLIER
    return mixed
