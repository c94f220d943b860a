"""An owner's rows under the blind profile. They follow from the present extract, and from nothing that was sent before.

A row's bytes follow from its handle, its clean values, its digest and which of its match-keys are real. Its mark covers
just these, so an owner can tell which rows the unit lacks without making any entries.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from pprl.core.arrays import Flags, Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import Handles, handle_words
from pprl.core.row_blocks import RowParts
from pprl.linkage.settings import Settings
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.blind.owner import entries
from pprl.schemes.blind.owner.dummies import cut_to_padding, rows_of_dummies
from pprl.schemes.blind.owner.entries import EntryEncoder
from pprl.schemes.blind.owner.seeds import EntryKeys
from pprl.schemes.blind.wire import pack_sample, row_shape
from pprl.schemes.interface import Draft, DraftRequest, Fitness
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.key_coverage import WHAT_A_KEY_IS, KeyCoverage, measure_key_coverage
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.persons import examine_file
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.block_cipher import BLOCK_BYTES, BlockCipher, as_blocks
from pprl.schemes.owner.handles import dummy_handles
from pprl.schemes.owner.keys import Keys
from pprl.schemes.owner.padding import DUMMY

_PROBE_EPOCH = -1
"""No project has it, so the probes share no seed with a person."""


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
            holders = found.leaders if request.duplicates else np.arange(len(found.leaders))
            handles = np.empty_like(request.handles)
            handles[file.order] = request.handles[file.order[holders]]

            rows_of_real = np.bincount(holders[file.persons])
            rows_of_real = rows_of_real[rows_of_real > 0]
            dummy_count = request.padding.count_dummies(request.name, len(rows_of_real))
            counts = rows_of_dummies(dummy_count, rows_of_real, request.padding.lasting_keys or request.owner_keys)
            dummies = pl.Series(DUMMY, np.repeat(np.arange(dummy_count, dtype=np.int32), counts))
            nth_of_dummy = np.arange(len(dummies)) - np.repeat(np.cumsum(counts) - counts, counts)

            real_handles = handles[request.persons.of_row[file.sources]]
            rows = _Rows(
                request,
                file,
                handles=Handles(np.concatenate([real_handles, dummy_handles(request.owner_keys, dummies)])),
                serials=np.concatenate([request.digests[file.sources], nth_of_dummy.astype(np.uint64)]),
                real=np.pad(real, ((0, 0), (0, len(dummies)))),
            )
            marks = rows.marks()
        return Draft(
            handles=Handles(handles),
            dummies=dummies.to_frame(),
            sources=np.concatenate([file.sources, len(request.digests) + np.arange(len(dummies))]),
            marks=marks,
            maker=rows.maker,
            sample=pack_sample(cut_to_padding(non_matches, total)),
            notes=[KeyCoverage.of(real, file.persons, holders).describe()],
        )

    def fitness(self, extract: Extract, *, duplicates: bool, thorough: bool) -> Fitness:
        if not thorough:
            return Fitness({})
        coverage = measure_key_coverage(extract, duplicates_declared=duplicates)
        shares = {"With no real match-key": coverage.keyless_share}
        if coverage.is_poor:
            return Fitness(shares, [WHAT_A_KEY_IS], warnings=[coverage.describe()])
        return Fitness(shares, [coverage.describe(), WHAT_A_KEY_IS])

    def probe(self, columns: Mapping[str, DictionaryColumn], keys: Keys) -> bytes:
        """The probes' pieces and then their entries, which depend on every part of the layout."""
        layout = self._layout
        pieces = [cut_piece(columns[piece.field].expanded(), piece.rule).to_list() for piece in layout.pieces]
        fields = {name: _without_gaps(column) for name, column in columns.items()}
        rows = ClearRows.of(fields, layout, keys)
        numbers = np.arange(len(rows))
        real = seed_holders(rows, persons=np.zeros_like(numbers))
        handles = np.zeros((len(rows), BLOCK_BYTES), np.uint8)
        # The shared keys stand in for the private ones, since every owner must get the same bytes.
        made = EntryEncoder.of(fields, rows, keys, keys, _PROBE_EPOCH).entries(numbers, real, handles, serials=numbers)
        return json.dumps(pieces).encode() + made.tags.tobytes() + made.bodies.tobytes()


@dataclass(frozen=True, repr=False)
class _Rows:
    """The rows of the file, and after them those of the dummies."""

    request: DraftRequest
    file: FileRows
    handles: Handles
    serials: Integers
    """What a row's fillers come from, beside its handle."""
    real: Flags
    """For each match-key and row, whether the row takes that key's real seed."""

    def marks(self) -> Integers:
        request = self.request
        keys = EntryKeys.of(self.file.rows.layout, request.shared_keys, request.owner_keys, request.epoch)
        flags = np.packbits(self.real, axis=0).T
        flags = np.ascontiguousarray(np.pad(flags, ((0, 0), (0, -flags.shape[1] % BLOCK_BYTES))))
        flag_blocks = np.hsplit(flags.view(np.uint64), flags.shape[1] // BLOCK_BYTES)
        blocks = [handle_words(self.handles), as_blocks(self.serials), *flag_blocks]
        return BlockCipher(keys.filler_chain).chain("mark", blocks)[:, 0]

    def maker(self, wanted: Integers) -> Callable[[slice], RowParts]:
        """Only the values of the wanted rows are digested, so a small update costs little."""
        request = self.request
        is_real_row = wanted < len(self.file.rows)
        file_rows = wanted[is_real_row]
        encoder_rows = np.where(is_real_row, np.cumsum(is_real_row) - 1, entries.DUMMY)

        @cache
        def encoder() -> EntryEncoder:
            fields = _only_rows(request.fields, self.file.sources[file_rows])
            clear = self.file.rows[file_rows]
            return EntryEncoder.of(fields, clear, request.shared_keys, request.owner_keys, request.epoch)

        def make(span: slice) -> RowParts:
            rows = wanted[span]
            made = encoder().entries(encoder_rows[span], self.real[:, rows], self.handles[rows], self.serials[rows])
            return RowParts(made.tags, made.bodies.reshape(len(rows), -1))

        return make


def _only_rows(fields: Mapping[str, DictionaryColumn], rows: Integers) -> dict[str, DictionaryColumn]:
    """These rows of each column, without the values that none of them has."""
    kept = {}
    for name, column in fields.items():
        codes = column.codes[rows]
        is_used = np.zeros(len(column.values), np.bool_)
        is_used[codes] = True
        new_codes = np.cumsum(is_used, dtype=np.uint32) - np.uint32(1)
        kept[name] = DictionaryColumn(column.values.filter(is_used), new_codes[codes])
    return kept


def _without_gaps(column: DictionaryColumn) -> DictionaryColumn:
    """Each missing value replaced by a neighbour. Few probes fit several fields, and a match-key needs all of its."""
    return DictionaryColumn.of(column.expanded().forward_fill().backward_fill())
