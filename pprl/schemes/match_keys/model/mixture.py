"""A latent class model of comparison vectors, and the two steps of EM that fit it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pprl.core.arrays import Bytes, Flags, Floats, Integers, in_parallel, jit_no_alloc, spans
from pprl.schema.schema import Kind
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.model.classes import PairClasses, Sharing, is_contradicted
from pprl.schemes.match_keys.model.levels import LevelScale, level_scales

SURE_LOG_ODDS = 40
"""Log odds stay within this either way, where a float's probability has long been 0 or 1."""

_PAIRS_PER_TASK = 1 << 15
_PATTERNS_PER_TASK = 1 << 13
"""This does not depend on the number of cores, so that sums are rounded alike on every machine."""
_PAIRS_BEHIND_PRIOR = 50
"""A scale's own chances weigh as much as this many pairs."""
_PAIRS_BEHIND_GRADE = 100
"""The pairs that a scale's own chances weigh as, for how the pairs of one grade spread over its levels."""
_STIFFNESS_IF_SHARED = 0.2
"""The factor on a class's stiffness in a field that it shares.

A class may turn out to hold near misses, such as spouses born a year apart. It must soon stop expecting twins.
"""
_MOST_DIFFERENT = {Kind.GIVEN_NAME: 0.25, Kind.DATE_OF_BIRTH: 0.05, Kind.SEX: 0.1}
"""Even in very dirty files, no more matches than this differ wholly in a field. Further such pairs are relatives."""
_LEAST_CHANCE = 1e-9
_ALMOST_NOTHING = 1e-300
"""Keeps a sum of chances from being zero."""


@dataclass(frozen=True)
class Patterns:
    """Distinct rows of levels, and how many pairs each stands for."""

    levels: Bytes
    counts: Floats
    is_contradicted: Flags


@dataclass(frozen=True)
class Expectation:
    """How many pairs are expected to be of each class."""

    by_class: Floats
    by_level: Floats
    """The expected pairs, with a row for each level of each field in turn and a column for each class."""


@dataclass(frozen=True)
class Structure:
    """What a layout fixes of the model."""

    scales: list[LevelScale]
    classes: PairClasses

    @classmethod
    def of(cls, layout: BlindLayout) -> "Structure":
        return cls(level_scales(layout), PairClasses.of(layout.fields))

    @cached_property
    def starts(self) -> Integers:
        """Each field's first row in a table of levels."""
        return np.cumsum([0, *(len(scale.words) for scale in self.scales)])

    def patterns(self, levels: Bytes, most: int) -> Patterns:
        """The patterns in an even sample of at most so many pairs, with counts that stand for all the pairs."""
        sample = pl.DataFrame(levels[:: len(levels) // most + 1], orient="row")
        counted = sample.group_by(sample.columns).len().sort(sample.columns)
        distinct = np.array(counted.drop("len").to_numpy(), np.uint8, order="C")
        pairs_per_sampled = len(levels) / max(sample.height, 1)
        return Patterns(distinct, counted["len"].to_numpy() * pairs_per_sampled, is_contradicted(self.scales, distinct))

    @cached_property
    def first_chances(self) -> Floats:
        return self.fitted_chances(np.zeros((self.starts[-1], len(self.classes))), stiffness=1)

    def fitted_chances(self, by_level: Floats, stiffness: float, *, errors_alike: bool = True) -> Floats:
        """The chance of each level in each class, from the pairs that are expected there.

        Errors are the same in all classes, so those that share a field start from how it agrees among matches, and the
        rest from how it agrees among all who do not share it. `stiffness` is how many pairs that start weighs in each
        class. A match class keeps it for what it shares, which makes a person's errors independent of each other.

        Without `errors_alike`, non-matches that share a field start from how it agrees among all such non-matches.
        """
        is_match = self.classes.is_match
        tables = []
        for scale, counts in zip(self.scales, np.split(by_level, self.starts[1:-1]), strict=True):
            sharing = self.classes.sharing(scale.field)
            is_shared_by_match = (sharing == Sharing.YES) & is_match
            if_same = _pooled(counts[:, is_shared_by_match], scale.if_same, scale)
            if_same = _capped(if_same, scale)
            if_different = _pooled(counts[:, (sharing == Sharing.NO) & ~is_match], scale.if_different, scale)
            either = (if_same + if_different) / 2
            if_maybe = _pooled(counts[:, (sharing == Sharing.MAYBE) & ~is_match], either, scale)
            start = np.column_stack([if_different, if_maybe, if_same])[:, sharing]
            if not errors_alike:
                is_shared_by_others = (sharing == Sharing.YES) & ~is_match
                start[:, is_shared_by_others] = _pooled(counts[:, is_shared_by_others], if_same, scale)[:, None]
            table = _smoothed(
                counts, start, stiffness * np.where(sharing == Sharing.YES, _STIFFNESS_IF_SHARED, 1), scale
            )
            tables.append(np.where(is_shared_by_match, start, table))
        return np.vstack(tables).clip(_LEAST_CHANCE)


@dataclass(frozen=True)
class Mixture:
    structure: Structure
    chances: Floats
    """The chance of each level, with a row for each level of each field in turn and a column for each class."""
    weights: Floats
    """The number of pairs of each class."""

    def expect(self, patterns: Patterns, *, known_non_matches: bool = False) -> Expectation:
        model = self.chances, self.structure.starts, self.weights, len(self.structure.classes.non_matches)
        cannot_match = patterns.is_contradicted | known_non_matches

        def count(span: slice) -> Floats:
            counted = np.zeros_like(self.chances)
            scratch = np.empty(len(self.weights))
            _count_expected(*model, patterns.levels[span], patterns.counts[span], cannot_match[span], scratch, counted)
            return counted

        of_spans = in_parallel(count, spans(len(patterns.levels), _PATTERNS_PER_TASK))
        by_level = sum(of_spans, np.zeros_like(self.chances))
        return Expectation(by_level[: self.structure.starts[1]].sum(axis=0), by_level)

    def likelihoods(self, levels: Bytes) -> Floats:
        """The chance of each pair's levels in each class."""
        likelihoods = np.ones((len(levels), len(self.weights)))
        for start, column in zip(self.structure.starts, levels.T, strict=False):
            likelihoods *= self.chances[start + column]
        return likelihoods

    def log_odds(self, levels: Bytes) -> Floats:
        """The log odds of a match for each row of levels."""
        structure = self.structure
        model = self.chances, structure.starts, self.weights, len(structure.classes.non_matches)
        log_odds = np.empty(len(levels), np.float32)

        def fill(span: slice) -> None:
            _log_odds(*model, levels[span], np.empty(len(self.weights)), log_odds[span])
            log_odds[span][is_contradicted(structure.scales, levels[span])] = -SURE_LOG_ODDS

        in_parallel(fill, spans(len(levels), _PAIRS_PER_TASK))
        return log_odds.clip(-SURE_LOG_ODDS, SURE_LOG_ODDS)


def _normalised(counts: Floats, same_group: Floats) -> Floats:
    """The counts, scaled so that the levels of each group add up to 1."""
    return np.asarray(counts / (same_group @ counts))


def _pooled(counts: Floats, prior: Floats, scale: LevelScale) -> Floats:
    """The chance of each level in some classes together."""
    return _smoothed(counts.sum(axis=1), _normalised(prior, scale.same_presence), _PAIRS_BEHIND_PRIOR, scale)


def _capped(chances: Floats, scale: LevelScale) -> Floats:
    """The chances, with those of the wholly different levels lowered to no more than matches can have."""
    most_different = 1 if scale.field.relative else _MOST_DIFFERENT.get(scale.field.kind, 1)
    different = scale.same_presence @ (chances * scale.differs)
    if different.max() <= most_different:
        return chances
    allowed = np.minimum(different, most_different)
    factors = np.where(scale.differs, allowed / (different + _ALMOST_NOTHING), (1 - allowed) / (1 - different))
    return np.asarray(chances * factors)


def _smoothed(counts: Floats, prior: Floats, stiffness: float | Floats, scale: LevelScale) -> Floats:
    """The chance of each level. How often a field is close or different is learned sooner than in just which way.

    Otherwise one stray pair of twins would make its own level likely among matches, and so pass for one.
    """
    of_grade = scale.same_grade @ _normalised(counts + stiffness * prior, scale.same_presence)
    grade_prior = np.maximum(stiffness, _PAIRS_BEHIND_GRADE) * _normalised(prior, scale.same_grade)
    return np.asarray(of_grade * _normalised(counts + grade_prior, scale.same_grade))


@jit_no_alloc
def _weigh_classes(chances: Floats, starts: Integers, weights: Floats, levels: Bytes, weighed: Floats) -> None:
    for number in range(len(weights)):
        weighed[number] = weights[number]
    for field in range(len(levels)):
        row = chances[starts[field] + levels[field]]
        for number in range(len(weights)):
            weighed[number] *= row[number]


@jit_no_alloc
def _count_expected(
    chances: Floats,
    starts: Integers,
    weights: Floats,
    non_match_classes: int,
    levels: Bytes,
    counts: Floats,
    cannot_match: Flags,
    weighed: Floats,
    by_level: Floats,
) -> None:
    for pattern in range(len(levels)):
        _weigh_classes(chances, starts, weights, levels[pattern], weighed)
        possible = non_match_classes if cannot_match[pattern] else len(weights)
        total = _ALMOST_NOTHING
        for number in range(possible):
            total += weighed[number]
        scale = counts[pattern] / total
        for field in range(levels.shape[1]):
            row = by_level[starts[field] + levels[pattern, field]]
            for number in range(possible):
                row[number] += weighed[number] * scale


@jit_no_alloc
def _log_odds(
    chances: Floats,
    starts: Integers,
    weights: Floats,
    non_match_classes: int,
    levels: Bytes,
    weighed: Floats,
    log_odds: Floats,
) -> None:
    for pair in range(len(levels)):
        _weigh_classes(chances, starts, weights, levels[pair], weighed)
        against = _ALMOST_NOTHING
        in_favour = _ALMOST_NOTHING
        for number in range(non_match_classes):
            against += weighed[number]
        for number in range(non_match_classes, len(weights)):
            in_favour += weighed[number]
        log_odds[pair] = np.log(in_favour / against)
