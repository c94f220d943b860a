"""The rows that an owner sends under match-keys, and their handles. A scheme decides what their bytes are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from pprl.core.arrays import Bytes, Flags, Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import Handles, handle_words
from pprl.core.row_blocks import RowParts
from pprl.schemes.interface import Draft, DraftRequest
from pprl.schemes.match_keys.owner.dummies import rows_of_dummies
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.key_coverage import KeyCoverage
from pprl.schemes.owner.block_cipher import BLOCK_BYTES, BlockCipher, as_blocks
from pprl.schemes.owner.handles import dummy_handles
from pprl.schemes.owner.padding import DUMMY


@dataclass(frozen=True, repr=False)
class SentRows:
    """The rows of the file, and after them those of the dummies."""

    request: DraftRequest
    file: FileRows
    handles: Handles
    serials: Integers
    """What a row's fillers come from, beside its handle."""
    real: Flags
    """For each match-key and row, whether the row takes that match-key's real value."""
    handles_of_persons: Handles
    dummies: pl.Series
    coverage: KeyCoverage

    @classmethod
    def of(cls, request: DraftRequest, file: FileRows, leaders: Integers, real: Flags) -> "SentRows":
        """The rows to send, with any dummy records.

        `leaders` names the owner's own duplicates, and `real` has the flags of the file's rows.
        """
        holders = leaders if request.duplicates else np.arange(len(leaders))
        own_handles = request.handles.result()
        handles = np.empty_like(own_handles)
        handles[file.order] = own_handles[file.order[holders]]

        rows_of_real = np.bincount(holders[file.persons])
        rows_of_real = rows_of_real[rows_of_real > 0]
        dummy_count = request.padding.count_dummies(request.name, len(rows_of_real))
        counts = rows_of_dummies(dummy_count, rows_of_real, request.padding.lasting_keys or request.owner_keys)
        dummies = pl.Series(DUMMY, np.repeat(np.arange(dummy_count, dtype=np.int32), counts))
        nth_of_dummy = np.arange(len(dummies)) - np.repeat(np.cumsum(counts) - counts, counts)

        real_handles = handles[request.persons.of_row[file.sources]]
        return cls(
            request,
            file,
            handles=Handles(np.concatenate([real_handles, dummy_handles(request.owner_keys, dummies)])),
            serials=np.concatenate([request.digests.result()[file.sources], nth_of_dummy.astype(np.uint64)]),
            real=np.pad(real, ((0, 0), (0, len(dummies)))),
            handles_of_persons=Handles(handles),
            dummies=dummies,
            coverage=KeyCoverage.of(real, file.persons, holders),
        )

    def marks(self, key: bytes) -> Integers:
        """Each row's mark, which covers its handle, values and flags.

        `key` must change with all else that the row's bytes depend on.
        """
        flags = np.packbits(np.ascontiguousarray(self.real.T), axis=1)
        flags = np.ascontiguousarray(np.pad(flags, ((0, 0), (0, -flags.shape[1] % BLOCK_BYTES))))
        flag_blocks = np.hsplit(flags.view(np.uint64), flags.shape[1] // BLOCK_BYTES)
        blocks = [handle_words(self.handles), as_blocks(self.serials), *flag_blocks]
        return BlockCipher(key).chain("mark", blocks)[:, 0]

    def draft(self, marks: Integers, maker: Callable[[Integers], Callable[[slice], RowParts]], sample: Bytes) -> Draft:
        rows_of_extract = len(self.request.persons.of_row)
        return Draft(
            handles=self.handles_of_persons,
            dummies=self.dummies.to_frame(),
            sources=np.concatenate([self.file.sources, rows_of_extract + np.arange(len(self.dummies))]),
            marks=marks,
            maker=maker,
            sample=sample,
            notes=[self.coverage.describe()],
        )


def only_rows(fields: Mapping[str, DictionaryColumn], rows: Integers) -> dict[str, DictionaryColumn]:
    """These rows of each column, without the values that none of them has."""
    kept = {}
    for name, column in fields.items():
        codes = column.codes[rows]
        is_used = np.zeros(len(column.values), np.bool_)
        is_used[codes] = True
        new_codes = np.cumsum(is_used, dtype=np.uint32) - np.uint32(1)
        kept[name] = DictionaryColumn(column.values.filter(is_used), new_codes[codes])
    return kept


def without_gaps(column: DictionaryColumn) -> DictionaryColumn:
    """The column with each missing value replaced by a neighbour.

    Few probes fit several fields, and a match-key needs all of its pieces.
    """
    return DictionaryColumn.of(column.expanded().forward_fill().backward_fill())
