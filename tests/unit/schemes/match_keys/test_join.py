"""The join of masked entries must give exactly the table that comparing in the clear does."""

import numpy as np
import pytest

from pprl.core.errors import InputError
from pprl.linkage.resources import Resources
from pprl.schemes.match_keys.owner.compare import compare_across_files
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.match_keys.unit import join, spill
from pprl.schemes.match_keys.unit.join import Join
from tests.support.blind_entries import LAYOUT, encode_file
from tests.unit.schemes.filters.search.test_dask import dask_cluster


@pytest.fixture(scope="module")
def files(people):
    return [encode_file(path, rows_per_person) for path, rows_per_person in zip(people, (1, 2, 1), strict=True)]


def in_the_clear(files):
    firsts = np.cumsum([0, *(file.person_count for file in files[:-1])])
    persons = np.concatenate([file.persons + first for file, first in zip(files, firsts, strict=True)])
    owners = np.repeat(np.arange(len(files)), [len(file.persons) for file in files])
    return compare_across_files(ClearRows.joined([file.clear for file in files]), persons.astype(np.int32), owners)


def assert_equal(table, expected):
    assert len(expected)
    assert np.array_equal(table.pairs.codes(), expected.pairs.codes())
    assert np.array_equal(table.vectors, expected.vectors)


@pytest.mark.parametrize("owners", [2, 3])
def test_the_join_gives_the_vectors_of_the_clear_rows(files, owners):
    assert_equal(Join(files[:owners], LAYOUT).compare(), in_the_clear(files[:owners]))


def test_small_batches_on_disk_give_the_same_table_and_leave_no_file(files, tmp_path, monkeypatch):
    monkeypatch.setattr(join, "_FEWEST_BATCH_ROWS", 100)
    monkeypatch.setattr(join, "_PARTITION_ENTRIES", 2000)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 50_000)
    assert_equal(Join(files, LAYOUT, spill_folder=tmp_path).compare(), in_the_clear(files))
    assert not list(tmp_path.iterdir())


def test_an_update_gives_only_the_pairs_of_flagged_persons(files):
    whole = in_the_clear(files)
    changed = np.random.default_rng(1).random(sum(file.person_count for file in files)) < 0.05
    assert_equal(Join(files, LAYOUT).compare(changed), whole[changed[whole.pairs.left] | changed[whole.pairs.right]])
    assert len(Join(files, LAYOUT).compare(np.zeros_like(changed))) == 0


def test_dask_gives_the_same_table(files, tmp_path):
    with dask_cluster(tmp_path, workers=1) as (address, _):
        assert_equal(Join(files, LAYOUT, Resources(address)).compare(), in_the_clear(files))


def test_one_owner_and_other_epochs_give_no_pairs(files, people):
    assert len(Join(files[:1], LAYOUT).compare()) == 0
    assert len(Join([files[0], encode_file(people[1], epoch=1)], LAYOUT).compare()) == 0


def test_a_test_must_agree_under_every_common_tag(people):
    one, other = encode_file(people[0]), encode_file(people[0])
    row = np.argmax(Join([one, other], LAYOUT).compare().vectors[:, -2])
    other.entries.bodies[row, 5, -1] ^= 1
    assert Join([one, other], LAYOUT).compare().vectors[row, -2] == 0


def test_a_tag_in_many_rows_is_refused(files, people):
    repeating = encode_file(people[1])
    repeating.entries.tags[:, 0] = 7
    with pytest.raises(InputError, match="one tag in many rows"):
        Join([files[0], repeating], LAYOUT).compare()
