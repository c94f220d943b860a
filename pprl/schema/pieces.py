"""The pieces of fields from which match-keys and equality tests are built."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias


class Rule(StrEnum):
    """How a piece is cut from a clean value. A piece is missing where the value is, or has no such part."""

    WHOLE = "whole"
    PRESENT = "present"
    """The same constant for every value."""
    SOUND = "sound"
    """The Soundex code."""
    INITIAL = "initial"
    FIRST_TWO = "first two"
    FIRST_THREE = "first three"
    LAST_TWO = "last two"
    LAST_THREE = "last three"
    LAST_FOUR = "last four"

    HOUSE_NUMBER = "house number"
    STREET_NAME = "street name"
    """The letters of a street address."""
    STREET_START = "street start"
    """The first three of those letters."""

    DATE = "date"
    """Year, month and day, if the date has all three."""
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    YEAR_PRESENT = "year present"
    MONTH_PRESENT = "month present"
    DAY_PRESENT = "day present"
    YEAR_TENS = "year tens"
    YEAR_UNITS = "year units"
    MONTH_TENS = "month tens"
    MONTH_UNITS = "month units"
    DAY_TENS = "day tens"
    DAY_UNITS = "day units"


@dataclass(frozen=True)
class Piece:
    field: str
    """The field's name in the schema."""
    rule: Rule


Term: TypeAlias = tuple[Piece] | tuple[Piece, Piece]
"""One piece, or two that count in either order, as swapped names do. It is missing if either piece is."""

Key: TypeAlias = tuple[Term, ...]
"""A match-key. Two records agree on it if they agree on every term."""
