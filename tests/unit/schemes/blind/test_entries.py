"""The entries of the blind profile: against the reference, against the trial run, and for what they must hide."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pprl.core.columns import DictionaryColumn
from pprl.records.extract import Extract
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Field, Kind, Schema
from pprl.schemes.blind.owner import entries as entries_module
from pprl.schemes.blind.owner.entries import DUMMY, EntryEncoder
from pprl.schemes.blind.owner.reference import encode_row, shuffled
from pprl.schemes.blind.owner.shuffle import SHUFFLE_BLOCKS, shuffle_bits
from pprl.schemes.match_keys.layout import FILTER_BITS, FILTER_BYTES, BlindLayout
from pprl.schemes.match_keys.owner.compare import compare_across_files
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.keys import Keys

SHARED = Keys.throwaway(1)
USUAL_KINDS = ["given_name", "surname", "date_of_birth", "sex", "street", "postcode", "city"]
ANN = dict(zip(USUAL_KINDS, ["ann", "lee", "800305", "f", "14 high st", "ls14ab", "leeds"], strict=True))


def schema_of(kinds):
    fields = [Field(name=str(kind), kind=kind, bits=50) for kind in kinds]
    return Schema(profile="blind", encoding_version=2, fields=fields)


LAYOUT = BlindLayout.of(schema_of(USUAL_KINDS))


@dataclass
class Owner:
    rows: ClearRows
    encoder: EntryEncoder
    real: np.ndarray
    handles: np.ndarray

    @classmethod
    def of(cls, records, number=0, layout=LAYOUT, epoch=0, shared=SHARED):
        frame = pl.DataFrame(records, schema={field.name: pl.String for field in layout.fields})
        fields = {values.name: DictionaryColumn.of(values) for values in frame}
        rows = ClearRows.of(fields, layout, shared)
        encoder = EntryEncoder.of(fields, rows, shared, Keys.throwaway(100 + number), epoch)
        handles = np.random.default_rng(0).integers(256, size=(len(rows), 16), dtype=np.uint8)
        return cls(rows, encoder, seed_holders(rows, np.arange(len(rows))), handles)

    def entries(self, rows=None, serial=0):
        rows = np.arange(len(self.rows)) if rows is None else rows
        return self.encoder.entries(rows, self.real[:, rows], self.handles[rows], np.full(len(rows), serial))


def as_bytes(entries):
    """Rows by keys by the bytes of a whole entry."""
    return np.concatenate([entries.tags[..., None].view(np.uint8), entries.bodies], axis=2)


def compare_bodies(one, other):
    """What the unit makes of two bodies with one tag."""
    differences = iter((one ^ other).tolist())
    sizes = [FILTER_BYTES] * len(LAYOUT.fuzzy_fields) + [test.size for test in LAYOUT.tests]
    distances = np.array([sum(next(differences).bit_count() for _ in range(size)) for size in sizes])
    filters = len(LAYOUT.fuzzy_fields)
    return np.r_[FILTER_BITS - distances[:filters], distances[filters:] == 0]


def shared_bodies(one, other):
    _, mine, theirs = np.intersect1d(one.tags[0], other.tags[0], return_indices=True)
    return one.bodies[0, mine], other.bodies[0, theirs]


@pytest.fixture(scope="module")
def owners(people):
    extracts = [Extract.of(read_table(file), schema_of(USUAL_KINDS), ColumnMapping()) for file in people]
    return [Owner.of(extract.frame(), number) for number, extract in enumerate(extracts)]


words = st.text("abz01", min_size=1, max_size=6)
clean_values = {
    Kind.DATE_OF_BIRTH: st.tuples(*[st.sampled_from(["--", "01", "02", "12"])] * 3).map("".join),
    Kind.STREET: st.lists(words, min_size=1, max_size=3).map(" ".join),
}


@st.composite
def kinds_and_records(draw):
    kinds = {Kind.GIVEN_NAME, Kind.SURNAME} | draw(st.sets(st.sampled_from(Kind)))
    record = st.fixed_dictionaries({str(kind): clean_values.get(kind, words) | st.none() for kind in sorted(kinds)})
    return sorted(kinds), draw(st.lists(record, min_size=1, max_size=2))


def assert_equal_to_the_reference(records, layout, serial):
    owner = Owner.of(records, layout=layout)
    for row, (record, entries) in enumerate(zip(records, as_bytes(owner.entries(serial=serial)), strict=True)):
        filters = owner.rows.filters[row].tolist()
        handle = owner.handles[row].tobytes()
        expected = encode_row(record, filters, owner.real[:, row], handle, serial, layout, owner.encoder.keys)
        assert [entry.tobytes() for entry in entries] == expected


@settings(max_examples=15)
@given(kinds_and_records(), st.integers(0, 2**63 - 1))
def test_the_fast_encoder_equals_the_reference_on_any_schema(case, serial):
    kinds, records = case
    assert_equal_to_the_reference(records, BlindLayout.of(schema_of(kinds)), serial)


def test_the_fast_encoder_equals_the_reference_on_whole_records():
    assert_equal_to_the_reference([ANN, ANN | {"given_name": "bob", "date_of_birth": "771212"}], LAYOUT, serial=3)


def test_batches_do_not_change_a_row(owners, monkeypatch):
    whole = as_bytes(owners[0].entries())
    monkeypatch.setattr(entries_module, "_ROWS_PER_TASK", 50)
    monkeypatch.setattr(entries_module, "_ENTRIES_PER_PASS", 77)
    rows = np.random.default_rng(1).permutation(len(whole))[:170]
    assert np.array_equal(as_bytes(owners[0].entries(rows)), whole[rows])
    assert as_bytes(owners[0].entries(rows[:0])).shape == (0, len(LAYOUT.keys), LAYOUT.entry_bytes)


def test_the_real_tags_are_those_that_are_sent(owners):
    owner = owners[0]
    tags = owner.encoder.real_tags(np.arange(len(owner.rows)), owner.real)
    assert not tags[~owner.real].any()
    for row, sent in enumerate(owner.entries().tags):
        assert np.isin(sent, tags[:, row]).sum() == owner.real[:, row].sum()


def test_entries_with_equal_tags_give_the_vectors_of_a_trial_run(owners):
    holders = defaultdict(list)
    first_row = 0
    for owner in owners:
        entries = owner.entries()
        for (row, place), tag in np.ndenumerate(entries.tags):
            holders[tag].append((first_row + row, entries.bodies[row, place]))
        first_row += len(owner.rows)
    comparisons = defaultdict(list)
    for held in holders.values():
        for (left, left_body), (right, right_body) in combinations(held, 2):
            comparisons[left, right].append(compare_bodies(left_body, right_body))
    pairs = sorted(comparisons)
    vectors = np.array([[*np.min(comparisons[pair], axis=0), len(comparisons[pair])] for pair in pairs])
    vectors[:, : len(LAYOUT.fuzzy_fields)] *= vectors[:, LAYOUT.presence_columns]

    files = np.repeat(np.arange(len(owners)), [len(owner.rows) for owner in owners])
    trial = compare_across_files(ClearRows.joined([owner.rows for owner in owners]), np.arange(len(files)), files)
    assert pairs == list(zip(trial.pairs.left.tolist(), trial.pairs.right.tolist(), strict=True))
    assert np.array_equal(vectors[:, : len(LAYOUT.fuzzy_fields)], trial.vectors[:, : len(LAYOUT.fuzzy_fields)])
    # Two bytes agree by chance once in 65,536 times, and the trial run knows no chance.
    assert (vectors >= trial.vectors).all()
    assert np.count_nonzero(vectors != trial.vectors) <= 1 + 4 * vectors.size // 65_536


def test_one_owners_entries_look_like_random_bytes_even_where_values_repeat():
    family = [ANN | {"given_name": f"ann{number}", "date_of_birth": None, "city": None} for number in range(300)]
    entries = Owner.of(family + [ANN] * 50).entries()
    assert (np.diff(entries.tags.astype(object), axis=1) > 0).all()
    flat = as_bytes(entries).reshape(-1, LAYOUT.entry_bytes)
    for start in range(LAYOUT.entry_bytes - 7):
        assert len(np.unique(flat[:, start : start + 8].copy().view(np.uint64))) == len(flat)
    expected = len(flat) / 256
    for column in flat.T:
        chi_square = ((np.bincount(column, minlength=256) - expected) ** 2).sum() / expected
        assert abs(chi_square - 255) < 5 * np.sqrt(2 * 255)


def test_a_missing_value_agrees_with_nothing_and_hides_the_others_filter():
    without_city = Owner.of([ANN | {"city": None}], number=0).entries()
    city = next(field for field in LAYOUT.fields if field.kind is Kind.CITY)
    column = LAYOUT.filter_column(city)
    for other in (ANN, ANN | {"city": None}):
        bodies = shared_bodies(without_city, Owner.of([other], number=1).entries())
        comparisons = np.array(list(map(compare_bodies, *bodies)))
        assert not comparisons[:, LAYOUT.presence_columns[column]].any()
        assert abs(comparisons[:, column].mean() - FILTER_BITS / 2) < 4
        assert comparisons[:, column].std() > 2


def test_each_tag_shows_the_differing_bits_at_other_places():
    mine, theirs = shared_bodies(Owner.of([ANN]).entries(), Owner.of([ANN | {"given_name": "anne"}], 1).entries())
    differences = (mine ^ theirs)[:, :FILTER_BYTES].copy().view(np.uint64).ravel().tolist()
    assert len(set(differences)) == len(differences) > 5
    assert len({difference.bit_count() for difference in differences}) == 1


def test_terms_of_two_pieces_forget_their_order_and_nothing_else():
    column = next(place for place, test in enumerate(LAYOUT.tests) if {"month", "day"} == {p.rule for p in test.term})

    def agree(date, other_date):
        one = Owner.of([ANN | {"date_of_birth": date}]).entries()
        other = Owner.of([ANN | {"date_of_birth": other_date}], number=1).entries()
        mine, theirs = shared_bodies(one, other)
        return compare_bodies(mine[0], theirs[0])[len(LAYOUT.fuzzy_fields) + column]

    assert agree("800305", "800503")
    assert not agree("800505", "800606")


def test_epochs_projects_and_layouts_share_no_tag():
    tags = Owner.of([ANN]).entries().tags
    assert np.array_equal(Owner.of([ANN], number=1).entries().tags, tags)
    for change in (
        {"epoch": 1},
        {"shared": Keys.throwaway(2)},
        {"layout": BlindLayout.of(schema_of(USUAL_KINDS[::-1]))},
    ):
        assert not np.isin(Owner.of([ANN], **change).entries().tags, tags).any()


def test_fillers_repeat_for_no_other_owner_epoch_or_serial():
    twins = [ANN, ANN]
    assert not Owner.of(twins).real.any()
    uploads = [
        Owner.of(twins).entries(),
        Owner.of(twins).entries(serial=1),
        Owner.of(twins).entries(serial=1 << 32),
        Owner.of(twins, number=1).entries(),
        Owner.of(twins, epoch=1).entries(),
    ]
    tags = np.concatenate([upload.tags for upload in uploads])
    assert len(np.unique(tags)) == tags.size


def test_a_dummy_is_what_a_row_without_real_keys_would_be(owners):
    owner = owners[0]
    real = owner.real[:, :3].copy()
    real[:, 1] = False
    arguments = real, owner.handles[:3], np.zeros(3, int)
    with_dummy = as_bytes(owner.encoder.entries(np.array([0, DUMMY, 2]), *arguments))
    assert np.array_equal(with_dummy, as_bytes(owner.encoder.entries(np.arange(3), *arguments)))
    alone = Owner.of([]).encoder.entries(np.array([DUMMY]), real[:, 1:2], owner.handles[1:2], np.zeros(1, int))
    assert np.array_equal(as_bytes(alone)[0], with_dummy[1])


@pytest.mark.parametrize("row", [0, DUMMY])
def test_a_real_seed_is_refused_without_a_whole_value(row):
    owner = Owner.of([ANN | {"surname": None}])
    with pytest.raises(ValueError, match="real seed"):
        owner.encoder.entries(np.array([row]), np.ones_like(owner.real), owner.handles, np.zeros(1, int))


def shuffle_randomly(bloom_filter, times):
    draws = np.random.default_rng(1).integers(2**64, size=(SHUFFLE_BLOCKS, 2 * times), dtype=np.uint64)
    filters = np.full(times, bloom_filter, np.uint64)
    shuffle_bits(filters, draws)
    assert filters[0] == shuffled(bloom_filter, draws[:, :2].tobytes())
    return filters


def assert_uniform(counts):
    freedom = len(counts) - 1
    chi_square = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    assert abs(chi_square - freedom) < 5 * np.sqrt(2 * freedom)


def test_the_shuffle_sends_each_bit_anywhere_alike():
    for place in range(FILTER_BITS):
        _, counts = np.unique(shuffle_randomly(1 << place, 50_000), return_counts=True)
        assert len(counts) == FILTER_BITS
        assert_uniform(counts)


@pytest.mark.parametrize("places", [(63, 62), (0, 1), (0, 63), (31, 32)])
def test_the_shuffle_keeps_no_two_bits_together(places):
    _, counts = np.unique(shuffle_randomly(sum(1 << place for place in places), 400_000), return_counts=True)
    assert len(counts) == FILTER_BITS * (FILTER_BITS - 1) // 2
    assert_uniform(counts)
