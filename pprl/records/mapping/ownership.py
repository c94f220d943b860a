"""Whose a column is, in a table whose rows may mention several people."""

from collections.abc import Iterable

from pprl.records.header_words import OTHER_PARTIES
from pprl.records.headers import Heading, Piece, read_heading
from pprl.schema.schema import SWAPPABLE

NAMING = (*SWAPPABLE, Piece.FULL_NAME)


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
    named = {heading.whose for heading in headings.values() if heading.meant in NAMING and not heading.further}
    if named == {("husband",), ("wife",)}:  # a register of couples, whose rows are taken to be the husbands'
        return ("husband",)
    possible = [mark for mark in named if OTHER_PARTIES.isdisjoint(mark)]
    return possible[0] if len(possible) == 1 else ()
