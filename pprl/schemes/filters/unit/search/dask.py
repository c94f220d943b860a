"""Spread a search over a Dask cluster, as tiles of one block of records against another.

A tile's filters travel with its task, so a worker holds two blocks at a time, and the scheduler can give a dead
worker's tiles to another. The best partners of all tiles are exactly those of one search.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Client

from pprl.core.arrays import Integers, spans
from pprl.core.machine.dask_cluster import as_finished, connect, worker_threads
from pprl.schemes.filters.unit.search.engine import Advance, Engine, Neighbours, SearchTask, search_here
from pprl.schemes.filters.unit.search.topk import merged, shifted

_LARGEST_BLOCK = 1 << 21
"""The most records in a block, which bounds a worker's memory: 256 MiB a block at 1,024 bits."""
_FEWEST_BLOCKS = 3
"""The fewest blocks of each side, so that even a small cluster has several tiles for each worker."""
_TILES_PER_THREAD = 2
"""The tiles for each thread that a larger cluster aims at. More even out the load, but send each filter more often."""


@dataclass(frozen=True)
class _Tile:
    left: slice
    right: slice
    within_block: bool
    """Whether this is a block of one file against itself."""


@contextmanager
def cluster_engine(address: str, tls: Path | None) -> Iterator[Engine]:
    """An engine that searches on the cluster. `tls` is a folder with ca.pem, cert.pem and key.pem."""
    with connect(address, tls) as client:
        yield partial(_search, client)


def _search(client: Client, task: SearchTask, advance: Advance) -> Neighbours:
    threads = worker_threads(client)
    tiles = _cut_into_tiles(task, threads)
    left_keep, right_keep = task.keeps
    left_best = np.zeros((len(task.left), left_keep), np.int64)
    right_best = left_best if task.right is None else np.zeros((len(task.right), right_keep), np.int64)
    compared = 0
    searches = (partial(search_here, _task_for(tile, task), threads=1) for tile in tiles)
    for done, (number, found) in enumerate(as_finished(client, searches, threads), 1):
        tile = tiles[number]
        _merge_into(left_best[tile.left], shifted(found.left, tile.right.start))
        if not tile.within_block:
            _merge_into(right_best[tile.right], shifted(found.right, tile.left.start))
        compared += found.compared
        advance(done / len(tiles))
    return Neighbours(left_best, right_best, compared)


def _cut_into_tiles(task: SearchTask, threads: int) -> list[_Tile]:
    block_count = max(_FEWEST_BLOCKS, math.isqrt(_TILES_PER_THREAD * threads))

    def blocks(records: int) -> list[slice]:
        return spans(records, min(_LARGEST_BLOCK, records // block_count + 1))

    lefts = blocks(len(task.left))
    if task.right is None:
        return [_Tile(left, right, left == right) for left in lefts for right in lefts if left.start <= right.start]
    return [_Tile(left, right, within_block=False) for left in lefts for right in blocks(len(task.right))]


def _task_for(tile: _Tile, task: SearchTask) -> SearchTask:
    right_file = task.left if task.right is None else task.right
    return replace(
        task,
        left=task.left[tile.left],
        right=None if tile.within_block else right_file[tile.right],
        offsets=(tile.left.start, tile.right.start),
    )


def _merge_into(best: Integers, more: Integers) -> None:
    best[:] = merged([best, more], best.shape[1])
