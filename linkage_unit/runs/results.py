"""A run's folder: each owner's results, the summary, and the changes of study ID."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from linkage_unit.storage import blobs
from pprl.agreement.transfer.listing import LISTED_ROW
from pprl.core.handles import HANDLE, LINK_ID, STUDY_ID
from pprl.linkage.identifiers import CHANGE
from pprl.linkage.summary import Summary

RESULT = np.dtype(
    [
        ("handle", HANDLE),
        ("mark", "<u8"),  # a digest of what the owner sent for the record, which shows an update whether it changed
        ("link_id", LINK_ID),
        ("study_id", STUDY_ID),
        ("cluster", "<i4"),
        ("probability", "<f4"),
        ("dice", "<f4"),
        ("admitted", "?"),  # whether any study included the record when the run was made
    ]
)
"""The type of an owner's results, which have a row for each submitted record in order of handle."""
AT_OWN_CUT = np.dtype([("study_id", STUDY_ID), ("cluster", "<i4"), ("probability", "<f4")])
"""The columns of `RESULT` whose values differ for a study with a cut of its own."""


@dataclass(frozen=True)
class Results:
    folder: Path

    def of(self, owner: str) -> np.ndarray:
        """The owner's rows of `RESULT`."""
        return blobs.get_array(self.path_of(owner))

    def path_of(self, owner: str) -> Path:
        return self.folder / f"{owner}.results.npy"

    def summary(self) -> Summary:
        return Summary.from_json(blobs.get(self.folder / "summary.json").tobytes(), "The stored summary")

    def changes(self, label: str) -> np.ndarray:
        """The rows of `CHANGE` since the study with this `changes_label` began."""
        return blobs.get_array(self._changes_path(label))

    def has_own_cut(self, owner: str, label: str) -> bool:
        return blobs.was_put(self._own_cut_path(owner, label))

    def own_cut(self, owner: str, label: str) -> np.ndarray:
        """The owner's rows of `AT_OWN_CUT`, for the study with this `changes_label`."""
        return blobs.get_array(self._own_cut_path(owner, label))

    def save_own_cut(self, owner: str, label: str, rows: np.ndarray) -> None:
        blobs.put_array(self._own_cut_path(owner, label), AT_OWN_CUT, len(rows), [rows])

    def has_listing(self, owner: str, trail_key_id: bytes) -> bool:
        return blobs.was_put(self.listing_path(owner, trail_key_id))

    def listing(self, owner: str, trail_key_id: bytes) -> np.ndarray:
        """The rows of `LISTED_ROW` for the owner's submission in this run."""
        return blobs.get(self.listing_path(owner, trail_key_id)).view(LISTED_ROW)

    def save_listing(self, owner: str, trail_key_id: bytes, listing: np.ndarray) -> None:
        blobs.put(self.listing_path(owner, trail_key_id), [listing])

    def save_records(self, owner: str, count: int, chunks: Iterable[np.ndarray]) -> None:
        blobs.put_array(self.path_of(owner), RESULT, count, chunks)

    def save_summary(self, summary: Summary) -> None:
        blobs.put(self.folder / "summary.json", [summary.to_json()])

    def save_changes(self, label: str, changes: np.ndarray) -> None:
        blobs.put_array(self._changes_path(label), CHANGE, len(changes), [changes])

    def listing_path(self, owner: str, trail_key_id: bytes) -> Path:
        return self.folder / f"{owner}.{trail_key_id.hex()}.listing"

    def _own_cut_path(self, owner: str, label: str) -> Path:
        return self.folder / f"{owner}.{label}.cut.npy"

    def _changes_path(self, label: str) -> Path:
        return self.folder / (f"changes.{label}.npy" if label else "changes.npy")
