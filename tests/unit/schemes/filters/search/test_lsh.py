"""The search of LSH tables against a plain reference."""

import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pprl.schemes.filters.unit.search.lsh import search_tables
from pprl.schemes.filters.unit.search.lsh_tables import LSH_COUNTER_BYTES, LshTables
from tests.unit.schemes.filters.search.reference import expected_lists, listed, side_of, two_files


@given(two_files(), st.integers(1, 20), st.integers(1, 12))
def test_blocking_compares_exactly_the_pairs_that_share_a_bucket(files, tables, width):
    a, b = files
    positions = np.random.default_rng(0).integers(a.shape[1], size=(tables, width)).astype(np.int32)
    meet = (a[:, positions][:, None] == b[:, positions]).all(axis=3)
    left, right = side_of(a, 300, 0), side_of(b, 1, 0)
    assert search_tables(left, right, LshTables(positions, 0)) == meet.sum()
    everyone = expected_lists(a, b, 300, 0)
    assert listed(left) == [[(dice, k) for dice, k in row if meet[n, k].any()] for n, row in enumerate(everyone)]


def test_long_keys_take_no_more_memory_than_is_allowed_for():
    """Files that are copies of each other get the longest keys, and a table has a counter for every possible key."""
    rng = np.random.default_rng(0)
    bits = rng.random((20, 64)) < 0.5
    left, right = side_of(bits, 1, 0), side_of(bits, 1, 0)
    tracemalloc.start()
    try:
        assert search_tables(left, right, LshTables(rng.integers(64, size=(5, 24), dtype=np.int32), 0)) >= 5 * 20
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.2 * LSH_COUNTER_BYTES
