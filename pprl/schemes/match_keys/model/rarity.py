"""Common values count for little. The unit sees no value, but it does see how many tags two records share.

An owner makes a tag only of a value that is unique in its file. So of two pairs that agree alike, the one with fewer
common tags has the commoner values. That matters where a link would rest on names and a birth date with nothing of a
household to bear it out. Among people with few names who were registered as born on 1 January, many such pairs are
strangers. Their odds are lowered further than would give the best F1, so that false links do not pile up in one group.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Bytes, Floats, Integers
from pprl.schema.schema import SWAPPABLE, Kind
from pprl.schemes.match_keys.model.classes import Shared
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.mixture import Structure

# The odds go with this power of a pair's tags over the neutral share of the usual number. All were set by trial.
_POWER_OF_TAGS = 4
_NEUTRAL_SHARE = 0.8
_MOST_OVER_NEUTRAL = 1.1
"""A cap on a pair's tags over the neutral number. Rare values prove little, since relatives share them too."""

_SETTLED_LOG_ODDS = 12
"""The log odds, either way, beyond which hardly any count of tags would change a decision."""
_BEARS_OUT = Shared.HOUSEHOLD | Shared.SPOUSE | Shared.IDENTITY
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Rarity:
    patterns: Integers
    """A hash of each pattern of agreement that was seen, in ascending order."""
    usual_tags: Floats
    """For each pattern, how many tags its matches have in common."""

    @classmethod
    def learn(cls, structure: Structure, graded: GradedPairs, log_odds: Floats) -> "Rarity":
        pairs = _resting_on_names_and_date(structure, graded.levels, log_odds)
        patterns, pattern_of_pair = np.unique(_patterns(structure, graded.levels[pairs]), return_inverse=True)
        tags = graded.tags[pairs].astype(float)
        # Each pair counts once for each of its tags, so that a crowd of strangers with one tag does not set the norm.
        weights = tags / (1 + np.exp(-log_odds[pairs]))
        return cls(patterns, np.bincount(pattern_of_pair, weights * tags) / np.bincount(pattern_of_pair, weights))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Rarity":
        return cls(arrays["patterns"], arrays["usual_tags"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """What was learned, as the named arrays that a checkpoint stores."""
        return {"patterns": self.patterns, "usual_tags": self.usual_tags}

    def weighed(self, structure: Structure, graded: GradedPairs, log_odds: Floats) -> Floats:
        """The log odds with the evidence of the tags. A pair whose pattern was never seen keeps its odds."""
        pairs = _resting_on_names_and_date(structure, graded.levels, log_odds)
        patterns = _patterns(structure, graded.levels[pairs])
        was_seen = np.isin(patterns, self.patterns)
        pairs = pairs[was_seen]
        neutral_tags = _NEUTRAL_SHARE * self.usual_tags[np.searchsorted(self.patterns, patterns[was_seen])]
        weighed = log_odds.copy()
        weighed[pairs] += _POWER_OF_TAGS * np.log(np.minimum(graded.tags[pairs] / neutral_tags, _MOST_OVER_NEUTRAL))
        return weighed


def _resting_on_names_and_date(structure: Structure, levels: Bytes, log_odds: Floats) -> Integers:
    """The places of the unsettled pairs that have whole dates and like names, and agree in nothing more telling."""
    pairs = np.flatnonzero(np.abs(log_odds) < _SETTLED_LOG_ODDS)
    if Shared.BIRTH_DATE not in structure.classes.matches[0]:
        return pairs[:0]
    for place, scale in enumerate(structure.scales):
        if structure.classes.traits[scale.field] & _BEARS_OUT:
            fits = scale.differs | (scale.presence == 0)
        elif scale.field.kind is Kind.DATE_OF_BIRTH:
            fits = scale.presence == scale.presence.max()
        elif scale.field.kind in SWAPPABLE:
            fits = ~scale.differs
        else:
            continue
        pairs = pairs[fits[levels[pairs, place]]]
    return pairs


def _patterns(structure: Structure, levels: Bytes) -> Integers:
    """A hash of each pair's grades of agreement, such as equal, close or missing, in all fields."""
    hashes = np.zeros(len(levels), np.uint64)
    for scale, column in zip(structure.scales, levels.T, strict=True):
        hashes = (hashes + scale.grades.astype(np.uint64)[column]) * _HASH_MULTIPLIER
    return hashes
