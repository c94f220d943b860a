"""Precision and recall, each with the interval that it probably lies in.

An interval allows for two things: that the expected number of errors is off by some factor, and that the actual number
varies around it by chance. The factors were set so that the intervals hold on the benchmark's cases. They are no
confidence intervals, since without labels a model cannot know how wrong it is.
"""

from math import sqrt
from typing import NamedTuple

from pprl.linkage.summary import Interval

_DIGITS = 4
_DEVIATIONS = 2
_UNSEEN_ERRORS = 3
"""The number of errors that is still plausible where none is expected (the rule of three)."""


class _Factors(NamedTuple):
    lowest: float
    highest: float


_OF_FALSE_LINKS = _Factors(0.1, 2)
_OF_UNLINKED_CANDIDATES = _Factors(0.15, 2.5)
_OF_LOST_BY_BLOCKING = _Factors(0.2, 2.5)
_LIKE_NOTHING = 0.005
"""The matches, for each true link, that may differ in so much at once that nothing hints at them."""


def precision_interval(links: int, precision: float) -> Interval:
    false_links = links * (1 - precision)
    fewest, most = _with_chance(_OF_FALSE_LINKS.lowest * false_links, _OF_FALSE_LINKS.highest * false_links)
    return round(max(0, 1 - most / links), _DIGITS), round(1 - fewest / links, _DIGITS)


def recall(true_links: float, missed: float) -> float:
    return round(true_links / (true_links + missed), _DIGITS) if true_links else 0


def recall_interval(true_links: float, missed: int, lost_by_blocking: int) -> Interval:
    """The interval that recall probably lies in. `missed` includes the matches that were lost by blocking."""
    bounds = (
        of_candidates * (missed - lost_by_blocking) + of_lost * lost_by_blocking
        for of_candidates, of_lost in zip(_OF_UNLINKED_CANDIDATES, _OF_LOST_BY_BLOCKING, strict=True)
    )
    fewest, most = _with_chance(*bounds)
    return recall(true_links, most + _LIKE_NOTHING * true_links), recall(true_links, fewest)


def _with_chance(fewest: float, most: float) -> Interval:
    """Bounds on a count of rare events, from bounds on its expected value."""
    return max(0, fewest - _DEVIATIONS * sqrt(fewest)), most + _DEVIATIONS * sqrt(most) + _UNSEEN_ERRORS
