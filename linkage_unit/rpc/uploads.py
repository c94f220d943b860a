"""Uploads on their way in. What has arrived stays, so that a stream that was cut off can go on from there."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cryptography.hazmat.primitives.hashes import SHA256

from linkage_unit.projects import restoring, submissions
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes
from pprl.core.errors import BusyError, InputError

_KEPT_SECONDS = 7 * 24 * 3600
"""An unfinished upload that has not grown for a week is erased."""
_OPEN_FLAGS = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
"""Create the file or keep what it holds, and write at any place. No mode of `open` does all that."""


def bytes_held(store: Store, fingerprint: str, owner: str, digest: bytes) -> int:
    """How much has arrived of the upload with this digest."""
    try:
        return _upload_path(store, fingerprint, owner, digest).stat().st_size
    except FileNotFoundError:
        return 0


def take_submission(
    store: Store,
    project: Project,
    owner: str,
    header: wire.SubmissionHeader,
    chunks: Iterable[bytes],
    parcel_written: int | None = None,
) -> None:
    """Receive and store a submission, unless the unit holds it already."""
    if submissions.is_wanted(store, project, owner, header):
        with _receiving_file(store, project.fingerprint, owner, header.upload, chunks) as path:
            submissions.accept(store, project, owner, header, path, parcel_written)
    else:  # a feed with no news is not a late one
        audit_log.note(store, owner, audit_log.SUBMIT_UNCHANGED, project.name)
    if owner in project.unconfirmed_owners:
        restoring.confirm(store, project.fingerprint, owner, header.confirmation)


@contextmanager
def receiving(
    store: Store, fingerprint: str, owner: str, upload: wire.Upload, chunks: Iterable[bytes]
) -> Iterator[Bytes]:
    """Receive the rest of an upload, and give the block its whole, checked content. It is erased afterwards."""
    with _receiving_file(store, fingerprint, owner, upload, chunks) as path:
        yield _checked_content(path, upload)


@contextmanager
def _receiving_file(
    store: Store, fingerprint: str, owner: str, upload: wire.Upload, chunks: Iterable[bytes]
) -> Iterator[Path]:
    """Receive the rest of an upload. Its file is erased afterwards, unless the block has moved it.

    An owner has one unfinished upload at a time.
    """
    path = _upload_path(store, fingerprint, owner, upload.digest)
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in set(path.parent.iterdir()) - {path}:
        _erase(abandoned)
    # A stream that is still open on the same content writes the same bytes in the same places, so needs no lock.
    with os.fdopen(os.open(path, _OPEN_FLAGS, 0o600), "r+b") as stream:
        if upload.offset > os.fstat(stream.fileno()).st_size:
            raise BusyError("The unit holds less of this upload than the header says. Ask GetUpload again.")
        try:
            _write_chunks(stream, upload, chunks)
        except (InputError, OSError):
            with suppress(OSError):  # a full disk fails the last write again, and the file is closed all the same
                stream.close()
            _erase(path)
            raise
        if stream.tell() < upload.size:
            raise InputError("The stream ended before the size that its header states.")
    if not path.exists():
        raise BusyError("Another call has finished or replaced this upload. Try again.")
    try:
        yield path
    finally:
        _erase(path)


def _erase(path: Path) -> None:
    """Delete an upload.

    Windows refuses while a stream has it open, and the next upload or `clear_stale` then does it.
    """
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()


def clear_stale(store: Store) -> None:
    for path in store.folder.glob("arriving/*/*/*"):
        with suppress(FileNotFoundError):  # it has just been finished
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()


def _write_chunks(stream: BinaryIO, upload: wire.Upload, chunks: Iterable[bytes]) -> None:
    stream.seek(upload.offset)
    for chunk in chunks:
        if not chunk or stream.tell() + len(chunk) > upload.size:
            raise InputError("After the header, each message holds content, up to the size that it states.")
        stream.write(chunk)
        stream.flush()


def _checked_content(path: Path, upload: wire.Upload) -> Bytes:
    content = blobs.content_of(path)
    if len(content) == upload.size and Content(content).digest == upload.digest:
        return content
    cause = "The upload does not have its header's digest."
    if upload.offset:  # the fault may lie in the part that was kept, so another try can succeed
        raise BusyError(f"{cause} Send it from the start.")
    raise InputError(cause)


def _upload_path(store: Store, fingerprint: str, owner: str, digest: bytes) -> Path:
    if len(digest) != SHA256.digest_size:
        raise InputError("An upload is named by a SHA-256 digest.")
    return store.uploads_folder(fingerprint) / owner / digest.hex()
