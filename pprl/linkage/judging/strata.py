"""A stratified sample of a run's pairs, and the precision that reviewers' verdicts on it measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from pprl.core.arrays import Floats, Integers
from pprl.core.documents import Part
from pprl.linkage.judging.shares import MeasuredShare
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import NO_PAIRS, Pairs

_BANDS = {"links under 0.9": 0.9, "links from 0.9 to 0.99": 0.99, "links from 0.99": inf}
"""The strata of links, each with the probability at which it ends."""
_UNLINKED = "possible matches, not linked"
_TURNS = (2, 0, 1, 3, 2)
"""The strata take turns in this order. The surest links get two turns, since they weigh most in the precision."""


class Stratum(Part):
    name: str
    linked: bool
    pairs: int
    """The run's pairs in this stratum."""
    drawn: int = 0
    same: int = 0
    different: int = 0
    """`same` and `different` count the reviewers' verdicts."""

    @property
    def judged(self) -> int:
        return self.same + self.different


@dataclass(frozen=True)
class DrawnStratum:
    stratum: Stratum
    pairs: Pairs[InSources]


def draw_pairs(
    clusters: Integers, probabilities: Floats, possible: Pairs[InSources], size: int, random: np.random.Generator
) -> list[DrawnStratum]:
    """A simple random sample from each stratum, with up to `size` pairs in all."""
    links = _links_of(clusters)
    bands = np.searchsorted(
        np.array(list(_BANDS.values()), np.float32), link_probabilities(links, probabilities), side="right"
    )
    populations = {name: links[bands == band] for band, name in enumerate(_BANDS)} | {_UNLINKED: possible}
    counts = _allocate([len(pairs) for pairs in populations.values()], size)
    return [
        DrawnStratum(
            Stratum(name=name, linked=name != _UNLINKED, pairs=len(pairs), drawn=count),
            pairs[random.choice(len(pairs), count, replace=False)],
        )
        for (name, pairs), count in zip(populations.items(), counts, strict=True)
    ]


def link_probabilities(links: Pairs[InSources], of_records: Floats) -> Floats:
    """The probability of each link: that of the weaker of the merges that brought its records into their cluster."""
    return np.asarray(np.fmin(of_records[links.left], of_records[links.right]))


def measured_precision(strata: Sequence[Stratum]) -> MeasuredShare | None:
    """The precision that the verdicts measure, or None until each stratum of links has a verdict.

    Each stratum weighs as much as it has links.

    The interval is Wilson's for Kish's effective sample size, with a correction for each stratum's finite size. The
    observed variance would not do: it is zero wherever no false link was found, which is the usual case.
    """
    of_links = [stratum for stratum in strata if stratum.linked and stratum.pairs]
    if not of_links or not all(stratum.judged for stratum in of_links):
        return None
    links = sum(stratum.pairs for stratum in of_links)
    true_links = sum(stratum.pairs * stratum.same / stratum.judged for stratum in of_links)
    relative_variance = sum(
        (stratum.pairs / links) ** 2 * (1 - stratum.judged / stratum.pairs) / stratum.judged for stratum in of_links
    )
    return MeasuredShare.of(true_links / links, 1 / relative_variance if relative_variance else inf)


def _links_of(clusters: Integers) -> Pairs[InSources]:
    """Every pair of records that share a cluster."""
    order = np.argsort(clusters, kind="stable").astype(np.int32)
    in_order = np.append(clusters[order], -1)  # the last element ends the last cluster
    places = np.arange(len(order))
    found: list[Pairs[InSources]] = [NO_PAIRS]
    distance = 1
    while len(places := places[in_order[places + distance] == in_order[places]]):
        found.append(Pairs(order[places], order[places + distance]))
        distance += 1
    return Pairs.joined(found)


def _allocate(populations: list[int], size: int) -> list[int]:
    """How many pairs each stratum gives. One that runs out leaves its turns to the others."""
    counts = [0] * len(populations)
    wanted = min(size, sum(populations))
    while sum(counts) < wanted:
        for stratum in _TURNS:
            if sum(counts) < wanted and counts[stratum] < populations[stratum]:
                counts[stratum] += 1
    return counts
