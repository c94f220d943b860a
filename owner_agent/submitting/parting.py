"""Find the handles that stood for several of an owner's duplicates which a new submission no longer has together.

A handle's payload is that of all its IDs under one payload key. If one of them opts out or turns out to be another
person, that payload must not stay with the rest. Only the owner can tell, since the unit sees no local ID.
"""

import numpy as np
import polars as pl

from owner_agent import ledger
from owner_agent.submitting.held import Held
from pprl.agreement.transfer.constants import CHUNK_BYTES
from pprl.agreement.wire import linkage_pb2 as wire


def parting_of(held: Held, present: pl.DataFrame) -> wire.SubmissionHeader:
    """The header's fields that name the parted handles, for the submission with the `present` ledger."""
    if not held.transport.member.terms.duplicates or not held.has_submitted:
        return wire.SubmissionHeader()
    if held.ledger is None:
        return wire.SubmissionHeader(any_may_have_parted=True)
    # A parcel may or may not have brought the unit the latest submission.
    ledgers = [held.ledger] if held.transport.is_live else [held.ledger, held.latest_ledger]
    parted = np.concatenate([_parted(earlier, present) for earlier in ledgers if earlier is not None]).tobytes()
    if len(parted) > CHUNK_BYTES:
        return wire.SubmissionHeader(any_may_have_parted=True)
    return wire.SubmissionHeader(parted=parted)


def _parted(earlier: pl.DataFrame, present: pl.DataFrame) -> np.ndarray:
    groups = ledger.one_row_for_each_id(earlier.select("id", "place", *ledger.HANDLE_COLUMNS))
    groups = groups.filter(pl.col("place").is_duplicated())
    places = ledger.one_row_for_each_id(present.select("id", now="place"))
    fates = groups.join(places, on="id", how="left").group_by(ledger.HANDLE_COLUMNS).agg(pl.col("now").n_unique())
    return ledger.handles_of(fates.filter(pl.col("now") > 1))
