"""A search as a piece of work that can be done here, or cut up and sent elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass

from pprl.core.arrays import Filters, Integers
from pprl.schemes.filters.unit.search.exhaustive import search_all
from pprl.schemes.filters.unit.search.lsh import search_tables
from pprl.schemes.filters.unit.search.lsh_tables import LshTables
from pprl.schemes.filters.unit.search.topk import TopK

Advance = Callable[[float], None]
"""A function that is told the share of a search that is done."""


@dataclass(frozen=True)
class SearchTask:
    left: Filters
    right: Filters | None
    """The filters to search among, or None to search the left filters among themselves."""
    keeps: tuple[int, int]
    """The length of each side's lists."""
    floor: float = 0
    """The Dice value under which no pair is listed."""
    plan: LshTables | None = None
    """The LSH tables to search in, or None to compare every pair."""
    offsets: tuple[int, int] = (0, 0)
    """Where each side starts in its file, if this is a part of a larger search."""


@dataclass(frozen=True)
class Neighbours:
    """Each side's lists of best partners (see `topk`). They are one array if a file was searched with itself."""

    left: Integers
    right: Integers
    compared: int
    """The number of pairs compared. A pair counts once for each table in which it met."""


Engine = Callable[[SearchTask, Advance], Neighbours]


def search_here(task: SearchTask, advance: Advance = lambda done: None, threads: int | None = None) -> Neighbours:
    """The engine that works in this process, on all cores unless `threads` is given."""
    left_keep, right_keep = task.keeps
    left = TopK.of(task.left, left_keep, task.floor)
    right = left if task.right is None else TopK.of(task.right, right_keep, task.floor)
    if task.plan:
        compared = search_tables(left, right, task.plan, task.offsets, threads, advance)
    else:
        compared = search_all(left, right, threads, advance)
    return Neighbours(left.best, right.best, compared)
