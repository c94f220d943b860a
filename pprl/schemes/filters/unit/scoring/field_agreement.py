"""How well each field of two records agrees, under the fields profile, where a field has a segment of the filter."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from pprl.core.arrays import Filters, Flags, Index, Integers, inlined, jit_no_alloc
from pprl.core.machine.simd import count_bits
from pprl.linkage.pairs import Pairs
from pprl.schema.schema import SWAPPABLE, Kind, Schema
from pprl.schemes.filters.rules import SEGMENT_BITS, field_segments

MISSING = 0
"""The level of a field that either record lacks."""

EQUAL = 1
"""The level of equal values. Each higher level agrees less."""

LEVELS = 9

STEP = 0.13
"""Each level after `EQUAL` spans this much correlation between the two segments. The last takes all that is left."""

_NEARLY_EQUAL = EQUAL + 1

_PARTIAL_DATE = 0.6
"""A date with under this share of another's bits lacks a part, and agrees if the other has all of its bits."""

SWAP_MARGIN = 4
"""Two names count as swapped if crossing them gains more than this many levels in all. It was set by trial."""

# A multiply-and-shift hash. The multiplier is 2 ** 64 over the golden ratio.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(29)


@dataclass(frozen=True)
class FieldComparison:
    """How the fields of a set of records are compared."""

    kinds: list[Kind]
    levels: Callable[[Pairs], Integers]
    """Gives the levels of agreement, with a row for each pair and a column for each field."""
    values: Callable[[], Iterable[Integers]]
    """Gives, field by field, a number that stands for each record's value, and zero for none."""

    @classmethod
    def of(cls, filters: Filters, schema: Schema) -> Self:
        return cls(
            # A household shares its relatives' names as it does a surname.
            kinds=[Kind.SURNAME if field.relative else field.kind for field in schema.fields],
            levels=partial(agreement, filters, schema),
            values=partial(_segment_hashes, filters, schema),
        )


def agreement(filters: Filters, schema: Schema, pairs: Pairs) -> Integers:
    """The levels of agreement, with a row for each pair and a column for each field."""
    kinds = [field.kind for field in schema.fields]
    first_words = np.array([0, *(segment.stop // SEGMENT_BITS for segment in field_segments(schema))])
    if set(SWAPPABLE) <= {field.kind for field in schema.own_fields}:
        given_name, surname = (kinds.index(kind) for kind in SWAPPABLE)
    else:
        given_name = surname = 0
    is_date = np.array([kind is Kind.DATE_OF_BIRTH for kind in kinds])
    levels = np.empty((len(pairs), len(kinds)), np.uint8)
    _fill_levels(filters.view(np.uint32), first_words, is_date, given_name, surname, pairs.left, pairs.right, levels)
    return levels


def _segment_hashes(filters: Filters, schema: Schema) -> Iterator[Integers]:
    """Field by field, a hash of each record's segment. An empty segment gives zero."""
    columns = filters.view(np.uint32).T
    for segment in field_segments(schema):
        hashes = np.zeros(len(filters), np.uint64)
        for words in columns[segment.start // SEGMENT_BITS : segment.stop // SEGMENT_BITS]:
            hashes = (hashes ^ (hashes >> _HASH_SHIFT) ^ words) * _HASH_MULTIPLIER
        yield hashes


@inlined
def _level(
    words: Integers, left: Index, left_start: int, right: Index, right_start: int, width: int, is_date: bool
) -> int:
    """The level of agreement of two segments of `width` words, by the correlation of their bits."""
    common_bits = left_bits = right_bits = 0
    for word in range(width):
        left_word = np.uint64(words[left, left_start + word])
        right_word = np.uint64(words[right, right_start + word])
        common_bits += count_bits(left_word & right_word)
        left_bits += count_bits(left_word)
        right_bits += count_bits(right_word)
    if not (left_bits and right_bits):
        return MISSING
    if common_bits == left_bits == right_bits:
        return EQUAL
    fewer_bits = min(left_bits, right_bits)
    if is_date and fewer_bits < _PARTIAL_DATE * max(left_bits, right_bits):
        return _NEARLY_EQUAL if common_bits == fewer_bits else LEVELS - 1
    length = width * SEGMENT_BITS
    # The 1 keeps a segment with every bit set from dividing by zero.
    spread = np.sqrt(left_bits * (length - left_bits) * right_bits * (length - right_bits) + 1.0)
    correlation = (common_bits * length - left_bits * right_bits) / spread
    return int(min(LEVELS - 1, _NEARLY_EQUAL + (1 - correlation) / STEP))


@jit_no_alloc
def _fill_levels(
    words: Integers,
    first_words: Integers,
    is_date: Flags,
    given_name: int,
    surname: int,
    lefts: Integers,
    rights: Integers,
    levels: Integers,
) -> None:
    """Write the level of each field of each pair.

    `given_name` and `surname` are the two fields that may be swapped. They are equal if there are not two.
    """
    for pair in range(len(lefts)):
        left, right = lefts[pair], rights[pair]
        for field in range(levels.shape[1]):
            start = first_words[field]
            levels[pair, field] = _level(
                words, left, start, right, start, first_words[field + 1] - start, is_date[field]
            )

        if given_name == surname or levels[pair, given_name] == EQUAL or levels[pair, surname] == EQUAL:
            continue
        width = first_words[given_name + 1] - first_words[given_name]
        crossed_given_name = _level(words, left, first_words[given_name], right, first_words[surname], width, False)
        crossed_surname = _level(words, left, first_words[surname], right, first_words[given_name], width, False)
        if crossed_given_name == MISSING or crossed_surname == MISSING:
            continue
        if crossed_given_name + crossed_surname + SWAP_MARGIN < levels[pair, given_name] + levels[pair, surname]:
            # The swap is itself an error, so swapped names are at best nearly equal.
            levels[pair, given_name] = max(crossed_given_name, _NEARLY_EQUAL)
            levels[pair, surname] = max(crossed_surname, _NEARLY_EQUAL)
