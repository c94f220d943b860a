"""Fellegi and Sunter's model for the fields profile, with graded agreement and weights that follow frequency.

The classic model has two classes and independent fields, so it counts a shared home three or four times over. Here
non-matches have classes of their own: strangers, and classes that share some fields and are strangers in the rest.
EM needs only the candidate pairs, because every other pair is as good as certain to be one of strangers.

A model has these members:

- `m[class, field, level]`: the chance of a level of agreement, in a class that shares the field;
- `u[field, level]`: the same chance among strangers;
- `priors[class]`: the odds of each class against strangers, before any field is seen;
- `values N`: in ascending order, zero for no value and the values of field N that more than one person has;
- `shares N`: the frequency of each of those, and last the frequency of any other value.
"""

from functools import cached_property
from typing import Self

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers, jit_no_alloc
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import Model, score_in_parallel
from pprl.schema.schema import MARKS, Kind
from pprl.schemes.filters.unit.scoring.field_agreement import EQUAL, LEVELS, MISSING, FieldComparison

_HOUSEHOLD = {Kind.SURNAME, Kind.STREET, Kind.POSTCODE, Kind.CITY, Kind.PHONE, Kind.EMAIL}
_SHARED_BY_CLASS = [
    set(Kind),  # matches
    _HOUSEHOLD,
    {Kind.POSTCODE, Kind.CITY},  # neighbours
    {Kind.GIVEN_NAME, Kind.SEX},  # namesakes
    {Kind.GIVEN_NAME, Kind.SEX, Kind.POSTCODE, Kind.CITY},  # namesakes in one town, who crowd the candidates
]
"""The kinds of field that a pair shares, for each class but strangers."""
_CLOSE_RELATIVES = [
    (_HOUSEHOLD | {Kind.DATE_OF_BIRTH}, {Kind.IDENTIFIER, Kind.BIRTH_ORDER}),  # twins
    (_HOUSEHOLD | {Kind.GIVEN_NAME, Kind.MIDDLE_NAME, Kind.SEX}, {Kind.IDENTIFIER, Kind.SUFFIX}),  # father and son
]
"""What each kind of close relatives shares, and the kinds of field that tell them apart.

Without such a field, EM would take them for matches with an error, or matches for them, so they get no class.
"""
_MATCHES = 0
"""The class of matches, which comes before all others."""

# The numbers from here on were set by trial.
_FIRST_M = np.array([0, 0.75, 0.04, 0.05, 0.05, 0.03, 0.02, 0.02, 0.04])
"""Where EM starts: the chance of each level in a shared field."""
_WEIGHT_OF_FIRST_M = 20
"""In each round the first guess counts as this many pairs, which steadies a class that has few."""
_FIRST_PARTNERS_PER_PERSON = 0.2
"""Where EM starts: a person has this many partners of each class."""
_HIGHEST_PRIOR = 0.5
"""Even in a tiny file, a class is at most half as likely as strangers."""
_DISAGREEING_LEVELS = slice(-2, None)
_MOST_DISAGREEMENT = 0.3
"""Matches are pulled back when more than this share of them fall in a field's disagreeing levels."""
_MOST_DISAGREEMENT_IN_MARKS = 0.002
"""The cap on matches that differ in a suffix or a birth order.

Few records have either, so a few relatives could teach EM that matches differ in it.
"""
_STRANGERS_DIFFER_IN_MARKS = 0.5
"""The chance that strangers differ in a suffix or a birth order. Too few random pairs both have one to count it."""
_UNSEEN_PEOPLE = 100
"""Frequencies are taken among this many more people than there are, so that no value seems common in a tiny file."""
_SAMPLED_PAIRS = 100_000
"""The random pairs that give `u`, and the most candidate pairs that EM reads."""
_POWER_AGAINST = 3
_EM_ROUNDS = 20
_TEMPERATURE = 6
"""A score is the logistic function of the log odds over this, which keeps scores from crowding at 0 and 1."""


class FellegiSunter:
    """Scores pairs by their odds of being a match rather than of any other class."""

    name = "Fellegi-Sunter score"
    certain_score = 0.8
    fallback_threshold = 0.55

    def __init__(self, comparison: FieldComparison, model: Model) -> None:
        self._comparison = comparison
        self.model = model

    @classmethod
    def learn(cls, comparison: FieldComparison, people: Integers, candidates: Pairs, compared: int) -> Self:
        """Learn from the candidates, the best of `compared` pairs. `people` holds one record of each person."""
        scorer = cls(comparison, _first_model(comparison, people))
        stride = len(candidates) // _SAMPLED_PAIRS + 1
        scorer._improve_model(candidates[::stride], max(compared, 1) / stride)
        return scorer

    def __call__(self, pairs: Pairs) -> Floats:
        frequencies = self._frequencies  # looked up here, or each thread would do it

        def fill(left: Integers, right: Integers, scores: Floats) -> None:
            batch = Pairs(left, right)
            odds = self._class_odds(batch, self._comparison.levels(batch), frequencies)
            match_odds = odds[:, _MATCHES] / (1 + odds[:, _MATCHES + 1 :].sum(axis=1))
            match_odds *= _evidence_against(odds)
            tempered_odds = match_odds ** (1 / _TEMPERATURE)
            scores[:] = tempered_odds / (1 + tempered_odds)

        return score_in_parallel(pairs, fill)

    def own_probabilities(self, scores: Floats) -> Floats:
        """The match probability that the model gives to each score."""
        return np.asarray(1 / (1 + (1 / scores - 1) ** _TEMPERATURE))

    @cached_property
    def _frequencies(self) -> Floats:
        """How common each value is, with a row for each record and a column for each field."""
        columns = []
        for field, values in enumerate(self._comparison.values()):
            common_values = self.model[f"values {field}"]
            shares = self.model[f"shares {field}"].astype(np.float32)
            places = np.searchsorted(common_values, values)
            is_common = common_values.take(places, mode="clip") == values
            columns.append(np.where(is_common, shares[places], shares[-1]))
        return np.column_stack(columns)

    def _class_odds(self, pairs: Pairs, levels: Integers, frequencies: Floats) -> Floats:
        """The odds against strangers, with a row for each pair and a column for each class."""
        model = self.model
        shared = _shared_fields(self._comparison.kinds)
        odds = np.empty((len(pairs), len(shared)))
        _fill_odds(levels, pairs.left, pairs.right, frequencies, model["m"], model["u"], shared, model["priors"], odds)
        return odds

    def _improve_model(self, pairs: Pairs, compared: float) -> None:
        """Replace `m` and the priors by expectation maximisation, over the best of `compared` pairs."""
        levels = self._comparison.levels(pairs)
        for _ in range(_EM_ROUNDS):
            odds = self._class_odds(pairs, levels, self._frequencies)
            memberships = odds / (1 + odds.sum(axis=1, keepdims=True))
            priors = (memberships.sum(axis=0) + 1) / (compared + 2)  # Laplace's rule of succession
            m = _estimate_m(levels, memberships, self._comparison.kinds)
            self.model = self.model | {"m": m, "priors": priors.clip(max=_HIGHEST_PRIOR)}


def _evidence_against(odds: Floats) -> Floats:
    """A factor on the odds of a match, which is under 1 where a pair is more likely one of close relatives.

    Twins whom two owners hold one each have no like within either file. A calibration would take them for matches,
    unless they score down among the other non-matches.
    """
    relatives = odds[:, len(_SHARED_BY_CLASS) :].sum(axis=1)
    matches = odds[:, _MATCHES]
    is_outweighed = relatives > matches
    ratios: Floats = np.divide(matches, relatives, out=np.ones(len(odds)), where=is_outweighed)
    return ratios**_POWER_AGAINST


def _shared_fields(kinds: list[Kind]) -> Flags:
    """Whether each class shares each field, with a row for each class and a column for each field."""
    relatives = [shared for shared, telling in _CLOSE_RELATIVES if telling.intersection(kinds)]
    return np.array([[kind in shared for kind in kinds] for shared in _SHARED_BY_CLASS + relatives])


def _first_model(comparison: FieldComparison, people: Integers) -> Model:
    """The model that EM starts from: `u` and the frequencies, which are counted once, and a guess at the rest."""
    classes = len(_shared_fields(comparison.kinds))
    model = {
        "u": _estimate_u(comparison, people),
        "m": np.tile(_FIRST_M, (classes, len(comparison.kinds), 1)),
        "priors": np.full(classes, _FIRST_PARTNERS_PER_PERSON / max(len(people), 1)),
    }
    # With these, zero is always the first of the values that occur more than once.
    two_blanks = np.zeros(2, np.uint64)
    for field, values in enumerate(comparison.values()):
        distinct, counts = np.unique(np.r_[two_blanks, values[people]], return_counts=True)
        is_common = counts > 1
        people_with_a_value = counts[1:].sum()
        model[f"values {field}"] = distinct[is_common]
        model[f"shares {field}"] = np.r_[counts[is_common], 1] / (people_with_a_value + _UNSEEN_PEOPLE)
    return model


def _estimate_u(comparison: FieldComparison, people: Integers) -> Floats:
    drawn = Pairs(*np.random.default_rng(0).choice(people, (2, _SAMPLED_PAIRS)).astype(np.int32))
    strangers = drawn[drawn.left != drawn.right]
    counts = _level_counts(comparison.levels(strangers))
    u = _level_shares(counts + 1)  # so that no level is impossible
    u[[kind in MARKS for kind in comparison.kinds], EQUAL + 1 :] = _STRANGERS_DIFFER_IN_MARKS
    return u


def _estimate_m(levels: Integers, memberships: Floats, kinds: list[Kind]) -> Floats:
    """A new estimate of `m`. `memberships` holds the chance that each pair belongs to each class."""
    counts = np.array([_level_counts(levels, weights) for weights in memberships.T])
    m = _level_shares(counts + _WEIGHT_OF_FIRST_M * _FIRST_M)
    # Where matches are rare, their class would otherwise drift off to describe some commoner likeness.
    disagreement = m[_MATCHES, :, _DISAGREEING_LEVELS].sum(axis=1, keepdims=True)
    m[_MATCHES, :, _DISAGREEING_LEVELS] *= np.minimum(1, _MOST_DISAGREEMENT / disagreement)
    for field in np.flatnonzero([kind in MARKS for kind in kinds]):
        unequal = m[_MATCHES, field, EQUAL + 1 :]
        unequal *= min(1, _MOST_DISAGREEMENT_IN_MARKS * m[_MATCHES, field, EQUAL] / unequal.sum())
    return _level_shares(m)


def _level_counts(levels: Integers, weights: Floats | None = None) -> Floats:
    """The number or weight of the pairs, with a row for each field and a column for each level."""
    return np.array([np.bincount(field_levels, weights, LEVELS) for field_levels in levels.T], float)


def _level_shares(counts: Floats) -> Floats:
    """Counts by level, as shares of the pairs in which both records have the field."""
    return np.asarray(counts / counts[..., EQUAL:].sum(axis=-1, keepdims=True))


@jit_no_alloc
def _fill_odds(
    levels: Integers,
    left: Integers,
    right: Integers,
    frequencies: Floats,
    m: Floats,
    u: Floats,
    shared: Flags,
    priors: Floats,
    odds: Floats,
) -> None:
    for pair in range(len(levels)):
        for pair_class in range(len(priors)):
            odds[pair, pair_class] = priors[pair_class]
        for field in range(levels.shape[1]):
            level = levels[pair, field]
            if level == MISSING:
                continue
            # Strangers are equal in a value as often as it occurs.
            among_strangers = max(frequencies[left[pair], field], frequencies[right[pair], field])
            if level != EQUAL:
                # A stranger who has a common value may have it mistyped, just as a match may.
                among_strangers = max(u[field, level], min(among_strangers, 1.0) * m[_MATCHES, field, level])
            for pair_class in range(len(priors)):
                if shared[pair_class, field]:
                    odds[pair, pair_class] *= m[pair_class, field, level] / among_strangers
