"""All that a counts-only study learns of its people."""

from collections.abc import Mapping
from itertools import combinations
from typing import ClassVar

import numpy as np

from pprl.agreement.quality import SMALLEST_COUNT, rounded_count
from pprl.core.arrays import Flags, Integers
from pprl.core.documents import Document, Part


class Held(Part):
    owners: tuple[str, ...]
    people: int | None
    """The included people whom all these owners hold."""


class OverlapCounts(Document):
    """Counts are rounded to ten, so that no small one follows by subtraction. A small one is None."""

    noun: ClassVar[str] = "count of the overlap"

    people: int | None
    """The people whom the study's terms include."""
    held_by: tuple[Held, ...]
    """The count for each owner, and for each pair of owners."""

    @classmethod
    def of(cls, clusters: Mapping[str, Integers], is_included: Flags) -> "OverlapCounts":
        """Count the included people.

        `clusters` has each record's cluster by owner, and `is_included` an element for each cluster.
        """
        bits = {owner: np.uint64(1 << place) for place, owner in enumerate(sorted(clusters))}
        holders = np.zeros(len(is_included), np.uint64)
        for owner, held in clusters.items():
            holders[held] |= bits[owner]
        sets, people = np.unique(holders[is_included & (holders > 0)], return_counts=True)

        def held_by(owners: tuple[str, ...]) -> Held:
            wanted = np.bitwise_or.reduce([bits[owner] for owner in owners])
            return Held(owners=owners, people=rounded_count(int(people[sets & wanted == wanted].sum())))

        groups = [*combinations(bits, 1), *combinations(bits, 2)]
        return cls(people=rounded_count(int(people.sum())), held_by=tuple(map(held_by, groups)))

    def in_words(self) -> list[tuple[str, str]]:
        """The counts as text, each after its caption."""
        counts = [("People in the study", self.people)]
        counts += [(f"Of them, held by {' and '.join(held.owners)}", held.people) for held in self.held_by]
        return [(caption, f"under {SMALLEST_COUNT}" if count is None else f"{count:,}") for caption, count in counts]
