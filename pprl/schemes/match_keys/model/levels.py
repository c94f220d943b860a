"""From a comparison vector to one level of agreement for each field, and how likely each level is before any data.

The chances here are only where learning starts. They were set by judgement, and a few thousand pairs outweigh them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pprl.core.arrays import Bytes, Flags, Floats, Integers, in_parallel, spans
from pprl.schema.pieces import Piece, Rule
from pprl.schema.schema import Field, Kind
from pprl.schemes.match_keys.layout import FILTER_BITS, BlindLayout, swappable_names
from pprl.schemes.match_keys.vectors import Vectors

MISSING = 0
"""The level of a field that either record lacks."""

_VECTORS_PER_TASK = 1 << 16

_DISTANCE_BANDS = [0, 8, 13, 17, 21, 25, FILTER_BITS]
"""The most differing bits in each band. One typing error makes about 10, and different values about 27."""
_BAND_OF_AGREEING_BITS = np.searchsorted(_DISTANCE_BANDS, FILTER_BITS - np.arange(256).clip(max=FILTER_BITS))
_BANDS_IF_SAME = np.array([0.85, 0.03, 0.05, 0.03, 0.018, 0.012, 0.01])
_BANDS_IF_DIFFERENT = np.array([0.003, 0.002, 0.006, 0.02, 0.1, 0.3, 0.57])
_NEAR_BANDS = 3
_FIRST_FAR_BAND = 4

_PASSES_IF_EQUAL = 0.999
_PASSES_IF_NEAR_BY_CHANCE = 0.3
_TEST_CHANCES = {
    # The chance of passing where the filters differ: for two spellings of one value, and for two different values.
    Rule.SOUND: (0.35, 0.01),
    Rule.INITIAL: (0.7, 0.07),
    Rule.HOUSE_NUMBER: (0.8, 0.02),
    Rule.FIRST_THREE: (0.5, 0.02),
    Rule.LAST_FOUR: (0.5, 0.0001),
}
_SWAPPED_IF_SAME = 0.01
_SWAPPED_IF_DIFFERENT = 1e-5

# For a part of a date: missing, equal, one digit differs, both do.
_PART_IF_SAME = np.array([1, 0.975, 0.02, 0.005])
_YEAR_IF_DIFFERENT = np.array([1, 0.02, 0.2, 0.78])
_MONTH_IF_DIFFERENT = np.array([1, 0.083, 0.64, 0.277])
_DAY_IF_DIFFERENT = np.array([1, 0.033, 0.35, 0.617])
_PART_LEVELS = 4
_PART_EQUAL = 1
_DAY_MONTH_SWAP_IF_SAME = 0.008
_DAY_MONTH_SWAP_IF_DIFFERENT = 0.001


@dataclass(frozen=True)
class LevelScale:
    """The levels of one field. Each array has an element for each level."""

    field: Field
    read: Callable[[Vectors], Integers]
    if_same: Floats
    """The chance of each level where the true values are the same."""
    if_different: Floats
    presence: Integers
    """A number that is equal for levels with the same parts missing.

    Chances are among such levels, so a gap is no evidence.
    """
    words: list[str]
    """The word that a reviewer sees for each level."""

    @cached_property
    def grades(self) -> Integers:
        """A number for each level, which is equal for levels with the same parts missing and the same word."""
        _, word_numbers = np.unique(self.words, return_inverse=True)
        return np.asarray(self.presence * len(self.words) + word_numbers)

    @cached_property
    def same_presence(self) -> Floats:
        """A matrix with a 1 for each two levels that have the same parts missing."""
        return np.equal.outer(self.presence, self.presence).astype(float)

    @cached_property
    def same_grade(self) -> Floats:
        """A matrix with a 1 for each two levels of one grade."""
        return np.equal.outer(self.grades, self.grades).astype(float)

    @property
    def differs(self) -> Flags:
        """The levels that are more than a slip apart."""
        return np.array([word == "different" for word in self.words])

    @property
    def agrees(self) -> Flags:
        """The levels at which all is equal that both records have."""
        words = ["missing", "equal", "partly"] if self.field.kind is Kind.DATE_OF_BIRTH else ["missing", "equal"]
        return np.isin(self.words, words)


def level_scales(layout: BlindLayout) -> list[LevelScale]:
    """The scale of each field, in the schema's order."""
    scales = []
    for field in layout.fields:
        if field.kind is Kind.DATE_OF_BIRTH:
            scales.append(_date_scale(layout, field))
        elif field in layout.fuzzy_fields:
            scales.append(_fuzzy_scale(layout, field))
        else:
            scales.append(_exact_scale(layout, field))
    return scales


def read_levels(scales: list[LevelScale], vectors: Vectors) -> Bytes:
    """The levels of agreement, with a row for each vector and a column for each field."""
    levels = np.empty((len(vectors), len(scales)), np.uint8)

    def read_span(span: slice) -> None:
        columns = np.asfortranarray(vectors[span])
        for place, scale in enumerate(scales):
            levels[span, place] = scale.read(columns)

    in_parallel(read_span, spans(len(vectors), _VECTORS_PER_TASK))
    return levels


def _passes(layout: BlindLayout, field: Field, vectors: Vectors, rule: Rule) -> Bytes:
    return np.minimum(vectors[:, layout.test_column(Piece(field.name, rule))], 1)


def _exact_scale(layout: BlindLayout, field: Field) -> LevelScale:
    passes = partial(_passes, layout, field)

    def read(vectors: Vectors) -> Integers:
        return passes(vectors, Rule.PRESENT) * (2 - passes(vectors, Rule.WHOLE))

    words = ["missing", "equal", "different"]
    return LevelScale(field, read, np.array([1, 0.99, 0.01]), np.array([1, 0.5, 0.5]), np.array([0, 1, 1]), words)


def _fuzzy_scale(layout: BlindLayout, field: Field) -> LevelScale:
    """The scale of a fuzzy field.

    Its levels are: missing, each band of distance with each outcome of the field's tests, and last, swapped names.
    """
    passes = partial(_passes, layout, field)
    terms = [test.term for test in layout.tests]
    rules = [rule for rule in _TEST_CHANCES if (Piece(field.name, rule),) in terms]

    bands = np.arange(len(_DISTANCE_BANDS))
    if_same = _BANDS_IF_SAME
    if_different = _BANDS_IF_DIFFERENT
    passes_last_test = np.zeros(len(bands), np.bool_)
    for rule in rules:
        for_misspelling, by_chance = _TEST_CHANCES[rule]
        near_or_not = np.where(bands < _NEAR_BANDS, _PASSES_IF_NEAR_BY_CHANCE, by_chance)
        if_same = _split(if_same, np.where(bands == 0, _PASSES_IF_EQUAL, for_misspelling))
        if_different = _split(if_different, np.where(bands == 0, _PASSES_IF_EQUAL, near_or_not))
        bands = np.repeat(bands, 2)
        passes_last_test = np.arange(len(bands)) % 2 == 1
    swapped_level = len(bands) + 1
    names = swappable_names(layout.fields)

    def read(vectors: Vectors) -> Integers:
        levels = _BAND_OF_AGREEING_BITS.astype(np.uint8)[vectors[:, layout.filter_column(field)]]
        for rule in rules:
            levels = 2 * levels + passes(vectors, rule)
        levels = (levels + 1) * passes(vectors, Rule.PRESENT)
        if names and field in names:
            # A swap is one error, so it is counted at the given name alone.
            levels[_names_are_swapped(layout, names, vectors)] = swapped_level if field == names[0] else MISSING
        return np.asarray(levels)

    words = np.select(
        [bands == 0, bands < _NEAR_BANDS, bands < _FIRST_FAR_BAND], ["equal", "close", "partly"], "different"
    )
    if field.kind in (Kind.IDENTIFIER, Kind.MIDDLE_NAME):  # either may be cut down to what its test covers
        words = np.where(passes_last_test & (bands >= _FIRST_FAR_BAND), "partly", words)
    return LevelScale(
        field,
        read,
        np.r_[1, if_same, _SWAPPED_IF_SAME],
        np.r_[1, if_different, _SWAPPED_IF_DIFFERENT],
        np.r_[0, np.ones(swapped_level, int)],
        ["missing", *words.tolist(), "swapped"],
    )


def _split(chances: Floats, chance_of_passing: Floats) -> Floats:
    """The chances once each level has become two: the test fails, and it passes."""
    return np.column_stack([chances * (1 - chance_of_passing), chances * chance_of_passing]).ravel()


def _names_are_swapped(layout: BlindLayout, names: tuple[Field, Field], vectors: Vectors) -> Flags:
    given, surname = (Piece(field.name, Rule.SOUND) for field in names)
    return np.asarray(
        (vectors[:, layout.test_column(given, surname)] > 0) & (vectors[:, layout.test_column(given)] == 0)
    )


def _date_scale(layout: BlindLayout, field: Field) -> LevelScale:
    """The scale of a date.

    Its levels are each level of the year with each of the month and of the day, and then each with day and month
    swapped.
    """
    passes = partial(_passes, layout, field)
    either_order = layout.test_column(Piece(field.name, Rule.MONTH), Piece(field.name, Rule.DAY))

    def read(vectors: Vectors) -> Integers:
        def part(present: Rule, tens: Rule, units: Rule) -> Integers:
            return passes(vectors, present) * (3 - passes(vectors, tens) - passes(vectors, units))

        year = part(Rule.YEAR_PRESENT, Rule.YEAR_TENS, Rule.YEAR_UNITS)
        month = part(Rule.MONTH_PRESENT, Rule.MONTH_TENS, Rule.MONTH_UNITS)
        day = part(Rule.DAY_PRESENT, Rule.DAY_TENS, Rule.DAY_UNITS)
        is_swapped = (vectors[:, either_order] > 0) & (month > _PART_EQUAL)
        return np.where(is_swapped, _PART_LEVELS**3 + year, (year * _PART_LEVELS + month) * _PART_LEVELS + day)

    def chances(years: Floats, months: Floats, days: Floats, swap: float) -> Floats:
        return np.concatenate([np.einsum("y,m,d->ymd", years, months, days).ravel(), years * swap])

    parts = np.indices((_PART_LEVELS,) * 3).reshape(3, -1)
    swapped_parts = np.array([np.arange(_PART_LEVELS), *np.full((2, _PART_LEVELS), _PART_EQUAL)])
    is_present = np.hstack([parts, swapped_parts]) != MISSING
    differing = np.r_[(parts > _PART_EQUAL).sum(axis=0), 1 + (swapped_parts[0] > _PART_EQUAL)]
    words = np.select(
        [~is_present.any(axis=0), (differing == 0) & is_present.all(axis=0), differing == 0, differing == 1],
        ["missing", "equal", "partly", "close"],
        "different",
    )
    return LevelScale(
        field,
        read,
        chances(_PART_IF_SAME, _PART_IF_SAME, _PART_IF_SAME, _DAY_MONTH_SWAP_IF_SAME),
        chances(_YEAR_IF_DIFFERENT, _MONTH_IF_DIFFERENT, _DAY_IF_DIFFERENT, _DAY_MONTH_SWAP_IF_DIFFERENT),
        np.array([4, 2, 1]) @ is_present,
        words.tolist(),
    )
