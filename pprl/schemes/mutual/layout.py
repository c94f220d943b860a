"""What a row holds under the mutual profile. Every party derives this from the schema and its match-keys.

A row has a point, and in the end a tag, for each match-key. The match-keys come in a few kinds, and a row's tags are
sorted within their kind. So all that two rows show is a count for each kind, which is their comparison vector.

Stored rows were made by the rules here, so these are frozen with the encoding version.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import chain, product

import numpy as np

from pprl.core.arrays import Integers
from pprl.schema.pieces import Key, Piece, Rule, Term
from pprl.schema.schema import DateParts, Field, Kind, Schema
from pprl.schemes.match_keys.keys import match_keys
from pprl.schemes.match_keys.layout import BlindLayout


class KeyKind(StrEnum):
    """What the match-keys of a kind hold. Reviewers read these words.

    Each further kind helps to link, but gives records more distinct patterns by which a unit could recognise them.
    """

    HOME = "person and home"
    PERSON = "person alone"
    IDENTIFIER = "identifier"
    SUFFIX = "suffix"
    BIRTH_ORDER = "birth order"
    # The keys of these kinds hold only that a field is there. They show where an unshared value counts against a pair.
    HAS_IDENTIFIER = "having an identifier"
    HAS_SUFFIX = "having a suffix"
    HAS_BIRTH_ORDER = "having a birth order"
    SAME_PERSON = "whole name and birth date, and having an identifier"


_PERSONAL = {Kind.GIVEN_NAME, Kind.DATE_OF_BIRTH}
_FRAGMENTS = (
    # Every schema's tests cut these pieces, whichever match-keys it lists.
    (Kind.GIVEN_NAME, (Rule.INITIAL,)),
    (Kind.DATE_OF_BIRTH, (Rule.YEAR_TENS, Rule.YEAR_UNITS)),
)
_HOME = {Kind.STREET, Kind.POSTCODE, Kind.CITY, Kind.PHONE, Kind.EMAIL}
_TWO_CHARACTERS = {Rule.INITIAL, Rule.FIRST_TWO, Rule.LAST_TWO, Rule.YEAR, Rule.MONTH, Rule.DAY}
_DISTRICT = (Kind.POSTCODE, Rule.FIRST_THREE)
_SHARED_BY_TWINS = (Kind.DATE_OF_BIRTH,)
_SHARED_BY_NAMESAKES = (Kind.GIVEN_NAME,)
_MARKS = (
    (Kind.SUFFIX, KeyKind.SUFFIX, KeyKind.HAS_SUFFIX, _SHARED_BY_NAMESAKES),
    (Kind.BIRTH_ORDER, KeyKind.BIRTH_ORDER, KeyKind.HAS_BIRTH_ORDER, _SHARED_BY_TWINS),
)
_MOST_GUARDED_IDENTIFIERS = 3
"""The most identifiers that are used to tell relatives apart, since each takes five more match-keys."""


@dataclass(frozen=True)
class MutualLayout:
    keyed: BlindLayout
    """The fields and the match-keys, with those of one kind together. It has no filter and no test."""
    sizes: dict[KeyKind, int]
    """The number of match-keys of each kind that has any, in the order of a row and of a comparison vector."""

    @classmethod
    def of(cls, schema: Schema) -> "MutualLayout":
        fields = {field.name: field for field in schema.fields}
        by_kind: dict[KeyKind, list[Key]] = {kind: [] for kind in KeyKind}
        for key in _personal_keys(schema, fields):
            by_kind[_kind_of(key, fields)].append(key)
        for kind, key in list(_keys_that_part_relatives(schema, by_kind)):
            by_kind[kind].append(key)
        keys = tuple(key for of_kind in by_kind.values() for key in of_kind)
        sizes = {kind: len(of_kind) for kind, of_kind in by_kind.items() if of_kind}
        return cls(BlindLayout(schema.fields, keys, fuzzy_fields=(), tests=()), sizes)

    @property
    def keys(self) -> tuple[Key, ...]:
        return self.keyed.keys

    @cached_property
    def kind_numbers(self) -> Integers:
        """For each match-key, the column of its kind in a comparison vector."""
        return np.repeat(np.arange(len(self.sizes)), list(self.sizes.values()))

    @cached_property
    def kind_spans(self) -> list[slice]:
        """For each kind, the places of its match-keys in a row."""
        ends = np.cumsum(list(self.sizes.values())).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.sizes.values(), strict=True)]

    def count(self, vectors: Integers, *kinds: KeyKind) -> Integers:
        """For each comparison vector, the common tags of these kinds."""
        return np.asarray(vectors[:, [kind in kinds for kind in self.sizes]].sum(axis=1, dtype=np.int32))


def _personal_keys(schema: Schema, fields: dict[str, Field]) -> list[Key]:
    """The schema's match-keys but the coarsest.

    One that a household shares is joined with the initial, and with the year.

    Otherwise an owner who runs the unit would see everyone who lives with one of its own people.
    """
    first_of_kind = {field.kind: field for field in reversed(schema.own_fields)}
    personal = [
        tuple((Piece(first_of_kind[kind].name, rule),) for rule in rules)
        for kind, rules in _FRAGMENTS
        if kind in first_of_kind
    ]
    listed = match_keys(schema)
    keys: dict[frozenset[Term], Key] = {}
    for key in [key for key in listed if not _is_coarse(key, fields)] or listed:
        needs_more = personal and _own_kinds(key, fields).isdisjoint([*_PERSONAL, Kind.IDENTIFIER])
        for form in [(*key, *terms) for terms in personal] if needs_more else [key]:
            keys.setdefault(frozenset(form), form)
    return list(keys.values())


def _is_coarse(key: Key, fields: dict[str, Field]) -> bool:
    """Whether the match-key is a town with at most two characters of the person, or only the ends of two names.

    Such a match-key mostly pairs strangers. Its one tag could not be told from a match, and helps a unit to recognise
    people.
    """
    pieces = [(fields[piece.field].kind, piece.rule) for term in key for piece in term]
    rest = [(kind, rule) for kind, rule in pieces if kind is not Kind.SEX]
    personal = [rule for kind, rule in rest if kind is not Kind.CITY and (kind, rule) != _DISTRICT]
    if len(personal) < len(rest):
        return len(personal) <= 1 and set(personal) <= _TWO_CHARACTERS
    return personal == [Rule.LAST_THREE, Rule.LAST_THREE]


def _own_kinds(key: Key, fields: dict[str, Field]) -> set[Kind]:
    used = (fields[piece.field] for term in key for piece in term)
    return {field.kind for field in used if not field.relative}


def _kind_of(key: Key, fields: dict[str, Field]) -> KeyKind:
    """The kind of a match-key. A relative's name counts as a part of the home, since brothers and sisters share it."""
    own = _own_kinds(key, fields)
    if Kind.IDENTIFIER in own:
        return KeyKind.IDENTIFIER
    has_relative = any(fields[piece.field].relative for term in key for piece in term)
    return KeyKind.HOME if has_relative or own & _HOME else KeyKind.PERSON


def _keys_that_part_relatives(schema: Schema, by_kind: dict[KeyKind, list[Key]]) -> Iterator[tuple[KeyKind, Key]]:
    """Match-keys that twins or namesakes share, each joined with a field that may tell the two apart."""
    fields = {field.name: field for field in schema.fields}

    def fields_of(kind: Kind) -> list[Field]:
        return [field for field in schema.own_fields if field.kind is kind]

    def first_with_only(personal: Kind, of_kind: KeyKind) -> list[Key]:
        return [key for key in by_kind[of_kind] if _own_kinds(key, fields) & _PERSONAL == {personal}][:1]

    def joined_with(field: Field, rule: Rule, shared: tuple[Kind, ...]) -> list[Key]:
        bases = (first_with_only(*choice) for choice in product(shared, (KeyKind.HOME, KeyKind.PERSON)))
        return [(*key, (Piece(field.name, rule),)) for key in chain(*bases)]

    for field_kind, equal, present, shared in _MARKS:
        for field in fields_of(field_kind)[:1]:
            yield from ((equal, key) for key in joined_with(field, Rule.WHOLE, shared))
            yield from ((present, key) for key in joined_with(field, Rule.PRESENT, shared))

    person = [
        *(Piece(field.name, Rule.WHOLE) for field in fields_of(Kind.GIVEN_NAME)[:1]),
        *(Piece(field.name, Rule.SOUND) for field in fields_of(Kind.SURNAME)[:1]),
        *(piece for field in fields_of(Kind.DATE_OF_BIRTH)[:1] for piece in _known_parts(field)),
    ]
    for field in fields_of(Kind.IDENTIFIER)[:_MOST_GUARDED_IDENTIFIERS]:
        if guards := joined_with(field, Rule.PRESENT, _SHARED_BY_TWINS + _SHARED_BY_NAMESAKES):
            yield from ((KeyKind.HAS_IDENTIFIER, key) for key in guards)
            yield KeyKind.SAME_PERSON, tuple((piece,) for piece in [*person, Piece(field.name, Rule.PRESENT)])


def _known_parts(date: Field) -> list[Piece]:
    if date.date_parts is DateParts.WHOLE:
        return [Piece(date.name, Rule.DATE)]
    return [Piece(date.name, Rule.YEAR_TENS), Piece(date.name, Rule.YEAR_UNITS)]
