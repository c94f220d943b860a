"""Take in submissions and releases. A stream that is cut off or wrong changes nothing."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from linkage_unit.models import Project, Submission
from linkage_unit.projects import queue_run
from linkage_unit.store import Store, find_project
from pprl.arrays import words_for
from pprl.errors import DeniedError, InputError, LimitError, NotReadyError
from pprl.files import replacing
from pprl.protocol.deal import Deal
from pprl.protocol.sealed import file_digest
from pprl.protocol.sizes import HANDLE_BYTES, KEY_BYTES, SubmissionDigest
from pprl.protocol.wire import linkage_pb2 as wire

MAX_RECORDS = 500_000_000
MAX_SEALED_BYTES = 1 << 40


def submit(store: Store, project: Project, owner: str, parts: Iterator[wire.SubmitRequest]) -> None:
    header = next(parts, wire.SubmitRequest()).header
    _check_header(project, header)
    with _arrivals(store) as arrived:
        with (
            replacing(arrived / "handles", private=True) as handles,
            replacing(arrived / "filters", private=True) as filters,
        ):
            for records in _checked_records(header, parts):
                handles.write(records.handles)
                filters.write(records.filters)
        with store.transaction() as session:
            project = find_project(session, project.fingerprint)
            submission = project.submission(owner)
            if submission is None:
                project.submissions.append(submission := Submission(project=project.fingerprint, owner=owner))
            if submission.digest != header.digest.hex():
                submission.digest, submission.records, submission.release = header.digest.hex(), header.records, None
                queue_run(project)
            for part in ("handles", "filters"):
                _move(arrived / part, store.submitted(submission, part))
    store.sweep(project.fingerprint)


def _check_header(project: Project, header: wire.SubmissionHeader) -> None:
    length = project.manifest.encoding.length
    if not header.records:
        raise InputError("A submission starts with a header that counts at least one record.")
    if header.records > MAX_RECORDS:
        raise LimitError(f"A submission holds at most {MAX_RECORDS:,} records.")
    if header.filter_bits != length:
        raise InputError(f"The filters have {header.filter_bits} bits, but this project's have {length}.")
    if project.deal is None:
        raise NotReadyError("There is no deal yet. Call SettleDeal first.")
    if header.tag != Deal.from_json(project.deal, "The stored deal").tag:
        raise InputError("The filters were not encoded under this project's deal: the tag differs.")


def _checked_records(header: wire.SubmissionHeader, parts: Iterator[wire.SubmitRequest]) -> Iterator[wire.Records]:
    digest, count, last, words = SubmissionDigest(), 0, b"", words_for(header.filter_bits)
    for part in parts:
        handles, filters = part.records.handles, part.records.filters
        if not handles or len(handles) % HANDLE_BYTES:
            raise InputError(f"After the header, each message holds records with handles of {HANDLE_BYTES} bytes.")
        records = len(handles) // HANDLE_BYTES
        spare = 1 << (header.filter_bits - 1) % 64 + 1
        if len(filters) != records * words * 8 or int(np.frombuffer(filters, "<u8")[words - 1 :: words].max()) >= spare:
            raise InputError(f"A filter has the wrong length: this project's have {header.filter_bits} bits.")
        order = np.frombuffer(last + handles, f"S{HANDLE_BYTES}")
        if (order[1:] <= order[:-1]).any():
            raise InputError("Handles must be distinct and in ascending order.")
        count, last = count + records, handles[-HANDLE_BYTES:]
        if count > header.records:
            break
        digest.update(handles, filters)
        yield part.records
    if count != header.records:
        raise InputError(f"The header counts {header.records:,} records, but the stream holds another number.")
    if digest.finalize() != header.digest:
        raise InputError("The records do not have the header's digest.")


def release(store: Store, project: Project, owner: str, parts: Iterator[wire.ReleaseRequest]) -> None:
    header = next(parts, wire.ReleaseRequest()).header
    expected = {"keys": _released_submission(project, owner, header).records * KEY_BYTES, "sealed": header.sealed_bytes}
    with _arrivals(store) as arrived:
        with replacing(arrived / "keys", private=True) as keys, replacing(arrived / "sealed", private=True) as sealed:
            for part in parts:
                keys.write(part.keys)
                sealed.write(part.sealed)
                if (
                    keys.tell() > expected["keys"]
                    or sealed.tell() > expected["sealed"]
                    or not (part.keys or part.sealed)
                ):
                    break
            if {"keys": keys.tell(), "sealed": sealed.tell()} != expected:
                raise InputError("A release holds one key for each submitted record, and the sealed bytes it counts.")
        if header.sealed_bytes and file_digest(arrived / "sealed") != header.digest:
            raise InputError("The sealed file does not have the header's digest.")
        with store.transaction() as session:
            submission = _released_submission(find_project(session, project.fingerprint), owner, header)
            submission.release, submission.by_hand = header.digest.hex(), not header.sealed_bytes
            for name in expected:
                _move(arrived / name, store.released(submission, name))
    store.sweep(project.fingerprint)


def _released_submission(project: Project, owner: str, header: wire.ReleaseHeader) -> Submission:
    submission = project.submission(owner)
    if project.manifest.researcher is None:
        raise DeniedError("This project has no researcher to release to.")
    if len(header.digest) != 32:
        raise InputError("A release starts with a header that gives the sealed file's digest.")
    if header.sealed_bytes > MAX_SEALED_BYTES:
        raise LimitError(f"A sealed file has at most {MAX_SEALED_BYTES >> 30:,} GiB.")
    if submission is None or submission.digest != header.submission.hex():
        raise NotReadyError("The release is not for the submission that the unit holds. Run `pprl-owner submit` first.")
    return submission


@contextmanager
def _arrivals(store: Store) -> Iterator[Path]:
    (store.folder / "arriving").mkdir(exist_ok=True)
    with TemporaryDirectory(dir=store.folder / "arriving") as folder:
        yield Path(folder)


def clear_arrivals(store: Store) -> None:
    """Remove what a crash left half received."""
    shutil.rmtree(store.folder / "arriving", ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
