"""The store of filters: all owners' in one array, in an order that depends on the filters alone.

So the links do not depend on the order of the files or of their rows. Within an owner's stretch the filters stand in
the order of a hash, which makes any first few of them a random sample.

A record is one handle, and may have several filters. Searches and scorers work on the rows of filters. Everything
after them works on records, and two records score as their best two rows do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from pprl.core.arrays import Filters, Floats, Integers, in_parallel, jit_no_alloc, spans
from pprl.linkage.index import RecordIndex, SourcePair, SourceSlice, check_linkable
from pprl.linkage.pairs import Pairs
from pprl.schemes.filters.rows import ONE_EACH, FilterRows
from pprl.schemes.filters.unit.search.topk import BLOCK_WORDS

_SEARCHED_COPIES = 10
"""The copies of one filter that are searched for. Further copies would fill every list of best partners."""
_COPIED_AT_ONCE = 1 << 16
"""Filters move into the pool in batches, so that no second copy of a whole file is held."""
_COMPARED_AT_ONCE = 1 << 21
"""The pairs of rows in one batch, which take about 100 MB while their records' best are found."""
_EMPTY_DIGEST = 0


@dataclass(frozen=True)
class Source:
    """One owner's submission."""

    name: str
    filters: Filters
    duplicates: bool = False
    blocking_keys: Filters | None = None
    """Each filter's blocking keys, where the settings ask for any."""
    rows: FilterRows = ONE_EACH

    @property
    def records(self) -> int:
        return self.rows.record_count(self.filters)

    def digests(self) -> Integers:
        """A digest of all the filters of each record."""
        return self.rows.sums(digests_of(self.filters))

    def only(self, records: Integers) -> "Source":
        rows = self.rows.rows_of(records)
        keys = None if self.blocking_keys is None else self.blocking_keys[rows]
        return replace(self, filters=self.filters[rows], blocking_keys=keys, rows=self.rows.among(records))


@dataclass(frozen=True)
class FilterPool:
    index: RecordIndex
    filters: Filters
    """All owners' filters, padded to the kernel's whole blocks."""
    sources: Sequence[Source]
    rows: FilterRows = ONE_EACH

    @classmethod
    def of(cls, sources: Sequence[Source]) -> "FilterPool":
        row_counts = [len(source.filters) for source in sources]
        check_linkable(row_counts)
        filters = np.zeros((sum(row_counts), _padded_words(sources[0].filters)), np.uint64)
        digests = in_parallel(Source.digests, sources)

        def rank(number: int) -> tuple[int, int, str]:
            # The largest digest seldom changes in an update, so neither does this order.
            return int(digests[number].max(initial=0)), int(digests[number].sum()), sources[number].name

        order = sorted(range(len(sources)), key=rank)

        def starts(sizes: list[int]) -> dict[int, int]:
            return dict(zip(order, accumulate((sizes[number] for number in order), initial=0), strict=False))

        first_records = starts([source.records for source in sources])
        first_rows = starts(row_counts)

        def place(number: int) -> SourceSlice:
            source = sources[number]
            stretch = _arrange(source, number, digests[number], first_records[number])
            _copy_filters(source.filters, source.rows.rows_of(stretch.rows), filters[first_rows[number] :])
            return stretch

        slices = in_parallel(place, order)
        rows = ONE_EACH
        if any(source.rows.has_several for source in sources):
            counts = [sources[stretch.number].rows.counts(stretch.rows) for stretch in slices]
            rows = FilterRows.of_counts(np.concatenate(counts))
        return cls(RecordIndex(slices), filters, sources, rows)

    def searchable(self, source: SourceSlice, limit: int | None = None) -> Filters:
        """The filters of the searchable records, or of the first few."""
        return self.filters[self.searchable_rows(source, limit)]

    def searchable_rows(self, source: SourceSlice, limit: int | None = None) -> slice:
        return self.rows.span(source.searchable(limit))

    def blocking_keys(self, source: SourceSlice) -> Filters | None:
        """The blocking keys of the source's searchable filters, if its owner sent any."""
        given = self.sources[source.number]
        if given.blocking_keys is None:
            return None
        return given.blocking_keys[given.rows.rows_of(source.rows[: source.size])]

    def source_of_rows(self) -> Integers:
        """For each filter, the position of its source as given."""
        numbers = np.array([source.number for source in self.index.slices], np.uint8)
        return np.repeat(numbers, [len(self.sources[number].filters) for number in numbers])

    def has_several_rows(self, files: SourcePair) -> bool:
        """Whether any record of the two files has more than one filter."""
        return any(self.sources[number].rows.has_several for number in files.sources)

    def row_pairs(self, files: SourcePair) -> int:
        """How many pairs of filters an exhaustive search compares."""
        left = len(self.searchable(files.left))
        return left * (left - 1) // 2 if files.within_file else left * len(self.searchable(files.right))

    def records_of(self, rows: Pairs) -> Pairs:
        """The pairs of two different records to which these pairs of rows belong, each once."""
        if not self.rows.has_several:
            return rows
        pairs: Pairs = Pairs(self.rows.records_of(rows.left), self.rows.records_of(rows.right))
        return pairs[pairs.left != pairs.right].distinct()

    def best_rows(self, pairs: Pairs, score_rows: Callable[[Pairs], Floats]) -> Pairs:
        """For each pair of records, the row of each that score highest together."""
        if not (self.rows.has_several and len(pairs)):
            return pairs
        choices = self.rows.counts(pairs.left) * self.rows.counts(pairs.right)
        best: Pairs = Pairs(self.rows.first_rows(pairs.left), self.rows.first_rows(pairs.right))
        with_a_choice = np.flatnonzero(choices > 1)
        batch_of_pair = np.cumsum(choices[with_a_choice]) // _COMPARED_AT_ONCE
        for batch in np.split(with_a_choice, np.flatnonzero(np.diff(batch_of_pair)) + 1):
            rows = self._every_pair_of_rows(pairs[batch])
            chosen = rows[_first_highest(score_rows(rows), choices[batch])]
            best.left[batch] = chosen.left
            best.right[batch] = chosen.right
        return best

    def _every_pair_of_rows(self, pairs: Pairs) -> Pairs:
        right_of_left_row = np.repeat(pairs.right, self.rows.counts(pairs.left))
        left_rows = np.repeat(self.rows.rows_of(pairs.left), self.rows.counts(right_of_left_row))
        return Pairs(left_rows, self.rows.rows_of(right_of_left_row))


def _first_highest(scores: Floats, run_lengths: Integers) -> Integers:
    """The place of the highest score in each run."""
    run_starts = np.cumsum(run_lengths) - run_lengths
    highest = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, run_starts), run_lengths))
    return highest[np.searchsorted(highest, run_starts)]


def only_records(sources: Sequence[Source], records: Integers) -> list[Source]:
    """The sources with just these records, which are numbered through all sources and ascend."""
    starts = np.cumsum([0, *(source.records for source in sources)])
    parts = np.split(records, np.searchsorted(records, starts[1:-1]))
    return [source.only(part - start) for source, part, start in zip(sources, parts, starts, strict=False)]


def _padded_words(filters: Filters) -> int:
    """The width that the kernel needs for these filters."""
    words = int(filters.shape[1])
    return words + -words % BLOCK_WORDS


def _arrange(source: Source, number: int, digests: Integers, start: int) -> SourceSlice:
    """One owner's stretch of the pool: the searchable records, then the surplus copies, then the empty filters."""
    rows = np.argsort(digests, kind="stable").astype(np.int32)
    digests = digests[rows]
    places = np.arange(len(rows), dtype=np.int32)
    starts_a_run = np.r_[True, digests[1:] != digests[:-1]]
    first_copy = np.maximum.accumulate(np.where(starts_a_run, places, 0))

    empty = digests == _EMPTY_DIGEST
    surplus = (places - first_copy >= _SEARCHED_COPIES) & ~empty
    searched = ~(empty | surplus)
    size = int(searched.sum())

    place_among_searched = np.cumsum(searched) - 1
    originals = start + place_among_searched[first_copy[surplus]]
    copies = start + size + np.arange(len(originals))
    return SourceSlice(
        name=source.name,
        duplicates=source.duplicates,
        number=number,
        start=start,
        size=size,
        rows=np.concatenate([rows[searched], rows[surplus], rows[empty]]),
        copies=Pairs(originals.astype(np.int32), copies.astype(np.int32)),
        empty=int(empty.sum()),
    )


def _copy_filters(filters: Filters, rows: Integers, target: Filters) -> None:
    for span in spans(len(rows), _COPIED_AT_ONCE):
        target[span, : filters.shape[1]] = filters.take(rows[span], axis=0)


def digests_of(filters: Filters) -> Integers:
    """A well-mixed number for each filter, zero for an empty one. It orders and groups, and protects nothing."""
    digests = np.zeros(len(filters), np.uint64)
    _digest_rows(np.asarray(filters), digests)
    return digests


@jit_no_alloc
def _digest_rows(filters: Filters, digests: Integers) -> None:
    # Multiply by 2 ** 64 over the golden ratio, and fold the high bits down. Stored results hold these digests.
    for row in range(len(filters)):
        digest = np.uint64(0)
        for word in range(filters.shape[1]):
            digest = (digest ^ filters[row, word]) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(29)
        digests[row] = digest
