"""What an exhaustive search for a sample of the records shows, and the LSH tables that follow from it."""

import math
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Filters, Floats
from pprl.linkage.stages import SearchPlan
from pprl.schemes.filters.unit.search.limits import ALWAYS_EXHAUSTIVE
from pprl.schemes.filters.unit.search.lsh_plan import plan_tables
from pprl.schemes.filters.unit.search.lsh_tables import LshTables

ENOUGH_MATCHES = 100
"""The fewest matches with which a sample can show that a search misses one match in a hundred."""

_AMBITION = 5
"""Where tables cost next to nothing, they are planned to miss this many times fewer matches than is allowed."""
_STANDARD_ERRORS = 2
_STAND_INS = 1000
_STAND_IN_DIFFERENCE = 0.2
"""The share of bits in which the stand-ins for matches differ. That is a Dice value of about 0.8."""
_WORST_MATCHES = 0.001
FLOOR_MARGIN = 0.02
"""Lists reach this far under the lowest Dice value of interest, since the non-matches there belong to the estimate."""


@dataclass(frozen=True)
class PilotStudy:
    differences: Filters
    """The XOR of the two filters of each likely match."""
    dice: Floats
    weights: Floats
    """The chance that each pair is a match."""
    completeness: float
    """The share of matches that a search must keep."""
    all_pairs: int
    floor: float
    """The Dice value under which a given threshold makes pairs worthless, or zero."""
    earlier: SearchPlan | None = None
    """How an earlier run searched these two files."""

    @property
    def has_enough_matches(self) -> bool:
        return len(self.weights) >= ENOUGH_MATCHES


def plan_lsh(left: Filters, right: Filters, length: int, pilot: PilotStudy) -> SearchPlan:
    """The cheapest tables that keep enough matches. Where none can, the plan is to compare every pair.

    An earlier run's tables are used again, so that the same few matches are missed and no links flicker.
    """
    if pilot.earlier and pilot.earlier.tables is not None:
        return pilot.earlier
    tables = _cheapest_tables(left, right, length, pilot)
    if tables is None:
        return SearchPlan(floor=pilot.floor)
    if not pilot.has_enough_matches:
        return SearchPlan(tables.positions, pilot.floor, tables.cost)
    lowest_match = float(np.quantile(pilot.dice, _WORST_MATCHES))
    return SearchPlan(tables.positions, max(pilot.floor, lowest_match - FLOOR_MARGIN), tables.cost)


def _cheapest_tables(left: Filters, right: Filters, length: int, pilot: PilotStudy) -> LshTables | None:
    if pilot.has_enough_matches:
        differences = pilot.differences
        weights = pilot.weights
    else:
        differences = _stand_in_differences(left.shape[1], length)
        weights = np.ones(_STAND_INS)

    def keeping(completeness: float) -> LshTables | None:
        return plan_tables(left, right, length, differences, weights, completeness)

    ambitious = keeping(1 - (1 - pilot.completeness) / _AMBITION)
    if ambitious and ambitious.cost <= ALWAYS_EXHAUSTIVE:
        return ambitious
    return keeping(with_sampling_margin(pilot.completeness, len(differences))) or keeping(pilot.completeness)


def with_sampling_margin(completeness: float, matches: int) -> float:
    """What a sample must show for the whole to reach the target: two standard errors more, or half the misses."""
    missed = 1 - completeness
    standard_error = math.sqrt(completeness * missed / matches)
    return completeness + min(_STANDARD_ERRORS * standard_error, missed / 2)


def _stand_in_differences(words: int, length: int) -> Filters:
    """Random XORs of two filters, to stand in for the matches of a sample that shows too few."""
    bits = np.zeros((_STAND_INS, words * 64), np.bool_)
    bits[:, :length] = np.random.default_rng(0).random((_STAND_INS, length)) < _STAND_IN_DIFFERENCE
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
