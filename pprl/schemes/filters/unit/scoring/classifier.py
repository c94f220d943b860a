"""Score pairs with a classifier that `pprl learn` fitted to labelled pairs."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats
from pprl.core.options import Profile
from pprl.linkage.methods.learned import LearnedModel
from pprl.linkage.methods.registry import CHRISTEN, method
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import Scorer
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.field_agreement import EQUAL, LEVELS, MISSING, agreement
from pprl.schemes.filters.unit.scoring.similarity import ScoringInput, default_similarity

_TEMPERATURE = 4
"""A score is the logistic function of the log odds over this, so that sure pairs do not all land in one bin."""
_LARGEST_LOG_ODDS = 60
"""The largest log odds that count. Beyond them the score no longer changes, and the exponential could overflow."""
_AGREEMENT_WHERE_MISSING = 0.5


def features(records: ScoringInput, default: Scorer, pairs: Pairs) -> dict[str, Floats]:
    """What a classifier sees of each pair. Saved models hold their weights under these names."""
    fill = records.bit_counts / records.schema.length
    found = {
        default.name: default(pairs),
        "Dice": Dice(records.filters)(pairs),
        "difference in fill": abs(fill[pairs.left] - fill[pairs.right]),
    }
    if records.schema.profile is Profile.FIELDS:
        levels_of_fields = agreement(records.filters, records.schema, pairs).T
        for field, levels in zip(records.schema.fields, levels_of_fields, strict=True):
            closeness = 1 - (levels - float(EQUAL)) / (LEVELS - 1 - EQUAL)
            found[f"field {field.name}"] = np.where(levels == MISSING, _AGREEMENT_WHERE_MISSING, closeness)
    return found


@dataclass(frozen=True)
class LearnedScorer:
    records: ScoringInput
    default: Scorer
    learned: LearnedModel

    name = "learned score"
    certain_score = 0.8
    fallback_threshold = 0.5

    def own_probabilities(self, scores: Floats) -> Floats:
        return np.asarray(1 / (1 + (1 / scores - 1) ** _TEMPERATURE))

    def __call__(self, pairs: Pairs) -> Floats:
        log_odds = self.learned.log_odds(features(self.records, self.default, pairs))
        log_odds = log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        return np.asarray(1 / (1 + np.exp(-log_odds / _TEMPERATURE)), np.float32)


@method("similarity", "learned", CHRISTEN, "labels")
def learned(records: ScoringInput, model: LearnedModel) -> Scorer:
    """A classifier from `pprl learn`, whose own probabilities then set the threshold."""
    return LearnedScorer(records, default_similarity(records.schema)(records), model)
