"""What a linkage may use. None of it changes the links."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pprl.core.errors import LimitError
from pprl.core.extras import require
from pprl.core.machine.memory import usable_bytes
from pprl.core.wording import Message

if TYPE_CHECKING:
    from pprl.schemes.filters.unit.pool import Source
    from pprl.schemes.filters.unit.search.engine import Engine

GIB = 2**30
PROCESS_GIB = 0.5
"""Python and the libraries."""

# What a linkage of filters holds, in bytes. They are upper estimates, set by trial.
_BYTES_PER_RECORD = 260
"""Beside its filter: the scorer's projections, its cluster and its place in the index."""
_BYTES_PER_CANDIDATE = 40
_BLOCK_BYTES_PER_RECORD = 6000
"""For a blocker that holds its blocks, at its default parameters."""
_RECORDS_FOR_LSH = 100_000
"""From about this size a file is searched in LSH tables, with shorter lists of partners."""


@dataclass(frozen=True)
class Resources:
    scheduler: str | None = None
    """The address of a Dask cluster."""
    scheduler_tls: Path | None = None
    memory_gib: float | None = None
    candidates: bool = False
    """Keep the candidate pairs, to judge the blocking."""


LOCAL = Resources()


@contextmanager
def engine_for(resources: Resources) -> Iterator["Engine"]:
    """The imports wait until here, so that the unit's service can name its resources without loading Numba."""
    if resources.scheduler is None:
        from pprl.schemes.filters.unit.search.engine import search_here

        yield search_here
        return
    require("dask", "--scheduler")
    from pprl.schemes.filters.unit.search.dask import cluster_engine

    with cluster_engine(resources.scheduler, resources.scheduler_tls) as engine:
        yield engine


def filter_linkage_gib(sources: Sequence["Source"], *, blocks: bool = False) -> float:
    """An upper estimate: the filters twice, what scoring keeps of each, and the search of the two largest files."""
    from pprl.schemes.filters.unit.search.lsh_tables import LSH_COUNTER_BYTES
    from pprl.schemes.filters.unit.search.plan import (
        ALWAYS_EXHAUSTIVE,
        LONGER_LISTS,
        PARTNERS,
        PARTNERS_IN_LSH,
        PARTNERS_WITH_DUPLICATES,
    )

    sizes = sorted(len(source.filters) for source in sources)
    if any(source.duplicates for source in sources):
        partners = PARTNERS_WITH_DUPLICATES
    else:
        partners = PARTNERS if sizes[-1] < _RECORDS_FOR_LSH else PARTNERS_IN_LSH
        if any(source.rows.has_several for source in sources):
            partners *= LONGER_LISTS

    each_record = 2 * sources[0].filters[:1].nbytes + _BYTES_PER_RECORD
    each_searched_record = partners * _BYTES_PER_CANDIDATE
    if blocks:
        each_searched_record += _BLOCK_BYTES_PER_RECORD
    needed = sum(sizes) * each_record + sum(sizes[-2:]) * each_searched_record
    if sizes[-1] ** 2 > ALWAYS_EXHAUSTIVE:
        needed += LSH_COUNTER_BYTES
    return PROCESS_GIB + needed / GIB


def check_memory(needed_gib: float, resources: Resources) -> None:
    """Refuse at the start a job that needs more than is allowed, or than the machine or container has."""
    allowed = _usable_gib() if resources.memory_gib is None else resources.memory_gib
    if allowed is not None and needed_gib > allowed:
        raise LimitError(
            f"This linkage needs about {needed_gib:.1f} GiB of memory, but may use {allowed:.1f}. "
            + Message("See --memory.", "Link fewer records, or use a machine with more.")
        )


def _usable_gib() -> float | None:
    usable = usable_bytes()
    return None if usable is None else usable / GIB
