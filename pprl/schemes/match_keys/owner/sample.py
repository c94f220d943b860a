"""The sample of known non-matches that an owner sends. It teaches the unit's model, and holds no actual pair.

A real pair's vector could be found again among the candidates, wherever the other file has an exact copy of one of the
two. And one day's sample less another's would show the pairs of that day's newcomers. So the vectors are put together
from the parts of many pairs, and any change to the file draws them all afresh. What stays is what the model learns:
about how many pairs each class has, and how each field agrees within a class.
"""

from dataclasses import dataclass
from math import comb, floor, log2

import numpy as np

from pprl.core.arrays import Integers, spans
from pprl.schema.schema import Field
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.model.learning import first_mixture
from pprl.schemes.match_keys.model.levels import read_levels
from pprl.schemes.match_keys.model.mixture import Structure
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.vectors import NonMatches, Vectors
from pprl.schemes.owner.keys import Keys

MOST_NON_MATCHES = 100_000
"""A sample of this size holds a few hundred twins, and takes a few megabytes."""

_FEWEST_TO_MIX = 10
"""The fewest pairs that are mixed. The parts of fewer would often come together again as they were."""
_PAIRS_AT_ONCE = 1 << 14
_DRAW = np.dtype("<u4")


@dataclass(frozen=True, repr=False)
class OwnPairs:
    """The pairs of different people in one file who share a match-key's value with nobody else.

    They stay with the owner.
    """

    rows: ClearRows
    vectors: Vectors
    people: int

    def sample(self, keys: Keys, *, padded: bool = False) -> NonMatches:
        """The sample to send. It is the same for the same file and `keys`, which the unit must not have."""
        count = len(self.vectors)
        size, rate = size_and_rate(count, self.people, padded=padded)
        if not size:
            return NonMatches(self.vectors[:0], 0)
        kept = min(count, MOST_NON_MATCHES)

        layout = self.rows.layout
        purpose = f"sample of non-matches {self.rows.digests.sum()}"
        stream = keys.stream(purpose, _DRAW.itemsize * size * (1 + len(layout.fields)))
        draws = np.frombuffer(stream, _DRAW).reshape(-1, size)
        return NonMatches(_mixed(layout, self.vectors[np.arange(kept) * count // kept], draws), rate)


def size_and_rate(pairs: int, people: int, *, padded: bool) -> tuple[int, float]:
    """The size and the rate of the sample of a file with so many own pairs.

    Exact figures would count a newcomer's pairs. They also give away the number of people, which padding hides.
    """
    if pairs < _FEWEST_TO_MIX:
        return 0, 0
    rounded = _to_a_power_of_two if padded else _to_two_digits
    kept = min(pairs, MOST_NON_MATCHES)
    size = 2 ** floor(log2(kept)) if padded else round(_to_two_digits(kept))
    return size, min(1, rounded(pairs / comb(people, 2)))


def _to_two_digits(number: float) -> float:
    return float(f"{number:.2g}")


def _to_a_power_of_two(number: float) -> float:
    return float(2.0 ** round(log2(number)))


def _mixed(layout: BlindLayout, vectors: Vectors, draws: Integers) -> Vectors:
    """A vector for each column of draws. The first row chooses its class, and each further row a field's donor."""
    structure = Structure.of(layout)
    classes = _likeliest_classes(structure, vectors)
    drawn_classes = classes[draws[0] % len(classes)]
    mixed = np.zeros((draws.shape[1], layout.vector_bytes), np.uint8)
    columns = {field: np.array(_columns_of(layout, field)) for field in layout.fields}
    for number in np.unique(drawn_classes):
        members = np.flatnonzero(classes == number)
        places = np.flatnonzero(drawn_classes == number)
        for field, draws_of_field in zip(layout.fields, draws[1:], strict=True):
            donors = members
            if len(members) < _FEWEST_TO_MIX:  # a small class borrows from all that share this field as it does
                sharing = structure.classes.sharing(field)
                donors = np.flatnonzero(sharing[classes] == sharing[number])
            chosen = donors[draws_of_field[places] % len(donors)]
            mixed[np.ix_(places, columns[field])] = vectors[np.ix_(chosen, columns[field])]
    return mixed


def _likeliest_classes(structure: Structure, vectors: Vectors) -> Integers:
    """For each vector, the class of non-matches that fits it best."""
    mixture = first_mixture(structure)
    is_non_match = ~structure.classes.is_match
    levels = read_levels(structure.scales, vectors)
    weighed = (mixture.likelihoods(levels[span]) * mixture.weights for span in spans(len(levels), _PAIRS_AT_ONCE))
    return np.concatenate([of_span[:, is_non_match].argmax(axis=1) for of_span in weighed])


def _columns_of(layout: BlindLayout, field: Field) -> list[int]:
    """The field's bytes of a vector. The count of common tags is no field's, so the sample has none."""
    tests = [layout.test_column(*test.term) for test in layout.tests if test.term[0].field == field.name]
    return [layout.filter_column(field), *tests] if field in layout.fuzzy_fields else tests
