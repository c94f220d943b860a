"""Make up a project around one file: another owner, what the unit would see, and what the adversary knows."""

from collections.abc import Sequence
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
from pprl.schemes.blind.audit.graph import Graph
from pprl.schemes.match_keys.layout import FILTER_BITS, BlindLayout
from pprl.schemes.match_keys.owner.compare import compare_across_files
from pprl.schemes.match_keys.owner.persons import distinct_rows, examine_file
from pprl.schemes.match_keys.owner.rows import ClearRows, field_filters
from pprl.schemes.owner.keys import SECRET_BYTES, Keys
from pprl.synthetic.perturb import made_up, with_errors

_ERRORS_OF_THE_FILE = 0.1
"""The audited file has errors too, so its people's true values differ from it at this rate."""
_GUESSED_KEYS = 8
"""The adversary averages a filter's distances over so many keys, which leaves little of their noise."""


@dataclass(frozen=True)
class OwnFile:
    """The audited file, with the duplicates that its owner would find as one person, and no row of a person twice."""

    schema: Schema
    values: pl.DataFrame = field(repr=False)
    persons: Integers
    """For each row, a number from 0."""

    @classmethod
    def of(cls, extract: Extract, keys: Keys, sampled: Integers | None = None) -> "OwnFile":
        """Without the rows that hold no value, and in an order that does not depend on the file's.

        If `sampled` rows are given, only those are taken.
        """
        values = extract.frame()
        order = values.select(pl.arg_sort_by(map(column, values.columns))).to_series().to_numpy()
        has_value = values.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        order = order[has_value[order]]
        if sampled is not None:
            order = order[np.isin(order, sampled)]
        if not len(order):
            raise InputError(f"{extract.name} has no usable record to audit.")
        values = values[order]
        persons = _numbered_as_they_come(extract.persons().of_row[order])
        rows = ClearRows.of(_columns(values), BlindLayout.of(extract.schema), keys)
        duplicates, _ = examine_file(rows, persons, duplicates=False)
        persons = _numbered_as_they_come(duplicates.leaders[persons])
        kept = distinct_rows(rows, persons)
        return cls(extract.schema, values[kept], persons[kept])

    @property
    def person_count(self) -> int:
        return int(self.persons.max()) + 1

    @property
    def fields(self) -> dict[str, DictionaryColumn]:
        return _columns(self.values)


def _numbered_as_they_come(persons: Integers) -> Integers:
    _, first_rows, numbers = np.unique(persons, return_index=True, return_inverse=True)
    return ranks(np.argsort(first_rows))[numbers].astype(np.int32)


def other_owners_people(own: OwnFile, overlap: float, rng: np.random.Generator) -> pl.DataFrame:
    """As many people as the file has, of whom this share are its own, as they truly are."""
    _, first_rows = np.unique(own.persons, return_index=True)
    people = own.values[rng.permutation(first_rows)]
    shared = people[: round(overlap * people.height)]
    strangers = _strangers(people, own.schema, people.height - shared.height, rng)
    return pl.concat([with_errors(shared, own.schema, _ERRORS_OF_THE_FILE, rng), strangers])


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


def units_graph(own: OwnFile, other: pl.DataFrame, keys: Keys) -> Graph:
    """What a unit would see, were the handles in the order of the files."""
    return _graph(own, other, keys, guessed_keys=[])


def adversarys_graph(own: OwnFile, listed: pl.DataFrame, rng: np.random.Generator) -> Graph:
    """The same, as far as it can be worked out from a list of the other owner's people, without the secret."""
    keys = [random_keys(rng) for _ in range(_GUESSED_KEYS)]
    return _graph(own, listed, keys[0], guessed_keys=keys)


def random_keys(rng: np.random.Generator) -> Keys:
    return Keys(rng.bytes(SECRET_BYTES), b"adversary")


def _graph(own: OwnFile, other: pl.DataFrame, keys: Keys, guessed_keys: Sequence[Keys]) -> Graph:
    layout = BlindLayout.of(own.schema)
    fields = _columns(pl.concat([own.values, other]))
    persons = np.r_[own.persons, own.person_count + np.arange(other.height)].astype(np.int32)
    files = np.repeat(np.arange(2, dtype=np.int32), [own.values.height, other.height])
    table = compare_across_files(ClearRows.of(fields, layout, keys), persons, files)
    pairs: Pairs = Pairs(table.pairs.left, table.pairs.right)

    agreeing_bits = table.vectors[:, : len(layout.fuzzy_fields)].astype(np.float32)
    if guessed_keys:
        _, first_rows, row_counts = np.unique(persons, return_index=True, return_counts=True)
        has_one_row = row_counts[pairs.left] == 1
        left = first_rows[pairs.left]
        right = first_rows[pairs.right]
        for place, entry in enumerate(layout.fuzzy_fields):
            filters = (field_filters(fields[entry.name], entry, guess) for guess in guessed_keys)
            distances = sum(np.bitwise_count(bits[left] ^ bits[right]).astype(np.float32) for bits in filters)
            mean_bits = FILTER_BITS - np.asarray(distances) / len(guessed_keys)
            np.copyto(agreeing_bits[:, place], mean_bits, where=has_one_row & (agreeing_bits[:, place] > 0))
    return Graph.of(own.person_count, np.bincount(persons), pairs, table.vectors, agreeing_bits)


def under_handles(graph: Graph, rng: np.random.Generator) -> tuple[Graph, Integers]:
    """The graph with each file's nodes and all edges in random order, and the new number of each node."""
    own_count = graph.own_count
    handles = np.r_[rng.permutation(own_count), own_count + rng.permutation(len(graph) - own_count)]
    arcs = rng.permutation(np.flatnonzero(graph.sources < own_count))
    pairs: Pairs = Pairs(handles[graph.sources[arcs]], handles[graph.targets[arcs]])
    edges = graph.edges[arcs]
    row_counts = graph.row_counts[np.argsort(handles)]
    return Graph.of(own_count, row_counts, pairs, graph.vectors[edges], graph.agreeing_bits[edges]), handles


def _columns(values: pl.DataFrame) -> dict[str, DictionaryColumn]:
    return {series.name: DictionaryColumn.of(series) for series in values}
