"""Send the unit the rows of a submission that it lacks, and name the handles that have gone."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from owner_agent import ledger
from owner_agent.locking import locked
from owner_agent.reading.extract_copy import ExtractCopy
from owner_agent.submitting.confirming import confirmation_of
from owner_agent.submitting.held import Held
from owner_agent.submitting.opted_out_names import remember_names
from owner_agent.submitting.padding import save_total
from owner_agent.submitting.parting import parting_of
from owner_agent.submitting.rows import Submission, earlier_listing
from pprl.agreement.transfer.listing import NO_MARKS, Marks, handle_numbers
from pprl.agreement.transfer.submission import SubmissionUpload, Trailer
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import cores
from pprl.core.errors import DamagedError, NotReadyError
from pprl.core.handles import ABSENT, Handles, find_handles
from pprl.core.row_blocks import RowParts

_MOST_BLOCKS_AHEAD = 4  # each takes some 35 MB to make, and one connection carries no more than so many cores make


@dataclass(frozen=True)
class Sent:
    submission: Submission
    rows: int
    removed: int
    """How many handles the upload took away."""
    size: int
    """The bytes of the upload."""
    is_update: bool
    is_parcel: bool

    def describe(self) -> str:
        records = self.submission.records
        if self.is_update:
            words = f"Sent {self.rows:,} row(s), and removed {self.removed:,} record(s)."
        else:
            words = f"{'Packed' if self.is_parcel else 'Sent'} all {records:,} records, in {self.rows:,} rows."
        if self.submission.dummies:
            words += f" {self.submission.dummies:,} of all {records:,} are dummies."
        return words


def send_submission(
    held: Held,
    submission: Submission,
    advance: Callable[[float], None],
    copy: ExtractCopy | None = None,
    *,
    needs_no_release: bool = False,
) -> Sent:
    """Send the submission.

    The ledger is saved first, so that no crash leaves the unit with records that the owner cannot place.

    `copy` is that of the extract. A submission that was made from the ledger has none, and carries the last one on.
    """
    transport = held.transport
    member = transport.member
    digest = submission.header.digest
    earlier = earlier_listing(held, submission)
    effects = wire.SubmissionHeader(needs_no_release=needs_no_release, confirmation=confirmation_of(member, digest))
    effects.MergeFrom(parting_of(held, submission.ledger))

    def send(base: bytes, marks: Marks) -> Sent:
        upload = _upload(submission, base, marks, earlier)
        header = upload.header()
        header.MergeFrom(effects)
        transport.send(header, upload, advance)
        rows, removed = len(upload.trailer.listing), len(upload.trailer.removed)
        return Sent(submission, rows, removed, upload.size, is_update=bool(base), is_parcel=not transport.is_live)

    with locked(member):
        remember_names(member, [rows for rows in (held.ledger, held.latest_ledger) if rows is not None])
        save_total(member, submission.pad_to)
        ledger.save(member, digest, submission.ledger)
        if copy := copy or _carried_copy(held, submission):
            copy.save(member, digest)
        sent = None
        if held.base:
            with suppress(DamagedError, NotReadyError):  # the unit has found its rows damaged, or has others by now
                sent = send(held.base, held.marks)
        sent = sent or send(b"", NO_MARKS)
        ledger.mark_latest(member, digest)
        if transport.is_live:
            ledger.delete_others(member, digest)
    return sent


def _carried_copy(held: Held, submission: Submission) -> ExtractCopy | None:
    """The latest copy without the people who have left, if it is that of the submission which they have left."""
    if held.ledger is None or held.ledger is not held.latest_ledger:
        return None
    with suppress(DamagedError):
        earlier_ids = held.ledger["id"].drop_nulls()
        left = earlier_ids.filter(~earlier_ids.is_in(submission.ledger["id"].implode()))
        return ExtractCopy.latest(held.transport.member).without(left.str.strip_chars())
    return None


def _upload(submission: Submission, base: bytes, held: Marks, earlier: np.ndarray) -> SubmissionUpload:
    marks = Marks.of(submission.listing)
    is_lacking = ~marks.are_among(held)[handle_numbers(submission.listing["handle"])]
    removed = Handles(held.handles[find_handles(marks.handles, held.handles) == ABSENT])
    listing = submission.listing if is_lacking.all() else submission.listing[is_lacking]  # a copy takes 120 bytes a row
    trailer = Trailer(removed, listing, earlier, submission.draft.sample)
    ahead = _MadeAhead(submission.draft.maker(submission.draft_rows[is_lacking]), len(trailer.listing))
    return SubmissionUpload(submission.shape, submission.header, base, trailer, ahead.rows_of)


@dataclass(frozen=True, repr=False)
class _MadeAhead:
    """A maker of rows that works ahead: while the caller sends one span of rows, other cores make the next."""

    make: Callable[[slice], RowParts]
    rows: int
    _begun: dict[tuple[int, int], Future[RowParts]] = field(default_factory=dict)

    def rows_of(self, span: slice) -> RowParts:
        begun = self._begun.pop((span.start, span.stop), None)
        rows = begun.result() if begun else self.make(span)
        length = span.stop - span.start
        pool = ThreadPoolExecutor(_MOST_BLOCKS_AHEAD)
        for start in range(span.stop, self.rows, length)[: min(cores(), _MOST_BLOCKS_AHEAD)]:
            stop = min(start + length, self.rows)
            if (start, stop) not in self._begun:
                self._begun[start, stop] = pool.submit(self.make, slice(start, stop))
        pool.shutdown(wait=False)  # each thread ends with its run, even if the upload breaks off
        return rows
