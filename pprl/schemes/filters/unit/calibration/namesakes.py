"""How often different people agree in every field of a schema.

Two equal records of one file are a duplicate where the fields tell people apart, and namesakes where they do not. The
filters cannot say which, but the kinds of field can.
"""

from dataclasses import dataclass
from math import prod

from pprl.schema.schema import Kind, Schema

# The chance that two strangers agree in a field, and that two people of one household do. These are orders of
# magnitude: a birth date is one of 25,000 days, a birth in a hundred is of twins, and so on.
_CHANCES = {
    Kind.GIVEN_NAME: (5e-3, 0.02),
    Kind.MIDDLE_NAME: (0.02, 0.1),
    Kind.SURNAME: (1e-3, 0.8),
    Kind.DATE_OF_BIRTH: (4e-5, 0.01),
    Kind.SEX: (0.5, 0.5),
    Kind.STREET: (1e-4, 1),
    Kind.POSTCODE: (5e-3, 1),
    Kind.CITY: (0.03, 1),
    Kind.PHONE: (1e-6, 0.5),
    Kind.EMAIL: (1e-8, 0.05),
    Kind.IDENTIFIER: (1e-8, 1e-4),
    Kind.TEXT: (1e-8, 1e-4),
    Kind.SUFFIX: (1, 1),
    Kind.BIRTH_ORDER: (1, 1),
}
_PLACES = (Kind.STREET, Kind.POSTCODE, Kind.CITY)
"""The kinds of place. Each lies within the next, so only the narrowest counts."""

_MARGIN = 10
"""The factor by which values may be more common in one region or one cohort than the table has them."""
_MOST_REPEATS_OF_TEXT = 1 / 3
"""Free text may be anything. It tells nobody apart if a record has more than this many equals in its file."""


@dataclass(frozen=True)
class Namesakes:
    strangers: float = 0
    """The chance that two strangers agree in every field."""
    relatives: float = 0
    """The chance that two people of one household agree in every field."""
    only_text: bool = False

    @classmethod
    def under(cls, schema: Schema, filled_share: float) -> "Namesakes":
        """The chances under this schema, for a file that fills this share of its bits.

        A field's bits follow what it tells, so the share of the bits that is filled is that of the information.
        """
        kinds = [Kind.SURNAME if field.relative else field.kind for field in schema.fields]
        place = min((_CHANCES[kind][0] for kind in kinds if kind in _PLACES), default=1)
        strangers = place * prod(_CHANCES[kind][0] for kind in kinds if kind not in _PLACES)
        relatives = prod(_CHANCES[kind][1] for kind in kinds)
        only_text = all(kind is Kind.TEXT for kind in kinds)
        return cls(strangers ** (1 if only_text else min(filled_share, 1)), relatives, only_text)

    def share_of(self, equal_pairs: float, exposure: float, records: int) -> float:
        """The share of the pairs that score as certain which namesakes can explain, without any duplicates.

        The `equal_pairs` were found among `exposure` pairs of so many `records`.
        """
        if equal_pairs <= 0:
            return 0
        rate = equal_pairs / max(exposure, 1)
        if self.only_text and rate * records > _MOST_REPEATS_OF_TEXT:
            return 1
        highest_rate = _MARGIN * (self.strangers + self.relatives / max(records, 1))
        return min(1, highest_rate / rate)


NO_NAMESAKES = Namesakes()
