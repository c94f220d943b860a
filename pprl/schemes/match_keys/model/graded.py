"""Candidate pairs with a level of agreement for each field. This table is all that the later stages need."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Bytes, Flags, Floats, Integers, in_parallel, spans
from pprl.linkage.numbering import InSources, Renumbering
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.layout import FILTER_BITS, BlindLayout
from pprl.schemes.match_keys.model.levels import LevelScale, read_levels
from pprl.schemes.match_keys.vectors import ComparisonTable, Vectors

_BITS_OF_TWO_FILTERS = 40
"""About the bits that two values set. A filter's size is never sent, so Dice is one less the distance over this."""
_PAIRS_PER_TASK = 1 << 16


@dataclass(frozen=True)
class GradedPairs:
    pairs: Pairs[InSources]
    """Each pair once, with the lower number on the left."""
    levels: Bytes
    tags: Bytes
    """How many tags each pair has in common."""
    dice: Floats
    """The mean Dice value of the fuzzy fields that both records have. It is shown to users, and decides nothing."""

    @classmethod
    def of(cls, table: ComparisonTable, layout: BlindLayout, scales: list[LevelScale]) -> "GradedPairs":
        tags = table.vectors[:, -1].copy()
        return cls(table.pairs, read_levels(scales, table.vectors), tags, _mean_dice(layout, table.vectors))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "GradedPairs":
        return cls(Pairs(arrays["left"], arrays["right"]), arrays["levels"], arrays["tags"], arrays["dice"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The table as the named arrays that a checkpoint stores."""
        pairs = self.pairs
        return {"left": pairs.left, "right": pairs.right, "levels": self.levels, "tags": self.tags, "dice": self.dice}

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: Flags | Integers) -> "GradedPairs":
        rows = np.flatnonzero(which) if which.dtype == np.bool_ else which
        return GradedPairs(self.pairs[rows], self.levels.take(rows, axis=0), self.tags[rows], self.dice[rows])

    def reindex(self, renumbering: Renumbering[InSources, InSources]) -> "GradedPairs":
        """The table in another numbering, without the pairs of an absent record. The records must keep their order."""
        is_present = renumbering.kept
        kept = self[is_present[self.pairs.left] & is_present[self.pairs.right]]
        return GradedPairs(kept.pairs.reindex(renumbering), kept.levels, kept.tags, kept.dice)

    def followed_by(self, other: "GradedPairs") -> "GradedPairs":
        pairs = Pairs.joined([self.pairs, other.pairs])
        levels = np.concatenate([self.levels, other.levels])
        return GradedPairs(pairs, levels, np.r_[self.tags, other.tags], np.r_[self.dice, other.dice])

    def in_order(self) -> "GradedPairs":
        """The pairs in the order in which a full join gives them, so that ties and samples fall alike."""
        return self[np.argsort(self.pairs.codes())]


def _mean_dice(layout: BlindLayout, vectors: Vectors) -> Floats:
    dice = np.empty(len(vectors), np.float32)
    least_agreement = FILTER_BITS - _BITS_OF_TWO_FILTERS

    def fill(span: slice) -> None:
        total = np.zeros(span.stop - span.start, np.float32)
        present = np.zeros(len(total), np.uint8)
        for field, presence in enumerate(layout.presence_columns):
            total += vectors[span, field].clip(least_agreement) - least_agreement
            present += vectors[span, presence]
        dice[span] = total / (present.clip(1) * np.float32(_BITS_OF_TWO_FILTERS))

    in_parallel(fill, spans(len(vectors), _PAIRS_PER_TASK))
    return dice
