"""The errors with which an organisation writes a person down."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache

import numpy as np
import polars as pl
from nicknames import NickNamer

from pprl.core.arrays import Integers
from pprl.synthetic.population import Population

_KEYBOARD = ["1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm"]
_NEXT_KEY = {
    key: row[place + 1 if place + 1 < len(row) else place - 1] for row in _KEYBOARD for place, key in enumerate(row)
}
_SOUND_ALIKES = {
    "ph": "f",
    "ck": "k",
    "ee": "ea",
    "ie": "y",
    "ll": "l",
    "tt": "t",
    "th": "t",
    "son": "sen",
    "y": "i",
    "c": "k",
    "z": "s",
}
_LOOK_ALIKES = {"rn": "m", "m": "rn", "cl": "d", "l": "1", "o": "0", "e": "c", "h": "b", "u": "v", "S": "5", "g": "q"}
_ABBREVIATIONS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln", "Drive": "Dr"}
_DATE_SLIPS = [-3653, -365, -30, -10, -1, 1, 10, 30, 365]
"""The days by which a date may slip: about a decade, a year, a month, ten days or one."""

# The share of records with each error, at a noise of 1. They are meant to be plausible, and follow no survey.
_MOVE_RATE = 0.06
_MARRIAGE_RATE = 0.04
_NICKNAME_RATE = 0.04
_ABBREVIATION_RATE = 0.3
_TYPO_RATE = 0.04
_MISHEARING_RATE = 0.015
_MISREADING_RATE = 0.01
_POSTCODE_TYPO_RATE = 0.02
_DAY_MONTH_SWAP_RATE = 0.01
_DATE_SLIP_RATE = 0.02
_MISSING_RATES = {
    "given_name": 0.005,
    "surname": 0.002,
    "sex": 0.02,
    "date_of_birth": 0.02,
    "street": 0.03,
    "city": 0.02,
    "postcode": 0.03,
}


class _Typo(IntEnum):
    DROP = 0
    DOUBLE = 1
    SWAP = 2
    NEXT_KEY = 3


def corrupt(people: pl.DataFrame, population: Population, noise: float) -> pl.DataFrame:
    """The people as one owner records them. `noise` multiplies the rate of every error."""
    rng = population.rng
    columns = people.to_dict()

    def draw_rows(rate: float) -> Integers:
        return np.flatnonzero(rng.random(people.height) < rate * noise)

    def overwrite(name: str, rows: Integers, values: pl.Series) -> None:
        if len(rows):
            columns[name] = columns[name].clone().scatter(rows, values)

    def apply_error(name: str, rate: float, error: Callable[[pl.Series], pl.Series]) -> None:
        rows = draw_rows(rate)
        if len(rows):
            overwrite(name, rows, error(columns[name].gather(rows)))

    moved = draw_rows(_MOVE_RATE)
    for new_values in population.draw_addresses(len(moved)):
        overwrite(new_values.name, moved, new_values)
    married = draw_rows(_MARRIAGE_RATE)
    brides = married[(people["sex"].gather(married) == "F").to_numpy()]
    overwrite("surname", brides, population.draw_surnames(len(brides)))

    apply_error("given_name", _NICKNAME_RATE, lambda names: names.replace(_nicknames()))
    apply_error("street", _ABBREVIATION_RATE, lambda streets: streets.str.replace_many(_ABBREVIATIONS))
    for name in ("given_name", "surname", "street", "city"):
        apply_error(name, _TYPO_RATE, lambda values: mistyped(values, rng))
        apply_error(name, _MISHEARING_RATE, lambda values: _confused(values, _SOUND_ALIKES, rng))
        apply_error(name, _MISREADING_RATE, lambda values: _confused(values, _LOOK_ALIKES, rng))
    apply_error("postcode", _POSTCODE_TYPO_RATE, lambda values: mistyped(values, rng))
    apply_error("date_of_birth", _DAY_MONTH_SWAP_RATE, _day_and_month_swapped)
    apply_error("date_of_birth", _DATE_SLIP_RATE, lambda dates: _slipped(dates, rng))
    for name, rate in _MISSING_RATES.items():
        apply_error(name, rate, lambda values: values.clear(len(values)))
    return pl.DataFrame(columns)


def mistyped(values: pl.Series, rng: np.random.Generator) -> pl.Series:
    """Each value with one letter dropped, doubled, swapped with the next, or replaced by a neighbouring key."""
    count = len(values)
    frame = pl.DataFrame({"value": values, "fraction": rng.random(count), "typo": rng.integers(len(_Typo), size=count)})
    value = pl.col("value")
    frame = frame.with_columns(place=(pl.col("fraction") * value.str.len_chars()).cast(pl.Int32))
    place = pl.col("place")
    typo = pl.col("typo")
    letter = value.str.slice(place, 1)
    following = value.str.slice(place + 1, 1)
    both_as_typed = (
        pl.when(typo == _Typo.DROP.value)
        .then(following)
        .when(typo == _Typo.DOUBLE.value)
        .then(letter + letter + following)
        .when(typo == _Typo.SWAP.value)
        .then(following + letter)
        .otherwise(letter.str.to_lowercase().replace(_NEXT_KEY) + following)
    )
    return frame.select(value.str.head(place) + both_as_typed + value.str.slice(place + 2)).to_series()


@cache
def _nicknames() -> dict[str, str]:
    return {
        name.title(): _likeliest_nickname(name, nicknames).title()
        for name, nicknames in NickNamer().nickname_lookup.items()
        if nicknames
    }


def _likeliest_nickname(name: str, nicknames: set[str]) -> str:
    """The shortest nickname, among those with the name's initial if there are any."""
    return min(nicknames, key=lambda nickname: (nickname[0] != name[0], len(nickname), nickname))


def _confused(values: pl.Series, confusions: dict[str, str], rng: np.random.Generator) -> pl.Series:
    """Each value with one of the confusions, if any applies to it."""
    changed = values
    for written in rng.permutation(list(confusions)).tolist():
        confused = values.str.replace(written, confusions[written], literal=True)
        changed = confused.zip_with(changed == values, changed)
    return changed


def _day_and_month_swapped(dates: pl.Series) -> pl.Series:
    """The dates with day and month swapped. A date stays as it is if its day could not be a month."""
    return dates.str.replace(r"-(\d\d)-(0\d|1[012])$", "-$2-$1")


def _slipped(dates: pl.Series, rng: np.random.Generator) -> pl.Series:
    days = pl.Series(rng.choice(_DATE_SLIPS, len(dates)))
    return (dates.str.to_date().cast(pl.Int32) + days).cast(pl.Date).cast(pl.String)
