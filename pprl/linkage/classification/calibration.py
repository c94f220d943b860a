"""What a score means: the chance of a match, as a scheme has estimated it without labels."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.classification.histogram import BIN_CENTRES


class Basis(StrEnum):
    """What an estimate rests on. The values appear in summaries."""

    KNOWN_NON_MATCHES = "decoys"
    """Both kinds of known non-match: pairs within one file, and runners-up."""
    RUNNERS_UP = "runners-up"
    SHAPE = "shape"
    MODEL = "model"
    """The scorer's own model of matches and non-matches."""
    LABELS = "labels"
    TOO_LITTLE_DATA = "too little data"


@dataclass(frozen=True)
class Estimate:
    false_links: Floats
    """The number of false links to expect in each bin of score."""
    basis: Basis


@dataclass(frozen=True)
class Calibration:
    """What each score means, for one pair of sources."""

    counts: Floats
    """The pairs that a low enough score threshold would link, in each bin."""
    probabilities: Floats
    """The chance that such a pair is a match. It never falls as the score rises."""
    basis: Basis
    own_estimate: Estimate | None = None
    """An estimate that was not trusted alone, but may be pooled with others."""

    def probability(self, scores: Floats) -> Floats:
        return np.interp(scores, BIN_CENTRES, self.probabilities)
