"""Control the size of any blocker's blocks. Several can follow each other, joined by `+`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pprl.core.arrays import Integers, jit_no_alloc
from pprl.core.errors import InputError
from pprl.linkage.methods.registry import method
from pprl.schemes.filters.unit.methods.blocks import BlockingInput, Blocks, Share
from pprl.schemes.filters.unit.search.lsh_tables import keys_of

_Size = Annotated[int, Field(ge=2)]

_PURGED_ABOVE_MEAN_SIZES = 20
_ROUNDING_SLACK = 1e-9
"""Keeps a product that should be whole, such as 0.28 * 25, from being rounded up to the next number."""
_SORT_KEY_BITS = 32
_NOT_MERGED = -1


@method("sizing", "purging", "Papadakis and others (2013)")
def purging(blocks: Blocks, records: BlockingInput, *, largest: _Size | None = None) -> Blocks:
    """Drop the blocks of more than `largest` records: by default, twenty times the mean."""
    limit = largest or _PURGED_ABOVE_MEAN_SIZES * blocks.sizes.mean()
    return blocks.keeping(blocks.sizes <= limit)


@method("sizing", "filtering", "Papadakis, Papastefanatos, Palpanas and Koubarakis (2016)")
def filtering(blocks: Blocks, records: BlockingInput, *, share: Share = 0.8) -> Blocks:
    """Keep each record only in this share of its blocks, those with the fewest comparisons."""
    # The memberships, by record and then from the cheapest block up.
    order = np.lexsort([blocks.comparisons(records)[blocks.labels], blocks.members])
    members = blocks.members[order]

    blocks_per_record = np.bincount(blocks.members)
    rank_within_record = np.arange(len(members)) - _run_starts(blocks_per_record)[members]
    allowed_per_record = np.ceil(share * blocks_per_record - _ROUNDING_SLACK)
    kept = rank_within_record < allowed_per_record[members]
    return Blocks.of(blocks.labels[order[kept]], members[kept])


@method("sizing", "split-merge", "Fisher, Christen, Wang and Rahm (2015)")
def split_merge(blocks: Blocks, records: BlockingInput, *, smallest: _Size = 4, largest: _Size = 100) -> Blocks:
    """Cut large blocks into similar records, and join small ones that resemble each other."""
    if 2 * smallest > largest:
        raise InputError("For split-merge, `largest` must be at least twice `smallest`.")
    labels = blocks.labels
    sizes = blocks.sizes

    # Sorting by a few sampled bits brings similar records together within each block.
    (sort_keys,) = keys_of(records.filters.view(np.uint32), records.drawn_bits(1, _SORT_KEY_BITS), 1)
    members = blocks.members[np.lexsort([sort_keys[blocks.members], labels])]

    # Split: each block is cut into the fewest equal pieces that fit.
    pieces_per_block = -(-sizes // largest)
    place_in_block = np.arange(len(members)) - blocks.starts[labels]
    piece_in_block = place_in_block * pieces_per_block[labels] // sizes[labels]
    piece_labels = _run_starts(pieces_per_block)[labels] + piece_in_block

    # Merge: the small blocks are joined in the order of their first records' keys.
    small_blocks = np.flatnonzero(sizes < smallest)
    first_records = members[blocks.starts[small_blocks]]
    small_blocks = small_blocks[np.argsort(sort_keys[first_records], kind="stable")]
    group_of_block = np.full(len(blocks), _NOT_MERGED)
    _group_small_blocks(small_blocks, sizes, smallest, group_of_block)

    groups = group_of_block[labels]
    group_labels = pieces_per_block.sum() + groups
    return Blocks.of(np.where(groups == _NOT_MERGED, piece_labels, group_labels), members)


def _run_starts(lengths: Integers) -> Integers:
    """Where runs of these lengths start when they are laid end to end."""
    return np.asarray(np.cumsum(lengths) - lengths)


@jit_no_alloc
def _group_small_blocks(small_blocks: Integers, sizes: Integers, smallest: int, group_of_block: Integers) -> None:
    """Put the blocks into a group, in turn, until it holds `smallest` records, and then begin the next group."""
    group = 0
    group_size = 0
    for block in small_blocks:
        group_of_block[block] = group
        group_size += sizes[block]
        if group_size >= smallest:
            group += 1
            group_size = 0
