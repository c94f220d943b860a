"""References from a payload cell to another record."""

import polars as pl
import pytest

from pprl.agreement.sealing.cells import fresh_keys
from pprl.agreement.sealing.references import lock_references, most_references, open_references
from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.core.errors import InputError


def test_a_reference_opens_only_under_the_key_of_its_target():
    keys = fresh_keys(4)
    cells = lock_references(pl.Series([3, None, 0, 2, 3], dtype=pl.UInt32), keys)
    assert open_references(cells, keys, "It").to_list() == [3, None, 0, 2, 3]
    assert open_references(cells, keys[2 * KEY_BYTES :], "It").to_list() == [1, None, None, 0, 1]
    assert open_references(cells, fresh_keys(4), "It").count() == 0


@pytest.mark.parametrize("references", [32, 500])
def test_without_the_key_all_cells_look_alike(references):
    keys = fresh_keys(2)
    cells = lock_references(pl.Series([1] * references + [None] * 5, dtype=pl.UInt32), keys)
    assert cells.is_unique().all()
    assert cells.str.len_bytes().n_unique() == 1
    assert open_references(cells, keys, "It").to_list() == [1] * references + [None] * 5


@pytest.mark.parametrize("cell", ["17", "0:" + "0" * 32, "9999999:" + "0" * 32])
def test_a_cell_that_is_no_reference_is_refused(cell):
    with pytest.raises(InputError, match="does not hold references"):
        open_references(pl.Series([cell]), fresh_keys(1), "It")


def test_the_limit_is_that_of_the_manual():
    assert most_references(1_000_000) == 512
