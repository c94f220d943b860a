"""Long work says which stage it is in and how far it has come."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_log = logging.getLogger("pprl")


class Progress:
    """Times stages, and tells a listener each stage's name and the share of it that is done."""

    def __init__(self, listener: Callable[[str, float], None] = lambda stage, done: None) -> None:
        self._listener = listener
        self._seconds: dict[str, float] = defaultdict(float)

    @property
    def seconds(self) -> dict[str, float]:
        """The time spent in each stage, to the millisecond."""
        return {stage: round(seconds, 3) for stage, seconds in self._seconds.items()}

    @contextmanager
    def stage(self, name: str) -> Iterator[Callable[[float], None]]:
        """Time a stage. Call what this yields with the share of the stage that is done."""
        start = time.perf_counter()
        self._listener(name, 0)
        yield lambda done: self._listener(name, done)
        self._seconds[name] += time.perf_counter() - start


@dataclass(frozen=True)
class Listener:
    """Whoever asked a role for a step: a terminal, a page, or by default a program's log."""

    say: Callable[[str], None] = _log.info
    warn: Callable[[str], None] = _log.warning
    progress: Progress = field(default_factory=Progress)
