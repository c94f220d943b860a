"""Dummy records, which hide from the unit how many people an owner has. They have no local ID and no payload."""

from dataclasses import dataclass

import polars as pl

from pprl.core.errors import InputError, LimitError
from pprl.core.wording import Control, Message
from pprl.schemes.owner.keys import Keys

DUMMY = "\tdummy"
"""The column that says whose each row of dummies is. Dummies count from zero. No field can have this name."""

# Dummies are modelled on the real records. From fewer of those, or in greater number, they would stand out.
_MIN_REAL_RECORDS = 100
_MAX_PADDING_FACTOR = 10


@dataclass(frozen=True, repr=False)
class Padding:
    total: int = 0
    """The number of handles to pad to, or zero."""
    earlier: pl.DataFrame | None = None
    """The dummies of the last submission, as its `Draft` had them. None if its ledger is lost."""
    may_be_new: bool = True
    """Whether the owner has accepted dummies that differ from those at the unit, or the unit has none."""
    has_opt_outs: bool = False
    lasting_keys: Keys | None = None
    """The keys from the owner's first card. A dummy whose number of rows changed with a new card would stand out."""

    def count_dummies(self, file_name: str, real_records: int) -> int:
        """How many dummies it takes to reach the total."""
        if not self.total or self.total == real_records:
            return 0
        if self.total < real_records:
            remedy = Message("Raise --pad-to, or give 0.", "Raise that number, or type 0.", Control.PAD_TO)
            raise InputError(f"{file_name} has more people than the {self.total:,} to pad to. " + remedy)
        if real_records < _MIN_REAL_RECORDS or self.total > _MAX_PADDING_FACTOR * real_records:
            remedy = Message("Change --pad-to, or give 0 for none.", "Change that number, or type 0.", Control.PAD_TO)
            raise LimitError(
                f"Padding needs {_MIN_REAL_RECORDS} real people in {file_name}, and goes to at most "
                f"{_MAX_PADDING_FACTOR} times as many. Otherwise the dummy records would stand out. " + remedy
            )
        return self.total - real_records
