"""The odds of a match, from counts of common tags and with no labels.

The owners' own pairs show how the counts of different people are spread, and their rate how many such pairs to expect
among the candidates. Wherever the candidates are more than that, the rest are matches. So with N(v) the non-matches to
expect at the vector v, the candidates there number N(v) (1 + exp(g(v))), and g is the log odds of a match.

Most vectors are rare, so g is a sum of steps: one for each count, of a kind or of several together, that the pair
reaches. No step is negative, so a further common tag never counts against a pair. The steps are those that best tell
the candidates from the owners' own pairs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pprl.core.arrays import Flags, Floats
from pprl.schemes.match_keys.vectors import Vectors
from pprl.schemes.mutual.layout import KeyKind, MutualLayout

_COUNTS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22])
"""The counts at which the odds may step up."""
_PRESENCE = (KeyKind.HAS_IDENTIFIER, KeyKind.HAS_SUFFIX, KeyKind.HAS_BIRTH_ORDER, KeyKind.SAME_PERSON)

# Before anything is learned, the log odds rise from the first of these with no common tag to the second with all.
_LOWEST_LOG_ODDS = -8
_HIGHEST_LOG_ODDS = 16
_WORTH_OF_AN_IDENTIFIER = 6
_SPREAD_OF_A_STEP = 1.5
_SPREAD_OF_THE_START = 3.0
"""The standard deviations of normal priors, in log odds."""
_CONTRADICTED_LOG_ODDS = -30


@dataclass(frozen=True)
class Patterns:
    """Distinct comparison vectors, as the model reads them."""

    reached: Floats
    """A row for each vector: a one, and then a one for each step that it reaches."""
    is_contradicted: Flags

    @classmethod
    def of(cls, layout: MutualLayout, vectors: Vectors) -> "Patterns":
        steps = [layout.count(vectors, *kinds)[:, None] >= _COUNTS for kinds, _ in _sums(layout)]
        reached = np.hstack([np.ones((len(vectors), 1)), ~_has_other_identifier(layout, vectors)[:, None], *steps])
        return cls(reached, _is_contradicted(layout, vectors))

    def log_odds(self, steps: Floats) -> Floats:
        return np.where(self.is_contradicted, _CONTRADICTED_LOG_ODDS, self.reached @ steps)


def telling_kinds(layout: MutualLayout) -> tuple[KeyKind, ...]:
    """The kinds whose common tags speak for a match."""
    return tuple(kind for kind in layout.sizes if kind not in _PRESENCE)


def without_marks(layout: MutualLayout, vectors: Vectors) -> Vectors:
    """The vectors as they would be if one record of each pair had no identifier, suffix or birth order."""
    return np.where([kind in (KeyKind.HOME, KeyKind.PERSON) for kind in layout.sizes], vectors, 0)


def first_steps(layout: MutualLayout) -> Floats:
    """The model before anything is learned. A match-key without the home counts for more, as housemates share few."""
    steps = np.r_[0, 0, np.repeat([worth for _, worth in _sums(layout)], len(_COUNTS))]
    all_tags = np.array([list(layout.sizes.values())])
    steps *= (_HIGHEST_LOG_ODDS - _LOWEST_LOG_ODDS) / Patterns.of(layout, all_tags).log_odds(steps)[0]
    steps[0] = _LOWEST_LOG_ODDS
    steps[2] += _WORTH_OF_AN_IDENTIFIER
    return np.asarray(steps)


def fit_steps(patterns: Patterns, candidates: Floats, known: Floats, non_matches: float, first: Floats) -> Floats:
    """The steps that best tell the candidates from the known non-matches.

    `candidates` and `known` count the pairs of each pattern, and so many `non_matches` are among the candidates.
    """
    is_used = ~patterns.is_contradicted & (candidates + known > 0)
    non_matches_per_known = non_matches / known.sum()
    reached, candidates, known = patterns.reached[is_used], candidates[is_used], known[is_used]
    precisions = np.full(len(first), _SPREAD_OF_A_STEP**-2)
    precisions[0] = _SPREAD_OF_THE_START**-2

    def loss(steps: Floats) -> tuple[float, Floats]:
        log_odds = reached @ steps
        of_being_a_candidate = np.log(non_matches_per_known) + np.logaddexp(0, log_odds)
        misfit = candidates @ np.logaddexp(0, -of_being_a_candidate) + known @ np.logaddexp(0, of_being_a_candidate)
        slopes = ((candidates + known) * expit(of_being_a_candidate) - candidates) * expit(log_odds)
        pull = precisions * (steps - first)
        return float(misfit + pull @ (steps - first) / 2), slopes @ reached + pull

    bounds = [(-np.inf, np.inf), *[(0.0, np.inf)] * (len(first) - 1)]
    return np.asarray(minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds).x)


def _sums(layout: MutualLayout) -> list[tuple[tuple[KeyKind, ...], float]]:
    """The kinds that are counted together, each with its worth before anything is learned. The identifier is first."""
    others = [kind for kind in telling_kinds(layout) if kind not in (KeyKind.IDENTIFIER, KeyKind.PERSON)]
    together = [((KeyKind.IDENTIFIER,), 0.0), (telling_kinds(layout), 1), ((KeyKind.PERSON,), 0.5)]
    return [*together, *(((kind,), 0) for kind in others)]


def _has_other_identifier(layout: MutualLayout, vectors: Vectors) -> Flags:
    return _differs(layout, vectors, KeyKind.HAS_IDENTIFIER, KeyKind.IDENTIFIER)


def _differs(layout: MutualLayout, vectors: Vectors, present: KeyKind, equal: KeyKind) -> Flags:
    return np.asarray((layout.count(vectors, present) > 0) & (layout.count(vectors, equal) == 0))


def _is_contradicted(layout: MutualLayout, vectors: Vectors) -> Flags:
    """Whether each pair cannot be one person.

    Sr is not Jr, and a first twin is not the second. An identifier may be replaced, but not with a name or date.
    """
    has_other_person = layout.count(vectors, KeyKind.SAME_PERSON) == 0
    return np.asarray(
        _differs(layout, vectors, KeyKind.HAS_SUFFIX, KeyKind.SUFFIX)
        | _differs(layout, vectors, KeyKind.HAS_BIRTH_ORDER, KeyKind.BIRTH_ORDER)
        | (_has_other_identifier(layout, vectors) & has_other_person)
    )
