"""Which scorer a linkage uses, freshly learned or as an earlier run learned it."""

from typing import cast

import numpy as np

from pprl.arrays import Filters, Integers
from pprl.encoding.schema import Kind, Schema
from pprl.matching.fellegi_sunter import Comparison, FellegiSunter
from pprl.matching.methods.similarity import Scoring
from pprl.matching.pairs import Dice, Model, Pairs, Scorer
from pprl.matching.pool import Pool
from pprl.matching.settings import Settings
from pprl.matching.undiffusing import Undiffused
from pprl.matching.whitening import SAMPLE, WhitenedCosine, learn_whitening
from pprl.options import Profile

_PROBABLY_ONE_PERSON = 0.8


def learn_scorer(pool: Pool, schema: Schema, settings: Settings, candidates: Pairs, compared: int) -> Scorer:
    def whitened() -> Scorer:
        sample = pool.filters[_steady_sample(pool, one_record_each(pool, candidates))]
        return WhitenedCosine(pool.filters, schema.length, learn_whitening(sample, schema.length, len(pool.filters)))

    def default() -> Scorer:
        if fixed := _fixed_scorer(pool.filters, schema, settings):
            return fixed
        if _by_field(schema):
            return FellegiSunter.learn(
                Comparison.of(pool.filters, schema), one_record_each(pool, candidates), candidates, compared
            )
        return whitened()

    similarity = settings.pipeline.similarity
    return cast(Scorer, similarity(Scoring(pool.filters, schema, default, whitened))) if similarity else default()


def one_record_each(pool: Pool, candidates: Pairs) -> Integers:
    alike = candidates[Dice(pool.filters)(candidates) >= _PROBABLY_ONE_PERSON]
    return np.delete(np.arange(len(pool.filters)), np.maximum(alike.left, alike.right))


def restore_scorer(filters: Filters, schema: Schema, settings: Settings, model: Model) -> Scorer:
    if fixed := _fixed_scorer(filters, schema, settings):
        return fixed
    return (
        FellegiSunter(Comparison.of(filters, schema), model)
        if _by_field(schema)
        else WhitenedCosine(filters, schema.length, model)
    )


def _fixed_scorer(filters: Filters, schema: Schema, settings: Settings) -> Scorer | None:
    """One that learns nothing."""
    if settings.on_plain_dice:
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
