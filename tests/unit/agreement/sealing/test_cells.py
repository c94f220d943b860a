"""Payload comes back from its cells exactly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pprl.agreement.sealing.cells import Cells, fresh_keys, lock, padding, shuffled
from pprl.core.errors import InputError


@given(st.lists(st.binary(max_size=70), min_size=1, max_size=12), st.sampled_from([16, 32]), st.integers(0, 12))
def test_any_keys_open_their_own_payloads(payloads, size, skipped):
    keys = fresh_keys(len(payloads))
    cells = Cells(shuffled(lock(payloads, keys, size)))
    assert cells.unlock(keys[32 * skipped :]) == payloads[skipped:]
    with pytest.raises(InputError, match="do not fit"):
        cells.unlock(keys[:-1])


def test_padding_hides_small_changes_in_the_number_of_cells():
    totals = {count: count + len(padding(count, 16)) for count in range(513, 1025)}
    assert set(totals.values()) == {640, 768, 896, 1024}
    keys = fresh_keys(2)
    cells = np.concatenate([lock([b"short", bytes(100)], keys, 16), padding(8, 16)])
    assert len(cells) == 64
    assert Cells(shuffled(cells)).unlock(keys) == [b"short", bytes(100)]
