"""Whose a column is, in a table whose rows may mention several people."""

from collections.abc import Iterable

from pprl.records.header_words import CHILDREN, COUPLES, OTHER_PARTIES
from pprl.records.headers import Heading, Piece, read_heading
from pprl.schema.schema import SWAPPABLE, Kind

NAMING = (*SWAPPABLE, Piece.FULL_NAME)
_PARENTS_BY_INITIAL: set[tuple[str, ...]] = {("m",), ("f",)}


def headings_of(headers: Iterable[str]) -> dict[str, Heading]:
    """The headers that clearly name anybody's field."""
    return {header: heading for header in headers if (heading := read_heading(header)) and not heading.is_doubtful}


def own_headings(headers: Iterable[str]) -> dict[str, Heading]:
    """The headers that name a field of the person whom a row is about."""
    headings = headings_of(headers)
    own_marks = {(), subject_mark(headings)}
    return {header: heading for header, heading in headings.items() if heading.whose in own_marks}


def subject_mark(headings: dict[str, Heading]) -> tuple[str, ...]:
    """The words that the person's own columns carry, as `baby` or `subscriber`, if no name goes without such words."""
    if couple := couple_in(headings):
        return couple[:1]
    named = _named(headings) - (_PARENTS_BY_INITIAL if has_parents_by_initial(headings) else set())
    possible = [mark for mark in named if OTHER_PARTIES.isdisjoint(mark)]
    if () not in _named(headings, Kind.GIVEN_NAME, Piece.FULL_NAME):  # a bare `surname` is the child's too
        possible = [mark for mark in possible if mark and CHILDREN.issuperset(mark)] or possible
    return possible[0] if len(possible) == 1 else ()


def couple_in(headings: dict[str, Heading]) -> tuple[str, str] | None:
    """The words for husband and wife, if the table is a register of couples. Its rows are taken to be the husbands'."""
    named = _named(headings)
    for husband, wife in COUPLES:
        others = named - {(husband,), (wife,)}
        if len(others) == len(named) - 2 and not any(map(OTHER_PARTIES.isdisjoint, others)):
            return husband, wife
    return None


def has_parents_by_initial(headings: dict[str, Heading]) -> bool:
    """Whether `m` and `f` stand for mother and father, as they do where both have names."""
    return _named(headings).issuperset(_PARENTS_BY_INITIAL)


def _named(headings: dict[str, Heading], *names: Kind | Piece) -> set[tuple[str, ...]]:
    """The marks of the people who have a column for one of these names, or by default for any name."""
    first_values = [heading for heading in headings.values() if not heading.further]
    return {heading.whose for heading in first_values if heading.meant in (names or NAMING)}
