"""The unit's side where it holds whole filters."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from pprl.core.arrays import Bytes, Integers, in_parallel
from pprl.core.errors import InputError
from pprl.core.row_blocks import WORD
from pprl.linkage.clustering.review import agreement_of_filters
from pprl.linkage.settings import Settings
from pprl.linkage.updates.drift import link_all_filters
from pprl.schema.schema import Schema
from pprl.schemes.filters.rows import MOST_FILTERS, FilterRows
from pprl.schemes.filters.unit.linking import FilterJob
from pprl.schemes.filters.unit.pool import Source
from pprl.schemes.filters.wire import row_shape
from pprl.schemes.interface import RunOutcome, RunRequest

_WORD_BITS = 8 * WORD.itemsize


class Side:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._schema = schema
        self._settings = settings
        self.shape = row_shape(schema, settings)

    def check_upload(self, heads: Iterable[Integers], most_rows_of_a_handle: int, sample: Bytes) -> None:
        if most_rows_of_a_handle > MOST_FILTERS:
            raise InputError(f"A record may have at most {MOST_FILTERS} filters.")
        if len(sample):
            raise InputError("A submission of whole filters has no sample.")
        bits_in_last_word = (self._schema.length - 1) % _WORD_BITS + 1
        if any(int(filters[:, -1].max()).bit_length() > bits_in_last_word for filters in heads):
            raise InputError(f"A filter has the wrong length: this project's have {self._schema.length} bits.")

    def link(self, request: RunRequest) -> RunOutcome:
        with request.progress.stage("load"):
            sources = in_parallel(partial(self._source, request), request.owners)
        job = FilterJob(sources, self._schema, self._settings, request.progress, request.resources, request.constraints)
        checkpoint = link_all_filters(job, request.earlier)
        return RunOutcome(checkpoint, partial(agreement_of_filters, sources, self._schema))

    def _source(self, request: RunRequest, owner: str) -> Source:
        stored = request.owners[owner]
        rows = np.arange(len(stored.persons))
        by_handle = np.argsort(stored.persons, kind="stable")  # an update's rows are stored after the others
        blocking_keys = stored.bodies(rows).view(WORD)[by_handle] if self.shape.body_bytes else None
        grouping = FilterRows.of_counts(np.bincount(stored.persons))
        return Source(
            owner, stored.heads(rows).view(WORD)[by_handle], owner in request.with_duplicates, blocking_keys, grouping
        )
