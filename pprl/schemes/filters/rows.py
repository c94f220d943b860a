"""The rows of filters that belong to each record. A person with several names or addresses has a row for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pprl.core.arrays import Filters, Integers

MOST_FILTERS = 16
"""The most filters of one record.

Two records are compared in every pair of their filters, so the work grows with the square of this.
"""


@dataclass(frozen=True)
class FilterRows:
    """The rows of each record. A record's rows follow one another, and every record has at least one."""

    starts: Integers | None = None
    """Each record's first row, and last the number of rows. None where each record has one row, as is usual."""

    @classmethod
    def of_counts(cls, counts: Integers) -> "FilterRows":
        if counts.max(initial=1) == 1:
            return ONE_EACH
        return cls(np.r_[0, np.cumsum(counts)].astype(np.int32))

    @property
    def has_several(self) -> bool:
        return self.starts is not None

    def record_count(self, filters: Filters) -> int:
        return len(filters) if self.starts is None else len(self.starts) - 1

    def counts(self, records: Integers) -> Integers:
        if self.starts is None:
            return np.ones(len(records), np.int32)
        return np.asarray(self.starts[records + 1] - self.starts[records])

    def first_rows(self, records: Integers) -> Integers:
        return records if self.starts is None else np.asarray(self.starts[records])

    def span(self, records: slice) -> slice:
        if self.starts is None:
            return records
        return slice(int(self.starts[records.start]), int(self.starts[records.stop]))

    def rows_of(self, records: Integers) -> Integers:
        """All rows of the first of these records, then all of the second, and so on."""
        if self.starts is None:
            return records
        counts = self.counts(records)
        first_places = np.cumsum(counts) - counts
        return np.asarray(np.repeat(self.starts[records] - first_places, counts) + np.arange(counts.sum()), np.int32)

    def among(self, records: Integers) -> "FilterRows":
        """The grouping of an array that holds just these records' rows, in the order of `rows_of`."""
        return self if self.starts is None else FilterRows.of_counts(self.counts(records))

    def records_of(self, rows: Integers) -> Integers:
        return rows if self.starts is None else np.asarray(self._record_of_row[rows])

    def sums(self, values: Integers) -> Integers:
        """The sum for each record, given a value for each row. Unsigned sums wrap round."""
        return values if self.starts is None else np.add.reduceat(values, self.starts[:-1])

    @cached_property
    def _record_of_row(self) -> Integers:
        counts = np.diff(np.asarray(self.starts))
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


ONE_EACH = FilterRows()
