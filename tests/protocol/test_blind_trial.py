"""A trial run compares in the clear. It must get the very vectors that the unit gets from what owners send."""

import polars as pl
import pytest

from owner_agent import ledger
from pprl.core.options import Profile
from pprl.linkage.pairs import NO_PAIRS
from pprl.linkage.resources import Resources
from pprl.linkage.settings import Settings
from pprl.records.extract import Extract
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.blind.wire import unpack_sample
from pprl.schemes.match_keys import trial
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.compare import compare_across_files
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.unit.join import Join
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.idle_unit import idle_unit
from tests.support.parties import Project, fixed_keys, save


@pytest.fixture
def unit(tmp_path):
    with idle_unit(tmp_path / "unit") as idle, fixed_keys():
        yield idle


def handles_of_ids(member):
    rows = ledger.load(member, ledger.latest_digest(member))
    return dict(zip(rows["id"], ledger.handles_of(rows).tolist(), strict=True))


def by_handles(table, handles):
    pairs = zip(table.pairs.left, table.pairs.right, table.vectors, strict=True)
    return {(handles[left], handles[right]): vector.tobytes() for left, right, vector in pairs}


@pytest.mark.parametrize("duplicates", [False, True])
def test_the_unit_gets_the_vectors_and_the_samples_of_a_trial(unit, tmp_path, duplicates):
    tables, _ = generate(SynthConfig(rows=300, duplicates=0.2, noise=2))
    project = Project(
        unit, tmp_path, profile=Profile.BLIND, terms={name: {"duplicates": duplicates} for name in tables}
    )
    schema = project.stored().manifest.encoding
    layout = BlindLayout.of(schema)
    stored = []
    owners = []
    handles_in_trial = []
    for name, table in tables.items():
        former = table.head(60).with_columns(pl.col("surname").reverse())
        shuffled = pl.concat([table, former, table.tail(5)]).sample(fraction=1, shuffle=True, seed=1)
        (path,) = save(tmp_path, {name: shuffled})
        project.run(name, "submit", path, "--repeated-ids", "--despite-check")
        stored.append(project.submission(name))

        extract = Extract.of(read_table(path), schema, ColumnMapping(repeated_ids=True))
        file = FileRows.of(extract.fields, extract.persons(), layout, project.keys()[0])
        owner = trial._examine(name, file, Settings(), Resources(), NO_PAIRS, duplicates=duplicates)
        owners.append(owner)
        sent_under = handles_of_ids(project.member(name))
        handles = sorted(set(zip(owner.handles, map(sent_under.get, file.ids.sort()), strict=True)))
        assert len(handles) == owner.handle_count == stored[-1].person_count
        handles_in_trial += [handle for _, handle in handles]
        sample = unpack_sample(layout, stored[-1].sample())
        assert sample.rate == owner.own_pairs.sample(file.keys).rate > 0
        assert sorted(sample.vectors.tolist()) == sorted(owner.own_pairs.sample(file.keys).vectors.tolist())

    at_unit = by_handles(
        Join(stored, layout).compare(), [handle for one in stored for handle in one.handles().tolist()]
    )
    assert len(at_unit) > 100
    assert at_unit == by_handles(compare_across_files(*trial.PooledRows.of(owners)), handles_in_trial)
