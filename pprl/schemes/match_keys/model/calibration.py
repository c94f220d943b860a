"""From scores to probabilities, for one pair of owners. All pairs share a model, but not the share that matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.classification.calibration import Basis, Calibration
from pprl.linkage.classification.histogram import BIN_CENTRES
from pprl.linkage.classification.thresholds import linkable_counts
from pprl.linkage.index import SourcePair
from pprl.linkage.pairs import ScoredPairs
from pprl.schemes.match_keys.model.learning import LEAST_MATCHES, ROUNDS, expected_non_matches
from pprl.schemes.match_keys.model.levels import LevelScale, read_levels
from pprl.schemes.match_keys.model.mixture import Mixture
from pprl.schemes.match_keys.model.stages import log_odds_of
from pprl.schemes.match_keys.vectors import NonMatches, Vectors

_COMPARABLE_RATE = 2
"""An owner's sample is used if its rate is within this factor of the lowest."""
ENOUGH_KNOWN = 50
"""The fewest known non-matches for an estimate. With fewer, the probabilities are mostly the model's first guess."""
_HIGHEST_PROBABILITY = 0.9999
"""A cap on probabilities, since no model is right more often than this about twins and namesakes."""


@dataclass(frozen=True)
class KnownNonMatches:
    """The owners' samples. In a small file common values are unique too, so the largest files' samples are the ones to
    trust. Those have the lowest rates, which unlike a count of handles no dummy can change."""

    samples: Sequence[NonMatches]
    sizes: Sequence[int]
    """The number of each owner's handles."""

    def rate(self, *owners: int) -> float:
        return min((self.samples[owner].rate for owner in owners if len(self.samples[owner].vectors)), default=0)

    def vectors(self) -> Vectors:
        lowest = self.rate(*range(len(self.samples)))
        trusted = [sample.vectors for sample in self.samples if sample.rate <= _COMPARABLE_RATE * lowest]
        return np.concatenate([self.samples[0].vectors[:0], *trusted])

    def between(self, one: int, other: int, matches: float) -> float:
        """The non-matches that the rate predicts among the candidates of two owners who share so many people."""
        unlinked_pairs = max(0, self.sizes[one] - matches) * max(0, self.sizes[other] - matches)
        return self.rate(one, other) * unlinked_pairs

    def in_all(self, matches: float) -> float:
        """The non-matches predicted among all owners, if each two share people in proportion to the smaller file."""
        pairs = list(combinations(range(len(self.sizes)), 2))
        smaller = [min(self.sizes[one], self.sizes[other]) for one, other in pairs]
        share = matches / max(sum(smaller), 1)
        return sum(self.between(one, other, share * size) for (one, other), size in zip(pairs, smaller, strict=True))

    def keyless_share(self, scales: list[LevelScale]) -> float:
        """About the share of matches in which a record has a double in its own file, and so no unique match-key."""
        shares = []
        for sample, size in zip(self.samples, self.sizes, strict=True):
            levels = read_levels(scales, sample.vectors)
            are_doubles = np.all([scale.agrees[column] for scale, column in zip(scales, levels.T, strict=True)], axis=0)
            shares.append(sample.rate * size * are_doubles.sum() / max(len(levels), 1))
        return min(1, 2 * float(np.mean(shares)))

    def calibrate(self, files: SourcePair, scored: ScoredPairs, mixture: Mixture) -> Calibration:
        if files.within_file:  # the owner has joined its own duplicates
            return by_model(files, scored, mixture)
        is_match = mixture.structure.classes.is_match
        pooled_odds = mixture.weights[is_match].sum() / mixture.weights[~is_match].sum()
        counts = linkable_counts(files, scored)  # a pair that loses to a better link says nothing of the winners
        probabilities = probabilities_of_bins(0)
        for _ in range(ROUNDS):
            matches = float(counts @ probabilities)
            non_matches = expected_non_matches(self.between(*files.sources, matches), counts.sum() - matches)
            probabilities = probabilities_of_bins(np.log((matches + LEAST_MATCHES) / non_matches / pooled_odds))
        known = sum(len(sample.vectors) for sample in self.samples)
        basis = Basis.KNOWN_NON_MATCHES if known >= ENOUGH_KNOWN else Basis.TOO_LITTLE_DATA
        return Calibration(counts, probabilities, basis)


def by_model(files: SourcePair, scored: ScoredPairs, mixture: Mixture) -> Calibration:
    """The model's own probabilities, with no known non-match to hold them against."""
    return Calibration(linkable_counts(files, scored), probabilities_of_bins(0), Basis.MODEL)


def probabilities_of_bins(extra_log_odds: float) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-log_odds_of(BIN_CENTRES) - extra_log_odds))
    return probabilities.clip(max=_HIGHEST_PROBABILITY)
