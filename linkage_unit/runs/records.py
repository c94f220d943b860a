"""The records of one run, and where those of an earlier run stand among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkage_unit.runs.checkpoint import load_config
from linkage_unit.runs.results import Results
from pprl.agreement.transfer.listing import SamePeople
from pprl.core.arrays import Integers, in_parallel
from pprl.core.handles import HANDLE, Handles, find_handles
from pprl.linkage.numbering import ABSENT, InSources, Renumbering
from pprl.linkage.pairs import NO_PAIRS, Pairs


def _spans_of(records_of_owners: Mapping[str, np.ndarray]) -> dict[str, slice]:
    spans = {}
    start = 0
    for owner, records in records_of_owners.items():
        spans[owner] = slice(start, start + len(records))
        start += len(records)
    return spans


@dataclass(frozen=True)
class RunRecords:
    """The records of a run. They are numbered through the owners in this order, and within an owner by handle."""

    handles: dict[str, Handles]
    marks: dict[str, Integers]
    """A digest of what the owner sent for each record."""

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The numbers of each owner's records."""
        return _spans_of(self.handles)

    def name(self, record: int) -> str:
        """The record's name as the operator knows it: OWNER:HANDLE."""
        owner = next(owner for owner, span in self.spans.items() if record < span.stop)
        row = record - self.spans[owner].start
        return f"{owner}:{self.handles[owner][row : row + 1].tobytes().hex()}"


@dataclass(frozen=True)
class EarlierRecords:
    today: RunRecords
    results: dict[str, np.ndarray]
    """The earlier run's rows of `RESULT`, by owner."""
    rows_today: dict[str, Integers]
    """The row of each earlier record among its owner's present records, or `ABSENT`."""

    @classmethod
    def read(cls, earlier: Results, today: RunRecords) -> "EarlierRecords":
        return cls.of_owners(earlier, load_config(earlier).owners, today)

    @classmethod
    def of_owners(cls, earlier: Results, owners: list[str], today: RunRecords) -> "EarlierRecords":
        results = dict(zip(owners, in_parallel(earlier.of, owners), strict=True))

        def rows_today(owner: str) -> Integers:
            handles = today.handles.get(owner, np.empty(0, HANDLE))  # an owner who has left has none
            return find_handles(handles, results[owner]["handle"])

        return cls(today, results, dict(zip(owners, in_parallel(rows_today, owners), strict=True)))

    def column(self, name: str) -> np.ndarray:
        return np.concatenate([results[name] for results in self.results.values()])

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The numbers of each owner's earlier records."""
        return _spans_of(self.results)

    def same_people(self, of_owners: Mapping[str, SamePeople]) -> Pairs[InSources]:
        """Pairs of an earlier record, on the left, and a present record that stands for the same person."""
        pairs: list[Pairs[InSources]] = [NO_PAIRS]
        for owner, people in of_owners.items():
            olds = find_handles(self.results[owner]["handle"], people.earlier)
            news = find_handles(self.today.handles[owner], people.present)
            was_there = olds != ABSENT
            pairs.append(
                Pairs(olds[was_there] + self.spans[owner].start, news[was_there] + self.today.spans[owner].start)
            )
        return Pairs.joined(pairs)

    def unchanged(self) -> Renumbering[InSources, InSources]:
        """The map from earlier record numbers to today's, for the records that are still exactly as they were."""
        return self._numbered(self._unchanged_rows)

    def changes(self) -> Integers:
        """How many records each owner has added, changed or removed."""
        counts = []
        for owner, rows in self.rows_today.items():
            added_or_changed = len(self.today.handles[owner]) - np.count_nonzero(self._unchanged_rows[owner] != ABSENT)
            counts.append(added_or_changed + np.count_nonzero(rows == ABSENT))
        return np.array(counts)

    @cached_property
    def _unchanged_rows(self) -> dict[str, Integers]:
        unchanged = {}
        for owner, rows in self.rows_today.items():
            has_same_mark = self.today.marks[owner][rows] == self.results[owner]["mark"]
            unchanged[owner] = np.where(has_same_mark, rows, ABSENT)
        return unchanged

    def _numbered(self, rows_of_owners: dict[str, Integers]) -> Renumbering[InSources, InSources]:
        parts = [
            np.where(rows == ABSENT, ABSENT, rows + np.int32(self.today.spans[owner].start))
            if owner in self.today.spans
            else rows
            for owner, rows in rows_of_owners.items()
        ]
        return Renumbering(np.concatenate(parts))
