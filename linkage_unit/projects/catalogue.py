"""Which rows a submission has and where they are stored, before and after an upload."""

from dataclasses import dataclass, field

import numpy as np

from linkage_unit.storage.submitted import ERASED, PERSON, REMOVED, Segment, StoredSubmission, segments_of
from pprl.agreement.transfer.listing import LISTED_ROW, handle_numbers
from pprl.agreement.transfer.submission import Trailer
from pprl.core.arrays import Integers
from pprl.core.errors import InputError
from pprl.core.handles import ABSENT, Handles, find_handles, first_rows


@dataclass(frozen=True, repr=False)
class Catalogue:
    """All of a submission but its rows and its sample. `StoredSubmission` says what the parts hold."""

    listing: np.ndarray = field(default_factory=lambda: np.empty(0, LISTED_ROW))
    index: Integers = field(default_factory=lambda: np.empty(0, PERSON))
    segments: list[Segment] = field(default_factory=list)

    @classmethod
    def of(cls, stored: StoredSubmission) -> "Catalogue":
        index = stored.index if stored.submission.unerased else np.maximum(stored.index, ERASED)
        return cls(stored.listing(), index, segments_of(stored.submission))

    def updated(self, trailer: Trailer, segment_name: str) -> "Catalogue":
        """The catalogue after an upload, whose rows form a new segment and replace all that their handles had."""
        old_handles = Handles(np.ascontiguousarray(self.listing["handle"]))
        old_numbers = handle_numbers(old_handles)
        distinct = old_handles[first_rows(old_handles)]
        removed = find_handles(distinct, trailer.removed)
        if (removed == ABSENT).any():
            raise InputError("The upload removes a handle that the submission does not hold.")
        replaced = find_handles(distinct, trailer.listing["handle"])
        is_kept = np.ones(len(distinct), np.bool_)
        is_kept[removed] = False
        is_kept[replaced[replaced != ABSENT]] = False

        kept_rows = np.flatnonzero(is_kept[old_numbers])
        places = np.searchsorted(old_handles[kept_rows], trailer.listing["handle"])
        sent_rows = places + np.arange(len(places))
        listing = trailer.listing
        if len(kept_rows):  # NumPy takes whole rows many times as quickly as it inserts them
            listing = self.listing.take(np.insert(kept_rows, places, 0))
            listing[sent_rows] = trailer.listing
        numbers = handle_numbers(listing["handle"])

        new_numbers = np.full(len(distinct), REMOVED, PERSON)
        new_numbers[old_numbers[kept_rows]] = np.delete(numbers, sent_rows)
        index = self.index.copy()
        index[self.index >= 0] = new_numbers[self.index[self.index >= 0]]
        segments = [*self.segments, Segment(segment_name, len(places))]
        return Catalogue(listing, np.concatenate([index, numbers[sent_rows]]), segments)._without_empty_segments()

    def _without_empty_segments(self) -> "Catalogue":
        sizes = [segment.rows for segment in self.segments]
        is_needed = [bool((part >= 0).any()) for part in np.split(self.index, np.cumsum(sizes)[:-1])]
        segments = [segment for segment, has_rows in zip(self.segments, is_needed, strict=True) if has_rows]
        return Catalogue(self.listing, self.index[np.repeat(is_needed, sizes)], segments)
