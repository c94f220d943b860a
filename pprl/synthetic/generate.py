"""The files that several owners would hold on one made-up population, and the truth about them."""

from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from pprl.core.options import MAX_OWNERS
from pprl.records.io.output import write_table
from pprl.synthetic.population import Population
from pprl.synthetic.registers import RegisterTraits, as_registered, with_close_relatives

_MAX_RECORDS = 50_000_000
_DIAGNOSES = ["asthma", "hypertension", "diabetes", "fracture", "migraine", "pneumonia", "anaemia", "arthritis"]
_DAILY_DISCHARGE_RATE = 0.2
_MEASURE_MEAN = 100
_MEASURE_DEVIATION = 15

Case = tuple[dict[str, pl.DataFrame], pl.DataFrame]
"""Each owner's table by its name, and the truth: the `entity` behind each `source` and `id`."""


class SynthConfig(RegisterTraits):
    rows: Annotated[int, Field(ge=1)] = 5000
    """The rows in each owner's file, before further visits and unknown patients."""
    owners: Annotated[int, Field(ge=1, le=MAX_OWNERS)] = 2
    overlap: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of an owner's people whom every owner holds. No other owner holds the rest."""
    duplicates: Annotated[float, Field(ge=0, le=0.95)] = 0
    """The share of a file's rows that repeat a person."""
    noise: Annotated[float, Field(ge=0, le=10)] = 1
    """The factor on the rate of every error."""
    payload: Annotated[int, Field(ge=0, le=100)] = 2
    """The number of payload columns."""
    seed: Annotated[int, Field(ge=0)] = 1

    @model_validator(mode="after")
    def _not_too_many(self) -> Self:
        if self.rows * self.owners * (self.visits + self.unknown) > _MAX_RECORDS:
            raise ValueError(f"the limit is {_MAX_RECORDS:,} records in all, so ask for fewer rows or owners")
        return self

    @property
    def payload_columns(self) -> list[str]:
        measures = [f"measure_{number}" for number in range(1, self.payload)]
        return ["diagnosis", "days_in_care", *measures][: self.payload]


def generate(config: SynthConfig) -> Case:
    rng = np.random.default_rng(config.seed)
    people_per_owner = max(1, round(config.rows * (1 - config.duplicates)))
    shared = round(people_per_owner * config.overlap)
    unshared = people_per_owner - shared
    population_size = shared + unshared * config.owners
    population = Population.invent(rng, population_size)
    people = with_close_relatives(population.draw_people(population_size), population, config)

    tables = {}
    truths = []
    for owner in range(config.owners):
        name = _owner_name(owner)
        first_unshared = shared + owner * unshared
        held = np.concatenate([np.arange(shared), first_unshared + np.arange(unshared)])
        repeated = rng.choice(held, config.rows - people_per_owner)
        entities = rng.permutation(np.concatenate([held, repeated]))
        first_unknown = population_size + owner * config.rows
        records = as_registered(people, entities, population, config, config.noise, first_unknown)
        records = records.with_columns(id=name + pl.col("id").cast(pl.String))
        payload = [payload_column(header, records.height, rng) for header in config.payload_columns]
        tables[name] = records.drop("entity").hstack(payload)
        truth = records.select(source=pl.lit(name), id="id", entity="entity")
        truths.append(truth.unique("id", maintain_order=True) if config.visits > 1 else truth)
    return tables, pl.concat(truths)


def write_case(folder: Path, config: SynthConfig) -> list[Path]:
    return save_case(folder, generate(config))


def save_case(folder: Path, case: Case) -> list[Path]:
    """Write a CSV file for each owner, and truth.csv. Returns the paths of the owners' files."""
    tables, truth = case
    for name, table in (tables | {"truth": truth}).items():
        write_table(table, folder / f"{name}.csv", verbatim=True)
    return [folder / f"{name}.csv" for name in tables]


def _owner_name(number: int) -> str:
    """The name of the owner with this number: a to z, then aa, bb and so on."""
    laps, letter = divmod(number, len(ascii_lowercase))
    return ascii_lowercase[letter] * (laps + 1)


def payload_column(header: str, rows: int, rng: np.random.Generator) -> pl.Series:
    if header == "diagnosis":
        return pl.Series(header, _DIAGNOSES).gather(rng.integers(len(_DIAGNOSES), size=rows))
    if header == "days_in_care":
        return pl.Series(header, rng.geometric(_DAILY_DISCHARGE_RATE, rows))
    return pl.Series(header, rng.normal(_MEASURE_MEAN, _MEASURE_DEVIATION, rows).round(1))
