"""Each party's share of the unit: its calls per second, its open calls, and how long one may stall."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from linkage_unit.settings import Limits
from pprl.core.errors import BusyError

_BURST_SECONDS = 2
"""A party may use this many seconds' worth of calls in advance."""
_CHECKS_PER_STALL = 4
_MAX_SECONDS_BETWEEN_CHECKS = 1


@dataclass(frozen=True, eq=False)
class _WaitingCall:
    since: float
    cancel: Callable[[], object]


class Throttle:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._open_calls: Counter[Hashable] = Counter()
        self._used_until: dict[Hashable, float] = {}
        """The moment up to which each party's calls so far have used its allowance."""
        self._waiting: set[_WaitingCall] = set()

    @contextmanager
    def admitting(self, party: Hashable) -> Iterator[None]:
        """Count the block as one of the party's calls, or refuse it."""
        with self._lock:
            now = time.monotonic()
            used_until = max(now, self._used_until.get(party, now))
            if used_until > now + _BURST_SECONDS:
                raise BusyError(f"A party may make {self._limits.calls_per_second:g} calls a second.")
            if self._open_calls[party] >= self._limits.streams:
                raise BusyError(f"A party may have {self._limits.streams} calls open at once.")
            self._used_until[party] = used_until + 1 / self._limits.calls_per_second
            self._open_calls[party] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_calls[party] -= 1

    @contextmanager
    def waiting_on_caller(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Watch the block, so that `end_stalled_calls` calls `cancel` if it stalls."""
        call = _WaitingCall(time.monotonic(), cancel)
        self._waiting.add(call)
        try:
            yield
        finally:
            self._waiting.remove(call)

    def end_stalled_calls(self, stop: threading.Event) -> None:
        """Cancel each call that has waited too long for its caller, until `stop` is set."""
        interval = min(_MAX_SECONDS_BETWEEN_CHECKS, self._limits.stall_seconds / _CHECKS_PER_STALL)
        while not stop.wait(interval):
            for call in self._waiting.copy():
                if time.monotonic() > call.since + self._limits.stall_seconds:
                    call.cancel()
