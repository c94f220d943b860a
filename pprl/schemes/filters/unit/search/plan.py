"""How the kernel searches two files. A run searches as the run before it did, so that no links flicker."""

from dataclasses import dataclass

from pprl.schemes.filters.unit.search.lsh_tables import LshTables


@dataclass(frozen=True)
class SearchPlan:
    tables: LshTables | None = None
    """None to compare every pair."""
    floor: float = 0
    """No pair under this Dice value is listed."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of tables, and of bits in each."""
        if self.tables is None:
            return 0, 0
        return self.tables.positions.shape[0], self.tables.positions.shape[1]


EVERY_PAIR = SearchPlan()

# How many best partners each record lists.
PARTNERS = 10
"""The best by Dice need not be the best by score, and the runners-up show how non-matches score."""
PARTNERS_IN_LSH = 4
"""Buckets have dropped most strangers already, and the lists of large files take memory."""
PARTNERS_WITH_DUPLICATES = 20
"""A record may have many matches."""
LONGER_LISTS = 2
"""Where records have several filters, lists are this many times as long, to reach past one record's filters."""

ALWAYS_EXHAUSTIVE = 2_000_000_000
"""The kernel compares this many pairs in about a second, so nothing is gained by blocking them."""
