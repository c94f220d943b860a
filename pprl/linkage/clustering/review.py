"""A fixed table of the possible matches, which is all that clerical review needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats
from pprl.core.options import Profile
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs
from pprl.schema.schema import Schema
from pprl.schemes.filters.unit.pool import FilterPool, Source, only_records
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.field_agreement import agreement

MOST_PAIRS = 5000
"""More than a clerk would get through."""

_WORDS_FOR_LEVELS = ["missing", "equal", "close", "close", "close", "partly", "partly", "different", "different"]
"""For each of Fellegi-Sunter's levels of agreement."""


@dataclass(frozen=True)
class Agreement:
    """How alike the records of some pairs are."""

    dice: Floats
    fields: dict[str, list[str]]
    """For each field that can be told apart, a word for each pair."""


@dataclass(frozen=True)
class ReviewTable:
    pairs: Pairs[InSources]
    """The likeliest first."""
    probabilities: Floats
    agreement: Agreement


def review_table(clustering: Clustering, describe: Callable[[Pairs[InSources]], Agreement]) -> ReviewTable:
    order = np.argsort(-clustering.possible_probabilities, kind="stable")[:MOST_PAIRS]
    pairs = clustering.possible[order]
    return ReviewTable(pairs, clustering.possible_probabilities[order], describe(pairs))


def agreement_of_filters(sources: Sequence[Source], schema: Schema, pairs: Pairs[InSources]) -> Agreement:
    """Of each pair's closest two filters."""
    records, places = np.unique(pairs.records(), return_inverse=True)
    pool = FilterPool.of(only_records(sources, records))
    among_records: Pairs[InSources] = Pairs(places[: len(pairs)], places[len(pairs) :])
    filters = pool.filters
    gathered = pool.best_rows(among_records.reindex(pool.index.from_sources()), Dice(filters))
    fields = {}
    if schema.profile is Profile.FIELDS:
        for field, levels in zip(schema.fields, agreement(filters, schema, gathered).T, strict=True):
            fields[field.name] = [_WORDS_FOR_LEVELS[level] for level in levels]
    return Agreement(Dice(filters)(gathered), fields)
