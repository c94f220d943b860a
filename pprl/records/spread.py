"""Stand-in names that no list has. In any language they show by their spread: one name at very many addresses.

The limits were set by trial.
"""

import numpy as np
import polars as pl

from pprl.core.arrays import Flags, Integers
from pprl.core.columns import DictionaryColumn
from pprl.records.cleaning.lookups import given_names as known_given_names

_FEWEST_PEOPLE = 8
"""One person may have been entered nearly so often, and each time at another address."""
_FEWEST_WITH_OWN_DATES = 15
_TIMES_CHANCE = 5
"""A name and a date belong together if they meet this many times as often as chance has them meet."""
_EXCLUSIVE_SHARE = 0.8
"""A given name and a surname belong together if this share of the bearers of each also bear the other."""
_MOST_AGREEMENT = 0.05
_TIMES_STRANGERS = 3
"""People are spread if their share of pairs with one address is at most the first plus the second times strangers'."""

_NAME = ["given_name", "surname"]
_NO_VALUE = -1


def spread_stand_ins(
    given_names: DictionaryColumn,
    surnames: DictionaryColumn,
    dates: DictionaryColumn | None,
    whereabouts: list[DictionaryColumn],
    persons: Integers,
) -> tuple[Flags, Flags]:
    """The rows whose name is a stand-in, and those of them whose birth date is one too.

    A common name is spread as well, but over many birth dates, and its two words also occur apart.
    """
    unnamed, undated = np.zeros((2, len(persons)), bool)
    people = pl.DataFrame({"given_name": _hashes(given_names), "surname": _hashes(surnames), "person": persons})
    people = people.with_columns(date=_hashes(dates) if dates else _NO_VALUE).with_row_index("row")
    is_named = (pl.col("given_name") != _NO_VALUE) | (pl.col("surname") != _NO_VALUE)
    # Counting names in buckets is quick, and lets through only a few rare ones with the frequent.
    buckets = (people["given_name"] * 3 + people["surname"]).to_numpy() % (len(persons) + 1)
    bearers = people.filter(np.bincount(buckets)[buckets] >= _FEWEST_PEOPLE).filter(is_named)
    if bearers.is_empty():
        return unnamed, undated

    with_one_date = _with_one_date(bearers, people)
    if with_one_date.height:
        undated[_spread_rows(with_one_date, [*_NAME, "date"], whereabouts)] = True
    is_real_name = given_names.values.is_in(known_given_names()).fill_null(False)
    with_own_words = _with_own_words(
        bearers.filter(~is_real_name.gather(given_names.codes[bearers["row"].to_numpy()])), people
    )
    if with_own_words.height:
        unnamed[_spread_rows(with_own_words, _NAME, [*whereabouts, *filter(None, [dates])])] = True
    return unnamed | undated, undated


def _hashes(column: DictionaryColumn) -> pl.Series:
    """A hash of each row's clean value, which is quicker to make than a number."""
    return column.values.hash().reinterpret(signed=True).set(column.values.is_null(), _NO_VALUE).gather(column.codes)


def _numbers(column: DictionaryColumn) -> Integers:
    """A number that stands for each row's clean value."""
    numbers = DictionaryColumn.of(column.values).codes.astype(np.int32)
    numbers[column.values.is_null().to_numpy()] = _NO_VALUE
    return numbers[column.codes]


def _with_one_date(bearers: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    """The rows of each name and date that meet far more often than the name meets other dates, or the date others."""
    rows = pl.col("rows").cast(pl.Float64)
    groups = bearers.filter(pl.col("date") != _NO_VALUE).group_by(*_NAME, "date").len("rows")
    groups = groups.with_columns(bearers=rows.sum().over(_NAME), squares=(rows**2).sum().over(_NAME))
    groups = groups.filter(rows >= _FEWEST_PEOPLE).join(people.group_by("date").len("born"), on="date")
    # For one of the name's other bearers, how many bearers have that person's date.
    on_other_dates = (pl.col("squares") - rows**2) / (pl.col("bearers") - rows).clip(1)
    by_chance = pl.col("bearers") * (pl.col("born") - rows) / (people.height - pl.col("bearers")).clip(1)
    tied = groups.filter(rows >= _TIMES_CHANCE * pl.max_horizontal(on_other_dates, by_chance))
    return bearers.join(tied, on=[*_NAME, "date"], how="semi")


def _with_own_words(bearers: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    """The rows of each frequent name whose two words hardly occur apart, as those of `Name Withheld` do."""
    groups = bearers.group_by(_NAME).len("rows").filter(pl.col("rows") >= _FEWEST_WITH_OWN_DATES)
    for part in _NAME:
        groups = groups.filter(pl.col(part) != _NO_VALUE).join(people.group_by(part).len(f"{part}s"), on=part)
        groups = groups.filter(pl.col("rows") >= _EXCLUSIVE_SHARE * pl.col(f"{part}s"))
    return bearers.join(groups, on=_NAME, how="semi")


def _spread_rows(suspects: pl.DataFrame, key: list[str], details: list[DictionaryColumn]) -> Integers:
    """The rows of those groups whose people differ like strangers in some detail.

    Such people may well share another detail, such as a made-up date or the hospital's own town.
    """
    is_spread = pl.repeat(False, suspects.height, eager=True)
    for column in details:
        numbers = _numbers(column)
        holders = np.bincount(numbers[numbers != _NO_VALUE]).astype(float)
        among_suspects = numbers[suspects["row"].to_numpy()]
        holders -= np.bincount(among_suspects[among_suspects != _NO_VALUE], minlength=len(holders))
        of_strangers = (holders * (holders - 1)).sum() / max(1, holders.sum() * (holders.sum() - 1))
        most = min(_MOST_AGREEMENT + _TIMES_STRANGERS * of_strangers, 1 / 2)

        known = suspects.with_columns(value=among_suspects).filter(pl.col("value") != _NO_VALUE)
        known = known.group_by(*key, "person").agg(pl.col("value").min())  # one person's visits count once
        count = pl.col("len").cast(pl.Float64)
        agreement = (count * (count - 1)).sum() / (count.sum() * (count.sum() - 1))
        groups = known.group_by(*key, "value").len().group_by(key)
        verdicts = groups.agg(spread=(count.sum() >= _FEWEST_PEOPLE) & (agreement <= most))
        is_spread |= suspects.join(verdicts, on=key, how="left", maintain_order="left")["spread"].fill_null(False)
    return suspects["row"].filter(is_spread).to_numpy()
