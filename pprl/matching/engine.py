"""A search as a piece of work that can be done here, or cut up and sent elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass

from pprl.arrays import Filters, Integers
from pprl.matching.exhaustive import search_all
from pprl.matching.kernel import Side
from pprl.matching.lsh import Plan, search_tables

Advance = Callable[[float], None]


@dataclass(frozen=True)
class Task:
    left: Filters
    right: Filters | None
    """None to search the left filters among themselves."""
    keeps: tuple[int, int]
    """The length of each side's lists."""
    floor: float = 0
    plan: Plan | None = None
    """None to compare every pair."""
    offsets: tuple[int, int] = (0, 0)
    sources: tuple[int, int] = (0, 1)
    """Whose filters these are, by the positions of the sources as given."""


@dataclass(frozen=True)
class Found:
    """Each side's lists of best partners. They are one array if a file was searched with itself."""

    left: Integers
    right: Integers
    compared: int


Engine = Callable[[Task, Advance], Found]


def search_here(task: Task, advance: Advance = lambda done: None, threads: int | None = None) -> Found:
    left = Side.of(task.left, task.keeps[0], task.floor)
    right = left if task.right is None else Side.of(task.right, task.keeps[1], task.floor)
    if task.plan:
        return Found(left.best, right.best, search_tables(left, right, task.plan, task.offsets, threads, advance))
    return Found(left.best, right.best, search_all(left, right, threads, advance))
