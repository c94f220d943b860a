"""How much memory a process can have on this machine, or in its container."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_bytes(root: Path = Path("/")) -> int | None:
    """None where the system does not say. `root` holds /proc and /sys."""
    if not hasattr(os, "sysconf"):  # Windows
        return None
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *_control_group_limits(root)])


def _control_group_limits(root: Path) -> Iterator[int]:
    """Linux holds a process to the limit of its own group, and of every group above that."""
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
