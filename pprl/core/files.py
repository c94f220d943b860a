"""Files that appear whole or not at all."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

WRITING_PREFIX = ".writing-"
FETCHING_PREFIX = "fetching-"
"""The two prefixes of the names of the scratch folders that hold payload."""
_DRAFTS = ".*." + 8 * "[0-9a-f]" + ".part"
_IN_USE_FILE = ".in-use"
_OTHERS_ACCESS = 0o077
_WINDOWS_DRAFT_SECONDS = 600
"""How old a draft must be before Windows takes it for abandoned.

On Windows a draft must be closed to be renamed, and in between only its age shows that it is not abandoned.
"""


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A stream that replaces `path` once the block ends well. Drafts that killed processes left beside it are removed.

    A private file is readable by its owner only, and so is its folder if that has to be made.
    """
    path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    remove_abandoned_drafts(path.parent)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    mode = 0o600 if private else 0o666
    try:
        with ExitStack() as until_renamed:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                until_renamed.enter_context(_marked_in_use(stream))
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        # The user has never heard of the draft, so the error names the file that was asked for.
        if error.filename in (None, str(draft), draft):
            error.strerror = error.strerror or str(error)  # Polars gives only a text
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A private folder that goes when the block ends. If the process is killed, the next such call removes it."""
    _remove_abandoned_folders(parent, prefix)
    with (
        TemporaryDirectory(prefix=prefix, dir=parent) as folder,
        Path(folder, _IN_USE_FILE).open("xb", buffering=0) as stream,
        _marked_in_use(stream),
    ):
        stream.write(b"\n")
        yield Path(folder)


def remove_leftovers(folder: Path) -> None:
    """Remove the drafts and the scratch folders that killed processes left in this folder."""
    remove_abandoned_drafts(folder)
    for prefix in (WRITING_PREFIX, FETCHING_PREFIX):
        _remove_abandoned_folders(folder, prefix)


def _remove_abandoned_folders(parent: Path, prefix: str) -> None:
    for mark in parent.glob(f"{prefix}*/{_IN_USE_FILE}"):
        with suppress(OSError):
            if _remove_if_abandoned(mark):
                shutil.rmtree(mark.parent)


def remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError):  # it is in use, someone else's, or gone
            if sys.platform != "win32" or draft.lstat().st_mtime < time.time() - _WINDOWS_DRAFT_SECONDS:
                _remove_if_abandoned(draft)


def _remove_if_abandoned(path: Path) -> bool:
    """Remove a file that no process uses, and raise an OSError while one does.

    An empty file stays: it holds nothing, and may not be marked yet.
    """
    if not path.lstat().st_size:
        return False
    if sys.platform != "win32":
        import fcntl

        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    path.unlink()
    return True


@contextmanager
def _marked_in_use(stream: BinaryIO) -> Iterator[None]:
    """Mark a file as in use.

    The mark outlasts the stream, and ends with the process. Windows needs none, as it deletes no open file.
    """
    with ExitStack() as marked:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.dup(stream.fileno())
            marked.callback(os.close, descriptor)
            with suppress(OSError):  # some network drives have no locks, and then no file passes for abandoned
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def sync_folder(folder: Path) -> None:
    """Make a folder's entries survive a power cut. Windows has no call for that, and journals them."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_file(path: Path, content: bytes | str, *, private: bool = False) -> None:
    """Write the whole file or leave it as it was. Text is written as UTF-8."""
    with replacing(path, private=private) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def make_private(path: Path) -> None:
    """Close a file or a folder to everyone but its owner."""
    with suppress(OSError):  # it is not there, or its drive has no modes; secrets are private files in any case
        if path.stat().st_mode & _OTHERS_ACCESS:
            path.chmod(path.stat().st_mode & ~_OTHERS_ACCESS)
