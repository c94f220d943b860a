"""Fit the model to the pairs of one file, where any may be a duplicate and so none is a known non-match.

What stands in for those is how many pairs of each class a file of this size holds: strangers who agree by chance,
reckoned from the file's own values, and relatives. Whatever agrees well beyond that is a duplicate. The classes count
all the file's pairs, so it does not matter how the candidates were chosen.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb, prod

import numpy as np

from pprl.core.arrays import Bytes, Flags, Floats, spans
from pprl.schemes.match_keys.model.classes import PairClasses, Shared
from pprl.schemes.match_keys.model.learning import LEAST_MATCHES, MOST_LEARNED_FROM, ROUNDS, match_shares
from pprl.schemes.match_keys.model.mixture import SURE_LOG_ODDS, Mixture, Structure
from pprl.schemes.match_keys.model.relatives import unforeseen_relatives, with_relatives

_TWINS = Shared.SURNAME | Shared.BIRTH_DATE
_NAMESAKES = Shared.SURNAME | Shared.GIVEN_NAME
_RELATIVES_PER_PERSON = {
    # Generous bounds on the pairs, set by judgement. About three births in a hundred are of a twin.
    Shared.HOME: 3,
    Shared.SURNAME | Shared.HOME: 3,
    Shared.SURNAME | Shared.TOWN: 0.5,
    Shared.SURNAME: 0.5,
    _TWINS | Shared.HOME: 0.015,
    _TWINS | Shared.TOWN: 0.002,
    _TWINS: 0.004,
    _NAMESAKES | Shared.HOME: 0.015,
    _NAMESAKES | Shared.TOWN: 0.004,
    _NAMESAKES: 0.004,
    Shared.BIRTH_DATE | Shared.HOME: 0.005,
    Shared.GIVEN_NAME | Shared.HOME: 0.005,
    Shared.GIVEN_NAME | Shared.BIRTH_DATE | Shared.HOME: 0.0002,
}
_FAMILY = Shared.SURNAME | Shared.HOME
_OPTIONAL = Shared.CONTACT | Shared.PARENTS
"""What relatives may share or not, so that each of their bounds holds for either case."""
_FAMILY_PAIRS_PER_PERSON = 0.25
"""The family pairs per person from which the bounds hold in full.

A file with a quarter of a town's people has about so many.
"""
_LEAST_FAMILIES = 0.05
_SAME_DAY_IN_A_COHORT = 1 / (365 * 10)
"""The chance of an equal birth date above which a file is taken for a cohort.

Where all were born within ten years, as in a register of births, twins may be the only housemates.
"""
_CORRELATION = 2
"""The factor by which strangers agree on several things more often than by pure chance.

Names go with each other, with towns and with years. A surname and a birth date alone are the exception.
"""
_STIFFNESS = 1e9
"""A stiffness at which no class gets chances of its own. Unheld, a class would drift off to describe duplicates."""
_LEAST_RELATIVES = 0.1
"""The share of a bound that is always reckoned with, since a few relatives are not told from duplicates with errors."""
_DIRTINESS = 3
"""Errors that are rare between two files may be so many times as common between duplicates, which they cause."""
_MOST_MOVERS_PER_STAYER = 2
"""The most duplicates with two addresses for each with one. Moving house causes duplicates, but never all of them."""
_ROUNDS_ON_RANDOM_PAIRS = 3
_HOPELESS_LOG_ODDS = -12
"""The log odds under which no values are so rare that they make a match of a pair."""
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Crowd:
    persons: int
    of_traits: Mapping[Shared, float]
    """For each thing that people can share, the chance that two random persons do."""


@dataclass(frozen=True)
class Coincidences:
    """How a file's persons agree by chance."""

    everyone: Crowd
    groups: list[Crowd]
    """The people who have a default birthday. They often have few names too, and so agree far more than others."""
    levels: Bytes
    """The levels of agreement of random pairs."""


@dataclass(frozen=True)
class FileModel:
    mixture: Mixture
    strangers: Floats
    """The pairs of each class of non-matches that are there by chance. The rest are relatives."""

    def is_worth_weighing(self, log_odds: Floats) -> Flags:
        return log_odds > _HOPELESS_LOG_ODDS

    def log_odds(self, levels: Bytes, commonness: Mapping[Shared, Floats]) -> Floats:
        """The log odds of a match, where each pair's values are `commonness` times as common as a random person's.

        That is Winkler's weighting by frequency. It applies to strangers alone: relatives share rare names too.
        """
        classes = self.mixture.structure.classes
        is_match = classes.is_match
        relatives = self.mixture.weights[~is_match] - self.strangers
        log_odds = np.empty(len(levels), np.float32)
        for span in spans(len(levels), _PAIRS_AT_ONCE):
            likelihoods = self.mixture.likelihoods(levels[span])
            strangers = np.tile(self.strangers, (len(likelihoods), 1))
            for trait, factors in commonness.items():
                strangers[:, [trait in shared for shared in classes.non_matches]] *= factors[span, None]
            against = (likelihoods[:, ~is_match] * (strangers + relatives)).sum(axis=1)
            log_odds[span] = np.log(likelihoods[:, is_match] @ self.mixture.weights[is_match] / against)
        return log_odds.clip(-SURE_LOG_ODDS, SURE_LOG_ODDS)


def learn_within_file(structure: Structure, levels: Bytes, coincidences: Coincidences) -> FileModel:
    """Fit the model of one file to its candidates' levels of agreement."""
    classes = structure.classes
    is_match = classes.is_match
    everyone = coincidences.everyone
    in_groups = sum((_strangers(classes, group) for group in coincidences.groups), np.zeros(len(classes.non_matches)))
    in_groups *= classes.have(Shared.BIRTH_DATE)[~is_match]
    strangers = _strangers(classes, everyone) + in_groups
    most_relatives = everyone.persons * _relatives_per_person(classes)

    # From the cautious end: all the relatives that there can be, and few duplicates.
    few_duplicates = LEAST_MATCHES * match_shares(classes)
    mixture = Mixture(structure, structure.first_chances, np.r_[strangers + most_relatives, few_duplicates])
    random_pairs = structure.patterns(coincidences.levels, MOST_LEARNED_FROM)
    for _ in range(_ROUNDS_ON_RANDOM_PAIRS):
        by_chance = mixture.expect(random_pairs, known_non_matches=True).by_level
        mixture = Mixture(structure, structure.fitted_chances(by_chance, _STIFFNESS), mixture.weights)

    candidates = structure.patterns(levels, MOST_LEARNED_FROM)
    for _ in range(ROUNDS if len(levels) else 1):  # without candidates, every round ends as the first
        expected = mixture.expect(candidates)
        beyond_chance = expected.by_class[~is_match] - strangers / _CORRELATION
        most = most_relatives * _share_of_families(classes, beyond_chance, everyone)
        relatives = beyond_chance.clip(_LEAST_RELATIVES * most, most)
        duplicates = _without_too_many_movers(classes, expected.by_class[is_match])
        weights = np.r_[strangers + relatives, (duplicates.sum() + LEAST_MATCHES) * match_shares(classes, duplicates)]
        by_level = np.where(is_match, expected.by_level, by_chance)
        # A duplicate often exists because of an error, so duplicates have more errors than other rows do.
        mixture = Mixture(structure, structure.fitted_chances(by_level, _STIFFNESS, errors_alike=False), weights)
        mixture = with_relatives(mixture, unforeseen_relatives(structure, expected, strangers + relatives, _DIRTINESS))
    # A pair's own odds go by how common its values are, which would count the groups a second time.
    weights = mixture.weights - np.r_[in_groups, np.zeros(len(classes.matches))]
    return FileModel(Mixture(structure, mixture.chances, weights), strangers - in_groups)


def _without_too_many_movers(classes: PairClasses, duplicates: Floats) -> Floats:
    """The duplicates of each class. If nearly all seem to have moved, they are strangers with very common values."""
    has_moved = ~classes.have(classes.matches[0] & Shared.HOME)[classes.is_match]
    most = _MOST_MOVERS_PER_STAYER * duplicates[~has_moved].sum()
    movers = duplicates[has_moved].sum()
    return np.where(has_moved, duplicates * most / movers, duplicates) if movers > most else duplicates


def _share_of_families(classes: PairClasses, pairs: Floats, crowd: Crowd) -> Floats:
    """For each class, how much of its bound holds. A file that holds few housemates holds few twins and sons too."""
    shares = np.ones(len(pairs))
    is_family = [shared & ~_OPTIONAL == _FAMILY for shared in classes.non_matches]
    if any(is_family):
        housemates = pairs[is_family].sum()
        shares *= np.clip(housemates / max(crowd.persons, 1) / _FAMILY_PAIRS_PER_PERSON, _LEAST_FAMILIES, 1)
    if crowd.of_traits.get(Shared.BIRTH_DATE, 0) > _SAME_DAY_IN_A_COHORT:
        shares[[_TWINS in shared for shared in classes.non_matches]] = 1
    return shares


def _strangers(classes: PairClasses, crowd: Crowd) -> Floats:
    """The pairs of each class of non-matches that a file holds by chance."""
    shares = []
    for shared in classes.non_matches:
        traits = list(shared)
        share = prod(crowd.of_traits.get(trait, 1) for trait in traits)
        shares.append(_correlation(shared) * share)
    return np.asarray(max(comb(crowd.persons, 2), 1) * np.array(shares))


def _correlation(shared: Shared) -> float:
    are_independent = len(list(shared)) < 2 or shared == _TWINS
    return 1 if are_independent else _CORRELATION


def _relatives_per_person(classes: PairClasses) -> Floats:
    known = classes.matches[0]

    def rate_of(shared: Shared) -> float:
        if Shared.GIVEN_NAME | Shared.PARENTS in shared:  # parents do not give two children one name
            return 0
        return sum(rate for traits, rate in _RELATIVES_PER_PERSON.items() if traits & known == shared & ~_OPTIONAL)

    return np.array([rate_of(shared) for shared in classes.non_matches])
