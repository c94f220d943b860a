"""A fixed table of the possible matches, which is all that clerical review needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs

MOST_PAIRS = 5000
"""More than a clerk would get through."""


@dataclass(frozen=True)
class Agreement:
    """How alike the records of some pairs are."""

    dice: Floats
    fields: dict[str, list[str]]
    """For each field that can be told apart, a word for each pair."""


@dataclass(frozen=True)
class ReviewTable:
    pairs: Pairs[InSources]
    """The likeliest first."""
    probabilities: Floats
    agreement: Agreement


def review_table(clustering: Clustering, describe: Callable[[Pairs[InSources]], Agreement]) -> ReviewTable:
    order = np.argsort(-clustering.possible_probabilities, kind="stable")[:MOST_PAIRS]
    pairs = clustering.possible[order]
    return ReviewTable(pairs, clustering.possible_probabilities[order], describe(pairs))
