"""The blockers that the kernel can run as it compares. Each gives a plan, which can also be listed as blocks."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pprl.core.arrays import cores
from pprl.linkage.methods.registry import CHRISTEN, THIS_SUITE, method
from pprl.linkage.stages import SearchPlan
from pprl.schemes.filters.unit.methods.blocks import BlockingInput, Blocks, Count
from pprl.schemes.filters.unit.methods.pilot import plan_lsh
from pprl.schemes.filters.unit.search.lsh_tables import keys_of

_MOST_BITS = 21
"""The most bits in a table.

With up to 1,000 tables, a table's number and a key still fit a block's label of 31 bits.
"""


@method("blocking", "automatic", THIS_SUITE, "kernel", "unlisted")
def automatic(records: BlockingInput) -> SearchPlan:
    """Hamming LSH where that is cheaper than comparing every pair. It is the default."""
    plan = hamming_lsh(records)
    if records.pilot and plan.cost > records.pilot.all_pairs:
        return exhaustive(records)
    return plan


@method("blocking", "exhaustive", CHRISTEN, "kernel")
def exhaustive(records: BlockingInput) -> SearchPlan:
    """Compare every pair."""
    return SearchPlan(floor=records.pilot.floor if records.pilot else 0)


@method("blocking", "hamming-lsh", "Indyk and Motwani (1998); Durham (2012)", "kernel")
def hamming_lsh(
    records: BlockingInput, *, tables: Count = 60, bits: Annotated[int, Field(ge=1, le=_MOST_BITS)] | None = None
) -> SearchPlan:
    """Records that agree on a few sampled bits, in any of many tables. Alone, it sets its own parameters."""
    if records.pilot:
        return plan_lsh(records.left, records.right, records.length, records.pilot)
    if bits is None:  # two to four records in a bucket
        bits = min(_MOST_BITS, max(2, len(records.filters).bit_length() - 2))
    return SearchPlan(records.drawn_bits(tables, bits))


def blocks_of_plan(plan: SearchPlan, records: BlockingInput) -> Blocks:
    """A block for each bucket of each table, or one block of all records."""
    everyone = np.arange(len(records.filters), dtype=np.int32)
    if plan.tables is None:
        return Blocks(everyone, np.array([0, len(everyone)]))
    tables, bits = plan.shape
    keys = keys_of(records.filters.view(np.uint32), plan.tables, cores())
    labels = keys + (np.arange(tables)[:, None] << bits)
    return Blocks.of(labels, np.tile(everyone, tables))
