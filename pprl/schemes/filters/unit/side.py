"""The unit's side where it holds whole filters."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from pprl.core.arrays import Bytes, Integers, in_parallel
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.core.row_blocks import WORD
from pprl.linkage.clustering.review import Agreement
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.settings import Settings
from pprl.linkage.updates.checkpoint import Checkpoint
from pprl.linkage.updates.drift import unless_drifted
from pprl.schema.schema import Schema
from pprl.schemes.filters.rows import MOST_FILTERS, FilterRows
from pprl.schemes.filters.unit.linking import FilterJob, link_filters
from pprl.schemes.filters.unit.pool import FilterPool, Source, only_records
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.field_agreement import agreement
from pprl.schemes.filters.wire import row_shape
from pprl.schemes.interface import RunOutcome, RunRequest

_WORD_BITS = 8 * WORD.itemsize
_SHOWN_DIGITS = 40  # so much of a filter fits on a line of the demo
_WORDS_FOR_LEVELS = ["missing", "equal", "close", "close", "close", "partly", "partly", "different", "different"]
"""The word that a reviewer sees for each of Fellegi-Sunter's levels of agreement."""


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
        # Every run is a full one. It keeps the earlier LSH tables, since new ones would miss other matches.
        earlier, drift = unless_drifted(request.earlier, [source.records for source in sources])
        linkage = link_filters(job, earlier=earlier.checkpoint.linkage if earlier else None)
        checkpoint = Checkpoint(linkage, drift, request.constraints.records(), cache={})
        return RunOutcome(checkpoint, partial(_agreement_of_filters, sources, self._schema))

    def show(self, records: Mapping[str, Sequence[tuple[Bytes, Bytes]]]) -> list[str]:
        filters = {heading: rows[0][0].tobytes().hex()[:_SHOWN_DIGITS] for heading, rows in records.items()}
        return ["The unit saw:", *(f"{heading}, filter {digits}..." for heading, digits in filters.items())]

    def _source(self, request: RunRequest, owner: str) -> Source:
        stored = request.owners[owner]
        rows = np.arange(len(stored.persons))
        by_handle = np.argsort(stored.persons, kind="stable")  # an update's rows are stored after the others
        blocking_keys = stored.bodies(rows).view(WORD)[by_handle] if self.shape.body_bytes else None
        grouping = FilterRows.of_counts(np.bincount(stored.persons))
        return Source(
            owner, stored.heads(rows).view(WORD)[by_handle], owner in request.with_duplicates, blocking_keys, grouping
        )


def _agreement_of_filters(sources: Sequence[Source], schema: Schema, pairs: Pairs[InSources]) -> Agreement:
    """How alike each pair's closest two filters are, for clerical review."""
    records, places = np.unique(pairs.records(), return_inverse=True)
    pool = FilterPool.of(only_records(sources, records))
    among_records: Pairs[InSources] = Pairs(places[: len(pairs)], places[len(pairs) :])
    filters = pool.filters
    gathered = pool.best_rows(among_records.reindex(pool.index.from_sources()), Dice(filters))
    fields = {}
    if schema.profile is Profile.FIELDS:
        for field, levels in zip(schema.fields, agreement(filters, schema, gathered).T, strict=True):
            fields[field.name] = [_WORDS_FOR_LEVELS[level] for level in levels]
    return Agreement(Dice(filters)(gathered), fields)
