"""Recognise a table's identifying columns without a schema: by their headers, and failing that by their values."""

import re

import polars as pl

from pprl.core.errors import InputError
from pprl.records.cleaning.addresses import LETTERED_POSTCODE
from pprl.records.cleaning.lookups import STREET_WORDS, given_names
from pprl.records.cleaning.shape import Shape
from pprl.records.cleaning.version_2 import clean_birth_order, clean_suffix
from pprl.records.header_words import OTHER_PARTIES, PEOPLE, words_of
from pprl.records.headers import Heading, Piece, fold, read_heading
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import Origin, candidates, is_empty, mapped_origin
from pprl.records.mapping.ownership import headings_of
from pprl.records.mapping.sampling import sample
from pprl.records.splitting.name_words import IBERIAN_SURNAMES, SURNAMES
from pprl.records.splitting.names import are_of_people
from pprl.records.table import Table
from pprl.schema.schema import DEFAULT_BITS, MARKS, NAMES, Kind

_EVENT = re.compile("adm|disch|visit|death|died|dod|diag|event|start|end|creat|updat|regist|test|service|appoint|date")
"""The words that mark a header as being about an event, so that its dates are not birth dates."""
_ELSEWHERE = re.compile(f"{_EVENT.pattern}|birth|bill|ship|deliver|work|contact|incident|office|business|baby|child")
"""The words that, beside a field's name, mark a header as being about another place or person."""

_STREET_WORD = "|".join([*STREET_WORDS, *STREET_WORDS.values()])
_PATTERNS = {
    Kind.DATE_OF_BIRTH: r"^(?:\d{1,4}[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|(?:19|20)\d\d[01]\d[0-3]\d)$",
    Kind.SEX: r"^(?:m|f|male|female)$",
    Kind.STREET: rf"^\d+\w? .*\b(?:{_STREET_WORD})\.?$",
    Kind.POSTCODE: rf"^(?:{LETTERED_POSTCODE})$",
}
_KNOWN_BY_VALUES = {*_PATTERNS, Kind.GIVEN_NAME, Kind.SURNAME}
_WORDS = r"^\pL[\pL .'-]+$"
_LOOSE_PATTERNS: dict[Kind | Piece, str] = {
    Kind.GIVEN_NAME: _WORDS,
    Kind.SURNAME: _WORDS,
    Kind.CITY: _WORDS,
    Kind.MIDDLE_NAME: r"^\pL[\pL .'-]*$",
    Kind.POSTCODE: rf"^(?:{LETTERED_POSTCODE}|\d{{4,6}}|\d{{5}}-\d{{3}})$",
    Kind.PHONE: r"^(?:[ +().-]*\d){7,15}$",
    Kind.EMAIL: r"^[^\s@]+@[^\s@]+$",
    Kind.IDENTIFIER: r"^(?:[a-z .-]*\d){6,}[a-z ]*$",
}
"""Patterns that are too loose to tell a column's kind, but enough to bear out its header."""

# A column is of a kind if over this share of its distinct values fit the pattern, or are listed given names.
# Both were set by trial.
_PATTERN_SHARE = 0.6
_GIVEN_NAME_SHARE = 0.25
_FEWEST_NAMES = 9
"""Fewer distinct values say too little to be taken for names."""
_COMMON_SURNAMES = f"{SURNAMES} {IBERIAN_SURNAMES}".split()
_FEWEST_COMMON_SURNAMES = 20
"""Most surnames are rare, so the common ones are counted. A column of trades or colours has a dozen at most."""


def identifying_origins(table: Table, id_column: str, mapping: ColumnMapping) -> dict[Kind, Origin]:
    """The origin of each kind of identifying field that the table has."""
    by_header = _by_header(table, mapping)
    origins = _by_values(table, id_column, by_header) | by_header

    def is_usable(kind: Kind, origin: Origin) -> bool:
        if id_column in origin.headers or is_empty(table, origin):
            return False
        if origin.shape is Shape.FULL_NAME:
            return kind is not Kind.MIDDLE_NAME and _names_people(table, origins, origin)
        return True

    usable = {kind: origin for kind, origin in origins.items() if kind not in MARKS and is_usable(kind, origin)}
    names = [origin for kind, origin in usable.items() if kind in NAMES]
    for kind, clean_mark in {Kind.SUFFIX: clean_suffix, Kind.BIRTH_ORDER: clean_birth_order}.items():
        origin = origins.get(kind, Origin(())).within_names(kind, names)
        marks = origin.read(table).drop_nulls().unique()
        if len(marks) and clean_mark(marks.str.to_lowercase()).count():
            usable[kind] = origin
    return usable


def origins_by_values(table: Table, id_column: str, mapping: ColumnMapping) -> dict[Kind, Origin]:
    """The origins of those kinds that no header names."""
    return _by_values(table, id_column, _by_header(table, mapping))


def _by_header(table: Table, mapping: ColumnMapping) -> dict[Kind, Origin]:
    """What the owner mapped, else the first column that the headers suggest, else one named after the kind."""
    try:
        origins = {kind: suggested[0] for kind, suggested in candidates(table, mapping).items() if suggested}
        for kind in DEFAULT_BITS:
            if mapped := mapped_origin(table, mapping, kind):
                origins[kind] = mapped
    except InputError as error:
        raise InputError(f"{table.name}: " + str(error) + ".") from None
    for kind in DEFAULT_BITS:
        namesake = None if kind in origins else table.find(kind)
        if namesake:
            origins[kind] = Origin((namesake,))
    return origins


def _by_values(table: Table, id_column: str, by_header: dict[Kind, Origin]) -> dict[Kind, Origin]:
    """The kinds that exactly one of the remaining columns looks like."""
    used = {id_column, *(header for origin in by_header.values() for header in origin.headers)}
    guesses: dict[Kind, list[str]] = {}
    for header in table.columns:
        if header not in used and (kind := _guess(table, header, lacking=set(Kind) - by_header.keys())):
            guesses.setdefault(kind, []).append(header)
    return {kind: Origin(tuple(headers)) for kind, headers in guesses.items() if len(headers) == 1}


def _guess(table: Table, header: str, lacking: set[Kind]) -> Kind | None:
    """The kind of field that a column seems to hold.

    A header with words that we do not know, as `q3_dob`, counts if the values bear it out.
    """
    if not OTHER_PARTIES.isdisjoint(words_of(header)):
        return None
    heading = read_heading(header)
    if not heading:
        is_candidate = not lacking.isdisjoint(_KNOWN_BY_VALUES) and not _EVENT.search(fold(header))
        return _kind_of(sample(table[header])) if is_candidate else None
    if not isinstance(heading.meant, Kind) or heading.meant not in lacking:
        return None
    is_open = (heading.whose or heading.is_doubtful) and not heading.further
    is_elsewhere = _ELSEWHERE.search("".join(heading.whose))
    return heading.meant if is_open and not is_elsewhere and bears_out(table[header], heading) else None


def bears_out(cells: pl.Series, heading: Heading) -> bool:
    """Whether a column's values look like what its header says. Flags and codes, as in `phone_type`, are too few."""
    values = sample(cells)
    if heading.meant in _LOOSE_PATTERNS and len(values) >= _FEWEST_NAMES:
        return bool(values.str.contains(_LOOSE_PATTERNS[heading.meant]).sum() > _PATTERN_SHARE * len(values))
    return _kind_of(values) is heading.meant


def _kind_of(values: pl.Series) -> Kind | None:
    for kind, pattern in _PATTERNS.items():
        if values.str.contains(pattern).sum() > _PATTERN_SHARE * len(values):
            return kind
    if _are_given_names(values):
        return Kind.GIVEN_NAME
    return Kind.SURNAME if values.is_in(_COMMON_SURNAMES).sum() >= _FEWEST_COMMON_SURNAMES else None


def _names_people(table: Table, origins: dict[Kind, Origin], full_name: Origin) -> bool:
    """Whether a column of full names is of people.

    A column called `name` may hold firms or products, which link better as free text.
    """
    if Kind.DATE_OF_BIRTH in origins or Kind.SEX in origins:
        return True
    if fold(str(full_name)) in ("fullname", "patientname", "personname"):
        return True
    if any(heading.whose and PEOPLE.issuperset(heading.whose) for heading in headings_of(table.columns).values()):
        return True  # a firm has no wife or mother
    return are_of_people(sample(full_name.read(table)))


def _are_given_names(values: pl.Series) -> bool:
    if len(values) < _FEWEST_NAMES:
        return False
    return bool(values.is_in(given_names()).sum() > _GIVEN_NAME_SHARE * len(values))
