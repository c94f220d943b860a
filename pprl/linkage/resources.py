"""What a linkage may use. None of it changes the links."""

from dataclasses import dataclass
from pathlib import Path

from pprl.core.errors import InputError, LimitError
from pprl.core.machine.memory import GIB, usable_bytes
from pprl.core.options import is_loopback
from pprl.core.wording import Message

PROCESS_GIB = 0.5
"""The memory that Python and the libraries take."""


@dataclass(frozen=True)
class Resources:
    scheduler: str | None = None
    """The address of a Dask cluster."""
    scheduler_tls: Path | None = None
    memory_gib: float | None = None
    candidates: bool = False
    """Whether to keep the candidate pairs, to judge the blocking."""

    def __post_init__(self) -> None:
        if self.scheduler and not self.scheduler.startswith("tls://") and not is_loopback(self.scheduler):
            raise InputError(
                "A Dask cluster gets encoded records, so a scheduler that is not on loopback needs TLS. Give its "
                "address as tls://HOST:PORT, with --scheduler-tls."
            )


LOCAL = Resources()


def check_memory(needed_gib: float, resources: Resources) -> None:
    """Refuse at the start a job that needs more than is allowed, or than the machine or container has."""
    allowed = _usable_gib() if resources.memory_gib is None else resources.memory_gib
    if allowed is not None and needed_gib > allowed:
        raise LimitError(
            f"This linkage needs about {needed_gib:.2f} GiB of memory, but may use {allowed:.2f}. "
            + Message(
                "Allow more with --memory, or use a machine with more.",
                "Link fewer records, or use a machine with more.",
            )
        )


def _usable_gib() -> float | None:
    usable = usable_bytes()
    return None if usable is None else usable / GIB
