"""The unit's join: from the owners' stored entries to a comparison vector for each pair of persons with a common tag.

It takes four steps, and each hands its records to the next through a `Spill`:

1. Read the tags, and sort them into partitions by their first bits.
2. Pair the equal tags of each partition, here or on Dask, and group the pairs by the left entry's batch of rows.
3. For each such batch, read the bodies that its pairs need, and group those by the right entry's batch.
4. For each of these, read the other bodies, and compare.

So every file is read in order, a body at most twice, and a thread holds one batch or one partition at a time.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Bytes, Flags, Integers, cores, in_parallel, spans
from pprl.core.columns import ascending
from pprl.core.errors import LimitError
from pprl.core.extras import require
from pprl.core.machine.memory import GIB
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import NO_PAIRS, Pairs
from pprl.linkage.resources import LOCAL, Resources
from pprl.schemes.interface import OwnerRows
from pprl.schemes.match_keys.best_rows import of_best_rows
from pprl.schemes.match_keys.layout import TAG_BYTES, BlindLayout
from pprl.schemes.match_keys.unit import equal_tags, spill
from pprl.schemes.match_keys.unit.equal_tags import BATCH_AT, CODE_BYTES, BodyPlan, EntryPairs, pair_equal_tags
from pprl.schemes.match_keys.unit.spill import Spill
from pprl.schemes.match_keys.vectors import ComparisonTable, Vectors

_PARTITION_ENTRIES = 1 << 20
"""The most entries in an average partition, which take 16 MiB."""
_FEWEST_PARTITION_BITS = 2
"""The fewest bits that choose a partition, so that even a small join has work for several threads or workers."""
_BATCHES = 256
"""The number of batches that a large job aims at.

Smaller batches suit the caches, but a spill has a piece for every two of them.
"""
_FEWEST_BATCH_ROWS = 4096
_MOST_THREADS = 8
"""The most threads, since each holds a batch and they take turns at a spill's file."""
_COPIES_OF_A_BATCH = 3
"""A thread holds the bodies, the records that are paired with them, and less than that again in indexes."""
_BYTES_TO_MATCH_AN_ENTRY = 64
"""The memory for an entry, its sort key, and half a pair before and after grouping, rounded up."""
_BITS_PER_SOUGHT_TAG = 16
"""The bits of an update's bitmap for each sought tag. It then lets through at most one in 16 of the other tags."""
_LARGEST_BITMAP_BYTES = 1 << 27


class _Batch(NamedTuple):
    owner: int
    rows: slice
    """The batch's rows, numbered among its owner's."""
    first_row: int
    """The batch's first row, numbered among all owners' rows."""


class _Compared(NamedTuple):
    persons: Pairs[InSources]
    vectors: Vectors


@dataclass(frozen=True)
class Join:
    owners: Sequence[OwnerRows]
    layout: BlindLayout
    resources: Resources = LOCAL
    spill_folder: Path | None = None

    def compare(self, changed: Flags | None = None) -> ComparisonTable:
        """All candidate pairs, or with a flag for each person only those that have a flagged one."""
        if len(self.layout.keys) > equal_tags.MOST_SLOTS:
            raise LimitError(f"The join takes at most {equal_tags.MOST_SLOTS} match-keys.")
        found = [_Compared(NO_PAIRS, np.empty((0, self.layout.vector_bytes), np.uint8))]
        if len(self.owners) > 1 and (changed is None or changed.any()):
            found += self._compare_rows(
                np.ones(len(self._persons), bool) if changed is None else changed[self._persons]
            )
        persons = Pairs.joined([part.persons for part in found])
        vectors = np.concatenate([part.vectors for part in found])
        del found
        return of_best_rows(self.layout, persons, vectors)

    def pair_rows(self) -> list[Integers]:
        """Take only the first two steps. Returns the `Pairs.codes` of the two rows of each pair of equal tags."""
        is_sought = np.ones(len(self._persons), bool)
        found = [NO_PAIRS.codes()]
        self._pair_tags(is_sought, lambda pairs: found.append(self._rows_of(pairs).codes()))
        return found

    def pair_persons(self, groups: Integers, changed: Flags | None = None) -> list[Integers]:
        """Take only the first two steps, for all persons or the flagged ones. `groups` numbers each slot's group.

        Returns for each group the `Pairs.codes` of the two persons of each pair of equal tags.
        """
        found = [[NO_PAIRS.codes()] for _ in range(int(groups.max()) + 1)]

        def keep(pairs: EntryPairs) -> None:
            rows = self._rows_of(pairs)
            codes = Pairs(self._persons[rows.left], self._persons[rows.right]).codes()
            groups_of_pairs = groups[(pairs.codes[:, 0] % equal_tags.MOST_SLOTS).astype(np.intp)]
            for group, of_group in enumerate(found):
                of_group.append(codes[groups_of_pairs == group])

        if len(self.owners) > 1 and (changed is None or changed.any()):
            self._pair_tags(np.ones(len(self._persons), bool) if changed is None else changed[self._persons], keep)
        return [np.concatenate(of_group) for of_group in found]

    def _rows_of(self, pairs: EntryPairs) -> Pairs:
        codes = pairs.codes[:, 0]
        left = self._first_rows[pairs.left_batches] + equal_tags.left_rows(codes)
        right = self._first_rows[codes >> np.uint64(BATCH_AT)] + equal_tags.right_rows(codes)
        return Pairs(left, right)

    def working_gib(self) -> float:
        """An upper estimate of what the steps hold, beside the table that they make."""
        other_owners = len(self.owners) - 1
        batch_rows = min(self._batch_rows, max(len(owner.persons) for owner in self.owners))
        batch = _COPIES_OF_A_BATCH * other_owners * batch_rows * self.layout.row_bytes
        entries = len(self._persons) * len(self.layout.keys)
        partition = _BYTES_TO_MATCH_AN_ENTRY * other_owners * min(_PARTITION_ENTRIES, entries)
        two_spills = 2 * min(spill.MEMORY_BYTES, other_owners * len(self._persons) * self.layout.row_bytes)
        return (self._threads * max(batch, partition) + two_spills) / GIB

    def _compare_rows(self, is_sought: Flags) -> list[_Compared]:
        batches = range(len(self._batches))
        record_words = -(-(CODE_BYTES + self._body_bytes) // CODE_BYTES)
        with (
            closing(Spill(len(batches), 1, self.spill_folder)) as pairs,
            closing(Spill(len(batches), record_words, self.spill_folder)) as left_bodies,
        ):
            self._pair_tags(is_sought, lambda found: pairs.add(found.codes, found.left_batches))
            in_parallel(partial(self._fetch_left, pairs, record_words, left_bodies), batches, self._threads)
            pairs.close()
            compared = in_parallel(partial(self._compare_right, left_bodies), batches, self._threads)
        return [part for part in compared if part]

    def _pair_tags(self, is_sought: Flags, keep: Callable[[EntryPairs], None]) -> None:
        with closing(Spill(1 << self._partition_bits(is_sought), 2, self.spill_folder)) as partitions:
            partition = partial(self._partition, is_sought, self._bitmap(is_sought), partitions)
            in_parallel(partition, range(len(self._batches)), self._threads)
            self._match(partitions, keep)

    @property
    def _threads(self) -> int:
        return min(cores(), _MOST_THREADS)

    @property
    def _body_bytes(self) -> int:
        return self.layout.entry_bytes - TAG_BYTES

    @cached_property
    def _persons(self) -> Integers:
        """For each row of each owner in turn, its person's number in the sources."""
        firsts = np.cumsum([0, *(owner.person_count for owner in self.owners[:-1])], dtype=np.int32)
        return np.concatenate([owner.persons + first for owner, first in zip(self.owners, firsts, strict=True)])

    @cached_property
    def _batch_rows(self) -> int:
        """The rows in a batch.

        A row can be paired with one of every other owner, so batches shrink as owners are added.
        """
        rows = len(self._persons)
        for_two_owners = min(max(rows // _BATCHES, _FEWEST_BATCH_ROWS), equal_tags.MOST_BATCH_ROWS)
        fewest_that_codes_allow = rows // (equal_tags.MOST_BATCHES - len(self.owners)) + 1
        return max(for_two_owners // max(1, len(self.owners) - 1), fewest_that_codes_allow)

    @cached_property
    def _batches(self) -> list[_Batch]:
        batches = []
        first_row = 0
        for number, owner in enumerate(self.owners):
            for rows in spans(len(owner.persons), self._batch_rows):
                batches.append(_Batch(number, rows, first_row + rows.start))
            first_row += len(owner.persons)
        return batches

    @cached_property
    def _first_rows(self) -> Integers:
        """The first row of each batch, and the end of the last."""
        return np.array([*(batch.first_row for batch in self._batches), len(self._persons)])

    def _of_batch(self, values: Flags, number: int) -> Flags:
        return values[self._first_rows[number] : self._first_rows[number + 1]]

    def _partition_bits(self, is_sought: Flags) -> int:
        rows = len(is_sought)
        passing_rows = min(rows, int(np.count_nonzero(is_sought)) * len(self.owners) + rows // _BITS_PER_SOUGHT_TAG)
        return max(_FEWEST_PARTITION_BITS, (passing_rows * len(self.layout.keys) // _PARTITION_ENTRIES).bit_length())

    def _bitmap(self, is_sought: Flags) -> Bytes:
        """A bitmap that has the bit of every tag that a sought row holds."""
        if is_sought.all():
            return np.full(1, 0xFF, np.uint8)
        wanted_bytes = int(np.count_nonzero(is_sought)) * len(self.layout.keys) * _BITS_PER_SOUGHT_TAG // 8
        bitmap = np.zeros(min(1 << wanted_bytes.bit_length(), _LARGEST_BITMAP_BYTES), np.uint8)
        for number, batch in enumerate(self._batches):
            rows = batch.rows.start + np.flatnonzero(self._of_batch(is_sought, number))
            if len(rows):
                equal_tags.mark_tags(self.owners[batch.owner].heads(rows).reshape(-1), bitmap)
        return bitmap

    def _partition(self, is_sought: Flags, bitmap: Bytes, partitions: Spill, number: int) -> None:
        batch = self._batches[number]
        tags = self.owners[batch.owner].heads(np.arange(batch.rows.start, batch.rows.stop))
        entries = np.empty((tags.size, 2), np.uint64)
        count = equal_tags.list_entries(tags, number, self._of_batch(is_sought, number), bitmap, entries)
        other_bits = 8 * TAG_BYTES - (partitions.groups - 1).bit_length()
        partitions.add(entries[:count], (entries[:count, 0] >> np.uint64(other_bits)).view(np.int64))

    def _match(self, partitions: Spill, keep: Callable[[EntryPairs], None]) -> None:
        owners = np.array([batch.owner for batch in self._batches])
        if self.resources.scheduler:
            require("dask", "--scheduler")
            from pprl.schemes.match_keys.unit.dask_join import match_on_cluster

            match_on_cluster(self.resources.scheduler, self.resources.scheduler_tls, partitions, owners, keep)
            return

        def match_here(number: int) -> None:
            keep(pair_equal_tags(partitions.read(number), owners))

        in_parallel(match_here, range(partitions.groups), self._threads)

    def _read_bodies(self, number: int, rows: Integers) -> tuple[Bytes, Integers]:
        """The bodies of these rows of a batch, each once, and for each row of the batch its place among them."""
        batch = self._batches[number]
        is_needed = np.zeros(batch.rows.stop - batch.rows.start, bool)
        is_needed[rows] = True
        bodies = self.owners[batch.owner].bodies(batch.rows.start + np.flatnonzero(is_needed))
        return bodies.reshape(len(bodies), len(self.layout.keys), -1), np.cumsum(is_needed) - 1

    def _fetch_left(self, pairs: Spill, record_words: int, left_bodies: Spill, number: int) -> None:
        codes = ascending(pairs.read(number).reshape(-1))
        if not len(codes):
            return
        bodies, places = self._read_bodies(number, equal_tags.left_rows(codes))
        records = np.empty((len(codes), record_words), np.uint64)
        equal_tags.gather_left_bodies(codes, bodies, places, records.view(np.uint8))
        records[:, 0] = codes & np.uint64((1 << BATCH_AT) - 1) | np.uint64(number << BATCH_AT)
        lowest_codes = np.arange(left_bodies.groups, dtype=np.uint64) << np.uint64(BATCH_AT)
        left_bodies.add_grouped(records, np.append(np.searchsorted(codes, lowest_codes), len(codes)))

    def _compare_right(self, left_bodies: Spill, number: int) -> _Compared | None:
        records = left_bodies.read(number)
        if not len(records):
            return None
        starts = equal_tags.starts_of_row_pairs(records[:, 0])
        codes = records[starts, 0]
        right_rows = equal_tags.right_rows(codes)
        bodies, places = self._read_bodies(number, right_rows)
        vectors = np.empty((len(codes), self.layout.vector_bytes), np.uint8)
        bounds = np.append(starts, len(records))
        differences = np.empty(self._body_bytes, np.uint8)
        equal_tags.compare_bodies(
            records, records.view(np.uint8), bodies, places, bounds, self._body_plan, differences, vectors
        )
        left = self._first_rows[codes >> np.uint64(BATCH_AT)] + equal_tags.left_rows(codes)
        right = self._first_rows[number] + right_rows
        return _Compared(Pairs(self._persons[left], self._persons[right]), vectors)

    @cached_property
    def _body_plan(self) -> BodyPlan:
        return BodyPlan.of(self.layout)
