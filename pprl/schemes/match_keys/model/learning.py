"""Fit the model without labels: non-matches from the owners' samples, and matches from what those cannot explain."""

from collections.abc import Callable

import numpy as np

from pprl.core.arrays import Bytes, Floats
from pprl.schemes.match_keys.model.classes import PairClasses, Shared
from pprl.schemes.match_keys.model.mixture import Mixture, Structure
from pprl.schemes.match_keys.model.relatives import unforeseen_relatives, with_relatives

ROUNDS = 25
"""The rounds of EM. The number is fixed, so that the same pairs always give the same model."""
MOST_LEARNED_FROM = 200_000

_STIFFNESS = 40
"""A class's own chances leave the common ones after about this many pairs."""
_MATCHES_BEHIND_PRIOR = 20
_PRIOR_NON_MATCHES = 10
_RARER_FOR_EACH_SHARED = 0.3
_RARER_FOR_WHOLE_PERSON = 0.01
"""Before any sample, each thing that two people share makes their class rarer. This weighs as ten pairs."""
LEAST_MATCHES = 0.5
"""The matches that are always reckoned with, so that files which seem to share nobody can still show a perfect one."""
_MOST_OVER_SEEN = 2.5
_UNSEEN_NON_MATCHES = 2
"""The non-matches that are always reckoned with, since a few candidates may show none by chance."""


def expected_non_matches(by_rate: float, seen: float) -> float:
    """How many non-matches to reckon with among the candidates.

    `by_rate` follows from the owners' rate and the unlinked records. It is right for close relatives and namesakes, who
    decide links, but it counts dummies as people. So it holds only within reach of the number that were `seen` among
    the candidates, which is up to twice lower because strangers must be unique in two files.
    """
    return float(np.clip(by_rate, seen, _MOST_OVER_SEEN * seen)) + _UNSEEN_NON_MATCHES


def first_mixture(structure: Structure) -> Mixture:
    """The model before anything is learned, in which half of all pairs match."""
    classes = structure.classes
    weights = np.r_[prior_shares(classes), match_shares(classes)]
    return Mixture(structure, structure.first_chances, weights)


def learn_across_files(
    structure: Structure, candidates: Bytes, known: Bytes, non_matches_by_rate: Callable[[float], float]
) -> tuple[Mixture, Floats]:
    """The model, and for each class of non-matches the pairs that no sample foresaw, from levels of agreement.

    `non_matches_by_rate` gives the non-matches to expect, were there so many matches.
    """
    classes = structure.classes
    is_match = classes.is_match
    candidate_patterns = structure.patterns(candidates, MOST_LEARNED_FROM)
    known_patterns = structure.patterns(known, len(known) + 1)  # all, since a part of a shuffle would differ each time

    mixture = first_mixture(structure)
    unforeseen: Floats = np.zeros(len(classes.non_matches))
    for _ in range(ROUNDS):
        among_candidates = mixture.expect(candidate_patterns)
        among_known = mixture.expect(known_patterns, known_non_matches=True)
        # Only known non-matches shape their classes. Candidates would teach those classes to pass for matches.
        by_level = np.where(is_match, among_candidates.by_level, among_known.by_level)
        shares = among_known.by_class[~is_match] + _PRIOR_NON_MATCHES * prior_shares(classes)

        matches = among_candidates.by_class[is_match].sum()
        seen = max(len(candidates) - matches - unforeseen.sum(), 0)
        foreseen = expected_non_matches(non_matches_by_rate(matches), seen) * shares / shares.sum()
        unforeseen = unforeseen_relatives(structure, among_candidates, foreseen)
        match_weights = (matches + LEAST_MATCHES) * match_shares(classes, among_candidates.by_class[is_match])
        mixture = Mixture(structure, structure.fitted_chances(by_level, _STIFFNESS), np.r_[foreseen, match_weights])
        mixture = with_relatives(mixture, unforeseen)
    return mixture, unforeseen


def match_shares(classes: PairClasses, counts: Floats | float = 0) -> Floats:
    """The share of each class of matches, given how many of each were seen."""
    shares = counts + _MATCHES_BEHIND_PRIOR * classes.match_prior
    return np.asarray(shares / shares.sum())


def prior_shares(classes: PairClasses) -> Floats:
    """The share of each class of non-matches before any is seen.

    Different people who share all that makes a person hardly exist.
    """
    shares = np.array([_RARER_FOR_EACH_SHARED ** len(list(shared)) for shared in classes.non_matches])
    whole_person = Shared.GIVEN_NAME | Shared.SURNAME | Shared.BIRTH_DATE
    shares[[whole_person in shared for shared in classes.non_matches]] *= _RARER_FOR_WHOLE_PERSON
    return np.asarray(shares / shares.sum())
