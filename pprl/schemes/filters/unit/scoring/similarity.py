"""The methods that score a pair of filters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pprl.core.arrays import Filters, Floats, Integers
from pprl.core.options import Profile
from pprl.linkage.methods.registry import CHRISTEN, THIS_SUITE, Method, method, methods_of
from pprl.linkage.pairs import NO_PAIRS, Pairs
from pprl.linkage.scorer import Scorer
from pprl.schema.schema import Kind, Schema
from pprl.schemes.filters.unit.pool import FilterPool
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.diffused import DiffusedSimilarity
from pprl.schemes.filters.unit.scoring.fellegi_sunter import FellegiSunter
from pprl.schemes.filters.unit.scoring.field_agreement import FieldComparison
from pprl.schemes.filters.unit.scoring.fill import filled_shares
from pprl.schemes.filters.unit.scoring.whitening import SAMPLE_RECORDS, OwnersFill, WhitenedCosine, learn_whitening

_PROBABLY_ONE_PERSON = 0.8
"""The Dice value from which two records count as one person, while the frequencies of values are learned."""
_FEWEST_SHORT_FIELDS = 3
"""A few levels of agreement cannot rank long texts, so the fields profile needs this many other fields."""
_HIGHEST_CERTAIN_SCORE = 0.98
_HIGHEST_FALLBACK_THRESHOLD = 0.96
"""Sparse filters agree in nearly all positions. These two leave a calibration some bins above its landmarks."""


@dataclass(frozen=True)
class ScoringInput:
    """What a similarity method is given to learn from."""

    pool: FilterPool
    schema: Schema
    candidates: Pairs = NO_PAIRS
    """The candidate pairs, each given by the rows of its closest two filters."""
    compared: int = 0
    """The number of pairs of which the candidates were the best."""

    @property
    def filters(self) -> Filters:
        return self.pool.filters

    @cached_property
    def bit_counts(self) -> Floats:
        return np.asarray(np.bitwise_count(self.filters).sum(axis=1), np.float32)

    def one_row_per_person(self) -> Integers:
        """One row of each person, since a person who counted twice would make their own values pass for common ones."""
        alike = self.candidates[Dice(self.filters)(self.candidates) >= _PROBABLY_ONE_PERSON]
        repeats = self.pool.rows.records_of(np.maximum(alike.left, alike.right))
        return self.pool.rows.first_rows(np.delete(np.arange(len(self.pool.index)), repeats))


def default_similarity(schema: Schema) -> Method:
    short_fields = sum(field.kind is not Kind.TEXT for field in schema.fields)
    if schema.steps.diffusion:
        name = "diffused"
    elif schema.profile is Profile.FIELDS and short_fields >= _FEWEST_SHORT_FIELDS:
        name = "fellegi-sunter"
    else:
        name = "whitened-cosine"
    return methods_of("similarity")[name]


_Formula = Callable[[Floats, Floats, Floats], Floats]
"""A similarity, from the bits that two filters share and the bits that each has."""


@dataclass(frozen=True)
class _BitCountScorer:
    name: str
    records: ScoringInput
    formula: _Formula

    own_probabilities = None

    @cached_property
    def _landmarks(self) -> list[float]:
        """What this formula gives for two usual filters at Dice's certain score, and at its fallback threshold."""
        usual = np.full(2, max(1, np.median(self.records.bit_counts)))
        common = usual * [Dice.certain_score, Dice.fallback_threshold]
        highest = [_HIGHEST_CERTAIN_SCORE, _HIGHEST_FALLBACK_THRESHOLD]
        return list(np.minimum(self.formula(common, usual, usual), highest).tolist())

    @property
    def certain_score(self) -> float:
        return self._landmarks[0]

    @property
    def fallback_threshold(self) -> float:
        return self._landmarks[1]

    def __call__(self, pairs: Pairs) -> Floats:
        one = self.records.bit_counts[pairs.left]
        other = self.records.bit_counts[pairs.right]
        common = np.rint(Dice(self.records.filters)(pairs) * (one + other) / 2)
        return self.formula(common, one.clip(1), other.clip(1)).astype(np.float32)


@method("similarity", "dice", "Schnell, Bachteler and Reiher (2009)")
def dice(records: ScoringInput) -> Scorer:
    """Twice the common bits, over the bits of both."""
    return Dice(records.filters)


@method("similarity", "jaccard", CHRISTEN)
def jaccard(records: ScoringInput) -> Scorer:
    """The common bits, over the bits of either."""
    return _BitCountScorer("Jaccard similarity", records, lambda common, one, other: common / (one + other - common))


@method("similarity", "cosine", CHRISTEN)
def cosine(records: ScoringInput) -> Scorer:
    """The common bits, over the geometric mean of each filter's."""
    return _BitCountScorer("cosine", records, lambda common, one, other: common / np.sqrt(one * other))


@method("similarity", "hamming", "Hamming (1950)")
def hamming(records: ScoringInput) -> Scorer:
    """The share of positions in which the filters agree."""

    def formula(common: Floats, one: Floats, other: Floats) -> Floats:
        return 1 - (one + other - 2 * common) / records.schema.length

    return _BitCountScorer("Hamming similarity", records, formula)


@method("similarity", "whitened-cosine", THIS_SUITE)
def whitened_cosine(records: ScoringInput) -> Scorer:
    """The cosine after common tokens are discounted. It is the default under the standard profile."""
    model = learn_whitening(records.filters[_steady_sample(records)], records.schema.length, len(records.filters))
    owners = OwnersFill(records.pool.source_of_rows(), filled_shares(records.pool, records.schema))
    return WhitenedCosine(records.filters, records.schema.length, model, owners)


@method("similarity", "fellegi-sunter", "Fellegi and Sunter (1969)", "unlisted")
def fellegi_sunter(records: ScoringInput) -> Scorer:
    """Evidence weighed field by field. It is the default under the fields profile."""
    comparison = FieldComparison.of(records.filters, records.schema)
    return FellegiSunter.learn(comparison, records.one_row_per_person(), records.candidates, records.compared)


@method("similarity", "diffused", THIS_SUITE, "unlisted")
def diffused(records: ScoringInput) -> Scorer:
    """How alike the filters were before diffusion. It is the default under the hardened profile."""
    return DiffusedSimilarity(records.filters, records.schema)


def _steady_sample(records: ScoringInput) -> Integers:
    """A stretch of each file's order by hash, so that a small update changes few of the sample's records.

    The stretches start at different places, or equal records of two files would be drawn together.
    """
    people = records.one_row_per_person()
    share = SAMPLE_RECORDS / max(len(people), 1)
    slices = records.pool.index.slices
    parts = []
    for place, source in enumerate(slices):
        rows = records.pool.searchable_rows(source)
        first, end = np.searchsorted(people, [rows.start, rows.stop])
        in_file = people[first:end]
        position_in_file = (in_file - rows.start) / max(rows.stop - rows.start, 1)
        position_in_stretch = (position_in_file - place / len(slices)) % 1
        parts.append(in_file[position_in_stretch < share])
    return np.concatenate(parts)
