"""Which rows a submission has and where they are stored, before and after an upload."""

from dataclasses import dataclass, field

import numpy as np

from linkage_unit.storage.submitted import ERASED, PERSON, REMOVED, Segment, StoredSubmission, segments_of
from pprl.agreement.transfer.listing import LISTED_ROW, handle_numbers
from pprl.agreement.transfer.submission import Trailer
from pprl.core.arrays import Integers
from pprl.core.errors import InputError
from pprl.core.handles import ABSENT, find_handles, first_rows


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
        old_handles = _distinct_handles(self.listing)
        removed = find_handles(old_handles, trailer.removed)
        if (removed == ABSENT).any():
            raise InputError("The upload removes a handle that the submission does not hold.")
        is_kept = find_handles(_distinct_handles(trailer.listing), old_handles) == ABSENT
        is_kept[removed] = False

        kept = self.listing[is_kept[handle_numbers(self.listing)]]
        places = np.searchsorted(kept["handle"], trailer.listing["handle"])
        listing = np.insert(kept, places, trailer.listing) if len(kept) else trailer.listing
        numbers = handle_numbers(listing)
        sent_rows = places + np.arange(len(places))

        new_numbers = np.full(len(old_handles), REMOVED, PERSON)
        new_numbers[is_kept] = np.delete(numbers, sent_rows)[first_rows(kept["handle"])]
        index = self.index.copy()
        index[self.index >= 0] = new_numbers[self.index[self.index >= 0]]
        segments = [*self.segments, Segment(segment_name, len(places))]
        return Catalogue(listing, np.concatenate([index, numbers[sent_rows]]), segments)._without_empty_segments()

    def _without_empty_segments(self) -> "Catalogue":
        sizes = [segment.rows for segment in self.segments]
        is_needed = [bool((part >= 0).any()) for part in np.split(self.index, np.cumsum(sizes)[:-1])]
        segments = [segment for segment, has_rows in zip(self.segments, is_needed, strict=True) if has_rows]
        return Catalogue(self.listing, self.index[np.repeat(is_needed, sizes)], segments)


def _distinct_handles(listing: np.ndarray) -> np.ndarray:
    return np.asarray(listing["handle"][first_rows(listing["handle"])])
