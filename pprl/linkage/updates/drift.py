"""Decide how much of an earlier run the next one may build on."""

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.classification.calibration import Basis
from pprl.linkage.pipeline import Linkage
from pprl.linkage.updates.checkpoint import EarlierRun

MOST_DRIFT = 0.1
"""Once this share of any owner's records has changed, everything is learned and compared afresh."""
MOST_RELEARNED = 2_000_000
"""Up to this many records times owners, an update also learns the score and the thresholds again.

Those of a small project move with its records. Those of a large one hardly do, and rescoring it all would be slow.
"""


def unless_drifted(earlier: EarlierRun | None, sizes: list[int]) -> tuple[EarlierRun | None, Integers]:
    """The earlier run if it is still near enough to build on, and each owner's changes since the last fresh start."""
    if earlier:
        drift = np.add(earlier.checkpoint.drift, earlier.changes, dtype=np.int64)
        if (drift <= MOST_DRIFT * np.array(sizes)).all():
            return earlier, drift
    return None, np.zeros(len(sizes), np.int64)


def is_small_enough_to_relearn(sizes: list[int]) -> bool:
    """Whether an update can afford to learn again.

    Each record has candidates in each other owner's file, and is compared within its own.
    """
    return sum(sizes) * max(len(sizes), 2) <= MOST_RELEARNED


def had_enough_data(earlier: Linkage) -> bool:
    """Whether the earlier run's thresholds were all estimated. One that was taken for want of data is not kept."""
    return all(relation.basis != Basis.TOO_LITTLE_DATA for relation in earlier.summary.relations)
