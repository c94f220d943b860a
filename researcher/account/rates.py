"""Linkage rates and estimated error, in figures that can be published.

No count under `SMALLEST_COUNT` is given, and counts are rounded, so that none follows by subtraction: neither within
the account, nor from that of an earlier run. A rate is left out where it would give such a count away.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import polars as pl

from pprl.agreement.quality import PROBABILITY_BANDS, SMALLEST_COUNT, rounded_count
from pprl.linkage.judging.shares import MeasuredShare

_PEOPLE_FOR_A_DECIMAL = 5000
"""The fewest people whose rate gets a decimal.

With fewer, that would tell their count more exactly than the rounding does.
"""
_PRECISION_DIGITS = 3


@dataclass(frozen=True)
class Rate:
    """How many of some people are linked. None stands for a suppressed figure."""

    people: int | None
    linked: int | None
    rate: float | None

    @classmethod
    def of(cls, people: int, linked: int) -> "Rate":
        return cls(rounded_count(people), rounded_count(linked), _share(people, linked))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The rate's 95% confidence interval. It is made from the rounded figures, so it tells no more than they do."""
        if self.rate is None or self.people is None:
            return None
        return MeasuredShare.of(self.rate, self.people).interval


@dataclass(frozen=True)
class OwnerPair:
    """The study's people whom `owner` holds, who count as linked if `other` holds them too."""

    owner: str
    other: str
    linkage: Rate
    estimated_precision: float | None
    expected_false_links: float | None


def _share(people: int, linked: int) -> float | None:
    unlinked = people - linked
    if linked < SMALLEST_COUNT or 0 < unlinked < SMALLEST_COUNT:
        return None
    if not unlinked:
        return 1.0
    digits = 3 if people >= _PEOPLE_FOR_A_DECIMAL else 2
    step = 10.0**-digits
    return round(min(max(linked / people, step), 1 - step), digits)  # never "all" or "none" through rounding


def owner_pairs(
    records: Mapping[str, pl.DataFrame], band_means: Sequence[float] = PROBABILITY_BANDS
) -> tuple[OwnerPair, ...]:
    """Each pair of owners, from both sides. `records` are their included ones, with or without payload."""
    # Of a person's records at one owner, the surest shows that the owner holds the person.
    surest = pl.max("link_probability").replace(PROBABILITY_BANDS, band_means)
    people = {owner: table.group_by(pl.col("study_id").hash()).agg(surest) for owner, table in records.items()}
    return tuple(_owner_pair(owner, other, people) for owner, other in permutations(records, 2))


def _owner_pair(owner: str, other: str, people: Mapping[str, pl.DataFrame]) -> OwnerPair:
    shared = people[owner].join(people[other], on="study_id")
    linkage = Rate.of(people[owner].height, shared.height)
    if linkage.linked is None:
        return OwnerPair(owner, other, linkage, None, None)
    # Two records are one person's only if both belong in their cluster, so a link is as sure as its weaker end.
    probabilities = shared.select(pl.min_horizontal("link_probability", "link_probability_right")).to_series()
    false_links = float((1 - probabilities).sum())
    precision = round(1 - false_links / shared.height, _PRECISION_DIGITS)
    return OwnerPair(owner, other, linkage, precision, round(false_links, 1))
