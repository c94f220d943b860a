"""The kinds of pair that a candidate can be, each defined by what its two people truly have in common.

A home is shared three or four times over, in street, postcode, city and surname, so fields are not independent
evidence. Within one of these classes they nearly are: twins share a surname, a birth date and a home, a son named after
his father shares both names and a home, and a match shares everything, unless the person moved. A phone number and an
e-mail address count as one thing in the same way, and so do all the names of the parents.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import Flag, IntEnum, auto
from functools import cached_property, reduce
from itertools import product
from math import prod
from operator import or_

import numpy as np

from pprl.core.arrays import Bytes, Flags, Floats, Integers
from pprl.schema.schema import MARKS, Field, Kind, Relative
from pprl.schemes.match_keys.model.levels import LevelScale


class Shared(Flag):
    NOTHING = 0
    GIVEN_NAME = auto()
    SURNAME = auto()
    BIRTH_DATE = auto()
    TOWN = auto()
    STREET = auto()
    CONTACT = auto()
    """A phone number or an e-mail address, which may be a household's or a clinic's."""
    PARENTS = auto()
    SPOUSE = auto()
    IDENTITY = auto()
    """What only records of one person share."""
    HOME = TOWN | STREET
    HOUSEHOLD = STREET | CONTACT | PARENTS
    """The signs of one household, of which any one is enough."""
    PERSON = GIVEN_NAME | SURNAME | BIRTH_DATE | IDENTITY


_SHARED_WITH = {
    Kind.GIVEN_NAME: Shared.GIVEN_NAME,
    Kind.SEX: Shared.GIVEN_NAME,
    Kind.SURNAME: Shared.SURNAME,
    Kind.DATE_OF_BIRTH: Shared.BIRTH_DATE,
    Kind.POSTCODE: Shared.TOWN,
    Kind.CITY: Shared.TOWN,
    Kind.STREET: Shared.STREET,
    Kind.PHONE: Shared.CONTACT,
    Kind.EMAIL: Shared.CONTACT,
}
_CIRCUMSTANCES = (
    # What can change in a life, with the share of matches that have each outcome before any are seen.
    {Shared.HOME: 0.88, Shared.TOWN: 0.02, Shared.NOTHING: 0.1},
    {Shared.CONTACT: 0.8, Shared.NOTHING: 0.2},
    {Shared.PARENTS: 0.99, Shared.NOTHING: 0.01},
    {Shared.SPOUSE: 0.97, Shared.NOTHING: 0.03},
)


class Sharing(IntEnum):
    """Whether the two people of a class have the same true value of a field."""

    NO = 0
    MAYBE = 1
    """The value may be the same, like postcodes in one town, or the parents' surnames of people with one surname."""
    YES = 2


def _traits(fields: tuple[Field, ...]) -> dict[Field, Shared]:
    trait_of_kind = dict(_SHARED_WITH)
    kinds = {field.kind for field in fields}
    if Kind.STREET not in kinds and Kind.CITY in kinds:  # the postcode is then the best sign of one home
        trait_of_kind[Kind.POSTCODE] = Shared.STREET

    def trait(field: Field) -> Shared:
        if field.relative:
            return Shared.SPOUSE if field.relative is Relative.SPOUSE else Shared.PARENTS
        return trait_of_kind.get(field.kind, Shared.IDENTITY)

    return {field: trait(field) for field in fields}


def _circumstances(known: Shared) -> dict[Shared, float]:
    """Each combination of circumstances that the fields can tell apart, with its share among matches."""
    shares: defaultdict[Shared, float] = defaultdict(float)
    for outcomes in product(*(changeable.items() for changeable in _CIRCUMSTANCES)):
        kept, chances = zip(*outcomes, strict=True)
        shares[reduce(or_, kept) & known] += prod(chances)
    return shares


@dataclass(frozen=True)
class PairClasses:
    """The classes that a schema's fields can tell apart. Those of non-matches come first."""

    non_matches: list[Shared]
    matches: list[Shared]
    """The classes of matches. The first is that of a person for whom nothing has changed."""
    match_prior: Floats
    """The share of each class of matches, before any are seen."""
    traits: dict[Field, Shared]
    """For each field, what two people must have in common for it to be truly the same."""

    @classmethod
    def of(cls, fields: tuple[Field, ...]) -> "PairClasses":
        traits = _traits(fields)
        known = reduce(or_, traits.values())
        circumstances = _circumstances(known)
        options = [(Shared.NOTHING, trait) for trait in (Shared.GIVEN_NAME, Shared.SURNAME, Shared.BIRTH_DATE)]
        non_matches = dict.fromkeys(reduce(or_, shared) & known for shared in product(*options, circumstances))
        matches = [Shared.PERSON & known | kept for kept in circumstances]
        return cls(list(non_matches), matches, np.array(list(circumstances.values())), traits)

    def __len__(self) -> int:
        return len(self.non_matches) + len(self.matches)

    @property
    def is_match(self) -> Flags:
        return np.arange(len(self)) >= len(self.non_matches)

    def have(self, traits: Shared) -> Flags:
        """Whether the people of each class share all these things."""
        return np.array([traits in shared for shared in (*self.non_matches, *self.matches)])

    def sharing(self, field: Field) -> Integers:
        """The `Sharing` of this field in each class."""
        return self._sharing_by_field[field]

    @cached_property
    def _sharing_by_field(self) -> dict[Field, Integers]:
        """The `Sharing` of each field in each class. It is cached, since every round of fitting asks for it."""
        classes = [*self.non_matches, *self.matches]
        return {field: np.array([self._sharing(field, shared) for shared in classes]) for field in self.traits}

    def _sharing(self, field: Field, shared: Shared) -> Sharing:
        trait = self.traits[field]
        home = self.matches[0] & Shared.HOME
        if trait in shared:
            return Sharing.MAYBE if trait is Shared.TOWN and home not in shared else Sharing.YES
        if field.relative and field.kind is Kind.SURNAME and not field.maiden and Shared.SURNAME in shared:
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
        elif scale.field.kind in (Kind.GIVEN_NAME, Kind.DATE_OF_BIRTH) and not scale.field.relative:
            has_other_person |= np.isin(scale.words, ["partly", "different"])[column]
    for scale, column in zip(scales, levels.T, strict=True):
        if scale.field.kind is Kind.IDENTIFIER:  # another identifier that is equal settles it
            has_other_identifier &= (np.array(scale.words) != "equal")[column]
    return contradicted | (has_other_identifier & has_other_person)
