"""A blind trial run's search on a Dask cluster. Its workers get what a unit's would: tags and row numbers."""

import secrets
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np

from pprl.core.arrays import Integers, spans
from pprl.core.extras import require
from pprl.encoding.blind.compare import compare_pairs_of_rows
from pprl.encoding.blind.key_groups import KeyGroups, for_each_key, seed_holders
from pprl.encoding.blind.rows import ClearRows
from pprl.encoding.block_cipher import BLOCK_WORDS, BlockCipher
from pprl.encoding.keys import SECRET_BYTES
from pprl.matching.blind import equal_tags
from pprl.matching.blind.spill import Spill
from pprl.matching.blind.vectors import ComparisonTable
from pprl.matching.pairs import Pairs

_PARTITION_ENTRIES = 1 << 20
"""About so many travel with each task: 16 MiB."""
_FEWEST_PARTITIONS = 4
"""So that even small files give work to several workers."""
_EVERY_TAG = np.full(1, 0xFF, np.uint8)
"""The bitmap that lets all tags through."""


def compare_on_cluster(
    rows: ClearRows, persons: Integers, files: Integers, individuals: Integers, scheduler: str, tls: Path | None
) -> ComparisonTable:
    """The same table as `compare_across_files` gives."""
    require("dask", "--scheduler")
    from pprl.matching.blind.dask_join import match_on_cluster

    bounds = np.searchsorted(files, np.arange(int(files[-1]) + 2)).tolist()
    file_spans = [slice(start, stop) for start, stop in pairwise(bounds)]
    batches = [
        slice(file.start + batch.start, file.start + batch.stop)
        for file in file_spans
        for batch in spans(file.stop - file.start, equal_tags.MOST_BATCH_ROWS)
    ]
    first_rows = np.array([batch.start for batch in batches], np.int32)
    found = []

    def keep(pairs: equal_tags.EntryPairs) -> None:
        codes = pairs.codes[:, 0]
        left = first_rows[pairs.left_batches] + equal_tags.left_rows(codes)
        right = first_rows[codes >> np.uint64(equal_tags.BATCH_AT)] + equal_tags.right_rows(codes)
        found.append(Pairs(left, right).codes())

    with closing(_partitioned(_tags(rows, individuals, file_spans), batches)) as partitions:
        match_on_cluster(scheduler, tls, partitions, files[first_rows].astype(np.int64), keep)
    return compare_pairs_of_rows(rows, persons, found)


def _tags(rows: ClearRows, individuals: Integers, file_spans: list[slice]) -> Integers:
    """Rows by keys, under a key that is thrown away. A row that may not take a key's real seed gets a filler."""
    is_real = np.hstack([seed_holders(rows[span], individuals[span]) for span in file_spans])
    secret = secrets.token_bytes(SECRET_BYTES)
    tags = np.empty((len(rows), len(rows.layout.keys)), np.uint64)

    def tag_key(key: int, groups: KeyGroups) -> None:
        values = np.zeros(len(rows), np.uint64)
        values[groups.entries % np.uint64(1 << groups.row_bits)] = groups.entries >> np.uint64(groups.row_bits)
        blocks = np.empty((len(rows), BLOCK_WORDS), np.uint64)
        blocks[:, 0] = np.where(is_real[key], values, np.arange(len(rows), dtype=np.uint64))
        blocks[:, 1] = 2 * key + is_real[key]
        tags[:, key] = BlockCipher(secret).encrypt(blocks)[:, 0]

    for_each_key(rows, tag_key)
    tags.sort()  # as in an upload, so that nothing shows which key made which
    return tags


def _partitioned(tags: Integers, batches: list[slice]) -> Spill:
    partitions = Spill(_FEWEST_PARTITIONS + tags.size // _PARTITION_ENTRIES, 2, None)
    for number, batch in enumerate(batches):
        entries = np.empty((tags[batch].size, 2), np.uint64)
        equal_tags.list_entries(tags[batch], number, np.ones(len(tags[batch]), np.bool_), _EVERY_TAG, entries)
        partitions.add(entries, (entries[:, 0] % np.uint64(partitions.groups)).view(np.int64))
    return partitions
