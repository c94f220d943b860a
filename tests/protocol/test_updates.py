"""An owner submits a new extract, and only what changed is sent."""

import re

import polars as pl
import pytest

from pprl.core.options import Profile
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import SCHEMA, Project, clusters, fixed_keys, save, snapshot
from tests.support.profiles import LIKE_STANDARD, every_profile


def filters_of(project, owner):
    return {row for _, row in project.rows_at_unit(owner)}


def linked(project):
    return {group for group in clusters(project.links()) if len(group) > 1}


@pytest.mark.parametrize(("profile", "duplicates"), [("standard", 0), ("fields", 0.1)])
def test_an_update_of_filters_sends_little_and_gets_a_full_run(unit, tmp_path, profile, duplicates):
    tables, step = generate(SynthConfig(rows=600, duplicates=duplicates))[0], 10
    terms = {owner: {"duplicates": bool(duplicates)} for owner in "ab"}
    project = Project(unit, tmp_path, schema=SCHEMA.under(Profile(profile)), terms=terms)
    project.submit(save(tmp_path, {"a": tables["a"][:-step], "b": tables["b"]}))
    before = linked(project)
    filters = filters_of(project, "a")

    street = pl.when(pl.int_range(pl.len()) < step).then(pl.lit("7 Other Way")).otherwise("street")
    said = project.run("a", "submit", *save(tmp_path, {"a": tables["a"][step:].with_columns(street=street)})).out
    sent = int(re.search(rf"Sent (\d+) row\(s\), and removed {step} record", said)[1])
    # A record's trail also changes when its duplicate comes or goes.
    assert 2 * step <= sent <= (3 if duplicates else 2) * step
    second, updated = project.summary(), linked(project)
    assert second.changed_records is None
    assert second.links == sum(len(group) * (len(group) - 1) // 2 for group in updated)
    assert len(updated - before) > step / 4
    stored = b"".join(snapshot(unit.store.project_folder(project.stored().fingerprint)).values())
    gone = filters - filters_of(project, "a") - filters_of(project, "b")
    assert len(gone) > step / 2
    assert not any(bits in stored for bits in gone)

    project.operate("rerun", "--full")
    assert project.summary().threshold == second.threshold
    assert updated == linked(project)


def test_a_run_after_an_update_searches_the_projects_own_lsh_tables(unit, tmp_path, monkeypatch):
    """Blocking is made to pay on small files, so that they take the path of every large project."""
    for module in ("generator", "pilot"):
        monkeypatch.setattr(f"pprl.schemes.filters.unit.methods.{module}.ALWAYS_EXHAUSTIVE", 0)
    monkeypatch.setattr("pprl.schemes.filters.unit.methods.kernel_search._FEWEST_SAMPLED_RECORDS", 1000)
    monkeypatch.setattr("pprl.schemes.filters.unit.methods.kernel_search._SAMPLED_PAIRS", 0)
    tables = generate(SynthConfig(rows=8000))[0]
    project = Project(unit, tmp_path, schema=SCHEMA)
    with fixed_keys():
        project.submit(save(tmp_path, {"a": tables["a"][:-100], "b": tables["b"]}))
        first, before = project.summary(), linked(project)
        project.submit(save(tmp_path, {"a": tables["a"][50:]}))
    second, updated = project.summary(), linked(project)
    assert first.relations[0].blocking == second.relations[0].blocking == "hamming-lsh"
    assert first.relations[0].tables == second.relations[0].tables
    assert len(updated - before) > 35
    assert len(before - updated) > 15


@every_profile(but=LIKE_STANDARD)
def test_repeating_a_submission_changes_nothing(project, few_people):
    project.submit(few_people)
    links = project.links()
    project.submit(few_people)
    assert len(project.stored().runs) == 1
    assert project.links().equals(links)
