"""How much memory a linkage of whole filters needs."""

from collections.abc import Sequence

from pprl.core.machine.memory import GIB
from pprl.linkage.resources import PROCESS_GIB
from pprl.schemes.filters.unit.pool import Source
from pprl.schemes.filters.unit.search.limits import (
    ALWAYS_EXHAUSTIVE,
    LONGER_LISTS,
    PARTNERS,
    PARTNERS_IN_LSH,
    PARTNERS_WITH_DUPLICATES,
)
from pprl.schemes.filters.unit.search.lsh_tables import LSH_COUNTER_BYTES

# What a linkage of filters holds, in bytes. They are upper estimates, set by trial.
_BYTES_PER_RECORD = 260
"""The memory for a record beside its filter: the scorer's projections, its cluster and its place in the index."""
_BYTES_PER_CANDIDATE = 40
_BLOCK_BYTES_PER_RECORD = 6000
"""The further memory for a record under a blocker that holds its blocks, at its default parameters."""
_RECORDS_FOR_LSH = 100_000
"""About the size from which a file is searched in LSH tables, with shorter lists of partners."""


def filter_linkage_gib(sources: Sequence[Source], *, blocks: bool = False) -> float:
    """A bound on memory: the filters twice, what scoring keeps of each, and the search of the two largest files."""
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
