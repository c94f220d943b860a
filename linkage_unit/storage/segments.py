"""The stored rows of a submission. Each upload's blocks stay as they arrived, in a file that is a segment.

An update adds a segment, and writes a new index of a few bytes a row. Rows that were replaced or removed are
overwritten with zeros where they lie. That is the one change that is ever made to a stored file, and it waits while a
backup holds a link to the file. Every row is checked against its checksum when it is read.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkage_unit.storage import blobs
from pprl.core.arrays import Bytes, Integers, in_parallel, spans
from pprl.core.row_blocks import ROWS_PER_BLOCK, WORD, Block, RowShape, checksums

SUFFIX = "entries"

_HEADS = 0
_BODIES = 1
"""The two parts of a row, as the columns of its checksums."""


class _PlacedBlock(NamedTuple):
    path: Path
    block: Block
    first_row: int
    """The number of the block's first row, counted through the segments."""


@dataclass(frozen=True)
class Segments:
    """The segments of one submission.

    Rows are numbered through them, removed ones included, and must be asked for in ascending order.
    """

    shape: RowShape
    files: dict[Path, int]
    """The segments' files in order, each with its number of rows."""

    def heads(self, rows: Integers) -> Integers:
        return self._read(rows, _HEADS).view(WORD)

    def bodies(self, rows: Integers) -> Bytes:
        return self._read(rows, _BODIES)

    def check(self, rows: Integers) -> None:
        """Raise `DamagedError` unless all these rows are sound."""

        def check_span(span: slice) -> None:
            for placed, _, in_block in self._by_block(rows[span]):
                for part in (_HEADS, _BODIES):
                    self._check_rows(placed, part, in_block)

        in_parallel(check_span, spans(len(rows), ROWS_PER_BLOCK))

    def check_sizes(self) -> None:
        """Raise `DamagedError` if a file is missing or cut short. This reads no row."""
        for path, rows in self.files.items():
            if not path.exists() or path.stat().st_size != self.shape.size(rows):
                raise blobs.damaged(path)

    def erase(self, rows: Integers) -> bool:
        """Overwrite these rows with zeros.

        Returns False, with nothing done, if one of their files has a second link.
        """
        rows_of_files: dict[Path, list[tuple[Block, Integers]]] = {}
        for placed, _, in_block in self._by_block(rows):
            rows_of_files.setdefault(placed.path, []).append((placed.block, in_block))
        if any(path.stat().st_nlink > 1 for path in rows_of_files):
            return False
        for path, rows_of_blocks in rows_of_files.items():
            with path.open("r+b", buffering=0) as stream:
                for block, in_block in rows_of_blocks:
                    for offset, size in _stretches(block, in_block):
                        stream.seek(offset)
                        stream.write(bytes(size))
                os.fsync(stream.fileno())
        return True

    @cached_property
    def _blocks(self) -> list[_PlacedBlock]:
        placed = []
        first_row = 0
        for path, rows in self.files.items():
            placed += [_PlacedBlock(path, block, first_row + block.rows.start) for block in self.shape.blocks(rows)]
            first_row += rows
        return placed

    @cached_property
    def _first_rows(self) -> Integers:
        return np.array([*(placed.first_row for placed in self._blocks), sum(self.files.values())])

    def _by_block(self, rows: Integers) -> Iterator[tuple[_PlacedBlock, slice, Integers]]:
        """Each block that holds some of the rows, which of them, and their numbers within it."""
        bounds = np.searchsorted(rows, self._first_rows)
        for number in np.flatnonzero(np.diff(bounds)):
            span = slice(bounds[number], bounds[number + 1])
            yield self._blocks[number], span, rows[span] - self._first_rows[number]

    def _read(self, rows: Integers, part: int) -> Bytes:
        found = np.empty((len(rows), self.shape.head_bytes if part == _HEADS else self.shape.body_bytes), np.uint8)
        for placed, span, in_block in self._by_block(rows):
            stored, sums = _mapped(placed, part)
            np.take(stored, in_block, axis=0, out=found[span], mode="clip")  # any other mode copies twice
            is_sound = np.array_equal(checksums(found[span]), sums[in_block])
            del stored, sums  # an error must not keep the file mapped
            if not is_sound:
                raise blobs.damaged(placed.path)
        return found

    def _check_rows(self, placed: _PlacedBlock, part: int, in_block: Integers) -> None:
        stored, sums = _mapped(placed, part)
        is_sound = (checksums(stored) == sums)[in_block].all()
        del stored, sums
        if not is_sound:
            raise blobs.damaged(placed.path)


def _mapped(placed: _PlacedBlock, part: int) -> tuple[Bytes, Integers]:
    """One part of a block's rows, and its checksums. A map of one block keeps resident memory low."""
    block = placed.block
    rows = block.rows.stop - block.rows.start
    name = str(placed.path)  # NumPy would resolve a Path, with a system call for each folder above it
    try:
        mapped = np.asarray(np.memmap(name, np.uint8, "r", block.checksums_at, block.end - block.checksums_at))
    except (FileNotFoundError, ValueError):  # the latter if the file is too short
        raise blobs.damaged(placed.path) from None
    heads_at = block.heads_at - block.checksums_at
    bodies_at = block.bodies_at - block.checksums_at
    stored = mapped[heads_at:bodies_at] if part == _HEADS else mapped[bodies_at:]
    return stored.reshape(rows, len(stored) // rows), mapped[:heads_at].view(WORD).reshape(rows, -1)[:, part]


def _stretches(block: Block, in_block: Integers) -> Iterator[tuple[int, int]]:
    """The offset and size of everything that these rows have in their block."""
    starts = [block.checksums_at, block.heads_at, block.bodies_at]
    for start, stop in zip(starts, [*starts[1:], block.end], strict=True):
        size = (stop - start) // (block.rows.stop - block.rows.start)
        for row in in_block.tolist():
            yield start + row * size, size
