"""The bytes of a submission's upload, for both ends and under every scheme.

First come the rows, as `pprl.core.row_blocks` lays them out, and then the `Trailer`. A handle that has a row in the
upload loses all the rows that it had before.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pprl.agreement.identity import framed, sha256
from pprl.agreement.transfer.listing import LISTED_ROW, Marks
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes, Integers
from pprl.core.errors import InputError
from pprl.core.handles import HANDLE, Handles
from pprl.core.row_blocks import WORD, Block, RowParts, RowShape, checksums


@dataclass(frozen=True, repr=False)
class Trailer:
    removed: Handles
    """The handles that have gone, distinct and ascending."""
    listing: np.ndarray
    """The `LISTED_ROW` of each row in the upload."""
    earlier_listing: np.ndarray
    """The listing of the owner's last submission with new trails, if it had none under the present trail key."""
    sample: Bytes
    """What else the scheme sends of the whole file, and then any validation tags. It replaces the earlier sample."""

    @staticmethod
    def size(header: wire.SubmissionHeader) -> int:
        return sum(_sizes_in(header))

    @classmethod
    def parse(cls, header: wire.SubmissionHeader, content: Bytes) -> "Trailer":
        """Read a trailer from its bytes. `content` has the size that the header calls for."""
        removed, listing, earlier_listing, sample = np.split(content, np.cumsum(_sizes_in(header)[:-1]))
        return cls(Handles(removed.view(HANDLE)), listing.view(LISTED_ROW), earlier_listing.view(LISTED_ROW), sample)

    def content(self) -> Content:
        return Content(self.removed, self.listing, self.earlier_listing, self.sample)

    def upload_digest(self, submission: bytes, base: bytes) -> bytes:
        """The digest that names the upload, so that it can resume. The marks in the listing stand for the rows."""
        return sha256(framed(b"pprl/3 upload", submission, base, self.content().digest))


def _sizes_in(header: wire.SubmissionHeader) -> list[int]:
    listings = [rows * LISTED_ROW.itemsize for rows in (header.rows, header.earlier_rows)]
    return [header.removed * HANDLE.itemsize, *listings, header.sample_bytes]


def split_sample(sample: Bytes, tagged_records: int) -> tuple[Bytes, Integers]:
    """The scheme's own sample, and the validation tag of each handle. Without such tags, `tagged_records` is zero."""
    start = len(sample) - tagged_records * WORD.itemsize
    if start < 0:
        raise InputError("The upload lacks the tags of the schema's validation identifier.")
    return sample[:start], np.frombuffer(sample[start:].tobytes(), WORD)


def submission_digest(epoch: int, marks: Marks, sample: Bytes) -> bytes:
    """The digest that names a submission by what it holds, and not by the updates that led to it."""
    parts = (Content(part).digest for part in (*marks, sample))
    return sha256(framed(b"pprl/3 submission", b"%d" % epoch, *parts))


@dataclass(frozen=True)
class SubmissionUpload:
    """What an owner sends. It is `Sendable`, and holds one block of rows at a time."""

    shape: RowShape
    submission: wire.SubmissionHeader
    """The header's fields on the whole submission: its records, digest, tag, epoch and trail key."""
    base: bytes
    """The digest of the submission that this upload changes. It is empty if the upload is whole."""
    trailer: Trailer
    make_rows: Callable[[slice], RowParts] = field(repr=False)
    """Gives these rows of the upload, the same each time. It is asked for a block at a time, in ascending order."""

    @cached_property
    def digest(self) -> bytes:
        return self.trailer.upload_digest(self.submission.digest, self.base)

    @property
    def size(self) -> int:
        return self.shape.size(len(self.trailer.listing)) + self.trailer.content().size

    def upload(self, offset: int = 0) -> wire.Upload:
        return wire.Upload(digest=self.digest, size=self.size, offset=offset)

    def header(self) -> wire.SubmissionHeader:
        header = wire.SubmissionHeader(
            base=self.base,
            rows=len(self.trailer.listing),
            removed=len(self.trailer.removed),
            earlier_rows=len(self.trailer.earlier_listing),
            sample_bytes=len(self.trailer.sample),
            upload=self.upload(),
        )
        header.MergeFrom(self.submission)
        return header

    def chunks(self, offset: int = 0) -> Iterator[memoryview]:
        rows = len(self.trailer.listing)
        for block in self.shape.blocks(rows):
            if block.end > offset:
                yield from self._block_content(block).chunks(max(0, offset - block.checksums_at))
        yield from self.trailer.content().chunks(max(0, offset - self.shape.size(rows)))

    def _block_content(self, block: Block) -> Content:
        rows = self.make_rows(block.rows)
        heads = np.ascontiguousarray(rows.heads, WORD)
        bodies = np.ascontiguousarray(rows.bodies)
        return Content(np.column_stack([checksums(heads), checksums(bodies)]), heads, bodies)
