"""Colour refinement: give each node a hash of its surroundings, and pair the nodes of two graphs that have the same."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.audit.graph import Graph

_ROUNDS = 3
"""The rounds of refinement. They are few, since errors change nearly every wider surrounding."""
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Colouring(NamedTuple):
    """Nodes, each beside a colour. A node may have several colours."""

    nodes: Integers
    colours: Integers


def hashed(*columns: Integers) -> Integers:
    """A quick hash of each row of these columns."""
    digests = np.ones(len(columns[0]), np.uint64)
    for values in columns:
        digests = (digests ^ values.astype(np.uint64)) * _GOLDEN_RATIO
        digests ^= digests >> np.uint64(29)
    return digests * _GOLDEN_RATIO


def by_colour_refinement(seen: Graph, known: Graph) -> Integers:
    """For each node that the unit sees, a known node from the smallest class in which it has company."""
    guesses = np.zeros(len(seen), np.int64)
    smallest = np.full(len(seen), np.iinfo(np.int64).max)
    for observed, expected in zip(colourings(seen), colourings(known), strict=True):
        order = np.argsort(expected.colours, kind="stable")
        firsts, sizes = _classes(observed, expected.colours[order])
        np.minimum.at(smallest, observed.nodes[sizes > 0], sizes[sizes > 0])
        is_best = sizes == smallest[observed.nodes]
        guesses[observed.nodes[is_best]] = expected.nodes[order[firsts[is_best]]]
    return guesses


def nodes_of_like_colour(seen: Graph, known: Graph, most: int) -> Pairs:
    """Pairs of a seen and a known node that share any colour. A larger class gives each member only so many."""
    found: list[Pairs] = []
    for observed, expected in zip(colourings(seen), colourings(known), strict=True):
        order = np.argsort(expected.colours, kind="stable")
        firsts, sizes = _classes(observed, expected.colours[order])
        members, nth = counted_off(sizes.clip(max=most))
        # Each member starts elsewhere in a large class, so that the whole class is proposed to someone.
        places = firsts[members] + (members * most + nth) % sizes[members]
        found.append(Pairs(observed.nodes[members].astype(np.int32), expected.nodes[order[places]].astype(np.int32)))
    return Pairs.joined(found).distinct()


def counted_off(counts: Integers) -> tuple[Integers, Integers]:
    """Each position as many times as its count, and beside it the numbers from 0 to that count."""
    positions = np.repeat(np.arange(len(counts)), counts)
    return positions, np.arange(len(positions)) - (np.cumsum(counts) - counts)[positions]


def _classes(observed: Colouring, ascending: Integers) -> tuple[Integers, Integers]:
    """Where each observed colour starts among the ascending ones, and how often it is there."""
    firsts = np.searchsorted(ascending, observed.colours)
    return firsts, np.searchsorted(ascending, observed.colours, side="right") - firsts


def colourings(graph: Graph) -> Iterator[Colouring]:
    """Colourings of the nodes, by single edges and by whole surroundings.

    Single edges survive errors elsewhere, and whole surroundings tell more nodes apart.
    """
    states = graph.states.T
    kinds = graph.kinds
    nodes = np.arange(len(graph))
    yield Colouring(nodes, hashed(kinds))
    for left_out in range(len(states)):
        pattern = hashed(graph.is_strong, *np.delete(states, left_out, axis=0))
        yield Colouring(graph.sources, hashed(pattern[graph.edges], kinds[graph.sources]))
    for pattern in (hashed(*states), hashed(*states, graph.tags)):
        yield Colouring(graph.sources, hashed(pattern[graph.edges], kinds[graph.sources]))
        colours = hashed(kinds)
        for _ in range(_ROUNDS):
            around = np.zeros(len(graph), np.uint64)
            np.add.at(around, graph.sources, hashed(pattern[graph.edges], colours[graph.targets]))
            colours = hashed(colours, around)
            yield Colouring(nodes, colours)
