"""Allow only one submission at a time from an owner's folder for a project."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from pprl.client.membership import Membership
from pprl.core.errors import BusyError

LOCK_FILE = "submitting.lock"


@contextmanager
def locked(member: Membership) -> Iterator[None]:
    """Hold the project's lock while the block runs, since two submissions at once would delete each other's ledger."""
    try:
        with FileLock(member.folder / LOCK_FILE, timeout=0):
            yield
    except Timeout:
        raise BusyError("Another submission from this folder is under way. Wait for it to end.") from None
