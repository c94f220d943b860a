"""How a field is laid out in the cells that it is read from."""

from enum import StrEnum


class Shape(StrEnum):
    PLAIN = "plain"
    """The cell holds this field and no other."""
    DATE_PARTS = "date parts"
    """Year, month and day each have a column."""
    AGE_AND_DATE = "age and date"
    """An age, and the date on which the person had it."""
    FULL_NAME = "full_name"
    FULL_ADDRESS = "full_address"


SEVERAL_FIELDS = (Shape.FULL_NAME, Shape.FULL_ADDRESS)
"""The shapes whose cells must be split, because they hold more than one field."""
