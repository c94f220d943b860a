"""A fixed table of pairs, for a matcher that cannot compare any two records that it likes."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.linkage.numbering import ABSENT
from pprl.linkage.pairs import Pairs


@dataclass(frozen=True)
class PairTable:
    """Finds a pair's row, whichever of its records is on the left."""

    codes: Integers
    """The code of each pair in the table, in ascending order."""
    rows: Integers

    @classmethod
    def of(cls, pairs: Pairs) -> "PairTable":
        codes = pairs.ordered().codes()
        rows = np.argsort(codes).astype(np.int32)
        return cls(codes[rows], rows)

    def rows_of(self, pairs: Pairs) -> Integers:
        """The row of each pair, or `ABSENT` for a pair that is not in the table."""
        rows = np.full(len(pairs), ABSENT, np.int32)
        if not len(self.codes):
            return rows
        wanted = pairs.ordered().codes()
        order = np.argsort(wanted)  # searching in order stays in the cache
        wanted = wanted[order]
        places = np.searchsorted(self.codes, wanted).clip(max=len(self.codes) - 1)
        found = self.codes[places] == wanted
        rows[order[found]] = self.rows[places[found]]
        return rows


@dataclass(frozen=True)
class ScoreTable:
    """Scores by looking them up. A pair that is not in the table was never compared, and gets NaN."""

    table: PairTable
    scores: Floats

    def __call__(self, pairs: Pairs) -> Floats:
        rows = self.table.rows_of(pairs)
        found = rows != ABSENT
        scores = np.full(len(pairs), np.nan, np.float32)
        scores[found] = self.scores[rows[found]]
        return scores
