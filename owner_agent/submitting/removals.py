"""Stop a submission that would remove many people, since that is nearly always a mistake in the extract."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from owner_agent.reading.checked import Checked
from owner_agent.reading.opt_out_file import is_among
from owner_agent.submitting.held import Held
from pprl.core.errors import InputError
from pprl.core.wording import Control, Message
from pprl.schemes.owner.handles import derive_handles, dummy_handles
from pprl.schemes.owner.keys import Keys

# A register loses a few people from one extract to the next. Both limits must be passed.
_MOST_SHARE = 0.05
_FEWEST_TO_STOP = 20
_SHARE_EXPLAINED = 0.5
"""A cause is named if it accounts for more than this share of the IDs that would go."""
_LONGEST_AFFIX = 12
"""A longer prefix or suffix is not looked for."""

_PARTIAL_FILE = "The file may be only a part of the extract, such as one day's changes."
_OTHER_IDS = "The file may have its IDs from another column, with a prefix, or without their leading zeros."


@dataclass(frozen=True)
class Removals:
    submitted: int
    """How many local IDs the last submission has."""
    leaving: int
    """How many of those the extract lacks, without the people on the opt-out list."""
    likely_cause: str = ""

    @classmethod
    def of(cls, held: Held, checked: Checked) -> "Removals":
        """Count the IDs that this extract would remove. Without a ledger, the unit's handles show how many would go."""
        ids = checked.extract.persons().ids
        opt_outs = checked.intake.opt_outs
        if held.ledger is None:
            return cls._by_handles(held, ids, opt_outs, held.owner_keys)
        submitted = _submitted_ids(held)
        ids = ids.str.strip_chars()
        leaving = _leaving(submitted, ids, opt_outs)
        removals = cls(len(submitted), len(leaving))
        if not removals.are_many:
            return removals
        return cls(len(submitted), len(leaving), _likely_cause(leaving, arriving=_without(ids, submitted)))

    @classmethod
    def _by_handles(cls, held: Held, ids: pl.Series, opt_outs: pl.Series, owner_keys: Keys) -> "Removals":
        handles = held.marks.handles
        if not len(handles):
            return cls(0, 0)
        dummies = dummy_handles(owner_keys, pl.int_range(len(handles), eager=True))
        submitted = np.setdiff1d(handles, dummies)
        present = derive_handles(owner_keys, ids)
        leaving = np.setdiff1d(submitted, np.concatenate([present, derive_handles(owner_keys, opt_outs)]))
        are_replaced = len(np.setdiff1d(present, submitted)) > _SHARE_EXPLAINED * len(leaving)
        return cls(len(submitted), len(leaving), _OTHER_IDS if are_replaced else _PARTIAL_FILE)

    @property
    def are_many(self) -> bool:
        return self.leaving >= _FEWEST_TO_STOP and self.leaving > _MOST_SHARE * self.submitted

    def describe(self) -> str:
        share = self.leaving / max(self.submitted, 1)
        words = f"This would remove {self.leaving:,} of the {self.submitted:,} IDs that you submitted ({share:.0%})."
        return f"{words} {self.likely_cause}" if self.are_many else words

    def enforce(self, *, confirmed: bool) -> None:
        if self.are_many and not confirmed:
            remedy = Message("add --confirm-removals.", "confirm the removals.", Control.CONFIRM_REMOVALS)
            raise InputError(f"Nothing was sent. {self.describe()} If the file is right, " + remedy)


def leaving_ids(held: Held, checked: Checked) -> pl.Series:
    """The local IDs that `Removals` counts, for the owner's own eyes. Without a ledger none can be named."""
    ids = checked.extract.persons().ids.str.strip_chars()
    return _leaving(_submitted_ids(held), ids, checked.intake.opt_outs).sort()


def _submitted_ids(held: Held) -> pl.Series:
    if held.ledger is None:
        return pl.Series("id", dtype=pl.String)
    ids = held.ledger["id"].drop_nulls().str.strip_chars()
    return ids.filter(ids.hash().is_first_distinct())


def _leaving(submitted: pl.Series, ids: pl.Series, opt_outs: pl.Series) -> pl.Series:
    lacking = _without(submitted, ids)
    return lacking.filter(~is_among(lacking, opt_outs))


def _without(ids: pl.Series, others: pl.Series) -> pl.Series:
    """The IDs that are not among the others. Hashes of 64 bits are quicker to compare, and good enough for a count."""
    return ids.filter(~ids.hash().is_in(others.hash().implode()))


def _likely_cause(leaving: pl.Series, arriving: pl.Series) -> str:
    """A sentence on why so many IDs would go. It holds no ID, and so not the prefix either."""

    def explains(old_forms: pl.Series, new_forms: pl.Series) -> bool:
        return old_forms.is_in(new_forms.implode()).sum() > _SHARE_EXPLAINED * len(leaving)

    if len(arriving) <= _SHARE_EXPLAINED * len(leaving):
        return _PARTIAL_FILE
    if explains(leaving.str.strip_chars_start("0"), arriving):
        return "The file has most of those IDs without their leading zeros, which a spreadsheet may have dropped."
    if explains(leaving, arriving.str.strip_chars_start("0")):
        return "The file has most of those IDs with leading zeros, which the last extract lacked."
    if explains(leaving.str.to_lowercase(), arriving.str.to_lowercase()):
        return "The file has most of those IDs in another letter case."
    for length in range(1, _LONGEST_AFFIX + 1):
        if explains(leaving, arriving.str.slice(length)):
            return "The file has most of those IDs with a prefix."
        if explains(leaving.str.slice(length), arriving):
            return "The file has most of those IDs without their prefix."
        if explains(leaving, arriving.str.head(-length)):
            return "The file has most of those IDs with a suffix."
    return _OTHER_IDS
