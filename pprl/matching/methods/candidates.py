"""From a pipeline's blocks to each record's best partners."""

import numpy as np

from pprl.arrays import Integers, borrowing
from pprl.matching.engine import Advance
from pprl.matching.kernel import ONE, Scratch, Side, compare, offer
from pprl.matching.methods.blocks import Blocks, Ground
from pprl.matching.methods.graph import Graph
from pprl.matching.methods.pipeline import Pipeline
from pprl.matching.pairs import Dice, Pairs


def blocks_of(ground: Ground, pipeline: Pipeline) -> Blocks:
    """Only those that hold a pair to compare."""
    blocks = (
        pipeline.blocking(ground)
        if pipeline.blocking and len(ground.left) and len(ground.right)
        else Blocks.of(*np.empty((2, 0), int))
    )
    for sizing in pipeline.sizing:
        blocks = sizing(blocks, ground) if len(blocks) else blocks
    return blocks.keeping(blocks.comparisons(ground) > 0)


def best_partners(ground: Ground, pipeline: Pipeline, keep: int, advance: Advance) -> tuple[Pairs, int]:
    """In the ground's numbering, and how many pairs were compared."""
    blocks, side = blocks_of(ground, pipeline), Side.of(ground.filters, keep, 0)
    if pipeline.weighting and pipeline.pruning:
        graph, compared = Graph(blocks, ground), 0
        keeps = pipeline.pruning(graph, pipeline.weighting)
        for edges in graph.edges():
            pairs = Pairs(edges.one, edges.other)[keeps(edges)]
            _offer_all(
                side.state, side.best, pairs.left, pairs.right, (Dice(ground.filters)(pairs) * ONE).astype(np.int64)
            )
            compared += len(pairs)
            advance(edges.one[-1] / ground.lefts)
    else:
        middles, compared = blocks.starts[:-1] + blocks.lefts(ground), int(blocks.comparisons(ground).sum())
        _compare_blocks(side, blocks.members, blocks.starts, middles, ground.same, Scratch.of(side))
    return Pairs.found(side.best, 0, side.best, 0), compared


@borrowing
def _offer_all(state: Integers, best: Integers, left: Integers, right: Integers, dice: Integers) -> None:
    for pair in range(len(left)):
        offer(state, best, np.int64(left[pair]), np.int64(right[pair]), dice[pair])
        offer(state, best, np.int64(right[pair]), np.int64(left[pair]), dice[pair])


@borrowing
def _compare_blocks(
    side: Side, members: Integers, starts: Integers, middles: Integers, same: bool, scratch: Scratch
) -> None:
    for block in range(len(middles)):
        lefts = members[starts[block] : middles[block]]
        compare(side, lefts, side, lefts if same else members[middles[block] : starts[block + 1]], same, scratch)
