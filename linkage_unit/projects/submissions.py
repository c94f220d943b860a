"""Take in a submission, whole or as changes to the one before. One that is wrong changes nothing."""

import os
import secrets
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

from linkage_unit.projects.catalogue import Catalogue
from linkage_unit.projects.lifecycle import check_access, note_parcel, secret_tag
from linkage_unit.projects.releases import carry_over
from linkage_unit.runs.decisions import move_decisions
from linkage_unit.runs.following import by_handle, keep_earlier_listing, people_at_last_sight
from linkage_unit.runs.lifecycle import queue_run
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.models import Project, Run, State, Submission
from linkage_unit.storage.segments import SUFFIX, Segments
from linkage_unit.storage.store import Store, find_project
from linkage_unit.storage.submitted import REMOVED
from pprl.agreement.transfer.listing import NO_MARKS, TRAIL_KEY_ID_BYTES, Marks, handle_numbers
from pprl.agreement.transfer.submission import Trailer, split_sample, submission_digest
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import in_parallel, spans
from pprl.core.errors import BusyError, DamagedError, InputError, LimitError, NotReadyError
from pprl.core.handles import HANDLE_BYTES
from pprl.core.row_blocks import ROWS_PER_BLOCK
from pprl.core.wording import Message

_SEGMENT_NAME_BYTES = 16
_MOST_ERASED_PER_KEPT_ROW = 1
"""Erased rows keep their room on disk. Beyond this, the owner is asked for a whole upload, which frees it."""


def held_marks(store: Store, project: Project, owner: str) -> tuple[bytes, Marks]:
    """The digest of the owner's submission, and its marks. The digest is empty if the next upload must be whole."""
    submission = project.submission(owner)
    if submission is None:
        return b"", NO_MARKS
    stored = store.stored(project, submission)
    marks = NO_MARKS
    with suppress(DamagedError):
        marks = stored.marks()
        erased_rows = len(stored.index) - len(stored.kept_rows)
        if submission.trail_key_id and erased_rows <= _MOST_ERASED_PER_KEPT_ROW * len(stored.kept_rows):
            return bytes.fromhex(submission.digest), marks
    return b"", marks


def is_wanted(store: Store, project: Project, owner: str, header: wire.SubmissionHeader) -> bool:
    """Refuse what a header shows to be wrong.

    Returns False if the unit already holds this very submission, undamaged.
    """
    _check_header(store, project, header)
    present = project.submission(owner)
    if present and present.digest == header.digest.hex():
        try:
            _check_sound(store, project, present, every_row=True)
        except DamagedError:
            if header.base:
                raise
            return True
        return bool(header.parted or header.any_may_have_parted)  # IDs with equal values can part and change no row
    if header.base:
        # Reading every row is too slow for each update, but a damaged one may be why the last run failed.
        has_failed = project.present_run is not None and project.present_run.state == State.FAILED
        _check_sound(store, project, _base_of(project, owner, header), every_row=has_failed)
    return True


def accept(
    store: Store,
    project: Project,
    owner: str,
    header: wire.SubmissionHeader,
    upload: Path,
    parcel_written: int | None = None,
) -> None:
    """Make a whole upload, whose header passed `is_wanted`, the newest segment. Queue a run if all have submitted."""
    trailer = _checked_trailer(project, header, upload)
    catalogue = Catalogue.of(store.stored(project, _base_of(project, owner, header))) if header.base else Catalogue()
    segment_name = secrets.token_hex(_SEGMENT_NAME_BYTES)
    catalogue = catalogue.updated(trailer, segment_name)
    marks = Marks.of(catalogue.listing)
    if len(marks.handles) != header.records or submission_digest(header.epoch, marks, trailer.sample) != header.digest:
        raise InputError(f"The header counts {header.records:,} records, but the content holds others.")
    _check_rows_limit(store, len(catalogue.listing))

    with upload.open("r+b") as stream:
        stream.truncate(project.side.shape.size(header.rows))  # handles are kept only where they can be erased
        os.fsync(stream.fileno())
    parts = marks._asdict() | {"listing": catalogue.listing, "index": catalogue.index, "sample": trailer.sample}
    with store.scratch() as scratch:
        in_parallel(lambda name: blobs.put(scratch / name, [parts[name]]), parts)
        with store.transaction() as session:
            project = find_project(session, project.fingerprint)  # it may have changed during the upload
            note_parcel(project, owner, parcel_written)
            check_access(project, owner)
            _check_encoding(project, header)
            if header.base:
                _base_of(project, owner, header)
            keep_earlier_listing(store, project, owner, header.trail_key_id, trailer.earlier_listing)
            sight = (header.trail_key_id, trailer, catalogue.listing)
            follow = cache(partial(people_at_last_sight, store, project, owner, *sight))
            move_decisions(session, project, owner, lambda: follow() or by_handle(marks.handles))
            if earlier := project.submission(owner):
                earlier.releases = carry_over(store, project, earlier, header, marks.handles, follow)
            submission = _register(project, owner, header, catalogue)
            submission.unerased = bool((catalogue.index == REMOVED).any())
            folder = store.stored(project, submission).folder
            if header.rows:
                folder.mkdir(parents=True, exist_ok=True)
                upload.replace(folder / f"{segment_name}.{SUFFIX}")
            for name in parts:
                blobs.move(scratch / name, store.submitted(submission, name))
            counts = f"{header.records:,} records: {header.rows:,} rows sent, {header.removed:,} records removed"
            details = f"{counts}; epoch {project.epoch}; digest {submission.digest}"
            audit_log.record(session, owner, "submit", project.name, details)
    store.sweep(project.fingerprint)


def _check_header(store: Store, project: Project, header: wire.SubmissionHeader) -> None:
    store.settings.limits.check_upload_size(header.upload.size)
    _check_rows_limit(store, max(header.records, header.rows, header.removed, header.earlier_rows))
    if not header.records or len(header.trail_key_id) != TRAIL_KEY_ID_BYTES:
        raise InputError("A submission starts with a header that counts at least one record, and names a trail key.")
    if len(header.parted) % HANDLE_BYTES:
        raise InputError(f"Each handle that has parted takes {HANDLE_BYTES} bytes.")
    _check_encoding(project, header)
    shape = project.side.shape
    if header.upload.size != shape.size(header.rows) + Trailer.size(header):
        raise InputError(f"The upload does not fit its header: this project's rows have {shape.row_bytes:,} bytes.")


def _check_rows_limit(store: Store, rows: int) -> None:
    most = store.settings.limits.records
    if rows > most:
        raise LimitError(
            f"This unit takes at most {most:,} rows of one owner. Its operator can raise `records` in unit.toml."
        )


def _check_encoding(project: Project, header: wire.SubmissionHeader) -> None:
    tag = secret_tag(project)
    if tag is None:
        raise NotReadyError("The owners have no secret yet. Call SettleDeal first.")
    if header.epoch != project.epoch:
        raise NotReadyError(
            f"That was made for epoch {header.epoch}, but the project is in epoch {project.epoch}. "
            + Message(
                "Submit again, or without a network path first import a new parcel from the unit.",
                "Encode the file again.",
            )
        )
    if header.tag != tag:
        raise InputError("The rows were not encoded under this project's secret. Submit again.")


def _base_of(project: Project, owner: str, header: wire.SubmissionHeader) -> Submission:
    present = project.submission(owner)
    if not present or present.digest != header.base.hex() or not present.trail_key_id:
        raise NotReadyError("These are changes to a submission that the unit does not hold. Submit the whole file.")
    return present


def _check_sound(store: Store, project: Project, submission: Submission, *, every_row: bool) -> None:
    stored = store.stored(project, submission)
    stored.check_sizes()
    if every_row:
        stored.check_all()


def _checked_trailer(project: Project, header: wire.SubmissionHeader, upload: Path) -> Trailer:
    """Check the whole upload, and read what follows its rows."""
    side = project.side
    content = np.fromfile(upload, np.uint8, Trailer.size(header), offset=side.shape.size(header.rows))
    trailer = Trailer.parse(header, content)
    segment = Segments(side.shape, {upload: header.rows})
    rows = np.arange(header.rows)
    try:
        segment.check(rows)
        is_intact = trailer.upload_digest(header.digest, header.base) == header.upload.digest
    except DamagedError:
        is_intact = False
    if not is_intact:
        cause = "The upload does not have its checksums and its header's digest."
        # The fault may lie in the part that was kept from an earlier try, so another can succeed.
        raise BusyError(f"{cause} Send it from the start.") if header.upload.offset else InputError(cause)

    listed = [listing["handle"] for listing in (trailer.listing, trailer.earlier_listing)]
    if (trailer.removed[1:] <= trailer.removed[:-1]).any() or any((each[1:] < each[:-1]).any() for each in listed):
        raise InputError("Handles must be in ascending order, and those to remove must be distinct.")
    heads = (segment.heads(rows[span]) for span in spans(len(rows), ROWS_PER_BLOCK))
    sample, _ = split_sample(trailer.sample, header.records if project.manifest.encoding.validation_field else 0)
    side.check_upload(heads, int(np.bincount(handle_numbers(trailer.listing["handle"])).max(initial=0)), sample)
    return trailer


def _register(project: Project, owner: str, header: wire.SubmissionHeader, catalogue: Catalogue) -> Submission:
    """Make this the owner's present submission, and queue the run that it calls for."""
    submission = project.submission(owner)
    if submission is None:
        submission = Submission(project=project.fingerprint, owner=owner, releases={})
        project.submissions.append(submission)
    submission.segments = [list(segment) for segment in catalogue.segments]
    if submission.digest != header.digest.hex():
        submission.digest = header.digest.hex()
        submission.records = header.records
        submission.trail_key_id = header.trail_key_id
        if header.parted or header.any_may_have_parted:  # a link of an earlier run may rest on the IDs that went
            project.first_served_run = project.last_run_number + 1
        queue_run(project)
    elif project.awaited_turns or (project.present_run and project.present_run.state == State.FAILED):
        queue_run(project, Run(repeats=True))  # the same records again mend a damaged file
    return submission
