"""Make up a project around one file: another owner, what the unit would see, and what the adversary knows."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, ranks
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.linkage.pairs import Pairs
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.extract import Extract
from pprl.records.table import column
from pprl.schema.schema import Kind, Schema
from pprl.schemes.audit.findings import Adversary, Audit, Knowledge
from pprl.schemes.audit.households import shuffled_by_household
from pprl.schemes.match_keys.audit.graph import Graph
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.persons import distinct_rows, examine_file
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.keys import SECRET_BYTES, Keys
from pprl.synthetic.perturb import made_up, with_errors

MOST_ROWS = 100_000
"""The most rows under attack. A larger file is sampled, since the attack holds some hundred guesses for each person."""

_USUAL_KNOWLEDGE = {"overlap": 0.5, "errors": 0.1}
"""The adversary's default knowledge, with which it names about as many as with a synthetic population's second file.

Were all people shared, few would be compared with anyone but themselves, and the attack would have less to work with.
"""
_ERRORS_OF_THE_FILE = 0.1
"""The audited file has errors too, so its people's true values differ from it at this rate."""


@dataclass(frozen=True)
class OwnFile:
    """The audited file, with the duplicates that its owner would find as one person, and no row of a person twice."""

    schema: Schema
    values: pl.DataFrame = field(repr=False)
    persons: Integers
    """The person of each row, numbered from 0."""

    @classmethod
    def of(cls, extract: Extract, keys: Keys, sampled: Integers | None = None) -> "OwnFile":
        """The extract without its empty rows, in an order that does not depend on the file's.

        If `sampled` rows are given, only those are taken.
        """
        values = extract.frame()
        order = values.select(pl.arg_sort_by(map(column, values.columns))).to_series().to_numpy()
        has_value = values.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        order = order[has_value[order]]
        if sampled is not None:
            order = order[np.isin(order, sampled)]
        if not len(order):
            raise InputError(
                f"{extract.name} has no usable record to audit. Check which column was read as each field."
            )
        values = values[order]
        persons = _numbered_as_they_come(extract.persons().of_row[order])
        rows = ClearRows.of(columns_of(values), BlindLayout.of(extract.schema), keys)
        duplicates, _ = examine_file(rows, persons, duplicates=False)
        persons = _numbered_as_they_come(duplicates.leaders[persons])
        kept = distinct_rows(rows, persons)
        return cls(extract.schema, values[kept], persons[kept])

    @classmethod
    def under_attack(
        cls, extract: Extract, adversary: Adversary, keys: Keys, rng: np.random.Generator
    ) -> tuple["OwnFile", Knowledge, bool]:
        """The file, what its adversary knows, and whether it is only a sample. Whatever a user gave counts."""
        asked = adversary.model_dump(exclude_unset=True)
        most_rows = asked.get("sample", MOST_ROWS)
        is_sampled = extract.records > most_rows
        sampled = shuffled_by_household(extract.frame(), extract.schema, rng)[:most_rows] if is_sampled else None
        own = cls.of(extract, keys, sampled)
        return own, Knowledge.model_validate(_USUAL_KNOWLEDGE | asked | {"sample": own.person_count}), is_sampled

    @property
    def person_count(self) -> int:
        return int(self.persons.max()) + 1

    @property
    def fields(self) -> dict[str, DictionaryColumn]:
        return columns_of(self.values)


def _numbered_as_they_come(persons: Integers) -> Integers:
    _, first_rows, numbers = np.unique(persons, return_index=True, return_inverse=True)
    return ranks(np.argsort(first_rows))[numbers].astype(np.int32)


def other_owners_people(own: OwnFile, overlap: float, rng: np.random.Generator) -> tuple[pl.DataFrame, Integers]:
    """The true values of a second owner's people, as many as the file has, and the file's persons among them."""
    _, first_rows = np.unique(own.persons, return_index=True)
    rows = rng.permutation(first_rows)
    people = own.values[rows]
    shared = people[: round(overlap * people.height)]
    strangers = _strangers(people, own.schema, people.height - shared.height, rng)
    return pl.concat([with_errors(shared, own.schema, _ERRORS_OF_THE_FILE, rng), strangers]), own.persons[
        rows[: shared.height]
    ]


def _strangers(people: pl.DataFrame, schema: Schema, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Made-up people who share a home and a surname with the file's people as often as those do with each other.

    Relatives make most of the edges between different people, and so most of what an attack feeds on.
    """
    strangers = made_up(people, schema, count, rng)
    address = [entry.name for entry in schema.fields if entry.kind in ADDRESS]
    streets = [entry.name for entry in schema.fields if entry.kind is Kind.STREET]
    surnames = [entry.name for entry in schema.fields if entry.kind is Kind.SURNAME]
    if not streets:
        return strangers
    models = rng.integers(people.height, size=count)
    has_housemate = (people.select(address).is_duplicated() & people[streets[0]].is_not_null()).gather(models)
    has_relative = has_housemate & people.select(*address, *surnames).is_duplicated().gather(models)
    homes = people.select(*address, *surnames)[models]
    house_numbers = people[streets[0]].str.extract(r"(\d+)").gather(rng.integers(people.height, size=count))
    down_the_road = column(streets[0]).str.replace(r"\d+", pl.lit(house_numbers.fill_null("1")))
    homes = homes.with_columns(pl.when(has_housemate).then(column(streets[0])).otherwise(down_the_road))
    return strangers.with_columns(
        *(homes[name] for name in address), *(homes[name].zip_with(has_relative, strangers[name]) for name in surnames)
    )


def random_keys(rng: np.random.Generator) -> Keys:
    return Keys(rng.bytes(SECRET_BYTES), b"adversary")


def under_handles(graph: Graph, rng: np.random.Generator) -> tuple[Graph, Integers]:
    """The graph with each file's nodes and all edges in random order, and the new number of each node."""
    own_count = graph.own_count
    handles = np.r_[rng.permutation(own_count), own_count + rng.permutation(len(graph) - own_count)]
    arcs = rng.permutation(np.flatnonzero(graph.sources < own_count))
    pairs: Pairs = Pairs(handles[graph.sources[arcs]], handles[graph.targets[arcs]])
    edges = graph.edges[arcs]
    row_counts = graph.row_counts[np.argsort(handles)]
    return Graph.of(
        own_count, row_counts, pairs, graph.tags[edges], graph.states[edges], graph.agreeing_bits[edges]
    ), handles


def columns_of(values: pl.DataFrame) -> dict[str, DictionaryColumn]:
    return {series.name: DictionaryColumn.of(series) for series in values}


def describe_attacked(audit: Audit) -> str:
    """A sentence on the people under attack, and on the made-up second owner."""
    adversary = audit.adversary
    attacked = f"All {adversary.sample:,} people in {audit.records:,} records"
    if audit.is_sampled:
        attacked = f"A sample of {adversary.sample:,} people, as whole households from {audit.records:,} records"
    return (
        f"{attacked}, under {audit.encoding}, were linked "
        f"with a made-up second owner who has as many, and {adversary.overlap:.0%} of the same."
    )
