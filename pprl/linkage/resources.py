"""What a linkage may use. None of it changes the links."""

from dataclasses import dataclass
from pathlib import Path

from pprl.core.errors import LimitError
from pprl.core.machine.memory import usable_bytes
from pprl.core.wording import Message

GIB = 2**30
PROCESS_GIB = 0.5
"""Python and the libraries."""


@dataclass(frozen=True)
class Resources:
    scheduler: str | None = None
    """The address of a Dask cluster."""
    scheduler_tls: Path | None = None
    memory_gib: float | None = None
    candidates: bool = False
    """Keep the candidate pairs, to judge the blocking."""


LOCAL = Resources()


def check_memory(needed_gib: float, resources: Resources) -> None:
    """Refuse at the start a job that needs more than is allowed, or than the machine or container has."""
    allowed = _usable_gib() if resources.memory_gib is None else resources.memory_gib
    if allowed is not None and needed_gib > allowed:
        raise LimitError(
            f"This linkage needs about {needed_gib:.1f} GiB of memory, but may use {allowed:.1f}. "
            + Message("See --memory.", "Link fewer records, or use a machine with more.")
        )


def _usable_gib() -> float | None:
    usable = usable_bytes()
    return None if usable is None else usable / GIB
