"""What registers hold and tidy files do not: repeated IDs, former names, twins, juniors and unknown patients.

A trait that is switched off draws no random number, and so does not change what a seed gives.
"""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from pprl.core.arrays import Integers
from pprl.core.documents import Part
from pprl.synthetic.corruption import corrupt
from pprl.synthetic.population import Population

_Share = Annotated[float, Field(ge=0, le=1)]

_HOME = ["surname", "street", "city", "postcode"]
_EXTRA_COLUMNS = ["previous_surname", "birth_order", "suffix"]
_GENERATION_DAYS = (20 * 365, 40 * 365)
_BEFORE_THE_CHANGE_RATE = 0.5
"""The share of a renamed person's rows that still have her former name."""
_UNKNOWN_PATIENT = {
    "surname": "Doe",
    "date_of_birth": "1900-01-01",
    "street": "No fixed abode",
    "postcode": "99999",
}


class RegisterTraits(Part):
    visits: Annotated[float, Field(ge=1, le=100)] = 1
    """The mean number of rows for each ID."""
    former_names: _Share = 0
    """The share of women who have a former surname."""
    twins: _Share = 0
    """The share of people who are twins with a birth order, beside the few unmarked twins that any population has."""
    juniors: _Share = 0
    """The share of men who are a father marked Sr or his son marked Jr."""
    unknown: _Share = 0
    """The number of unknown patients in each file, as a share of its other records."""


def with_close_relatives(people: pl.DataFrame, population: Population, traits: RegisterTraits) -> pl.DataFrame:
    """Turn some people into twins or fathers of others, and give some a former name, each with a column to say so."""
    rng = population.rng
    is_free = np.ones(people.height, bool)
    if traits.twins:
        first, second = _draw_pairs(np.flatnonzero(is_free), traits.twins, rng)
        is_free[first] = is_free[second] = False
        people = _copied(people, [*_HOME, "date_of_birth"], first, second)
        people = people.with_columns(birth_order=_nothing(people).scatter(first, "1").scatter(second, "2"))
    if traits.juniors:
        sons, fathers = _draw_pairs(np.flatnonzero(is_free & (people["sex"] == "M").to_numpy()), traits.juniors, rng)
        people = _copied(people, [*_HOME, "given_name"], sons, fathers)
        sons_born = people["date_of_birth"].gather(sons).str.to_date().cast(pl.Int64)
        fathers_born = (sons_born - pl.Series(rng.integers(*_GENERATION_DAYS, len(sons)))).cast(pl.Date)
        people = people.with_columns(
            date_of_birth=people["date_of_birth"].clone().scatter(fathers, fathers_born.cast(pl.String)),
            suffix=_nothing(people).scatter(sons, "Jr").scatter(fathers, "Sr"),
        )
    if traits.former_names:
        is_renamed = (people["sex"] == "F") & pl.Series(rng.random(people.height) < traits.former_names)
        people = people.with_columns(previous_surname=population.draw_surnames(people.height).set(~is_renamed, None))
    return people


def as_registered(
    people: pl.DataFrame,
    entities: Integers,
    population: Population,
    traits: RegisterTraits,
    noise: float,
    first_unknown: int,
) -> pl.DataFrame:
    """An owner's rows on these people, with errors. `id` numbers the items of `entities`, and `entity` repeats them.

    Unknown patients come last, and are entities from `first_unknown` on.
    """
    rng = population.rng
    ids = np.arange(len(entities))
    if traits.visits > 1:
        ids = rng.permutation(np.repeat(ids, rng.geometric(1 / traits.visits, len(ids))))
    true_rows = people[entities[ids]]
    if traits.former_names:
        true_rows = _partly_under_former_names(true_rows, rng)
    extras = true_rows.select(column for column in _EXTRA_COLUMNS if column in true_rows)
    seen = corrupt(true_rows.drop(extras.columns), population, noise)
    rows = pl.DataFrame({"id": ids, "entity": entities[ids]}).hstack(seen).hstack(extras.get_columns())
    if traits.unknown:
        patients = _unknown_patients(round(traits.unknown * len(entities)), len(entities), first_unknown, rng)
        rows = pl.concat([rows, patients], how="diagonal")
    return rows


def _draw_pairs(candidates: Integers, share: float, rng: np.random.Generator) -> tuple[Integers, Integers]:
    pairs = int(share * len(candidates) / 2)
    chosen = rng.permutation(candidates)
    return chosen[:pairs], chosen[pairs : 2 * pairs]


def _copied(people: pl.DataFrame, columns: list[str], sources: Integers, targets: Integers) -> pl.DataFrame:
    rows = np.arange(people.height)
    rows[targets] = sources
    return people.with_columns(people[columns][rows])


def _nothing(people: pl.DataFrame) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(people.height)


def _partly_under_former_names(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    former = pl.col("previous_surname")
    is_earlier = former.is_not_null() & pl.Series(rng.random(rows.height) < _BEFORE_THE_CHANGE_RATE)
    return rows.with_columns(
        surname=pl.when(is_earlier).then(former).otherwise("surname"),
        previous_surname=pl.when(~is_earlier).then(former),
    )


def _unknown_patients(count: int, first_id: int, first_entity: int, rng: np.random.Generator) -> pl.DataFrame:
    is_female = rng.integers(2, size=count)
    return pl.DataFrame(
        {
            "id": first_id + np.arange(count),
            "entity": first_entity + np.arange(count),
            "given_name": pl.Series(["John", "Jane"]).gather(is_female),
            "sex": pl.Series(["M", "F"]).gather(is_female),
            **{column: pl.repeat(value, count, eager=True) for column, value in _UNKNOWN_PATIENT.items()},
        }
    )
