"""Match, possible match or non-match, after Fellegi and Sunter: the score from which each begins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.classification.calibration import Calibration
from pprl.linkage.classification.histogram import BIN_CENTRES, BINS, bin_of
from pprl.linkage.index import RecordIndex, SourcePair
from pprl.linkage.pairs import Pairs, ScoredPairs
from pprl.linkage.settings import POSSIBLE, Settings

LIKELY = 0.5
"""The probability from which a link adds to the expected F1."""

_CUT_DIGITS = 4
_OUT_OF_REACH = 1 + 1 / BINS
"""A threshold that no score passes."""
_LAST_INTERPOLATED = BINS - 1.001
"""The highest place that a score is read at: just under the last bin's centre, so that a bin is always above it."""


@dataclass(frozen=True)
class DecisionRule:
    """How the scores of one source pair are read."""

    sources: tuple[int, int]
    """The positions of the two sources, in the order in which the sources were given."""
    probabilities: Floats
    """The chance of a match at the centre of each bin of score."""
    threshold: float
    lowest_kept: float
    """The score under which a pair is not even a possible match."""


def decide(calibrations: Sequence[tuple[SourcePair, Calibration]], settings: Settings) -> list[DecisionRule]:
    """A rule for each source pair. Their thresholds lie at one probability, unless a threshold was given."""
    probability = settings.probability or LIKELY
    if settings.precision:
        probability = _probability_for_precision([calibration for _, calibration in calibrations], settings.precision)
    return [
        DecisionRule(
            sources=files.sources,
            probabilities=calibration.probabilities,
            threshold=settings.given_threshold or score_at(calibration, probability),
            lowest_kept=lowest_kept_score(calibration, settings),
        )
        for files, calibration in calibrations
    ]


def cut_probability(rules: Sequence[DecisionRule], settings: Settings) -> float:
    """The probability from which pairs are linked. A given score may stand for another one in each source pair."""
    if not (settings.given_threshold or settings.precision):
        return settings.probability or LIKELY
    at_thresholds = [np.interp(rule.threshold, BIN_CENTRES, rule.probabilities) for rule in rules]
    return round(float(np.median(at_thresholds)), _CUT_DIGITS)


def score_at(calibration: Calibration, probability: float) -> float:
    """The lowest score that has this probability, or a little more than 1 if none has."""
    curve = calibration.probabilities
    first_bin = int(np.searchsorted(curve, probability))
    if first_bin == BINS:
        return _OUT_OF_REACH
    around = slice(max(first_bin - 1, 0), first_bin + 1)
    return float(np.interp(probability, curve[around], BIN_CENTRES[around]))


def lowest_kept_score(calibration: Calibration, settings: Settings) -> float:
    """The score under which a pair is neither a link nor a possible match."""
    return min(score_at(calibration, POSSIBLE), settings.given_threshold or 1)


def linkable_counts(files: SourcePair, scored: ScoredPairs) -> Floats:
    """For each bin of score, the pairs that a low enough threshold would link."""
    scores = scored.scores[one_to_one(scored.pairs)] if files.one_to_one else scored.scores
    return np.bincount(bin_of(scores), minlength=BINS).astype(float)


def _probability_for_precision(calibrations: list[Calibration], precision: float) -> float:
    """The lowest probability down to which the links, taken together, still have this precision."""
    probabilities = np.concatenate([calibration.probabilities for calibration in calibrations])
    counts = np.concatenate([calibration.counts for calibration in calibrations])
    levels, level_of_bin = np.unique(probabilities, return_inverse=True)
    links = np.bincount(level_of_bin, counts)[::-1]
    levels = levels[::-1]
    is_precise_enough = np.cumsum(links * levels) >= precision * np.cumsum(links)
    return float(max(LIKELY, levels[is_precise_enough].min(initial=1)))


@dataclass(frozen=True)
class PairClassifier:
    """Applies to each pair the rule of the two files that its records come from."""

    owners: Integers
    rule_of_owners: Integers
    """The number of the rule for each two owners, with a row and a column for each owner."""
    curves: Floats
    thresholds: Floats
    lowest_kept: Floats

    @classmethod
    def of(cls, index: RecordIndex, rules: list[DecisionRule]) -> "PairClassifier":
        place_of = {source.number: place for place, source in enumerate(index.slices)}
        rule_of_owners = np.zeros((len(place_of), len(place_of)), np.int16)
        for number, rule in enumerate(rules):
            one, other = (place_of[source] for source in rule.sources)
            rule_of_owners[one, other] = number
            rule_of_owners[other, one] = number
        return cls(
            index.owners,
            rule_of_owners,
            curves=np.array([rule.probabilities for rule in rules]),
            thresholds=np.array([rule.threshold for rule in rules], np.float32),
            lowest_kept=np.array([rule.lowest_kept for rule in rules], np.float32),
        )

    def probability(self, pairs: Pairs, scores: Floats) -> Floats:
        """Each pair's probability of a match, interpolated between the centres of the two nearest bins."""
        rules = self._rules_of(pairs)
        place = np.clip(scores * BINS - 0.5, 0, _LAST_INTERPOLATED)
        bin_below = place.astype(np.int32)
        low = self.curves[rules, bin_below]
        high = self.curves[rules, bin_below + 1]
        return np.asarray(low + (high - low) * (place - bin_below))

    def is_match(self, pairs: Pairs, scores: Floats) -> Flags:
        return np.asarray(scores.astype(np.float32) >= self.thresholds[self._rules_of(pairs)])

    def may_be_match(self, pairs: Pairs, scores: Floats) -> Flags:
        return np.asarray(scores >= self.lowest_kept[self._rules_of(pairs)])

    def _rules_of(self, pairs: Pairs) -> Integers:
        return np.asarray(self.rule_of_owners[self.owners[pairs.left], self.owners[pairs.right]])
