"""How the rows of a submission are sent and stored, under every scheme.

A row has a head, by which the unit searches, and a body. Rows come in blocks of `ROWS_PER_BLOCK`, of which the last may
be shorter. A block holds, each for all its rows in turn: two checksums, the heads, and the bodies.

The owner makes the rows while it sends them, and the unit keeps them as they arrive. Neither hashes them: TLS or a
parcel's seal guards them on the way, and the checksums show what a disk did to them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Bytes, Integers, spans

ROWS_PER_BLOCK = 4096
"""The rows in a block: enough that reading the heads alone takes few reads, and few enough for some 15 MB at most."""
WORD = np.dtype("<u8")
"""A head is a whole number of these words, and a checksum is one."""
_CHECKSUM_BYTES = 2 * WORD.itemsize
"""Each row has the checksum of its head, and then that of its body."""


class RowParts(NamedTuple):
    heads: Integers
    """A matrix with the words of one head in each row."""
    bodies: Bytes
    """A matrix with the bytes of one body in each row."""


@dataclass(frozen=True)
class Block:
    """Where the parts of one block lie in the content."""

    rows: slice
    checksums_at: int
    heads_at: int
    bodies_at: int
    end: int


@dataclass(frozen=True)
class RowShape:
    """The size of a row, which is the same throughout a project."""

    head_bytes: int
    body_bytes: int

    @property
    def row_bytes(self) -> int:
        return self.head_bytes + self.body_bytes

    def size(self, rows: int) -> int:
        """The bytes of the blocks that hold so many rows."""
        return rows * (_CHECKSUM_BYTES + self.row_bytes)

    def blocks(self, rows: int) -> list[Block]:
        found = []
        for span in spans(rows, ROWS_PER_BLOCK):
            count = span.stop - span.start
            start = self.size(span.start)
            heads_at = start + count * _CHECKSUM_BYTES
            found.append(Block(span, start, heads_at, heads_at + count * self.head_bytes, self.size(span.stop)))
        return found


def checksums(rows: np.ndarray) -> Integers:
    """A checksum for each row of a matrix: the complement of the sum of its 64-bit words and of any bytes left over.

    Rows look random, so a sum shows damage as well as a slower checksum would. Zeros do not pass.
    """
    as_bytes = rows.view(np.uint8)
    in_words = as_bytes.shape[1] - as_bytes.shape[1] % WORD.itemsize
    sums = as_bytes[:, :in_words].view(WORD).sum(axis=1, dtype=WORD)
    return np.asarray(~(sums + as_bytes[:, in_words:].sum(axis=1, dtype=WORD)))
