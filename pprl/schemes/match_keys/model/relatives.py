"""Relatives and namesakes whom nothing foresaw.

One file may hold the older children and another the younger, so that no owner's sample has a pair of siblings. Left to
itself, EM would take any such large class of similar pairs for matches. But one person's given name and birth date are
seldom both wholly different, and a wholly different date is rare. So a class whose people differ in either grows to
what is seen among the candidates, as far as its pairs are too many to be matches with errors.
"""

import numpy as np

from pprl.core.arrays import Bytes, Floats
from pprl.schema.schema import Kind
from pprl.schemes.match_keys.model.classes import Shared, Sharing
from pprl.schemes.match_keys.model.mixture import Expectation, Mixture, Structure

# In dirty files, these shares of the matches look like a class of relatives. They were set by trial.
_WITH_OTHER_GIVEN_NAME = 0.08
_WITH_OTHER_DATE = 0.03
_WITH_OTHER_SEX_TOO = 0.004
_WITH_OTHER_DATE_AND_MORE = 0.003
"""The share that has another date and another given name too, or nothing of a household to tell it from namesakes."""

_TWINS = Shared.SURNAME | Shared.BIRTH_DATE
_TWINS_PER_SIBLINGS = 0.04
"""The pairs of twins to expect for each pair of siblings.

About three births in a hundred are of a twin, and siblings close in age are the likeliest to be paired.
"""
_SUPPOSED_ALIKE = 20
"""Alike pairs that are added to the count, so that a few stray relatives are not most where files share nobody."""


def unforeseen_relatives(structure: Structure, seen: Expectation, foreseen: Floats, dirtiness: float = 1) -> Floats:
    """For each class of non-matches, the pairs that it holds beyond those foreseen.

    With `dirtiness`, so many times as many pairs as usual are taken for errors.
    """
    classes = structure.classes
    person = classes.matches[0] & (Shared.GIVEN_NAME | Shared.BIRTH_DATE)
    matches = seen.by_class[classes.is_match].sum()
    of_two_sexes = _pairs_of_two_sexes(structure, seen)

    unforeseen = dict.fromkeys(classes.non_matches, 0.0)
    for number, shared in enumerate(classes.non_matches):
        if differences := person & ~shared:
            pairs = seen.by_class[number] - dirtiness * matches * _share_of_errors(differences, shared)
            if Shared.GIVEN_NAME in differences:  # for each sister and brother there is a pair of one sex
                pairs = max(pairs, 2 * (of_two_sexes[number] - matches * _WITH_OTHER_SEX_TOO))
            unforeseen[shared] = max(pairs - foreseen[number], 0)
    for number, shared in enumerate(classes.non_matches):
        if shared & Shared.PERSON == _TWINS and shared & Shared.HOUSEHOLD:
            twins = _TWINS_PER_SIBLINGS * unforeseen[shared & ~Shared.BIRTH_DATE]
            unforeseen[shared] = max(unforeseen[shared], twins - foreseen[number])
    return np.array(list(unforeseen.values()))


def with_relatives(mixture: Mixture, unforeseen: Floats) -> Mixture:
    """The mixture with so many more pairs in each class of non-matches.

    No sample says how these agree. So they agree as matches do in what they share, and as any two people in the rest.
    """
    structure = mixture.structure
    classes = structure.classes
    sharing = np.repeat([classes.sharing(scale.field) for scale in structure.scales], np.diff(structure.starts), axis=0)
    of_matches = mixture.chances[:, [len(classes.non_matches)]]
    of_relatives = np.where(sharing == Sharing.YES, of_matches, structure.first_chances)
    added = np.r_[unforeseen, np.zeros(len(classes.matches))]
    weights = mixture.weights + added
    return Mixture(structure, (mixture.chances * mixture.weights + of_relatives * added) / weights, weights)


def unlike_share(structure: Structure, levels_of_links: Bytes, unforeseen: Floats) -> float:
    """The share with wholly different given names or birth dates, among the pairs that look like one person.

    These are links, or unforeseen relatives who differ in nothing else. If they are most, the fit is not to be trusted.
    """
    is_unlike = np.zeros(len(levels_of_links), np.bool_)
    for scale, column in zip(structure.scales, levels_of_links.T, strict=True):
        if scale.field.kind in (Kind.GIVEN_NAME, Kind.DATE_OF_BIRTH) and not scale.field.relative:
            is_unlike |= scale.differs[column]
    person = structure.classes.matches[0] & (_TWINS | Shared.GIVEN_NAME)
    relatives = unforeseen[[len(person & ~shared) == 1 for shared in structure.classes.non_matches]].sum()
    return float((is_unlike.sum() + relatives) / (len(is_unlike) + relatives + _SUPPOSED_ALIKE))


def _share_of_errors(differences: Shared, shared: Shared) -> float:
    if differences == Shared.GIVEN_NAME:
        return _WITH_OTHER_GIVEN_NAME
    if differences == Shared.BIRTH_DATE and shared & Shared.HOUSEHOLD:
        return _WITH_OTHER_DATE
    return _WITH_OTHER_DATE_AND_MORE


def _pairs_of_two_sexes(structure: Structure, seen: Expectation) -> Floats:
    """For each class, the pairs whose sexes differ."""
    for scale, pairs in zip(structure.scales, np.split(seen.by_level, structure.starts[1:-1]), strict=True):
        if scale.field.kind is Kind.SEX:
            return np.asarray(pairs[scale.differs].sum(axis=0))
    return np.zeros(len(structure.classes))
