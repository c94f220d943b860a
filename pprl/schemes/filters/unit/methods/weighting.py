"""How much an edge of the blocking graph is worth. Every formula is symmetric in the edge's ends.

The names are those of the meta-blocking papers. CBS is the common blocks scheme, JS the Jaccard scheme, and ARCS the
aggregate reciprocal comparisons scheme. E stands for enhanced, SN for size-normalised, CN for cardinality-normalised.
"""

import numpy as np

from pprl.core.arrays import Floats
from pprl.linkage.methods.learned import LearnedModel
from pprl.linkage.methods.registry import EDBT, method
from pprl.schemes.filters.unit.methods.graph import META_BLOCKING, BlockWorth, Edges

_LARGEST_LOG_ODDS = 30
"""Log odds are clipped here, so that the exponential cannot overflow."""


def _common(edges: Edges, worth: BlockWorth) -> Floats:
    """The worth of the blocks that both ends are in."""
    return np.asarray(edges.common[worth])


def _totals_at_ends(edges: Edges, worth: BlockWorth) -> tuple[Floats, Floats]:
    """For each end, the worth of all the blocks that it is in."""
    totals = edges.graph.totals[worth]
    return totals[edges.one], totals[edges.other]


def _cosine(edges: Edges, worth: BlockWorth) -> Floats:
    one_total, other_total = _totals_at_ends(edges, worth)
    return np.asarray(_common(edges, worth) / np.sqrt(one_total * other_total))


def _dice(edges: Edges, worth: BlockWorth) -> Floats:
    one_total, other_total = _totals_at_ends(edges, worth)
    return np.asarray(2 * _common(edges, worth) / (one_total + other_total))


def _jaccard(edges: Edges, worth: BlockWorth) -> Floats:
    one_total, other_total = _totals_at_ends(edges, worth)
    common = _common(edges, worth)
    return np.asarray(common / (one_total + other_total - common))


@method("weighting", "ecbs", META_BLOCKING)
def ecbs(edges: Edges) -> Floats:
    """The common blocks, lowered for records that are in many."""
    all_blocks = len(edges.graph.blocks)
    one_blocks, other_blocks = _totals_at_ends(edges, BlockWorth.ONE)
    rarity = np.log(all_blocks / one_blocks) * np.log(all_blocks / other_blocks)
    return np.asarray(cbs(edges) * rarity)


@method("weighting", "ejs", META_BLOCKING)
def ejs(edges: Edges) -> Floats:
    """JS, lowered for records that have many neighbours."""
    graph = edges.graph
    rarity = np.log(graph.edge_count / graph.degrees[edges.one]) * np.log(graph.edge_count / graph.degrees[edges.other])
    return np.asarray(js(edges) * rarity)


@method("weighting", "arcs", META_BLOCKING)
def arcs(edges: Edges) -> Floats:
    """The sum of 1 / comparisons over the common blocks."""
    return _common(edges, BlockWorth.BY_COMPARISONS)


@method("weighting", "cbs", META_BLOCKING)
def cbs(edges: Edges) -> Floats:
    """The number of common blocks."""
    return _common(edges, BlockWorth.ONE)


@method("weighting", "js", META_BLOCKING)
def js(edges: Edges) -> Floats:
    """The Jaccard similarity of the two records' sets of blocks."""
    return _jaccard(edges, BlockWorth.ONE)


@method("weighting", "cosine", EDBT)
def cosine(edges: Edges) -> Floats:
    """The cosine of the two records' sets of blocks."""
    return _cosine(edges, BlockWorth.ONE)


@method("weighting", "dice", EDBT)
def dice(edges: Edges) -> Floats:
    """The Dice similarity of the two records' sets of blocks."""
    return _dice(edges, BlockWorth.ONE)


@method("weighting", "sn-cbs", EDBT)
def sn_cbs(edges: Edges) -> Floats:
    """CBS, with each block counting 1 / its records."""
    return _common(edges, BlockWorth.BY_SIZE)


@method("weighting", "sn-cosine", EDBT)
def sn_cosine(edges: Edges) -> Floats:
    """Cosine, with each block counting 1 / its records."""
    return _cosine(edges, BlockWorth.BY_SIZE)


@method("weighting", "sn-dice", EDBT)
def sn_dice(edges: Edges) -> Floats:
    """Dice, with each block counting 1 / its records."""
    return _dice(edges, BlockWorth.BY_SIZE)


@method("weighting", "sn-jaccard", EDBT)
def sn_jaccard(edges: Edges) -> Floats:
    """Jaccard, with each block counting 1 / its records."""
    return _jaccard(edges, BlockWorth.BY_SIZE)


@method("weighting", "cn-cbs", EDBT)
def cn_cbs(edges: Edges) -> Floats:
    """CBS, with each block counting 1 / its comparisons. It equals ARCS."""
    return _common(edges, BlockWorth.BY_COMPARISONS)


@method("weighting", "cn-cosine", EDBT)
def cn_cosine(edges: Edges) -> Floats:
    """Cosine, with each block counting 1 / its comparisons."""
    return _cosine(edges, BlockWorth.BY_COMPARISONS)


@method("weighting", "cn-dice", EDBT)
def cn_dice(edges: Edges) -> Floats:
    """Dice, with each block counting 1 / its comparisons."""
    return _dice(edges, BlockWorth.BY_COMPARISONS)


@method("weighting", "cn-jaccard", EDBT)
def cn_jaccard(edges: Edges) -> Floats:
    """Jaccard, with each block counting 1 / its comparisons."""
    return _jaccard(edges, BlockWorth.BY_COMPARISONS)


def features(edges: Edges) -> dict[str, Floats]:
    """What the learned weighting sees of each edge. Saved models hold these names."""
    return {
        "log cbs": np.log1p(cbs(edges)),
        "root js": np.sqrt(js(edges)),
        "root sn-cosine": np.sqrt(sn_cosine(edges)),
        "root cn-dice": np.sqrt(cn_dice(edges)),
    }


@method("weighting", "learned", "Gagliardelli, Papadakis, Simonini, Bergamaschi and Palpanas (2022)", "labels")
def learned(edges: Edges, model: LearnedModel) -> Floats:
    """The chance of a match, by a model from `pprl learn` over several of the other weights."""
    log_odds = model.log_odds(features(edges)).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
    return np.asarray(1 / (1 + np.exp(-log_odds)))
