"""What the researcher is told about a run."""

from typing import ClassVar

import numpy as np

from pprl.core.arrays import Floats
from pprl.core.documents import Document, Part
from pprl.linkage.summary import Summary

SMALLEST_COUNT = 10
"""A smaller count could point at individuals, so it is suppressed."""

PROBABILITY_BANDS = (0.7, 0.95, 0.995)
"""The only link probabilities that a researcher gets. An exact one would be the same in two studies, and join them."""
_BAND_STARTS = np.array([0.9, 0.99], np.float32)
"""Where the second and the third band begin."""

_MEAN_DIGITS = 5
_TO_TENS = -1
_TO_HUNDREDS = -2
_PRECISION_DIGITS = 3
_BEST_BASIS = "decoys"  # the stored name of estimates that rest on known non-matches


class OwnerQuality(Part):
    name: str
    records: int | None
    """The owner's records, rounded to a hundred so that no small count of unlinked records follows from them."""
    linked: int | None


class Quality(Document):
    """The figures of a run that the researcher may see. Counts are rounded, and a suppressed one is None."""

    noun: ClassVar[str] = "quality note"
    current_version: ClassVar[int] = 2

    links: int | None
    possible_links: int | None
    estimated_precision: float | None
    estimated_missed_links: int | None
    bases: tuple[str, ...]
    """What the estimates rest on."""
    owners: tuple[OwnerQuality, ...]
    band_means: tuple[float, ...] = PROBABILITY_BANDS
    """The mean link probability in each band, over the whole run, from which false links can still be estimated."""
    is_doubtful: bool = False
    """Whether the unit found that its estimates cannot be trusted."""

    @classmethod
    def of(cls, summary: Summary, band_means: tuple[float, ...] = PROBABILITY_BANDS) -> "Quality":
        links = rounded_count(summary.links)
        owners = [
            OwnerQuality(
                name=owner.name, records=round(owner.records, _TO_HUNDREDS) or None, linked=rounded_count(owner.linked)
            )
            for owner in summary.owners
        ]
        precision = summary.estimated_precision if links else None
        return cls(
            links=links,
            possible_links=rounded_count(summary.possible_links),
            estimated_precision=None if precision is None else round(precision, _PRECISION_DIGITS),
            estimated_missed_links=rounded_count(summary.estimated_missed_links),
            bases=tuple(sorted({relation.basis for relation in summary.relations})),
            owners=tuple(owners),
            band_means=band_means,
            is_doubtful=bool(summary.doubts),
        )

    @property
    def roughness(self) -> str:
        """A warning, or nothing if the estimates rest on known non-matches alone."""
        if self.is_doubtful:
            return "The unit's model did not fit these files, so no estimate or link probability can be trusted."
        if self.bases == (_BEST_BASIS,):
            return ""
        bases = ", ".join("known non-matches" if basis == _BEST_BASIS else basis for basis in self.bases)
        return f"The estimates are rougher than usual. They rest on: {bases}."


def rounded_count(count: int) -> int | None:
    """The count rounded to ten, or None if it is small. Rounding keeps a small count from following by subtraction."""
    return round(count, _TO_TENS) if count >= SMALLEST_COUNT else None


def in_bands(probabilities: Floats) -> Floats:
    """Each probability as the value of its band. NaN stands for no link, and stays."""
    values = np.array(PROBABILITY_BANDS, np.float32)[np.digitize(probabilities, _BAND_STARTS)]
    return np.where(np.isnan(probabilities), probabilities, values)


def means_of_bands(probabilities: Floats) -> tuple[float, ...]:
    """The mean probability in each band.

    A band with few records keeps its own value, since their mean would be nearly one record's probability.
    """
    banded = in_bands(probabilities)
    members = {band: probabilities[banded == np.float32(band)] for band in PROBABILITY_BANDS}
    return tuple(
        round(float(inside.mean(dtype=np.float64)), _MEAN_DIGITS) if len(inside) >= SMALLEST_COUNT else band
        for band, inside in members.items()
    )
