"""Whole projects under the blind profile, through the commands."""

import re

import numpy as np
import polars as pl
import pytest

from linkage_unit.runs import review
from linkage_unit.runs.cuts import load_linkage
from linkage_unit.runs.results import Results
from owner_agent import ledger
from pprl.core.options import Profile
from pprl.evaluation.metrics import evaluate_links
from pprl.linkage.clustering.other_cuts import recut
from pprl.linkage.updates import drift
from pprl.schemes.blind.unit import linking
from pprl.schemes.blind.wire import unpack_sample
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, read, run, save

DECLARED = {"duplicates": True}
MOST_ROWS_PER_CHANGE = 3
"""A person who comes, goes or changes also changes the rows of those who share a match-key with that person."""


@pytest.fixture(autouse=True)
def same_links_in_every_run():
    with fixed_keys():
        yield


@pytest.fixture
def project(unit, tmp_path):
    return Project(unit, tmp_path, profile=Profile.BLIND)


def f1(links, truth):
    return evaluate_links(links, truth.filter(pl.col("source").is_in(links["source"].unique().implode())))["f1"]


def truth_of(people):
    return read(people[0].with_name("truth.csv"))


def linked_ids(links, owner="a"):
    return set(links.filter(pl.col("source").n_unique().over("link_id") > 1, source=owner)["id"])


def test_three_owners_link_as_well_as_a_trial_and_the_researcher_joins_them(unit, tmp_path, people):
    project = Project(unit, tmp_path, owners="abc", profile=Profile.BLIND)
    study = project.complete(people)
    links = project.links()
    run("pprl", "link", *people, "--schema", tmp_path / "schema.toml", "--seed", 1, "--out", tmp_path / "trial.csv")
    assert f1(links, truth_of(people)) > max(0.97, f1(read(tmp_path / "trial.csv"), truth_of(people)) - 0.005)
    assert links.filter(source="a")["id"].equals(read(people[0])["id"])

    a, b = (read(path).join(links, on="id") for path in people[:2])
    expected = a.join(b, on="link_id").select("diagnosis", "diagnosis_right")
    joined = study["a"].join(study["b"], on="study_id", validate="1:1")
    assert sorted(joined.select(expected.columns).rows()) == sorted(expected.rows())


def test_no_cluster_holds_two_records_of_an_owner_without_duplicates(unit, tmp_path):
    tables, _ = generate(SynthConfig(rows=400, owners=3, duplicates=0.15, noise=2))
    project = Project(unit, tmp_path, owners="abc", profile=Profile.BLIND, owners_learn="matches")
    project.submit(save(tmp_path, tables))
    links = project.links()
    assert len(linked_ids(links)) > 120
    assert not links.select("source", "link_id").is_duplicated().any()
    assert set(links.filter(source="a", matched="true")["id"]) == linked_ids(links)


@pytest.mark.parametrize("owners", ["a", "ab"])
def test_declared_duplicates_share_a_link_id_and_a_study_id(unit, tmp_path, owners):
    tables, truth = generate(SynthConfig(rows=600, owners=len(owners), duplicates=0.3))
    terms = dict.fromkeys(owners, DECLARED)
    project = Project(unit, tmp_path, owners=owners, profile=Profile.BLIND, terms=terms, admit="all")
    study = project.complete(save(tmp_path, tables))
    links = project.links()
    assert f1(links, truth) > 0.95
    assert project.stored().submission("a").records < 450
    assert study["a"].height == 600
    assert study["a"]["study_id"].n_unique() == links.filter(source="a")["link_id"].n_unique()


def test_rows_with_one_id_are_one_person(project, unit, tmp_path, people):
    table = read(people[0])
    other_name = "Mac" + pl.col("surname").fill_null("Leod").str.reverse()
    former = table.head(200).with_columns(surname=other_name, diagnosis=pl.lit("earlier"))
    (path,) = save(tmp_path, {"a": pl.concat([former, table])})
    assert "Likely duplicates: 0." in project.run("a", "check", path, "--repeated-ids").out
    assert "600 records, in 800 rows" in project.run("a", "submit", path, "--repeated-ids").out
    project.run("b", "submit", people[1])
    project.release([path, people[1]])
    links = project.links()
    assert links.filter(source="a")["id"].equals(table["id"])
    assert f1(links, truth_of(people)) > 0.97
    study = project.study()["a"]
    assert study.height - study["study_id"].n_unique() == len(linked_ids(links) & set(former["id"]))


def test_the_check_and_submit_warn_of_records_with_no_real_key(project, tmp_path, people):
    said = project.run("a", "check", people[0]).out
    assert "no real match-key, which no other file can link to: 0 (0.0%).\n" in said
    assert "full" not in said
    table = read(people[0])
    sparse = table.tail(60).select("id", "sex")
    (path,) = save(tmp_path, {"a": pl.concat([table.head(540), sparse], how="diagonal")})
    assert "60 (10.0%). Warning" in project.run("a", "check", path, "--report", tmp_path / "check.html").out
    assert "60 (10.0%). Warning" in (tmp_path / "check.html").read_text()
    assert "60 (10.0%). Warning" in project.run("a", "submit", path).out


def test_updates_and_opt_outs_keep_the_other_links_and_a_new_epoch_does_too(project, tmp_path, people):
    table = read(people[0])
    project.submit(save(tmp_path, {"a": table.head(580)}))
    project.run("b", "submit", people[1])
    leaver, mover, *_ = sorted(linked_ids(project.links()))
    (tmp_path / "opt-out.txt").write_text(leaver)
    moved = pl.when(id=mover).then(pl.lit("1 Other Road")).otherwise("street")
    (path,) = save(tmp_path, {"a": table.with_columns(street=moved)})
    said = project.run("a", "submit", path, "--opt-out", tmp_path / "opt-out.txt").out
    sent = int(re.search(r"Sent (\d+) row\(s\), and removed 1 record", said)[1])
    assert 21 <= sent <= 21 * MOST_ROWS_PER_CHANGE
    assert "Sent 0 row(s), and removed 0 record(s)" in project.run("a", "submit", path).out
    links = project.links()
    assert leaver not in links["id"]
    assert mover in linked_ids(links)
    truth = truth_of(people).filter(pl.col("id") != leaver)
    assert f1(links, truth) > 0.97
    project.release([path, people[1]])
    study_ids = set(project.study()["a"]["study_id"])

    project.operate("epoch")
    assert "Waiting for a, b" in project.run("a", "status").out
    assert len(study_ids & set(project.complete([path, people[1]])["a"]["study_id"])) > 0.98 * len(study_ids)
    assert f1(project.links(), truth) > 0.97


def test_dummies_stay_steady_and_have_as_many_rows_as_real_persons(project, tmp_path, people):
    table = read(people[0])
    second_rows = table.head(80).with_columns(street=pl.lit("1 Other Road"))

    def dummies_after(extract, *options):
        """The rows that the unit holds under each dummy's handle."""
        project.run("a", "submit", *save(tmp_path, {"a": extract}), "--repeated-ids", *options)
        member = project.member("a")
        real = set(ledger.handles_of(ledger.load(member, ledger.latest_digest(member)).drop_nulls("id")).tolist())
        dummies = {}
        for handle, row in project.rows_at_unit():
            if handle not in real:
                dummies.setdefault(handle, []).append(row)
        return dummies

    first = dummies_after(pl.concat([table.head(200), second_rows]), "--pad-to", 600)
    assert len(first) == 400
    assert np.mean([len(rows) for rows in first.values()]) == pytest.approx(1.4, abs=0.1)
    sample = unpack_sample(BlindLayout.of(project.stored().manifest.encoding), project.submission().sample())
    assert len(sample.vectors) in (2, 9, 37, 150, 600)

    # A dummy's number of rows follows the real persons' share of second rows, so a few lose theirs. None gets others.
    later = dummies_after(pl.concat([table.head(210), second_rows]))
    assert len(later) == 390
    assert all(set(rows) <= set(first[handle]) for handle, rows in later.items())
    assert sum(rows == first[handle] for handle, rows in later.items()) >= 365
    project.operate("epoch")
    assert dummies_after(table.head(210)).keys() == later.keys()


def test_a_decision_and_the_fields_of_the_review_queue_last_through_an_update(unit, tmp_path):
    tables = generate(SynthConfig(rows=1000, noise=4))[0]
    project = Project(unit, tmp_path, profile=Profile.BLIND, publish="after-review")
    project.submit(save(tmp_path, tables))
    project.summary()
    project.operate("rerun", "--cut", 0.95)  # which leaves pairs to review

    def published_links():
        project.summary()
        project.operate("publish")
        return linked_ids(project.links())

    before = published_links()
    pair = re.search(r"^(a:\w{12}) (b:\w{12}) probability", project.operate("review").out, re.MULTILINE).groups()
    project.operate("force", *pair)
    project.operate("rerun")
    (forced,) = published_links() - before
    moved = pl.when(id=forced).then(pl.lit("1 Other Road")).otherwise("street")
    project.submit(save(tmp_path, {"a": tables["a"].with_columns(street=moved)}))
    assert forced in published_links()
    assert project.summary().changed_records < 10
    possible_matches = review.queue(unit.store, project.name)[1]
    assert possible_matches
    assert all(pair.fields for pair in possible_matches)


def test_a_large_projects_update_keeps_its_model_and_joins_only_what_changed(project, tmp_path, people, monkeypatch):
    monkeypatch.setattr(drift, "MOST_RELEARNED", 0)
    monkeypatch.setattr(linking, "had_enough_data", lambda _: True)
    table = read(people[0])
    project.submit([*save(tmp_path, {"a": table[:596]}), people[1]])
    project.summary()
    project.submit(save(tmp_path, {"a": table[2:]}))
    update = project.summary()
    # The update has kept every merge, so a cut that undoes none gives its links.
    clustering = load_linkage(Results(project.unit.store.results(project.stored().present_run))).clustering
    assert len(clustering.merges.pairs) == update.links
    assert (recut(clustering, 0, 0.1).clusters == clustering.clusters).all()
    project.operate("rerun", "--full")
    full = project.summary()
    assert (update.kept_cut, full.changed_records) == (True, None)
    assert 6 <= update.changed_records <= 6 * MOST_ROWS_PER_CHANGE
    assert update.pairs_compared < full.pairs_compared / 20
    assert abs(update.links - full.links) <= 2
    assert "not visible" in project.unit.store.report(project.stored().present_run).read_text()


def test_many_owners_link_and_no_cluster_holds_one_of_them_twice(unit, tmp_path, people):
    table = read(people[0]).drop_nulls().unique("surname", maintain_order=True)
    tables = {f"o{number}": table[number : number + 8] for number in range(9)}
    project = Project(unit, tmp_path, owners=list(tables), schema=FEW_FIELDS, profile=Profile.BLIND)
    project.submit(save(tmp_path, tables))
    links = project.links()
    assert links["link_id"].n_unique() == links.n_unique(["link_id", "id"]) == 16
