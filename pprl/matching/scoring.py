"""Which scorer a linkage uses, freshly learned or as an earlier run learned it."""

import numpy as np

from pprl.arrays import Filters, Integers
from pprl.encoding.schema import Kind, Schema
from pprl.matching.fellegi_sunter import FellegiSunter
from pprl.matching.pairs import Dice, Model, Pairs, Scorer
from pprl.matching.pool import Pool
from pprl.matching.settings import Settings
from pprl.matching.undiffusing import Undiffused
from pprl.matching.whitening import SAMPLE, WhitenedCosine, learn_whitening
from pprl.options import Profile

_PROBABLY_ONE_PERSON = 0.8


def learn_scorer(pool: Pool, schema: Schema, settings: Settings, candidates: Pairs, compared: int) -> Scorer:
    if fixed := _fixed_scorer(pool.filters, schema, settings):
        return fixed
    alike = candidates[Dice(pool.filters)(candidates) >= _PROBABLY_ONE_PERSON]
    people = np.delete(np.arange(len(pool.filters)), np.maximum(alike.left, alike.right))
    if _by_field(schema):
        return FellegiSunter.learn(pool.filters, schema, people, candidates, compared)
    model = learn_whitening(pool.filters[_steady_sample(pool, people)], schema.length, len(pool.filters))
    return WhitenedCosine(pool.filters, schema.length, model)


def restore_scorer(filters: Filters, schema: Schema, settings: Settings, model: Model) -> Scorer:
    if fixed := _fixed_scorer(filters, schema, settings):
        return fixed
    return FellegiSunter(filters, schema, model) if _by_field(schema) else WhitenedCosine(filters, schema.length, model)


def _fixed_scorer(filters: Filters, schema: Schema, settings: Settings) -> Scorer | None:
    """One that learns nothing."""
    if settings.threshold:
        return Dice(filters)
    return Undiffused(filters, schema) if schema.steps.diffusion else None


def _by_field(schema: Schema) -> bool:
    """A few levels of agreement cannot rank long texts, so those are compared as under the standard profile."""
    return schema.profile is Profile.FIELDS and sum(field.kind is not Kind.TEXT for field in schema.fields) > 2


def _steady_sample(pool: Pool, people: Integers) -> Integers:
    """A stretch of each file's order by hash, so that a small update changes few of its records.

    The stretches start at different places, or equal records of two files would be drawn together.
    """
    share, parts = SAMPLE / max(len(people), 1), []
    for place, holding in enumerate(pool.holdings):
        own = people[slice(*np.searchsorted(people, [holding.start, holding.start + holding.size]))]
        parts.append(own[((own - holding.start) / max(holding.size, 1) - place / len(pool.holdings)) % 1 < share])
    return np.concatenate(parts)
