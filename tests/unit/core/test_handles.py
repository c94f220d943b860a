"""Handles are found exactly, also when their first words are equal."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pprl.core.handles import ABSENT, HANDLE, find_handles

WORDS = st.sampled_from([bytes(8), b"\1" + bytes(7), bytes(7) + b"\1", b"\xff" * 8])
HANDLES = st.builds(bytes.__add__, WORDS, WORDS)


@given(st.sets(HANDLES).map(sorted), st.lists(HANDLES))
def test_each_handle_is_found_where_it_stands_or_not_at_all(present, wanted):
    found = find_handles(np.array(present, HANDLE), np.array(wanted, HANDLE))
    assert found.tolist() == [present.index(handle) if handle in present else ABSENT for handle in wanted]
