"""An owner's rows as the blind profile sees them before anything is masked. They never leave the owner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Filters, Flags, Integers, in_parallel, jit_no_alloc, spans
from pprl.core.columns import DictionaryColumn
from pprl.schema.pieces import Term
from pprl.schema.schema import Field, Kind, Phonetic, Schema
from pprl.schemes.filters.owner.encoder import Encoder
from pprl.schemes.match_keys.layout import FILTER_BITS, BlindLayout, whole_piece
from pprl.schemes.match_keys.owner.cutting import cut_piece
from pprl.schemes.owner.keys import Keys

MISSING = 0
"""The number of a piece that a row lacks."""

_DRAWS = 24
"""The bits drawn for each value. They set about a third of a filter, so strangers differ in some 27 bits."""
_DRAWS_FOR_LONG_VALUES = 32
"""The bits drawn for a long value, which are more so that each q-gram still draws one."""
_LONG_KINDS = (Kind.STREET, Kind.EMAIL, Kind.TEXT)
_ROWS_PER_TASK = 1 << 15


@dataclass(frozen=True)
class ClearRows:
    layout: BlindLayout
    numbers: Integers = field(repr=False)
    """A matrix with a column for each piece, holding a 32-bit hash of its text, or `MISSING`.

    Equal texts have equal numbers, in any file. The numbers are for finding equal values, and protect nothing.
    """
    filters: Filters = field(repr=False)
    """The keyed 64-bit Bloom filters, with a column for each fuzzy field. A missing field has zero."""

    @classmethod
    def of(cls, fields: Mapping[str, DictionaryColumn], layout: BlindLayout, keys: Keys) -> "ClearRows":
        """The rows of one file. `fields` has the clean values under each field's name."""
        count = len(fields[layout.fields[0].name].codes)
        filters = np.empty((count, len(layout.fuzzy_fields)), np.uint64)
        numbers = np.empty((count, len(layout.pieces)), np.uint32)

        def fill_field(entry: Field) -> None:
            column = fields[entry.name]
            places = [place for place, piece in enumerate(layout.pieces) if piece.field == entry.name]
            table = np.empty((len(column.values), len(places)), np.uint32)
            for nth, place in enumerate(places):
                texts = cut_piece(column.values, layout.pieces[place].rule)
                hashes = texts.hash().to_numpy().astype(np.uint32).clip(MISSING + 1)
                table[:, nth] = np.where(texts.is_null().to_numpy(), MISSING, hashes)
            _spread(table, column.codes, np.array(places), numbers)
            if entry in layout.fuzzy_fields:
                filters[:, layout.filter_column(entry)] = field_filters(column, entry, keys)

        in_parallel(fill_field, sorted(layout.fields, key=lambda entry: -len(fields[entry.name].values)))
        return cls(layout, numbers, filters)

    @classmethod
    def joined(cls, parts: Sequence["ClearRows"]) -> "ClearRows":
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].layout, numbers, np.concatenate([part.filters for part in parts]))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Integers | slice) -> "ClearRows":
        return ClearRows(self.layout, self.numbers[rows], self.filters[rows])

    def under(self, layout: BlindLayout) -> "ClearRows":
        """These rows for other match-keys, whose pieces must all be among the present ones."""
        if layout == self.layout:
            return self
        numbers = self.numbers.take([self.layout.pieces.index(piece) for piece in layout.pieces], axis=1)
        filters = self.filters.take([self.layout.filter_column(entry) for entry in layout.fuzzy_fields], axis=1)
        return ClearRows(layout, numbers, filters)

    def has_any_value(self) -> Flags:
        has_value = self.numbers[:, 0] != MISSING
        doubtful = np.flatnonzero(~has_value)  # the first field settles nearly all
        has_value[doubtful] = (self.numbers[doubtful] != MISSING).any(axis=1)
        return np.asarray(has_value)

    def hashes_of(self, entry: Field) -> Integers:
        """A 32-bit hash of each row's value of one field, or `MISSING`."""
        return self.numbers[:, self.layout.pieces.index(whole_piece(entry))]

    @cached_property
    def digests(self) -> Integers:
        """A 64-bit hash of each whole row, which is equal for rows that would be sent alike."""
        digests = np.empty(len(self), np.uint64)
        in_parallel(
            lambda span: _digest_rows(self.numbers[span], self.filters[span], digests[span]),
            spans(len(self), _ROWS_PER_TASK),
        )
        return digests

    def columns_of(self, terms: Sequence[Term]) -> "TermColumns":
        pieces = self.layout.pieces
        return TermColumns(
            np.array([pieces.index(term[0]) for term in terms]), np.array([pieces.index(term[-1]) for term in terms])
        )


class TermColumns(NamedTuple):
    """Where each of some terms has its two pieces among the numbers. A term of one piece has it twice."""

    first: Integers
    second: Integers


def field_filters(column: DictionaryColumn, entry: Field, keys: Keys) -> Integers:
    """Each row's filter of one fuzzy field: the usual encoding, on q-grams alone and in 64 bits."""
    draws = _DRAWS_FOR_LONG_VALUES if entry.kind in _LONG_KINDS else _DRAWS
    # An identifier is cut as a phone number is, into q-grams with their places, so that a slip shows as one.
    kind = Kind.PHONE if entry.kind is Kind.IDENTIFIER else entry.kind
    short = Field(name=entry.name, kind=kind, bits=draws, q=entry.q, phonetic=Phonetic.NONE)
    return Encoder(Schema(filter_bits=FILTER_BITS, fields=(short,)), keys).encode({entry.name: column})[:, 0]


@jit_no_alloc
def _spread(table: Integers, codes: Integers, places: Integers, numbers: Integers) -> None:
    for row, code in enumerate(codes):
        for nth, place in enumerate(places):
            numbers[row, place] = table[code, nth]


@jit_no_alloc
def mixed(digest: np.uint64, word: np.uint64) -> np.uint64:
    """One step of a quick hash: multiply by 2 ** 64 over the golden ratio, and fold the high bits down."""
    product = (digest ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ product >> np.uint64(29)


@jit_no_alloc
def _digest_rows(numbers: Integers, filters: Filters, digests: Integers) -> None:
    for row in range(len(digests)):
        digest = np.uint64(0)
        for number in numbers[row]:
            digest = mixed(digest, np.uint64(number))
        for bits in filters[row]:
            digest = mixed(digest, bits)
        digests[row] = digest
