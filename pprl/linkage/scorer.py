"""What the pipeline needs of anything that scores pairs."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from pprl.core.arrays import Floats, Integers, in_parallel, spans
from pprl.linkage.pairs import Pairs

Model: TypeAlias = dict[str, np.ndarray]
"""What a scorer has learned, as plain data."""
ScorePairs: TypeAlias = Callable[[Pairs], Floats]
"""A score for each pair, or NaN where its two records cannot be compared."""

LOOK_AHEAD = 8
"""How many pairs ahead a loop asks for the filters that it will need. Fetching one takes about that long."""
_PAIRS_PER_TASK = 1 << 17
"""The pairs in one task: enough that handing the task to a thread costs nothing beside them."""


class Scorer(Protocol):
    """Scores pairs from 0, for nothing in common, to 1, for equal and well-filled records."""

    @property
    def name(self) -> str: ...

    @property
    def certain_score(self) -> float:
        """The score that different people hardly ever reach, not even twins."""

    @property
    def fallback_threshold(self) -> float:
        """The threshold to take when there is too little data to estimate one: above spouses and siblings."""

    @property
    def own_probabilities(self) -> Callable[[Floats], Floats] | None:
        """A function from scores to probabilities, if the scorer has a model of both matches and non-matches."""

    def __call__(self, pairs: Pairs) -> Floats: ...


def score_in_parallel(pairs: Pairs, fill: Callable[[Integers, Integers, Floats], None]) -> Floats:
    """Score pairs on all cores. `fill` is given the left and right records of some pairs, and writes their scores."""
    scores = np.empty(len(pairs), np.float32)

    def score_span(span: slice) -> None:
        fill(pairs.left[span], pairs.right[span], scores[span])

    in_parallel(score_span, spans(len(pairs), _PAIRS_PER_TASK))
    return scores
