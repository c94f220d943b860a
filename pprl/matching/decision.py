"""Where to cut: match, possible match or non-match, after Fellegi and Sunter."""

from dataclasses import dataclass, replace

import numpy as np

from pprl.arrays import Flags, Floats
from pprl.matching.calibration import BINS, CENTRES, Calibration
from pprl.matching.pairs import Pairs
from pprl.matching.pool import Pool
from pprl.matching.relations import Relation, Search
from pprl.matching.settings import Settings

LIKELY = 0.5
"""From this probability up, a link adds to the expected F1."""
POSSIBLE = 0.1


@dataclass(frozen=True)
class Evidence:
    """A relation's pairs that may be matches, best first, and what their scores mean."""

    relation: Relation
    search: Search
    pairs: Pairs
    scores: Floats
    calibration: Calibration

    @classmethod
    def of(
        cls,
        relation: Relation,
        search: Search,
        pairs: Pairs,
        scores: Floats,
        calibration: Calibration,
        settings: Settings,
        *,
        keep_all: bool,
    ) -> "Evidence":
        lowest = min(lowest_score(calibration, POSSIBLE), settings.threshold or 1)
        worthwhile = scores >= np.float32(lowest)
        search = search if keep_all else replace(search, pairs=pairs[np.empty(0, np.int32)])
        return cls(relation, search, pairs[worthwhile], scores[worthwhile], calibration)


def lowest_score(calibration: Calibration, probability: float) -> float:
    """The score at which a probability is reached, or a little more than 1 if it never is."""
    curve = calibration.probabilities
    place = int(np.searchsorted(curve, probability))
    if place == BINS:
        return 1 + 1 / BINS
    around = slice(max(place - 1, 0), place + 1)
    return float(np.interp(probability, curve[around], CENTRES[around]))


class Decision:
    """One cut for each relation, all at the same probability unless a threshold was typed."""

    def __init__(self, pool: Pool, evidence: list[Evidence], settings: Settings) -> None:
        self.settings, self.automatic = settings, settings.threshold is None
        calibrations = [part.calibration for part in evidence]
        self.probability = _level(calibrations, settings.precision) if settings.precision else LIKELY
        self.cuts = [settings.threshold or lowest_score(calibration, self.probability) for calibration in calibrations]
        self._owners, self._curves = pool.owners, np.array([calibration.probabilities for calibration in calibrations])
        self._relations = np.zeros((len(pool.holdings),) * 2, np.int16)
        for place, part in enumerate(evidence):
            one, other = (pool.owners[holding.start] for holding in (part.relation.left, part.relation.right))
            self._relations[one, other] = self._relations[other, one] = place

    def judge(self, pairs: Pairs, scores: Floats) -> tuple[Floats, Flags]:
        relations = self._relations[self._owners[pairs.left], self._owners[pairs.right]]
        place = np.clip(scores * BINS - 0.5, 0, BINS - 1.001)
        below = place.astype(np.int32)
        low, high = self._curves[relations, below], self._curves[relations, below + 1]
        return low + (high - low) * (place - below), scores.astype(np.float32) >= np.array(self.cuts, np.float32)[
            relations
        ]


def _level(calibrations: list[Calibration], precision: float) -> float:
    """The lowest probability down to which the links, taken together, still have this precision."""
    chances = np.concatenate([calibration.probabilities for calibration in calibrations])
    counts = np.concatenate([calibration.counts for calibration in calibrations])
    levels, which = np.unique(chances, return_inverse=True)
    links = np.bincount(which, counts)[::-1]
    levels = levels[::-1]
    holds = np.cumsum(links * levels) >= precision * np.cumsum(links)
    return float(max(LIKELY, levels[holds].min(initial=1)))
