"""Merge records into clusters on the evidence of whole clusters, so that one good pair cannot chain two people."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from pprl.arrays import Flags, Floats, Integers, borrowing
from pprl.matching.pairs import Pairs, Scorer, descending

_REPRESENTATIVES = 12
"""A larger cluster is judged by this many of its records."""

Judge = Callable[[Pairs, Floats], tuple[Floats, Flags]]
"""For pairs and scores: the probability of a match, and whether that is enough to link."""


@dataclass(frozen=True)
class Clusters:
    labels: Integers
    """For each record, the index of one record of its cluster."""
    probabilities: Floats
    """For each record, the probability of the weakest merge that brought it in. NaN if it stands alone."""
    merges: Pairs
    """For each record, the pair that first linked it, or the record twice."""
    links: int
    expected_true_links: float


def cluster(seeds: Pairs, exclusive: Integers, scorer: Scorer, judge: Judge) -> Clusters:
    """Average linkage along the seed pairs, best first.

    Two clusters whose `exclusive` bits overlap never merge.
    """
    records = len(exclusive)
    labels, exclusive = np.arange(records, dtype=np.int32), exclusive.copy()
    partners = labels.copy()
    sizes = np.ones(records, np.int32)
    probabilities = np.full(records, np.nan, np.float32)
    links, expected = 0, 0.0
    for turn in count():
        ends = Pairs(labels[seeds.left], labels[seeds.right])
        apart = (ends.left != ends.right) & (exclusive[ends.left] & exclusive[ends.right] == 0)
        seeds, ends = seeds[apart], ends[apart]
        if turn:
            ends = Pairs(np.minimum(ends.left, ends.right), np.maximum(ends.left, ends.right))
            distinct = np.sort(np.unique(ends.codes(), return_index=True)[1])
            seeds, ends = seeds[distinct], ends[distinct]
        if not len(seeds):
            break
        members, groups = _member_pairs(ends, labels, sizes) if turn else (seeds, np.arange(len(seeds)))
        compared = np.bincount(groups)
        scores = np.bincount(groups, scorer(members)) / compared
        chances, enough = (np.bincount(groups, values) / compared for values in judge(members, scores[groups]))
        order = descending(scores)
        order = order[enough[order] >= 0.5]
        if not len(order):
            break
        # Waiting for fresh evidence after each merge takes a turn, so a long queue is let through by degrees.
        waits = scores[order] < 0.95 - 0.02 * turn
        parents, weakest = np.arange(records, dtype=np.int32), np.full(records, np.nan, np.float32)
        gained = np.zeros(len(order), np.int64)
        state = parents, exclusive, sizes, weakest, np.zeros(records, np.bool_)
        _merge(ends.left[order], ends.right[order], chances[order], waits, *state, gained)
        links, expected = links + int(gained.sum()), expected + float(gained @ chances[order])
        merged = seeds[order[gained > 0][::-1]]
        for one, other in ((merged.left, merged.right), (merged.right, merged.left)):
            alone = partners[one] == one
            partners[one[alone]] = other[alone]
        probabilities, labels = np.fmin(probabilities, weakest[labels]), parents[labels]
    return Clusters(labels, probabilities, Pairs(np.arange(records, dtype=np.int32), partners), links, expected)


def _member_pairs(ends: Pairs, labels: Integers, sizes: Integers) -> tuple[Pairs, Integers]:
    """Each representative of one cluster with each of the other, and the pair of clusters that they stand for."""
    involved = np.zeros(len(labels), np.bool_)
    involved[ends.left] = involved[ends.right] = True
    records = np.flatnonzero(involved[labels]).astype(np.int32)
    records = records[np.argsort(labels[records], kind="stable")]
    starts = [np.searchsorted(labels[records], end) for end in (ends.left, ends.right)]
    lefts, rights = (np.minimum(sizes[end], _REPRESENTATIVES) for end in (ends.left, ends.right))
    groups = np.repeat(np.arange(len(ends)), lefts * rights)
    nth = np.arange(len(groups)) - (np.cumsum(lefts * rights) - lefts * rights)[groups]
    # Representatives are spread evenly over a cluster, whose records are in order of their owners.
    left = starts[0][groups] + nth // rights[groups] * sizes[ends.left][groups] // lefts[groups]
    right = starts[1][groups] + nth % rights[groups] * sizes[ends.right][groups] // rights[groups]
    return Pairs(records[left], records[right]), groups


@borrowing
def _root(parents: Integers, record: int) -> int:
    while parents[record] != record:
        record = parents[record]
    return record


@borrowing
def _merge(
    left: Integers,
    right: Integers,
    chances: Floats,
    waits: Flags,
    parents: Integers,
    exclusive: Integers,
    sizes: Integers,
    weakest: Floats,
    busy: Flags,
    gained: Integers,
) -> None:
    for pair in range(len(left)):
        one, other = _root(parents, left[pair]), _root(parents, right[pair])
        if one == other or exclusive[one] & exclusive[other]:
            continue
        stale = waits[pair] and (busy[one] or busy[other])
        busy[one] = busy[other] = True
        if stale:
            continue
        if sizes[one] < sizes[other]:
            one, other = other, one
        large, small = np.float64(sizes[one]), np.float64(sizes[other])
        gained[pair] = large * small
        weakest[other] = chances[pair]
        if large == small:
            weakest[one] = chances[pair]
        sizes[one] += sizes[other]
        exclusive[one] |= exclusive[other]
        parents[other] = one
    for record in range(len(parents)):
        parents[record] = _root(parents, record)
