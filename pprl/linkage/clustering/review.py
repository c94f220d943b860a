"""A fixed table of the possible matches and the weakest links, which is all that clerical review needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Floats
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.judging.strata import link_probabilities
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import Pairs

MOST_PAIRS = 5000
"""The most possible matches in the table. It is more than a clerk would get through."""
_WEAKEST_LINKS = 100
"""The number of weakest links in the table. It is enough to show whether the cut lets false links in."""


@dataclass(frozen=True)
class Agreement:
    """How alike the records of some pairs are."""

    dice: Floats
    fields: dict[str, list[str]]
    """For each field that can be told apart, a word for each pair."""


@dataclass(frozen=True)
class ReviewTable:
    pairs: Pairs[InSources]
    """The possible matches with the likeliest first, and then the weakest links with the weakest first."""
    probabilities: Floats
    linked: Flags
    agreement: Agreement


def review_table(clustering: Clustering, describe: Callable[[Pairs[InSources]], Agreement]) -> ReviewTable:
    order = np.argsort(-clustering.possible_probabilities, kind="stable")[:MOST_PAIRS]
    links, of_links = _weakest_links(clustering)
    pairs = Pairs.joined([clustering.possible[order], links])
    probabilities = np.concatenate([clustering.possible_probabilities[order], of_links])
    return ReviewTable(pairs, probabilities, np.arange(len(pairs)) >= len(order), describe(pairs))


def _weakest_links(clustering: Clustering) -> tuple[Pairs[InSources], Floats]:
    """The weakest links and their probabilities.

    Only pairs that were compared count, since only they have evidence to show.
    """
    edges = clustering.edges
    links = edges[clustering.clusters[edges.left] == clustering.clusters[edges.right]]
    probabilities = link_probabilities(links, clustering.probabilities)
    count = min(_WEAKEST_LINKS, len(links))
    weakest = np.argpartition(probabilities, count - 1)[:count] if count else np.arange(0)
    weakest = weakest[np.argsort(probabilities[weakest], kind="stable")]
    return links[weakest], probabilities[weakest]
