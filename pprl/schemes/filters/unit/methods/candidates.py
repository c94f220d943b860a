"""From a blocker's blocks, through sizing and meta-blocking, to each record's best partners."""

import numpy as np

from pprl.core.arrays import Integers, jit_no_alloc
from pprl.linkage.index import SourcePair
from pprl.linkage.methods.registry import Method
from pprl.linkage.methods.selection import MethodSelection
from pprl.linkage.numbering import InBlocks, InPool, Renumbering
from pprl.linkage.pairs import Pairs
from pprl.schemes.filters.unit.methods.blocks import NO_BLOCKS, BlockingInput, Blocks
from pprl.schemes.filters.unit.methods.graph import Graph
from pprl.schemes.filters.unit.methods.kernel_methods import blocks_of_plan
from pprl.schemes.filters.unit.pool import FilterPool
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.search.engine import Advance
from pprl.schemes.filters.unit.search.kernel import Scratch, compare
from pprl.schemes.filters.unit.search.listed_pairs import listed_pairs
from pprl.schemes.filters.unit.search.topk import ONE, TopK, push


def from_blocks(pool: FilterPool, files: SourcePair) -> Renumbering[InBlocks, InPool]:
    """The renumbering from a blocker's records to the rows of the pool's filters."""
    sources = [files.left] if files.within_file else [files.left, files.right]
    numbers = [np.arange(rows.start, rows.stop, dtype=np.int32) for rows in map(pool.searchable_rows, sources)]
    return Renumbering(np.concatenate(numbers))


def blocks_of(records: BlockingInput, methods: MethodSelection) -> Blocks:
    """The blocker's blocks after sizing, and only those that hold a pair to compare."""
    if not (len(records.left) and len(records.right)):
        return NO_BLOCKS
    blocker = methods.for_stage("blocking")
    blocks: Blocks = blocks_of_plan(blocker(records), records) if "kernel" in blocker.traits else blocker(records)
    for sizing in methods.sizing:
        if len(blocks):
            blocks = sizing(blocks, records)
    return blocks.keeping(blocks.comparisons(records) > 0)


def best_partners(
    records: BlockingInput, methods: MethodSelection, partners: int, advance: Advance
) -> tuple[Pairs[InBlocks], int]:
    """Each record with its best few partners, and how many pairs were compared to find them."""
    blocks = blocks_of(records, methods)
    top = TopK.of(records.filters, partners, 0)
    if methods.weighting and methods.pruning:
        compared = _compare_pruned(top, records, Graph(blocks, records), methods.weighting, methods.pruning, advance)
    else:
        first_rights = blocks.starts[:-1] + blocks.left_counts(records)
        _compare_blocks(top, blocks.members, blocks.starts, first_rights, records.within_file, Scratch.of(top))
        compared = int(blocks.comparisons(records).sum())
    return listed_pairs(top.best, 0, top.best, 0), compared


def _compare_pruned(
    top: TopK, records: BlockingInput, graph: Graph, weighting: Method, pruning: Method, advance: Advance
) -> int:
    """Fill the lists in `top` from the edges that pruning keeps, and return how many those are."""
    is_kept = pruning(graph, weighting)
    compared = 0
    for edges in graph.edges():
        pairs: Pairs = Pairs(edges.one, edges.other)[is_kept(edges)]
        dice = (Dice(records.filters)(pairs) * ONE).astype(np.int64)
        _push_pairs(top.state, top.best, pairs.left, pairs.right, dice)
        compared += len(pairs)
        advance(edges.one[-1] / records.left_count)
    return compared


@jit_no_alloc
def _push_pairs(state: Integers, best: Integers, left: Integers, right: Integers, dice: Integers) -> None:
    for pair in range(len(left)):
        push(state, best, np.int64(left[pair]), np.int64(right[pair]), dice[pair])
        push(state, best, np.int64(right[pair]), np.int64(left[pair]), dice[pair])


@jit_no_alloc
def _compare_blocks(
    top: TopK, members: Integers, starts: Integers, first_rights: Integers, within_file: bool, scratch: Scratch
) -> None:
    for block in range(len(first_rights)):
        lefts = members[starts[block] : first_rights[block]]
        rights = lefts if within_file else members[first_rights[block] : starts[block + 1]]
        compare(top, lefts, top, rights, within_file, scratch)
