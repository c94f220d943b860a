"""How much memory a process can have on this machine, or in its container."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pprl.core.errors import LimitError

GIB = 2**30
_LIBRARIES_GIB = 0.5
_GIB_PER_CORE = 0.05
"""The address space that the libraries and their threads reserve, although they use little of it."""
_LEAST_WORKING_GIB = 0.6
_M_ARENA_MAX = -8  # from malloc.h
_FAILED_RESERVATIONS = ("can't start new thread", "failed to map segment", "Cannot allocate memory", "bad_alloc")
"""What Python, the loader and the libraries say when they run out of address space."""


def usable_bytes(root: Path = Path("/")) -> int | None:
    """The memory that this process may use, or None where the system does not say. `root` holds /proc and /sys."""
    if not hasattr(os, "sysconf"):  # Windows
        return None
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [installed, *_control_group_limits(root)]
    if address_space := _address_space_limit():
        limits.append(max(0, address_space - _reserved_bytes()))
    return min(limits)


def fit_address_space() -> None:
    """Under a limit, have the libraries reserve little. Call this before they are imported.

    A limit that they still do not fit in is refused, since some would then retry for ever, or abort.
    """
    limit = _address_space_limit()
    if limit is None:
        return
    needed = _reserved_bytes() + _LEAST_WORKING_GIB * GIB
    if limit < needed:
        raise LimitError(
            f"This process may address only {limit / GIB:.1f} GiB of memory, and needs at least {needed / GIB:.1f}. "
            "Raise `ulimit -v` and `ulimit -d`."
        )
    # Each thread would otherwise reserve a heap or a buffer of its own, which more than doubles a small run's need.
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    with suppress(AttributeError):  # only the GNU C library has such heaps
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def is_lack_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    return bool(_address_space_limit()) and any(words in str(error) for words in _FAILED_RESERVATIONS)


def _address_space_limit() -> int | None:
    if sys.platform != "linux":  # other systems lack these limits, or do not hold a process to them
        return None
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def _reserved_bytes() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    return int((_LIBRARIES_GIB + _GIB_PER_CORE * cores) * GIB)


def _control_group_limits(root: Path) -> Iterator[int]:
    """The memory limits of the control groups.

    Linux holds a process to the limit of its own group, and of every group above that.
    """
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # version 2 has one hierarchy for all
            hierarchy, file_name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            hierarchy, file_name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            with suppress(OSError, ValueError):  # a container sees only some groups, and "max" is no limit
                yield int((hierarchy / ancestor / file_name).read_text())
