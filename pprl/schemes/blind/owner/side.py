"""An owner's rows under the blind profile. They follow from the present extract, and from nothing that was sent before.

A row's bytes follow from its handle, its clean values, its digest and which of its match-keys are real. Its mark covers
just these, so an owner can tell which rows the unit lacks without making any entries.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from pprl.core.arrays import Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.row_blocks import RowParts
from pprl.linkage.settings import Settings
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.blind.owner import entries
from pprl.schemes.blind.owner.entries import EntryEncoder
from pprl.schemes.blind.owner.seeds import EntryKeys
from pprl.schemes.blind.wire import row_shape
from pprl.schemes.interface import Draft, DraftRequest, Fitness
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.match_keys.owner.dummies import cut_to_padding
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.key_coverage import measure_key_coverage
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.persons import examine_file
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.owner.sent_rows import SentRows, only_rows, without_gaps
from pprl.schemes.match_keys.sample_bytes import pack_sample
from pprl.schemes.owner.block_cipher import BLOCK_BYTES
from pprl.schemes.owner.keys import Keys

_PROBE_EPOCH = -1
"""The epoch of the probe records. No project has it, so the probes share no seed with a person."""


class Side:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._layout = BlindLayout.of(schema)
        self.shape = row_shape(self._layout)

    def draft(self, request: DraftRequest) -> Draft:
        total = request.padding.total
        with request.progress.stage("sample"):
            file = FileRows.of(request.fields, request.persons, self._layout, request.shared_keys)
            found, own_pairs = examine_file(file.rows, file.persons, duplicates=request.duplicates)
            non_matches = own_pairs.sample(request.shared_keys, padded=total > 0)
        with request.progress.stage("match-keys"):
            real = seed_holders(file.rows, found.leaders[file.persons])
            rows = SentRows.of(request, file, found.leaders, real)
            marks = rows.marks(
                EntryKeys.of(self._layout, request.shared_keys, request.owner_keys, request.epoch).filler_chain
            )
        return rows.draft(marks, partial(_maker, rows), pack_sample(cut_to_padding(non_matches, total)))

    def fitness(self, extract: Extract, *, duplicates: bool, thorough: bool) -> Fitness:
        if not thorough:
            return Fitness({})
        return measure_key_coverage(extract, self._layout, duplicates_declared=duplicates).fitness()

    def probe(self, columns: Mapping[str, DictionaryColumn], keys: Keys) -> bytes:
        """The probes' pieces and then their entries, which depend on every part of the layout."""
        layout = self._layout
        pieces = [cut_piece(columns[piece.field].expanded(), piece.rule).to_list() for piece in layout.pieces]
        fields = {name: without_gaps(column) for name, column in columns.items()}
        rows = ClearRows.of(fields, layout, keys)
        numbers = np.arange(len(rows))
        real = seed_holders(rows, persons=np.zeros_like(numbers))
        handles = np.zeros((len(rows), BLOCK_BYTES), np.uint8)
        # The shared keys stand in for the private ones, since every owner must get the same bytes.
        made = EntryEncoder.of(fields, rows, keys, keys, _PROBE_EPOCH).entries(numbers, real, handles, serials=numbers)
        return json.dumps(pieces).encode() + made.tags.tobytes() + made.bodies.tobytes()


def _maker(sent: SentRows, wanted: Integers) -> Callable[[slice], RowParts]:
    """A function that makes any run of the wanted rows.

    Only their values are digested, so a small update costs little.
    """
    request = sent.request
    is_real_row = wanted < len(sent.file.rows)
    file_rows = wanted[is_real_row]
    encoder_rows = np.where(is_real_row, np.cumsum(is_real_row) - 1, entries.DUMMY)

    @cache
    def encoder() -> EntryEncoder:
        fields = only_rows(request.fields, sent.file.sources[file_rows])
        # Entries need only the filters, and a copy of the pieces' numbers would take 150 bytes a row.
        clear = replace(sent.file.rows, numbers=sent.file.rows.numbers[:, :0])[file_rows]
        return EntryEncoder.of(fields, clear, request.shared_keys, request.owner_keys, request.epoch)

    def make(span: slice) -> RowParts:
        rows = wanted[span]
        made = encoder().entries(encoder_rows[span], sent.real[:, rows], sent.handles[rows], sent.serials[rows])
        return RowParts(made.tags, made.bodies.reshape(len(rows), -1))

    return make
