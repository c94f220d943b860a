"""The kinds of pair that a candidate can be, each defined by what its two people truly have in common.

A home is shared three or four times over, in street, postcode, city and surname, so fields are not independent
evidence. Within one of these classes they nearly are: twins share a surname, a birth date and a home, a son named after
his father shares both names and a home, and a match shares everything, unless the person moved.
"""

from dataclasses import dataclass
from enum import Flag, IntEnum, auto
from functools import cached_property
from itertools import product

import numpy as np

from pprl.core.arrays import Bytes, Flags, Integers
from pprl.schema.schema import MARKS, Field, Kind
from pprl.schemes.match_keys.model.levels import LevelScale


class Shared(Flag):
    NOTHING = 0
    GIVEN_NAME = auto()
    SURNAME = auto()
    BIRTH_DATE = auto()
    TOWN = auto()
    STREET = auto()
    IDENTITY = auto()
    """What only records of one person share."""
    HOME = TOWN | STREET
    PERSON = GIVEN_NAME | SURNAME | BIRTH_DATE | IDENTITY


_SHARED_WITH = {
    Kind.GIVEN_NAME: Shared.GIVEN_NAME,
    Kind.SEX: Shared.GIVEN_NAME,
    Kind.SURNAME: Shared.SURNAME,
    Kind.DATE_OF_BIRTH: Shared.BIRTH_DATE,
    Kind.POSTCODE: Shared.TOWN,
    Kind.CITY: Shared.TOWN,
    Kind.STREET: Shared.STREET,
}
_OF_A_HOUSEHOLD = (Kind.PHONE, Kind.EMAIL)
_PLACES = (Shared.HOME, Shared.TOWN, Shared.NOTHING)


class Sharing(IntEnum):
    """Whether the two people of a class have the same true value of a field."""

    NO = 0
    MAYBE = 1
    """As with the postcodes of one town, or the phone numbers of one home."""
    YES = 2


def _traits(fields: tuple[Field, ...]) -> dict[Field, Shared]:
    trait_of_kind = dict(_SHARED_WITH)
    kinds = {field.kind for field in fields}
    if Kind.STREET not in kinds and Kind.CITY in kinds:  # the postcode is then the best sign of one home
        trait_of_kind[Kind.POSTCODE] = Shared.STREET
    return {field: trait_of_kind.get(field.kind, Shared.IDENTITY) for field in fields}


@dataclass(frozen=True)
class PairClasses:
    """The classes that a schema's fields can tell apart. Those of non-matches come first."""

    non_matches: list[Shared]
    matches: list[Shared]
    """The first is that of a person who has not moved."""
    traits: dict[Field, Shared]
    """For each field, what two people must have in common for it to be truly the same."""

    @classmethod
    def of(cls, fields: tuple[Field, ...]) -> "PairClasses":
        traits = _traits(fields)
        known = Shared.NOTHING
        for trait in traits.values():
            known |= trait
        options = [(Shared.NOTHING, trait) for trait in (Shared.GIVEN_NAME, Shared.SURNAME, Shared.BIRTH_DATE)]
        non_matches = (
            (given | surname | date | place) & known for given, surname, date, place in product(*options, _PLACES)
        )
        matches = ((Shared.PERSON | place) & known for place in _PLACES)
        return cls(list(dict.fromkeys(non_matches)), list(dict.fromkeys(matches)), traits)

    def __len__(self) -> int:
        return len(self.non_matches) + len(self.matches)

    @property
    def is_match(self) -> Flags:
        return np.arange(len(self)) >= len(self.non_matches)

    def sharing(self, field: Field) -> Integers:
        """Of this field, in each class."""
        return self._sharing_by_field[field]

    @cached_property
    def _sharing_by_field(self) -> dict[Field, Integers]:
        """Every round of fitting asks for these."""
        classes = [*self.non_matches, *self.matches]
        return {field: np.array([self._sharing(field, shared) for shared in classes]) for field in self.traits}

    def _sharing(self, field: Field, shared: Shared) -> Sharing:
        trait = self.traits[field]
        home = self.matches[0] & Shared.HOME
        if trait in shared:
            return Sharing.MAYBE if trait is Shared.TOWN and home not in shared else Sharing.YES
        if field.kind in _OF_A_HOUSEHOLD and (home or Shared.SURNAME) in shared:
            return Sharing.MAYBE
        return Sharing.NO


def is_contradicted(scales: list[LevelScale], levels: Bytes) -> Flags:
    """Pairs that cannot be one person, however much else agrees and however many such pairs there are.

    Sr is not Jr, and a first twin is not the second. An identifier that differs by more than a slip may have been
    replaced, but not if the given name or the birth date differs too. Left to learning, a file full of twins would
    teach the model that these are common errors.
    """
    contradicted = np.zeros(len(levels), np.bool_)
    has_other_identifier = contradicted.copy()
    has_other_person = contradicted.copy()
    for scale, column in zip(scales, levels.T, strict=True):
        if scale.field.kind in MARKS:
            contradicted |= scale.differs[column]
        elif scale.field.kind is Kind.IDENTIFIER:
            has_other_identifier |= scale.differs[column]
        elif scale.field.kind in (Kind.GIVEN_NAME, Kind.DATE_OF_BIRTH):
            has_other_person |= np.isin(scale.words, ["partly", "different"])[column]
    for scale, column in zip(scales, levels.T, strict=True):
        if scale.field.kind is Kind.IDENTIFIER:  # another identifier that is equal settles it
            has_other_identifier &= (np.array(scale.words) != "equal")[column]
    return contradicted | (has_other_identifier & has_other_person)
