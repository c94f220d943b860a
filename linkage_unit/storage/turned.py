"""An owner's rows on their way round the other owners, under a scheme with turns.

The segments stay as they arrived, so the round can begin again when the owners change. Each segment is cut into
batches. A batch that has had a turn has a file of its own, in the form of a segment, with its rows as they are now.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkage_unit.storage.models import Batch
from linkage_unit.storage.segments import Segments
from linkage_unit.storage.submitted import REMOVED, StoredSubmission
from pprl.core.arrays import Bytes, Integers
from pprl.core.errors import DamagedError
from pprl.core.files import replacing
from pprl.core.row_blocks import WORD, RowShape, checksums


class Rounds(NamedTuple):
    batches: list[Batch]
    turns: int
    """How many turns each batch needs."""
    last_shape: RowShape


@dataclass(frozen=True, kw_only=True)
class TurnedSubmission(StoredSubmission):
    """A stored submission that gives a scheme its rows as the last turn has left them."""

    rounds: Rounds

    def heads(self, rows: Integers) -> Integers:
        return self._after_last_turn.heads(self.kept_rows[rows])

    def bodies(self, rows: Integers) -> Bytes:
        return self._after_last_turn.bodies(self.kept_rows[rows])

    def places_in(self, batch: Batch) -> Integers:
        """The batch's rows that are left."""
        return np.flatnonzero(self.index[batch.span] >= 0)

    def read(self, batch: Batch, places: Integers) -> Bytes:
        """Some of the batch's rows, as they are now."""
        heads = self._file_of(batch).heads(places) if batch.taken else self.segments.heads(batch.first_row + places)
        return heads.view(np.uint8)

    def write(self, batch: Batch, places: Integers, rows: Bytes) -> None:
        """Store these rows of a batch that has had a further turn. Rows that have gone meanwhile are left out."""
        shape = self.shape_of(batch)
        heads = np.zeros((batch.rows, shape.head_bytes), np.uint8)
        heads[places] = rows
        heads[self.index[batch.span] < 0] = 0
        sums = np.column_stack([checksums(heads), checksums(heads[:, :0])]).astype(WORD)
        with replacing(self.path_of(batch), private=True) as stream:
            stream.write(sums.tobytes() + heads.tobytes())

    def shape_of(self, batch: Batch) -> RowShape:
        return self.rounds.last_shape if batch.taken == self.rounds.turns else self.shape

    def path_of(self, batch: Batch) -> Path:
        return self.folder / batch.file_name

    def check_sizes(self) -> None:
        super().check_sizes()
        for batch in self._begun:
            self._file_of(batch).check_sizes()

    def check_rows(self) -> None:
        super().check_rows()
        for batch in self._begun:
            self._file_of(batch).check(self.places_in(batch))

    def erase_removed(self) -> bool:
        try:
            erased = [
                self._file_of(batch).erase(np.flatnonzero(self.index[batch.span] == REMOVED)) for batch in self._begun
            ]
        except (DamagedError, FileNotFoundError):
            erased = [False]
        return super().erase_removed() and all(erased)

    @property
    def _begun(self) -> list[Batch]:
        return [batch for batch in self.rounds.batches if batch.taken]

    def _file_of(self, batch: Batch) -> Segments:
        return Segments(self.shape_of(batch), {self.path_of(batch): batch.rows})

    @cached_property
    def _after_last_turn(self) -> Segments:
        return Segments(self.rounds.last_shape, {self.path_of(batch): batch.rows for batch in self.rounds.batches})
