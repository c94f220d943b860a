"""Record refused calls in the audit log."""

import threading
import time
from contextlib import suppress

from linkage_unit.storage import audit_log
from linkage_unit.storage.authority import PARTY_URI_PREFIX
from linkage_unit.storage.store import Store
from pprl.core.errors import PprlError

_QUIET_SECONDS = 60
"""The same refusal of the same party is recorded once in this time, so that nobody can flood the log."""


class Refusals:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._last_recorded: dict[tuple[str, str], float] = {}

    def record(self, party_uri: str, method: str, code: str) -> None:
        """Log a refusal under the names in the caller's certificate.

        Its message is left out, since it may quote the caller.
        """
        details = f"{method}: {code}"
        now = time.monotonic()
        with self._lock:
            if now < self._last_recorded.get((party_uri, details), now - _QUIET_SECONDS) + _QUIET_SECONDS:
                return
            self._last_recorded[party_uri, details] = now
        fingerprint, _, role_and_name = party_uri.removeprefix(PARTY_URI_PREFIX).partition("/")
        project = ""
        with suppress(PprlError):  # a restore may have lost the project
            project = self._store.project(fingerprint).name
        with suppress(PprlError):  # the caller is refused all the same
            audit_log.note(self._store, role_and_name.partition("/")[2], "refused", project, details)
