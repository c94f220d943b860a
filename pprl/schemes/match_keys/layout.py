"""What a row holds under the blind profile. Every party derives this from the schema and its match-keys.

A row is one entry for each match-key. An entry is a tag, a masked filter for each fuzzy field, and a few bytes for each
equality test. Comparing two entries with one tag gives a comparison vector, which is a byte for each of:

- each fuzzy field: the number of bits in which the two filters agree, or zero unless both records have the field;
- each test: one if both records have the term and it is equal, or else zero;
- last, the number of tags that the two records share.

So more agreement is always a larger byte.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pprl.schema.pieces import Key, Piece, Rule, Term
from pprl.schema.schema import Field, Kind, Schema
from pprl.schemes.match_keys.keys import match_keys

TAG_BYTES = 8
FILTER_BITS = 64
FILTER_BYTES = FILTER_BITS // 8
TEST_BYTES = 2
"""The size of an equality test.

Different values pass it once in 65,536 times, which is less often than by any slip of the pen.
"""
IDENTIFIER_TEST_BYTES = 8
"""The size of an identifier's test. Its agreement is all but proof, so it must never be chance."""

_FUZZY_KINDS = (
    Kind.GIVEN_NAME,
    Kind.SURNAME,
    Kind.STREET,
    Kind.CITY,
    Kind.POSTCODE,
    Kind.MIDDLE_NAME,
    Kind.PHONE,
    Kind.EMAIL,
    Kind.IDENTIFIER,
    Kind.TEXT,
)
_TESTS = {
    Kind.GIVEN_NAME: (Rule.SOUND, Rule.INITIAL),
    Kind.SURNAME: (Rule.SOUND,),
    Kind.MIDDLE_NAME: (Rule.INITIAL,),
    Kind.DATE_OF_BIRTH: (
        Rule.YEAR_TENS,
        Rule.YEAR_UNITS,
        Rule.MONTH_TENS,
        Rule.MONTH_UNITS,
        Rule.DAY_TENS,
        Rule.DAY_UNITS,
    ),
    Kind.SEX: (Rule.WHOLE,),
    Kind.SUFFIX: (Rule.WHOLE,),
    Kind.BIRTH_ORDER: (Rule.WHOLE,),
    Kind.STREET: (Rule.HOUSE_NUMBER,),
    Kind.POSTCODE: (Rule.FIRST_THREE,),
    Kind.IDENTIFIER: (Rule.WHOLE, Rule.LAST_FOUR),
}
_DATE_PRESENCE = (Rule.YEAR_PRESENT, Rule.MONTH_PRESENT, Rule.DAY_PRESENT)
"""The tests of a date's presence, since each part of a date can be missing by itself."""


@dataclass(frozen=True)
class EqualityTest:
    term: Term
    size: int = TEST_BYTES


@dataclass(frozen=True)
class BlindLayout:
    fields: tuple[Field, ...]
    keys: tuple[Key, ...]
    fuzzy_fields: tuple[Field, ...]
    tests: tuple[EqualityTest, ...]
    """The equality tests, including those that say whether a field is present."""

    @classmethod
    def of(cls, schema: Schema) -> "BlindLayout":
        keys = match_keys(schema)
        fuzzy_fields = tuple(field for field in schema.fields if field.kind in _FUZZY_KINDS)
        return cls(schema.fields, keys, fuzzy_fields, tuple(_tests(schema)))

    @cached_property
    def pieces(self) -> tuple[Piece, ...]:
        """Each field's whole value, and every piece that a match-key or a test uses, once."""
        wholes = [whole_piece(field) for field in self.fields]
        terms = [*(test.term for test in self.tests), *(term for key in self.keys for term in key)]
        return tuple(dict.fromkeys([*wholes, *(piece for term in terms for piece in term)]))

    @property
    def entry_bytes(self) -> int:
        return TAG_BYTES + FILTER_BYTES * len(self.fuzzy_fields) + sum(test.size for test in self.tests)

    @property
    def row_bytes(self) -> int:
        return len(self.keys) * self.entry_bytes

    @property
    def vector_bytes(self) -> int:
        return len(self.fuzzy_fields) + len(self.tests) + 1

    def filter_column(self, field: Field) -> int:
        """The column of a comparison vector that holds the agreeing bits of this field's filters."""
        return self.fuzzy_fields.index(field)

    def test_column(self, *term: Piece) -> int:
        """The column of a comparison vector that holds the equality test of this term."""
        terms: list[tuple[Piece, ...]] = [test.term for test in self.tests]
        return len(self.fuzzy_fields) + terms.index(term)

    @property
    def presence_columns(self) -> list[int]:
        """For each fuzzy field, the column of a comparison vector that says whether both records have it."""
        return [self.test_column(Piece(field.name, Rule.PRESENT)) for field in self.fuzzy_fields]


def whole_piece(field: Field) -> Piece:
    return Piece(field.name, Rule.DATE if field.kind is Kind.DATE_OF_BIRTH else Rule.WHOLE)


def _tests(schema: Schema) -> Iterator[EqualityTest]:
    for field in schema.fields:
        is_date = field.kind is Kind.DATE_OF_BIRTH
        for rule in _DATE_PRESENCE if is_date else (Rule.PRESENT,):
            yield EqualityTest((Piece(field.name, rule),))
        for rule in _TESTS.get(field.kind, ()):
            is_whole_identifier = field.kind is Kind.IDENTIFIER and rule is Rule.WHOLE
            yield EqualityTest((Piece(field.name, rule),), IDENTIFIER_TEST_BYTES if is_whole_identifier else TEST_BYTES)
        if is_date:
            yield EqualityTest((Piece(field.name, Rule.MONTH), Piece(field.name, Rule.DAY)))
    if names := swappable_names(schema.fields):
        given, surname = names
        yield EqualityTest((Piece(given.name, Rule.SOUND), Piece(surname.name, Rule.SOUND)))


def swappable_names(fields: tuple[Field, ...]) -> tuple[Field, Field] | None:
    """The person's first given name and first surname, if there are both."""
    own = [field for field in fields if not field.relative]
    given = next((field for field in own if field.kind is Kind.GIVEN_NAME), None)
    surname = next((field for field in own if field.kind is Kind.SURNAME), None)
    return (given, surname) if given and surname else None
