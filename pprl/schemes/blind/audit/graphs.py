"""The graph of comparisons under the blind profile, as the unit sees it and as the adversary expects it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.audit.graph import Graph
from pprl.schemes.match_keys.audit.scenario import OwnFile, columns_of, random_keys
from pprl.schemes.match_keys.layout import FILTER_BITS, BlindLayout
from pprl.schemes.match_keys.owner.compare import compare_across_files
from pprl.schemes.match_keys.owner.rows import ClearRows, field_filters
from pprl.schemes.match_keys.vectors import Vectors
from pprl.schemes.owner.keys import Keys

_GUESSED_KEYS = 8
"""The secrets over which the adversary averages a filter's distances. So many leave little of their noise."""


def units_graph(own: OwnFile, other: pl.DataFrame, keys: Keys) -> Graph:
    """What a unit would see, were the handles in the order of the files."""
    return _graph(own, other, keys, guessed_keys=[])


def adversarys_graph(own: OwnFile, listed: pl.DataFrame, rng: np.random.Generator) -> Graph:
    """The unit's graph, as far as it can be worked out from a list of the other owner's people, without the secret."""
    keys = [random_keys(rng) for _ in range(_GUESSED_KEYS)]
    return _graph(own, listed, keys[0], guessed_keys=keys)


def _graph(own: OwnFile, other: pl.DataFrame, keys: Keys, guessed_keys: Sequence[Keys]) -> Graph:
    layout = BlindLayout.of(own.schema)
    fields = columns_of(pl.concat([own.values, other]))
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
    states = _field_states(table.vectors, layout)
    return Graph.of(own.person_count, np.bincount(persons), pairs, table.vectors[:, -1], states, agreeing_bits)


def _field_states(vectors: Vectors, layout: BlindLayout) -> Integers:
    """For each edge and field, one number for all that does not depend on the secret: its tests, and equality."""
    states = np.zeros((len(vectors), len(layout.fields)), np.int64)
    for place, field in enumerate(layout.fields):
        facts = [
            vectors[:, layout.test_column(*test.term)] for test in layout.tests if test.term[0].field == field.name
        ]
        if field in layout.fuzzy_fields:
            facts.append(vectors[:, layout.filter_column(field)] == FILTER_BITS)
        for fact in facts:
            states[:, place] = 2 * states[:, place] + fact
    return states
