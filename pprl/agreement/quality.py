"""What the researcher is told about a run."""

from typing import ClassVar

from pprl.core.documents import Document, Part
from pprl.linkage.summary import Summary

SMALLEST_COUNT = 10
"""A smaller count could point at individuals, so it is suppressed."""

_TO_TENS = -1
_TO_HUNDREDS = -2
_PRECISION_DIGITS = 3
_BEST_BASIS = "decoys"  # the stored name of estimates that rest on known non-matches


class OwnerQuality(Part):
    name: str
    records: int | None
    """Rounded to a hundred, so that no small count of unlinked records follows from it."""
    linked: int | None


class Quality(Document):
    """The figures of a run that the researcher may see. A suppressed one is None."""

    noun: ClassVar[str] = "quality note"

    links: int | None
    possible_links: int | None
    estimated_precision: float | None
    estimated_missed_links: int | None
    bases: tuple[str, ...]
    """What the estimates rest on."""
    owners: tuple[OwnerQuality, ...]

    @classmethod
    def of(cls, summary: Summary) -> "Quality":
        is_rounded = _needs_rounding([_unless_small(owner.linked) for owner in summary.owners])
        shown = rounded_count if is_rounded else _unless_small
        links = shown(summary.links)
        owners = [
            OwnerQuality(
                name=owner.name,
                records=_unless_small(round(owner.records, _TO_HUNDREDS)),
                linked=shown(owner.linked),
            )
            for owner in summary.owners
        ]
        return cls(
            links=links,
            possible_links=_unless_small(summary.possible_links),
            estimated_precision=round(summary.estimated_precision, _PRECISION_DIGITS) if links else None,
            estimated_missed_links=_unless_small(summary.estimated_missed_links),
            bases=tuple(sorted({relation.basis for relation in summary.relations})),
            owners=tuple(owners),
        )

    @property
    def is_rounded(self) -> bool:
        """Whether the counts of links and of linked records are rounded to ten."""
        return _needs_rounding([owner.linked for owner in self.owners])

    @property
    def roughness(self) -> str:
        """A warning, or nothing if the estimates rest on known non-matches alone."""
        if self.bases == (_BEST_BASIS,):
            return ""
        bases = ", ".join("known non-matches" if basis == _BEST_BASIS else basis for basis in self.bases)
        return f"The estimates are rougher than usual. They rest on: {bases}."


def rounded_count(count: int) -> int | None:
    """None for a small count. Rounding the others keeps it from following by subtraction."""
    return round(count, _TO_TENS) if count >= SMALLEST_COUNT else None


def _needs_rounding(linked_by_owner: list[int | None]) -> bool:
    """Exact counts of links would give away a suppressed one, or the small overlap of two among three owners."""
    return len(linked_by_owner) > 2 or None in linked_by_owner


def _unless_small(count: int) -> int | None:
    return count if count >= SMALLEST_COUNT else None
