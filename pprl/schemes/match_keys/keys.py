"""The blind profile's match-keys, for whatever fields a schema has. A project lists them in its terms.

Two records become a candidate pair only if they agree on a match-key whose value is unique in both files. So coarse
match-keys find the dirty matches in small files, and fine match-keys stay unique in large ones.
"""

from collections.abc import Iterator, Mapping
from itertools import islice

from pprl.core.errors import InputError
from pprl.schema.pieces import Key, Piece, Rule, Term
from pprl.schema.schema import MAX_FIELDS, DateParts, Field, Kind, Schema
from pprl.schemes.match_keys.key_choice import bits_told_by, choose_keys, rules_of_cuts

MAIN_KEYS = 40
"""The number of main match-keys. With the seven usual fields, a row of so many entries stays under 4 KiB."""
_MOST_FURTHER_KEYS = MAX_FIELDS
"""The most match-keys beyond the main ones, which leaves room for one of each field."""
_MOST_TERMS = 8
"""The most terms in a match-key. One with more would find nobody whom a shorter one misses."""
_FEWEST_BITS = 17
"""The least that the fields must tell, in bits.

With less, a typical person has a double among 130,000. Two names tell more, and a birth date with a sex less.
"""

_TERMS: dict[str, tuple[tuple[Kind, Rule], ...]] = {
    "given": ((Kind.GIVEN_NAME, Rule.WHOLE),),
    "given-sound": ((Kind.GIVEN_NAME, Rule.SOUND),),
    "initial": ((Kind.GIVEN_NAME, Rule.INITIAL),),
    "given-start": ((Kind.GIVEN_NAME, Rule.FIRST_THREE),),
    "given-end": ((Kind.GIVEN_NAME, Rule.LAST_THREE),),
    "surname": ((Kind.SURNAME, Rule.WHOLE),),
    "surname-sound": ((Kind.SURNAME, Rule.SOUND),),
    "surname-start": ((Kind.SURNAME, Rule.FIRST_TWO),),
    "surname-end": ((Kind.SURNAME, Rule.LAST_THREE),),
    "names": ((Kind.GIVEN_NAME, Rule.WHOLE), (Kind.SURNAME, Rule.WHOLE)),
    "name-sounds": ((Kind.GIVEN_NAME, Rule.SOUND), (Kind.SURNAME, Rule.SOUND)),
    "initials": ((Kind.GIVEN_NAME, Rule.INITIAL), (Kind.SURNAME, Rule.INITIAL)),
    "date": ((Kind.DATE_OF_BIRTH, Rule.DATE),),
    "year": ((Kind.DATE_OF_BIRTH, Rule.YEAR),),
    "month": ((Kind.DATE_OF_BIRTH, Rule.MONTH),),
    "day": ((Kind.DATE_OF_BIRTH, Rule.DAY),),
    "birthday": ((Kind.DATE_OF_BIRTH, Rule.MONTH), (Kind.DATE_OF_BIRTH, Rule.DAY)),
    "sex": ((Kind.SEX, Rule.WHOLE),),
    "street": ((Kind.STREET, Rule.WHOLE),),
    "house": ((Kind.STREET, Rule.HOUSE_NUMBER),),
    "street-name": ((Kind.STREET, Rule.STREET_NAME),),
    "street-start": ((Kind.STREET, Rule.STREET_START),),
    "postcode": ((Kind.POSTCODE, Rule.WHOLE),),
    "district": ((Kind.POSTCODE, Rule.FIRST_THREE),),
    "city": ((Kind.CITY, Rule.WHOLE),),
    "city-start": ((Kind.CITY, Rule.FIRST_THREE),),
}

# This list, `_TERMS` and `_FURTHER_KEYS` are frozen, since stored terms that list no keys have theirs from here.
#
# A schema with both names and a whole birth date gets the first keys that its fields allow. They were ranked greedily,
# over files of 3,000 to a million rows with each kind of error: typing errors in several fields at once, nicknames,
# swapped names, marriages, moves, wrong dates and gaps. Schemas and single files that lack a field counted too. A key
# scored for the matches that no earlier key finds, and lost for each pair of different people that it makes, since it
# is by those pairs that a unit can recognise people. "birthday" is the month and the day, in either order.
_RANKED_KEYS = """
names+date year+birthday+postcode given-end+house+street-start surname-end+year+birthday given-start+surname
given-sound+date initial+surname-sound+postcode given-end+surname-sound+year year+street given-end+surname-end
postcode initial+surname-start+year+day initials+street+sex surname-start+city name-sounds+birthday
given-sound+surname-end+postcode given-end+year+birthday names year+city surname+year+month
birthday+house+street-start given-start+surname-start+year+month given-start+house+street-start+district
given-end+surname-start+postcode surname-sound+date+sex given-sound+surname-end+year given-end+surname-end+birthday
initial+city-start initials+date+sex given-end+year+month+postcode initial+district initial+surname+birthday
given-start+date given-start+surname-end+street-name given-end+year+day+postcode year+month+house+street-start
surname-sound+year+day+postcode initials+year+month+postcode day+city-start+sex name-sounds+year+day name-sounds
house+postcode+sex date+sex surname surname-end+city-start given-start+surname-start given-end+surname-sound
initial+surname-sound given-start+surname-end+sex given+postcode surname-end+street+sex initial+surname+sex
given-end+year+month surname-end+postcode+sex names+city date date+city+sex given+surname-start
surname-start+year+birthday given-end+surname+sex street+city+sex surname-sound+year+day given-sound+surname-end
year+day+house+district given-end+surname-end+house surname+sex initial+street+sex initials+year+birthday
given-end+year+day initials+house+street-start initial+surname-end+year+month surname+birthday date+house+sex
birthday+street-name+district name-sounds+postcode+sex initial+postcode+sex given-end+surname-start+birthday
name-sounds+house+sex year+month+house+postcode given-end+surname-end+postcode given-start+surname+city
year+day+street-name year+month+street-name+postcode date+postcode+sex date+street-start+sex
given-end+surname-start+house+street-start given-start+surname-end+birthday surname+date
initial+surname-sound+year+month given-start+surname-end+year+day month+street+sex
given-sound+surname-start+year+month given-sound+surname+sex given-start+surname+postcode name-sounds+year+month
year+birthday+house+city year+day+house+street-start birthday+house+postcode given+date
given-sound+surname-start+postcode year+street+sex name-sounds+street-start+sex given+surname-sound+city
given-end+surname+city given-start+street+sex given+surname+district street given
"""

# The fields that the ranking does not cover have keys of their own: a piece, alone or with some of the terms above.
_SHARED_AT_HOME = ((Rule.WHOLE, ""), (Rule.WHOLE, "initial"), (Rule.WHOLE, "year"))
_NOT_TELLING_ALONE = ((Rule.WHOLE, "date"), (Rule.WHOLE, "name-sounds"))
_FURTHER_KEYS = {
    Kind.IDENTIFIER: ((Rule.WHOLE, ""), (Rule.LAST_FOUR, "year+birthday"), (Rule.LAST_FOUR, "name-sounds")),
    Kind.PHONE: _SHARED_AT_HOME,
    Kind.EMAIL: _SHARED_AT_HOME,
    Kind.MIDDLE_NAME: _NOT_TELLING_ALONE,
    Kind.TEXT: _NOT_TELLING_ALONE,
}
_WITH_A_RELATIVE = ("date", "name-sounds")


def match_keys(schema: Schema) -> tuple[Key, ...]:
    """The match-keys that the schema lists, or else the best for its fields.

    Fields that tell too little are refused.
    """
    if schema.match_keys:
        _check_listed(schema.match_keys, schema.fields)
        return schema.match_keys
    if bits_told_by(schema.fields) < _FEWEST_BITS:
        raise InputError(
            f"The fields {', '.join(field.name for field in schema.fields)} are too little to tell people apart, so "
            "most links would be between strangers. Link on more fields, such as both names, a birth date, an address "
            "or an identifier. If a file has such a column, say which field it holds. Free text alone needs the "
            "standard profile."
        )
    own = _first_of_each_kind(schema.own_fields)
    date = own.get(Kind.DATE_OF_BIRTH)
    has_whole_date = date is not None and date.date_parts is DateParts.WHOLE
    if has_whole_date and Kind.GIVEN_NAME in own and Kind.SURNAME in own:
        main = _ranked_keys(own)
        further = [*_further_keys(schema.fields, own), *_relatives_keys(schema.fields, own)]
    else:
        main = choose_keys(schema.fields, MAIN_KEYS)
        further = [key for key in _further_keys(schema.fields, own) if has_whole_date or not _needs_month_or_day(key)]
    return (*main, *islice((key for key in further if key not in main), _MOST_FURTHER_KEYS))


def keys_of_unlisting_terms(schema: Schema) -> tuple[Key, ...]:
    """The match-keys of a project whose stored terms list none. Its owners' entries were made with exactly these."""
    fields = _first_of_each_kind(schema.fields)
    return (*_ranked_keys(fields), *islice(_further_keys(schema.fields, fields), _MOST_FURTHER_KEYS))


def _check_listed(keys: tuple[Key, ...], fields: tuple[Field, ...]) -> None:
    """Refuse listed match-keys that this release could not have cut itself, since someone else drew up the terms."""
    if len(keys) > MAIN_KEYS + _MOST_FURTHER_KEYS:
        raise InputError(
            f"A schema lists at most {MAIN_KEYS + _MOST_FURTHER_KEYS} match-keys. Remove some from match_keys."
        )
    known = {Piece(field.name, rule) for field in fields for rule in _known_rules(field)}
    for number, key in enumerate(keys, 1):
        if not 1 <= len(key) <= _MOST_TERMS:
            raise InputError(f"Match-key {number} must have from 1 to {_MOST_TERMS} terms.")
        for piece in (piece for term in key for piece in term):
            if piece not in known:
                raise InputError(
                    f"Match-key {number} takes a piece, '{piece.rule}', that is not known for a field of this schema. "
                    "Remove match_keys from the schema, and they are chosen for its fields."
                )


def _known_rules(field: Field) -> set[Rule]:
    of_terms = {rule for term in _TERMS.values() for kind, rule in term if kind is field.kind}
    return of_terms | {rule for rule, _ in _FURTHER_KEYS.get(field.kind, ())} | rules_of_cuts(field)


def _first_of_each_kind(fields: tuple[Field, ...]) -> dict[Kind, Field]:
    return {field.kind: field for field in reversed(fields)}


def _needs_month_or_day(key: Key) -> bool:
    return any(piece.rule in (Rule.DATE, Rule.MONTH, Rule.DAY) for term in key for piece in term)


def _ranked_keys(first_of_kind: Mapping[Kind, Field]) -> tuple[Key, ...]:
    ranked = (_key(names, first_of_kind) for names in _RANKED_KEYS.split())
    return tuple(islice(filter(None, ranked), MAIN_KEYS))


def _further_keys(fields: tuple[Field, ...], first_of_kind: Mapping[Kind, Field]) -> Iterator[Key]:
    """The match-keys of the fields that the ranking does not cover: each one's first, then its second, and so on."""
    for nth in range(max(map(len, _FURTHER_KEYS.values()))):
        for field in fields:
            for rule, names in _FURTHER_KEYS.get(field.kind, ())[nth : nth + 1]:
                others = _key(names, first_of_kind)
                if others or not names:
                    yield ((Piece(field.name, rule),), *others)


def _relatives_keys(fields: tuple[Field, ...], first_of_kind: Mapping[Kind, Field]) -> Iterator[Key]:
    """The match-keys with a relative's name.

    A relative's name stands in for whichever of the person's own details has changed or is not known yet.
    """
    for names in _WITH_A_RELATIVE:
        for field in fields:
            if field.relative:
                yield ((Piece(field.name, Rule.SOUND),), *_key(names, first_of_kind))


def _key(names: str, fields: Mapping[Kind, Field]) -> Key:
    """The match-key of the named terms. It is empty if the schema lacks a field of theirs."""
    terms: list[Term] = []
    for name in filter(None, names.split("+")):
        if any(kind not in fields for kind, _ in _TERMS[name]):
            return ()
        first, *second = (Piece(fields[kind].name, rule) for kind, rule in _TERMS[name])
        terms.append((first, second[0]) if second else (first,))
    return tuple(terms)
