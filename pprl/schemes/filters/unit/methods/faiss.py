"""Blockers that ask a FAISS index for each record's nearest neighbours by Hamming distance."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pprl.core.arrays import Filters, cores, pack, spans, unpack
from pprl.linkage.methods.registry import method
from pprl.schemes.filters.unit.methods.blocks import BlockingInput, Blocks, Count

_FAISS = "Douze and others (2024)"

_WORD_BITS = 64
_UNPACKED_ROWS = 8192
"""Filters are unpacked this many at a time, to bound the memory."""

# By default a hash has this many bits fewer than the number of records has, which would leave two to four records in
# a bucket if bits were even and independent.
_SPARED_HASH_BITS = 2
_FEWEST_HASH_BITS = 4
_MOST_HASH_TABLES = 128


@method("blocking", "faiss-flat", _FAISS, "faiss")
def flat(records: BlockingInput, *, neighbours: Count = 10) -> Blocks:
    """The exact nearest neighbours."""
    import faiss

    index = faiss.IndexBinaryFlat(_padded_length(records.filters))
    return _nearest_blocks(index, records, records.filters, neighbours)


@method("blocking", "faiss-hnsw", "Malkov and Yashunin (2018)", "faiss")
def hnsw(
    records: BlockingInput,
    *,
    neighbours: Count = 10,
    links: Annotated[int, Field(ge=2, le=256)] = 32,
    effort: Count = 64,
) -> Blocks:
    """Near neighbours, found by walking a layered graph."""
    import faiss

    index = faiss.IndexBinaryHNSW(_padded_length(records.filters), links)
    index.hnsw.efSearch = effort
    return _nearest_blocks(index, records, records.filters, neighbours)


@method("blocking", "faiss-lsh", _FAISS, "faiss")
def lsh(
    records: BlockingInput, *, neighbours: Count = 10, bits: Annotated[int, Field(ge=1, le=32)] | None = None
) -> Blocks:
    """Near neighbours among those that agree on one stretch of the filter."""
    import faiss

    if bits is None:
        bits = max(_FEWEST_HASH_BITS, len(records.right).bit_length() - _SPARED_HASH_BITS)
    tables = min(_MOST_HASH_TABLES, records.length // bits)
    # FAISS hashes neighbouring bits, which under the fields profile would belong to one field.
    filters = _with_bits_shuffled(records.filters, records.length)
    index = faiss.IndexBinaryMultiHash(_padded_length(filters), tables, bits)
    return _nearest_blocks(index, records, filters, neighbours)


def _padded_length(filters: Filters) -> int:
    return int(_WORD_BITS * filters.shape[1])


def _with_bits_shuffled(filters: Filters, length: int) -> Filters:
    order = np.random.default_rng(0).permutation(length)
    batches = spans(len(filters), _UNPACKED_ROWS)
    return np.vstack([pack(unpack(filters[batch], length)[:, order]) for batch in batches])


def _nearest_blocks(index: Any, records: BlockingInput, filters: Filters, neighbours: int) -> Blocks:
    """Fill an empty index with the right records, and make a block of each left record and its nearest there."""
    import faiss

    faiss.omp_set_num_threads(1)  # a graph that threads build together differs from run to run
    index.add(filters[records.first_right :].view(np.uint8))
    faiss.omp_set_num_threads(cores())
    wanted = neighbours + 1 if records.within_file else neighbours  # within one file, a record finds itself too
    _, nearest = index.search(filters[: records.left_count].view(np.uint8), wanted)
    return Blocks.around(nearest, records)
