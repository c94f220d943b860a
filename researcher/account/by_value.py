"""Linkage rates by the values of a released column, which show whom missed links would leave out.

Each person is in one group, and groups are pooled until every one has enough linked and enough unlinked people.
So no small count is left over when the groups are taken from their total.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from pprl.agreement.quality import SMALLEST_COUNT
from researcher.account.rates import Rate

_MOST_GROUPS = 20  # more would not be read
_MOST_NUMBERS = 12  # a column with more distinct numbers is a measurement, and is cut into fifths
_FIFTHS = (0.2, 0.4, 0.6, 0.8)
_NO_VALUE = "(no value)"
_SEVERAL = "(several values)"
_POOLED = "(all others)"
_AGE_BAND = re.compile(r"(?P<youngest>\d+)(?: to (?P<oldest>\d+)| or more)?")


@dataclass(frozen=True)
class Group:
    value: str
    linkage: Rate


@dataclass(frozen=True)
class RatesByValue:
    owner: str
    other: str
    column: str
    other_is_filtered: bool
    """Whether the terms let `other` release only some rows. Someone with none of those counts as not linked."""
    groups: list[Group]
    """The rate in each group of values. The list is empty unless at least two groups can be shown."""


def rates_by_value(study_ids: pl.Series, cells: pl.Series, linked_ids: pl.Series) -> list[Group]:
    """The linkage rate in each group of values.

    `study_ids` and `cells` are two columns of one table, the latter typed.
    """
    rows = pl.DataFrame({"study_id": study_ids, "order": cells, "value": _grouped(cells)})
    value = pl.col("value").drop_nulls()
    people = rows.group_by("study_id").agg(values=value.n_unique(), value=value.first(), order=pl.min("order"))
    has_one_value = pl.col("values") == 1
    people = people.select(
        value=pl.when(has_one_value)
        .then("value")
        .when(pl.col("values") > 1)
        .then(pl.lit(_SEVERAL))
        .otherwise(pl.lit(_NO_VALUE)),
        order=pl.when(has_one_value).then("order"),
        linked=pl.col("study_id").is_in(linked_ids.implode()),
    )
    groups = people.group_by("value").agg(people=pl.len(), linked=pl.sum("linked"), order=pl.min("order"))
    values = groups.drop_nulls("order")["value"]
    are_age_bands = all(map(_AGE_BAND.fullmatch, values)) and values.str.contains(" ").any()
    return _joined_age_bands(groups) if are_age_bands else _pooled(groups)


def _grouped(cells: pl.Series) -> pl.Series:
    """The group of each cell.

    Dates go by year, and measurements by fifth. The outer fifths are open, since an extreme is one person's.
    """
    if cells.dtype.is_temporal():
        return cells.dt.year().cast(pl.String)
    if not cells.dtype.is_numeric() or cells.n_unique() <= _MOST_NUMBERS:
        return cells.cast(pl.String)
    ordered = cells.drop_nulls().sort()
    edges = ordered.gather([int(share * len(ordered)) for share in _FIFTHS]).unique(maintain_order=True)
    labels = [f"up to {edges[0]}"]
    labels += [f"over {low}, up to {high}" for low, high in pairwise(edges)]
    labels.append(f"over {edges[-1]}")
    bands = pl.Series(labels).gather(edges.search_sorted(cells.fill_null(edges[0]), side="left"))
    return pl.select(pl.when(cells.is_not_null()).then(bands)).to_series()


@dataclass
class _Pool:
    values: list[str] = field(default_factory=list)
    people: int = 0
    linked: int = 0

    def add(self, values: list[str], people: int, linked: int) -> None:
        self.values += values
        self.people += people
        self.linked += linked

    @property
    def is_large(self) -> bool:
        return min(self.linked, self.people - self.linked) >= SMALLEST_COUNT


def _joined_age_bands(groups: pl.DataFrame) -> list[Group]:
    """The rates by age. A small band is joined with its neighbours, so that every group is still a range of ages."""
    youngest = pl.col("value").str.extract(r"^\d+", 0).cast(pl.Float64)
    ordered = groups.sort(youngest, "value", nulls_last=True).select("value", "people", "linked")
    fewest_people = ordered["people"].sum() / _MOST_GROUPS
    pools = [_Pool()]
    for value, people, linked in ordered.rows():
        if pools[-1].is_large and pools[-1].people >= fewest_people:
            pools.append(_Pool())
        pools[-1].add([value], people, linked)
    if len(pools) > 1 and not pools[-1].is_large:
        last = pools.pop()
        pools[-1].add(last.values, last.people, last.linked)
    if len(pools) == 1:
        return []
    oldest_pool = next(pool for pool in reversed(pools) if _AGE_BAND.fullmatch(pool.values[0]))
    names = [_ages_in_words(pool.values, is_first=pool is pools[0], is_last=pool is oldest_pool) for pool in pools]
    return [Group(name, Rate.of(pool.people, pool.linked)) for name, pool in zip(names, pools, strict=True)]


def _ages_in_words(values: list[str], *, is_first: bool, is_last: bool) -> str:
    """The name of some joined bands.

    The outer ranges are open, since the youngest or oldest band may be one person's.
    """
    bands = [band for band in map(_AGE_BAND.fullmatch, values) if band]
    if len(values) == 1:
        return values[0]
    if not bands:
        return _POOLED
    youngest, oldest = bands[0]["youngest"], bands[-1]["oldest"] or bands[-1]["youngest"]
    ages = f"{youngest} or more" if is_last else f"up to {oldest}" if is_first else f"{youngest} to {oldest}"
    return ages if len(bands) == len(values) else f"{ages}, or no single age"


def _pooled(groups: pl.DataFrame) -> list[Group]:
    is_large = (pl.col("linked") >= SMALLEST_COUNT) & (pl.col("people") - pl.col("linked") >= SMALLEST_COUNT)
    shown = groups.filter(is_large).sort("people", "value", descending=[True, False]).head(_MOST_GROUPS)
    totals = groups.select(pl.sum("people", "linked"))
    rest = totals - shown.select(pl.sum("people", "linked"))
    if rest["people"].item() and not rest.select(is_large).item():
        shown = shown.head(-1)  # one large group makes the rest large
        rest = totals - shown.select(pl.sum("people", "linked"))

    rows = shown.sort("order", "value", nulls_last=True).select("value", "people", "linked").rows()
    if rest["people"].item():
        rows.append((_POOLED, *rest.row(0)))
    return [Group(value, Rate.of(people, linked)) for value, people, linked in rows] if len(rows) > 1 else []
