"""A person's filters: one for each distinct row. Neither their choice nor their order depends on the file's order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Filters, Integers, ranks
from pprl.core.columns import DictionaryColumn
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.filters.rows import MOST_FILTERS, ONE_EACH, FilterRows
from pprl.schemes.filters.unit.pool import digests_of


@dataclass(frozen=True, repr=False)
class PersonFilters:
    filters: Filters
    rows: FilterRows
    """The rows of `filters` that belong to each person."""
    made_from: Integers
    """For each filter, a row of the columns that gives it."""
    cut_short: int = 0
    """The number of persons who have more distinct rows than filters."""

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        columns: Mapping[str, DictionaryColumn],
        person_of_row: Integers,
        order: Integers,
        advance: Callable[[float], None],
    ) -> "PersonFilters":
        """Encode each person's rows. The persons come in the given `order`, and each has at least one row."""
        if len(order) == len(person_of_row):
            return cls(encoder.encode(columns, order, advance), ONE_EACH, order)
        filters = encoder.encode(columns, None, advance)
        persons = ranks(order)[person_of_row]
        digests = digests_of(filters)
        distinct, repeats = _distinct_rows(persons, digests)

        is_empty = digests[distinct] == 0
        commonest_first = np.lexsort([-repeats, is_empty, persons[distinct]])
        counts = np.bincount(persons[distinct])
        nth = ranks(commonest_first) - (np.cumsum(counts) - counts)[persons[distinct]]
        kept = distinct[(nth == 0) | ((nth < MOST_FILTERS) & ~is_empty)]

        cut_short = np.count_nonzero((nth == MOST_FILTERS) & ~is_empty)
        return cls(filters[kept], FilterRows.of_counts(np.bincount(persons[kept])), kept, int(cut_short))

    def notes(self, name: str) -> list[str]:
        if not self.cut_short:
            return []
        return [
            f"{name}: {self.cut_short:,} ID(s) have over {MOST_FILTERS} different rows, and are matched on their "
            f"{MOST_FILTERS} commonest. Check that each is one person."
        ]


def _distinct_rows(persons: Integers, digests: Integers) -> tuple[Integers, Integers]:
    """A row for each person and digest, in the order of these two, and how many rows each stands for."""
    order = np.lexsort([digests, persons])
    starts_a_run = np.r_[True, (np.diff(persons[order]) != 0) | (np.diff(digests[order]) != 0)]
    run_starts = np.flatnonzero(starts_a_run)
    return order[run_starts], np.diff(run_starts, append=len(order))
