"""Sort more records into groups than memory holds."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from pprl.core.arrays import Integers, jit_no_alloc

MEMORY_BYTES = 128 << 20
"""A spill holds this much before it writes to disk, so that small jobs and most updates write nothing."""


@dataclass(frozen=True)
class _OnDisk:
    file: IO[bytes]
    offset: int


@dataclass(frozen=True)
class _Part:
    starts: Integers
    """Where each group starts among the part's records, and where the last one ends."""
    records: Integers | _OnDisk


class Spill:
    """Records of some 64-bit words each. Threads may add at once, and afterwards read at once.

    The file has no name, so it is gone when the process ends, however it ends.
    """

    def __init__(self, groups: int, words: int, folder: Path | None) -> None:
        self.groups = groups
        self._words = words
        self._folder = folder
        self._parts: list[_Part] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, records: Integers, groups: Integers) -> None:
        """Add records in any order. `groups` has the group of each record."""
        starts = np.zeros(self.groups + 1, np.int64)
        np.cumsum(np.bincount(groups, minlength=self.groups), out=starts[1:])
        in_order = np.empty_like(records)
        _scatter(records, groups, starts.copy(), in_order)
        self.add_grouped(in_order, starts)

    def add_grouped(self, records: Integers, starts: Integers) -> None:
        """Add records that are in order of group. `starts` says where each group starts, and where the last ends."""
        with self._lock:
            if self._held_bytes + records.nbytes <= MEMORY_BYTES:
                self._held_bytes += records.nbytes
                self._parts.append(_Part(starts, records))
                return
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 (`close` closes it)
            self._parts.append(_Part(starts, _OnDisk(self._file, self._file.tell())))
            self._file.write(records.data)

    def read(self, group: int) -> Integers:
        """A group's records. Those that were added together stay together, and in their order."""
        bounds = [part.starts[group : group + 2].tolist() for part in self._parts]
        records = np.empty((sum(stop - start for start, stop in bounds), self._words), np.uint64)
        filled = 0
        for part, (start, stop) in zip(self._parts, bounds, strict=True):
            if start == stop:
                continue
            target = records[filled : filled + stop - start]
            filled += stop - start
            if isinstance(part.records, _OnDisk):
                with self._lock:
                    part.records.file.seek(part.records.offset + start * self._words * records.itemsize)
                    part.records.file.readinto(target.data)  # type: ignore[attr-defined]
            else:
                target[:] = part.records[start:stop]
        return records

    def close(self) -> None:
        self._parts.clear()
        if self._file:
            self._file.close()


@jit_no_alloc
def _scatter(records: Integers, groups: Integers, next_places: Integers, in_order: Integers) -> None:
    for record, group in enumerate(groups):
        place = next_places[group]
        next_places[group] = place + 1
        for word in range(records.shape[1]):
            in_order[place, word] = records[record, word]
