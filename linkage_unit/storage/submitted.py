"""A stored submission: its small files, and its rows as a scheme reads them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkage_unit.storage import blobs
from linkage_unit.storage.models import Submission
from linkage_unit.storage.segments import SUFFIX, Segments
from pprl.agreement.transfer.listing import LISTED_ROW, Marks
from pprl.agreement.transfer.submission import split_sample
from pprl.core.arrays import Bytes, Integers
from pprl.core.errors import DamagedError
from pprl.core.handles import HANDLE, HANDLE_BYTES, Handles, find_handles
from pprl.core.row_blocks import WORD, RowShape

PERSON = np.dtype("<i4")
ERASED = -1
REMOVED = -2
"""The index's value for a removed row that may still be on disk, as long as the submission is `unerased`."""


class Segment(NamedTuple):
    name: str
    rows: int


def segments_of(submission: Submission) -> list[Segment]:
    return [Segment(name, rows) for name, rows in submission.segments or ()]


@dataclass(frozen=True)
class StoredSubmission:
    """The files of one submission. It serves as a scheme's `StoredRows`, and numbers only the rows that are left."""

    folder: Path
    submission: Submission
    shape: RowShape
    has_validation_tags: bool = False

    @cached_property
    def segments(self) -> Segments:
        files = {self.folder / f"{segment.name}.{SUFFIX}": segment.rows for segment in segments_of(self.submission)}
        return Segments(self.shape, files)

    def part(self, name: str) -> Bytes:
        """The file `handles`, `marks`, `index` or `sample`. It is not left mapped."""
        return blobs.get(self.folder / f"{self.submission.digest}.{name}").copy()

    def handles(self) -> Handles:
        """The submission's distinct handles, in ascending order."""
        return Handles(self.part("handles").view(HANDLE))

    def marks(self) -> Marks:
        return Marks(self.handles(), self.part("marks").view(WORD))

    def listing(self) -> np.ndarray:
        """The submission's rows of `LISTED_ROW`. Only a submission with a `trail_key_id` has a listing."""
        return blobs.get(self.folder / f"{self.submission.digest}.listing").view(LISTED_ROW)

    def sample(self) -> Bytes:
        return split_sample(self.part("sample"), self.person_count if self.has_validation_tags else 0)[0]

    def validation_tags(self) -> Integers:
        """The validation tag of each handle, where the schema has a validation identifier."""
        return split_sample(self.part("sample"), self.person_count)[1]

    @cached_property
    def index(self) -> Integers:
        """The number of the handle to which each row of the segments belongs, or `ERASED` or `REMOVED`."""
        return self.part("index").view(PERSON)

    @cached_property
    def kept_rows(self) -> Integers:
        return np.flatnonzero(self.index >= 0)

    @cached_property
    def persons(self) -> Integers:
        return self.index[self.kept_rows]

    @property
    def person_count(self) -> int:
        return self.submission.records

    def heads(self, rows: Integers) -> Integers:
        return self.segments.heads(self.kept_rows[rows])

    def bodies(self, rows: Integers) -> Bytes:
        return self.segments.bodies(self.kept_rows[rows])

    def check_sizes(self) -> None:
        self.segments.check_sizes()

    def check_rows(self) -> None:
        self.segments.check(self.kept_rows)

    def check_all(self) -> None:
        """Raise `DamagedError` unless every file and row of a submission with a listing is sound."""
        for name in ("handles", "marks", "sample"):
            self.part(name)
        self.listing()
        self.check_rows()

    def erase_removed(self) -> bool:
        """Erase the removed rows, and return whether that was done.

        A damaged submission is erased whole when its owner replaces it.
        """
        with suppress(DamagedError, FileNotFoundError):
            return self.segments.erase(np.flatnonzero(self.index == REMOVED))
        return False


class StoredInOneFile(StoredSubmission):
    """Whole filters in versions 1 and 2 of the store, which have no segments, marks or sample.

    The file has a row for each handle in turn, and then any further rows, each after its handle.
    """

    @cached_property
    def _first_and_further(self) -> tuple[Bytes, Bytes]:
        first, further = np.split(self.part("filters"), [self.person_count * self.shape.row_bytes])
        return first.reshape(-1, self.shape.row_bytes), further.reshape(-1, HANDLE_BYTES + self.shape.row_bytes)

    @cached_property
    def index(self) -> Integers:
        further_handles = self._first_and_further[1][:, :HANDLE_BYTES].copy().view(HANDLE).ravel()
        return np.concatenate(
            [np.arange(self.person_count, dtype=PERSON), find_handles(self.handles(), further_handles)]
        )

    def marks(self) -> Marks:
        return Marks(self.handles(), np.zeros(self.person_count, WORD))

    def heads(self, rows: Integers) -> Integers:
        return self._columns(rows, slice(0, self.shape.head_bytes)).view(WORD)

    def bodies(self, rows: Integers) -> Bytes:
        return self._columns(rows, slice(self.shape.head_bytes, None))

    def check_rows(self) -> None:
        self.part("filters")

    def _columns(self, rows: Integers, columns: slice) -> Bytes:
        first, further = self._first_and_further
        return np.vstack([first[:, columns], further[:, HANDLE_BYTES:][:, columns]])[rows]
