"""A blind trial run's search on a Dask cluster. It makes the tags, and the unit's join pairs them."""

import secrets
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pprl.core.arrays import Bytes, Integers
from pprl.linkage.resources import Resources
from pprl.schemes.match_keys.owner.compare import compare_pairs_of_rows
from pprl.schemes.match_keys.owner.key_groups import KeyGroups, for_each_key, seed_holders
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.unit.join import Join
from pprl.schemes.match_keys.vectors import ComparisonTable
from pprl.schemes.owner.block_cipher import BLOCK_WORDS, BlockCipher
from pprl.schemes.owner.keys import SECRET_BYTES


@dataclass(frozen=True)
class _TaggedRows:
    """One file's rows as the join reads them. Their entries are tags alone, since a trial compares in the clear."""

    all_tags: Integers

    @property
    def persons(self) -> Integers:
        return np.arange(self.person_count, dtype=np.int32)

    @property
    def person_count(self) -> int:
        return len(self.all_tags)

    def heads(self, rows: Integers) -> Integers:
        return self.all_tags[rows]

    def bodies(self, rows: Integers) -> Bytes:
        return np.empty((len(rows), self.all_tags.shape[1], 0), np.uint8)


def compare_on_cluster(
    rows: ClearRows, persons: Integers, files: Integers, individuals: Integers, resources: Resources
) -> ComparisonTable:
    """The same table as `compare_across_files` gives."""
    bounds = np.searchsorted(files, np.arange(int(files[-1]) + 2)).tolist()
    file_spans = [slice(start, stop) for start, stop in pairwise(bounds)]
    tags = _tags(rows, individuals, file_spans)
    join = Join([_TaggedRows(tags[span]) for span in file_spans], rows.layout, resources)
    return compare_pairs_of_rows(rows, persons, join.pair_rows())


def _tags(rows: ClearRows, individuals: Integers, file_spans: list[slice]) -> Integers:
    """A matrix of tags, with a row for each of the rows and a column for each match-key.

    The tags are made under an AES key that is thrown away. A row that may not take a match-key's real seed gets a
    filler.
    """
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
