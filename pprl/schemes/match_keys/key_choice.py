"""Choose match-keys for any set of fields, by trying them on imagined matches.

An imagined match has errors in some fields, values that are more or less common, and a file of some size around it. A
match-key finds it if no error touches the match-key's pieces, and if they tell enough to be unique in that file.
Match-keys are taken one by one, each for the matches that the earlier match-keys find least often. No record is looked
at.

The figures here were set by judgement. A project lists its match-keys in its terms, so they may change in any release.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.schema.pieces import Key, Piece, Rule, Term
from pprl.schema.schema import DateParts, Field, Kind

_SPOTS = 6
"""The spots of which a value is imagined to consist, such as the letters of a name.

A typing error spoils one or two.
"""


class _Cut(NamedTuple):
    """What a match-key can take from one field."""

    rules: tuple[Rule, ...]
    bits: float
    """How much the cut tells of a typical person: one stranger in two to this power has the same."""
    spots: str
    """The spots that the cut reads, each marked with an x."""


def _name_cuts(whole: float, sound: float, two: float, three: float) -> tuple[_Cut, ...]:
    return (
        _Cut((Rule.WHOLE,), whole, "xxxxxx"),
        _Cut((Rule.SOUND,), sound, "x.xxx."),
        _Cut((Rule.INITIAL,), 4, "x....."),
        _Cut((Rule.FIRST_TWO,), two, "xx...."),
        _Cut((Rule.FIRST_THREE,), three, "xxx..."),
        _Cut((Rule.LAST_TWO,), two - 1, "....xx"),
        _Cut((Rule.LAST_THREE,), three - 0.7, "...xxx"),
    )


def _whole(bits: float) -> tuple[_Cut, ...]:
    return (_Cut((Rule.WHOLE,), bits, "xxxxxx"),)


_YEAR = _Cut((Rule.YEAR,), 6, "xx....")
_YEAR_AND_MONTH = _Cut((Rule.YEAR, Rule.MONTH), 9.6, "xxxx..")
_CUTS_OF_DATES = {
    DateParts.YEAR: (_YEAR,),
    DateParts.YEAR_MONTH: (_YEAR, _YEAR_AND_MONTH, _Cut((Rule.MONTH,), 3.6, "..xx..")),
    DateParts.WHOLE: (
        _YEAR,
        _YEAR_AND_MONTH,
        _Cut((Rule.YEAR, Rule.DAY), 10.9, "xx..xx"),
        _Cut((Rule.MONTH, Rule.DAY), 8.5, "..xxxx"),
        _Cut((Rule.DATE,), 14.5, "xxxxxx"),
    ),
}
_CUTS = {
    Kind.GIVEN_NAME: _name_cuts(whole=9, sound=7.5, two=6, three=7.5),
    Kind.SURNAME: _name_cuts(whole=12, sound=10, two=6.8, three=9.2),
    Kind.MIDDLE_NAME: (_Cut((Rule.INITIAL,), 4, "x....."),),
    Kind.SEX: _whole(1),
    Kind.STREET: (
        *_whole(19),
        _Cut((Rule.HOUSE_NUMBER,), 8, "x....."),
        _Cut((Rule.STREET_START,), 9, ".xx..."),
        _Cut((Rule.STREET_NAME,), 12, ".xxxxx"),
        _Cut((Rule.HOUSE_NUMBER, Rule.STREET_START), 17, "xxx..."),
    ),
    Kind.POSTCODE: (*_whole(8), _Cut((Rule.FIRST_THREE,), 4.5, "xxx...")),
    Kind.CITY: (*_whole(5), _Cut((Rule.FIRST_THREE,), 4.7, "xxx...")),
    Kind.PHONE: _whole(22),
    Kind.EMAIL: _whole(22),
    Kind.TEXT: _whole(8),
}
_IDENTIFIER_BITS = 30


class _Errors(NamedTuple):
    """The chances that two records of one person differ in a field, in a dirty file."""

    slip: float
    other_value: float
    """The chance that one record has a wholly different value, or none."""


_ERRORS = {
    Kind.GIVEN_NAME: _Errors(0.25, 0.12),
    Kind.SURNAME: _Errors(0.25, 0.12),
    Kind.MIDDLE_NAME: _Errors(0.1, 0.5),
    Kind.DATE_OF_BIRTH: _Errors(0.15, 0.14),
    Kind.SEX: _Errors(0, 0.16),
    Kind.STREET: _Errors(0.2, 0.16),
    Kind.POSTCODE: _Errors(0.08, 0.16),
    Kind.CITY: _Errors(0.12, 0.1),
    Kind.PHONE: _Errors(0.05, 0.5),
    Kind.EMAIL: _Errors(0.05, 0.5),
    Kind.TEXT: _Errors(0.3, 0.5),
}
_TOWN = (Kind.POSTCODE, Kind.CITY)
_PLACE = (Kind.STREET, *_TOWN)
_PERSONAL = (Kind.GIVEN_NAME, Kind.MIDDLE_NAME, Kind.DATE_OF_BIRTH)
"""What housemates seldom share."""

_MOVED = 0.25
_RELATIVE_UNKNOWN = 0.3
_NAMES_SWAPPED = 0.02
_WITH_HOUSEMATE = 0.5
_SECOND_SLIP = 0.25
_TRANSPOSITION = 0.3
_FILE_BITS = (9, 20)
"""The range of the files' sizes, as powers of two: from five hundred to a million people."""
_SPREAD_OF_BITS = 0.15
"""Common and rare values, and the names of different countries, tell so much less or more than typical ones."""
_SMALL_PLACES = 0.3
"""The share of villages, and of postcodes that cover a few houses. They tell twice as much as a typical place."""

_MATCHES = 4096
_KEYS_TRIED = 6000
_MOST_FIELDS_IN_A_KEY = 5
_WORTH_OF_FINDING_AGAIN = 0.15
_COST_OF_A_STRANGER = 0.05
"""The cost of pairing a stranger, where finding a match is worth 1.

It is by the pairs of different people that a unit can recognise people.
"""


def bits_told_by(fields: tuple[Field, ...]) -> float:
    """How much the fields together tell of a typical person."""
    identifiers = sum(field.kind is Kind.IDENTIFIER for field in fields)
    return _IDENTIFIER_BITS * identifiers + sum(max(cut.bits for cut in _cuts(field)) for field in _usable(fields))


def rules_of_cuts(field: Field) -> set[Rule]:
    """The rules by which a chosen match-key may cut this field."""
    return {rule for cut in _cuts(field) for rule in cut.rules}


@lru_cache
def choose_keys(fields: tuple[Field, ...], count: int) -> tuple[Key, ...]:
    """The `count` most useful match-keys, best first, or all that can find a match if the fields allow fewer."""
    fields = _usable(fields)
    if not fields:
        return ()
    rng = np.random.default_rng(0)  # it protects nothing, and the same fields must give the same keys
    tried = _keys_to_try(fields, rng)
    finds, strangers = _try_keys(fields, tried, rng)

    is_live = finds.any(axis=1)
    worth = np.ones(_MATCHES, np.float32)
    chosen: list[int] = []
    for _ in range(min(count, int(is_live.sum()))):
        gains = finds @ worth - _COST_OF_A_STRANGER * worth.mean() * strangers
        gains[~is_live] = -np.inf
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        worth[finds[chosen[-1]] > 0] *= _WORTH_OF_FINDING_AGAIN
    return tuple(_key(fields, tried[number]) for number in chosen)


def _cuts(field: Field) -> tuple[_Cut, ...]:
    return _CUTS_OF_DATES[field.date_parts] if field.kind is Kind.DATE_OF_BIRTH else _CUTS.get(field.kind, ())


def _usable(fields: tuple[Field, ...]) -> tuple[Field, ...]:
    return tuple(field for field in fields if _cuts(field))


def _keys_to_try(fields: tuple[Field, ...], rng: np.random.Generator) -> Integers:
    """The match-keys to try, with a row for each and a column for each field.

    A cell has the number of the field's cut from 1, or 0 if the field is left out.
    """
    cuts = rng.integers([len(_cuts(field)) for field in fields], size=(_KEYS_TRIED, len(fields))) + 1
    sizes = rng.integers(_MOST_FIELDS_IN_A_KEY, size=(_KEYS_TRIED, 1)) + 1
    cuts[rng.random(cuts.shape).argsort(axis=1) >= sizes] = 0
    towns = [field.kind in _TOWN for field in fields]
    says_town_once = np.count_nonzero(cuts[:, towns], axis=1) <= 1
    return np.unique(cuts[says_town_once], axis=0)


@dataclass(frozen=True)
class _Values:
    """One field of the imagined matches."""

    is_spoiled: Flags
    """Whether each spot has an error, with a row for each match and a column for each spot."""
    rarity: Floats

    @classmethod
    def draw(cls, field: Field, is_replaced: Flags, rng: np.random.Generator) -> "_Values":
        errors = _ERRORS[field.kind]
        is_spoiled = np.zeros((_MATCHES, _SPOTS), np.bool_)
        slips = _some(errors.slip, rng)
        for matches in (np.flatnonzero(slips), np.flatnonzero(slips & _some(_SECOND_SLIP, rng))):
            spots = rng.integers(_SPOTS, size=len(matches))
            is_spoiled[matches, spots] = True
            is_spoiled[matches, np.minimum(spots + (rng.random(len(matches)) < _TRANSPOSITION), _SPOTS - 1)] = True
        is_spoiled[is_replaced | _some(errors.other_value, rng)] = True
        rarity = rng.normal(1, _SPREAD_OF_BITS, _MATCHES)
        if field.kind in _TOWN:
            rarity[_some(_SMALL_PLACES, rng)] *= 2
        return cls(is_spoiled, rarity)

    def bits(self, cut: _Cut) -> Floats:
        """What the cut tells of each match, or minus infinity where its two records differ there."""
        is_read = np.array([spot == "x" for spot in cut.spots])
        return np.where(self.is_spoiled[:, is_read].any(axis=1), -np.inf, cut.bits * self.rarity)


def _some(share: float, rng: np.random.Generator) -> Flags:
    return rng.random(_MATCHES) < share


def _try_keys(fields: tuple[Field, ...], tried: Integers, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """For each match-key, a row with a one for each match that it finds, and about how many strangers it pairs."""
    has_moved = _some(_MOVED, rng)
    lacks_relative = {field.relative: _some(_RELATIVE_UNKNOWN, rng) for field in fields}
    spare_bits = np.tile(-rng.uniform(*_FILE_BITS, _MATCHES).astype(np.float32), (len(tried), 1))
    for field, cuts in zip(fields, tried.T, strict=True):
        is_replaced = lacks_relative[field.relative] if field.relative else has_moved & (field.kind in _PLACE)
        values = _Values.draw(field, is_replaced, rng)
        spare_bits += np.array([np.zeros(_MATCHES), *map(values.bits, _cuts(field))], np.float32)[cuts]

    finds = spare_bits > 0
    # A value that is only just unique is the one that a stranger in the other file may hold.
    strangers = np.count_nonzero(finds & (spare_bits < 2), axis=1)
    is_personal = [field.kind in _PERSONAL and not field.relative for field in fields]
    finds[np.ix_(~tried[:, is_personal].any(axis=1), _some(_WITH_HOUSEMATE, rng))] = False
    if names := _own_names(fields):
        given, surname = tried.T[list(names)]
        finds[np.ix_(given != surname, _some(_NAMES_SWAPPED, rng))] = False
    return finds.astype(np.float32), strangers.astype(np.float32)


def _own_names(fields: tuple[Field, ...]) -> tuple[int, int] | None:
    """The places of the person's given name and surname, if there are both."""
    kinds = [None if field.relative else field.kind for field in fields]
    if Kind.GIVEN_NAME in kinds and Kind.SURNAME in kinds:
        return kinds.index(Kind.GIVEN_NAME), kinds.index(Kind.SURNAME)
    return None


def _key(fields: tuple[Field, ...], cuts: Integers) -> Key:
    """The match-key of these cuts. Two names that are cut alike count in either order, and so do a month and a day."""
    terms: dict[int, list[Term]] = {}
    for place in np.flatnonzero(cuts).tolist():
        rules = _cuts(fields[place])[cuts[place] - 1].rules
        pieces = [Piece(fields[place].name, rule) for rule in rules]
        terms[place] = [(pieces[0], pieces[1])] if rules == (Rule.MONTH, Rule.DAY) else [(piece,) for piece in pieces]
    if names := _own_names(fields):
        given, surname = names
        if cuts[given] and cuts[given] == cuts[surname]:
            terms[given] = [(terms[given][0][0], terms.pop(surname)[0][0])]
    return tuple(term for of_field in terms.values() for term in of_field)
