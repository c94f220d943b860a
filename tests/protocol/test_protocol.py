"""The seven steps, through the commands."""

import json

import polars as pl
import pytest

from pprl.agreement.quality import rounded_count
from pprl.evaluation.metrics import evaluate_links
from pprl.records.cleaning import lookups
from tests.support.parties import Project, QuickUnit, clusters, read


def test_owners_get_good_links_in_the_order_of_their_files(finished, people):
    links = finished.links()
    truth = read(people[0].with_name("truth.csv")).filter(pl.col("source") != "c")
    assert links.filter(source="a")["id"].equals(read(people[0])["id"])
    assert evaluate_links(links, truth)["f1"] > 0.97


def test_the_researchers_tables_join_as_the_owners_links_do(finished, people):
    study = finished.study()
    links = finished.links()
    a, b = (read(path).join(links, on="id") for path in people[:2])
    expected = a.join(b, on="link_id").select("diagnosis", "diagnosis_right")
    joined = study["a"].join(study["b"], on="study_id", validate="1:1")
    assert sorted(joined.select(expected.columns).rows()) == sorted(expected.rows())
    assert study["a"].columns == ["study_id", "link_probability", "diagnosis"]
    assert study["a"]["study_id"].is_sorted()
    assert study["a"]["link_probability"].cast(float).is_between(0.5, 1).all()
    note = (finished.folder / "researcher/study/quality.txt").read_text()
    assert f"Links: {rounded_count(expected.height)}\n" in note


def test_every_command_says_what_comes_next(finished):
    assert "Nobody is awaited" in finished.run("a", "status").out
    assert finished.said["a"].count("Next:") >= 4
    assert "600 records, released" in finished.unit.run("status", finished.name).out


def test_waiting_names_who_is_awaited(project, few_people):
    assert "Waiting for a, b to run `pprl-owner submit`" in project.run("researcher", "status").out
    project.submit(few_people[:1])
    assert "Waiting for b to" in project.run("a", "fetch", status=3).err
    assert "Waiting for b to" in project.unit.run("report", project.name, status=3).err


def test_join_shows_the_project_and_needs_the_fingerprint(unit, tmp_path):
    project = Project(unit, tmp_path, join=False, owners_learn="matches")
    shown = project.run("a", "join", project.invitation("a")).out
    assert all(
        text in shown for text in (project.fingerprint, "To researcher, b releases diagnosis", "WHICH OF THEM MATCHED")
    )
    wrong = project.run("a", "join", project.invitation("a"), "0" * 64, status=2).err
    assert "not this invitation's fingerprint" in wrong
    assert "for another party" in project.run("a", "join", project.invitation("b"), project.fingerprint, status=2).err
    assert "No project was joined" in project.run("a", "status", status=2).err
    project.run("a", "join", project.invitation("a"), project.fingerprint.upper().replace("-", " "))


def test_a_unit_that_swaps_a_card_or_the_policy_is_noticed(unit, tmp_path):
    project, stranger = (Project(unit, tmp_path / name, join=False) for name in ("one", "two"))
    assert "own card" in project.run("a", "join", stranger.invitation("a"), stranger.fingerprint, status=2).err
    invitation = json.loads(project.invitation("a").read_text())
    invitation["manifest_text"] = invitation["manifest_text"].replace('"linked"', '"all"')
    project.invitation("a").write_text(json.dumps(invitation))
    assert "fingerprint" in project.run("a", "join", project.invitation("a"), project.fingerprint, status=2).err


def test_all_owners_get_the_first_secret(project):
    keys, sealed_secret = project.keys("b")
    assert sealed_secret.dealer == "b"
    assert project.keys("a") == project.keys("b") == (keys, sealed_secret)


@pytest.mark.parametrize("change", ["table", "rule"])
def test_an_owner_that_cleans_differently_stops_before_uploading(project, few_people, monkeypatch, change):
    project.submit(few_people[:1])
    if change == "table":
        monkeypatch.setitem(lookups.STREET_WORDS, "wharf", "whf")
    else:
        monkeypatch.setattr(
            "pprl.records.cleaning.cleaning.anyascii", lambda text: text.encode("ascii", "ignore").decode()
        )
    assert "encodes differently" in project.run("b", "submit", few_people[1], status=2).err
    assert [submission.owner for submission in project.stored().submissions] == ["a"]


@pytest.mark.parametrize("admit", ["linked", "linked-to-all", "cohort", "all"])
def test_the_researcher_gets_exactly_the_records_that_the_policy_includes(unit, tmp_path, people, admit):
    files = [tmp_path / path.name for path in people]
    # The payload is the ID's number plus 7, which tells the rows apart and is no copy of the ID to the guard.
    for path, copy, rows in zip(people, files, (600, 400, 200), strict=True):
        read(path).head(rows).with_columns(diagnosis=pl.col("id").str.slice(1).cast(int) + 7).write_csv(copy)
    project = Project(unit, tmp_path, "abc", admit=admit, **({"cohort": "c"} if admit == "cohort" else {}))
    study = project.complete(files)
    holders = pl.len().over("link_id")
    included = {
        "linked": holders > 1,
        "linked-to-all": holders == 3,
        "cohort": (pl.col("source") == "c").any().over("link_id"),
        "all": holders > 0,
    }
    expected = project.links().filter(included[admit])
    received = pl.concat(
        table.select(
            source=pl.lit(name), id=pl.format(name + "{}", pl.col("diagnosis").cast(int) - 7), link_id="study_id"
        )
        for name, table in study.items()
    )
    assert clusters(received) == clusters(expected)
    assert expected.height > 100


def test_a_run_waits_to_be_published_and_the_policy_can_show_owners_their_matches(unit, tmp_path, few_people):
    project = Project(unit, tmp_path, publish="after-review", owners_learn="matches")
    project.submit(few_people)
    project.release(few_people)
    project.summary()
    assert "operator to read the report" in project.run("a", "fetch", status=3).err
    assert "operator to read the report" in project.run("researcher", "fetch", status=3).err
    assert "pprl-unit publish" in unit.run("report", project.name, "--out", tmp_path / "report.html").out
    assert "Overlap between owners" in (tmp_path / "report.html").read_text()
    assert "given name, surname, date of birth" in (tmp_path / "report.html").read_text()
    assert "present run" in unit.run("publish", project.name, "--run", 0, status=2).err
    unit.run("publish", project.name)
    links = project.links().with_columns(shared=pl.len().over("link_id") == 2)
    assert (links["matched"] == "true").equals(links["shared"])
    assert links["dice"].is_not_null().equals(links["shared"])


def test_owners_may_learn_nothing(unit, tmp_path):
    project = Project(unit, tmp_path, owners_learn="nothing")
    assert "owners get no link IDs" in project.run("a", "fetch", status=2).err


def test_after_a_restart_and_an_update_link_ids_are_fresh_and_study_ids_stay(tmp_path, people):
    with QuickUnit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path)
        study = project.complete(people)
        links = project.links()
    assert f"Cannot reach the linkage unit at {unit.address}" in project.run("a", "status", status=3).err
    with unit:
        assert project.links().equals(links)
        read(people[1]).head(590).write_csv(tmp_path / "b.csv")
        project.run("b", "submit", tmp_path / "b.csv")
        assert not set(project.links()["link_id"]) & set(links["link_id"])
        assert "Nobody is awaited" in project.run("researcher", "status").out  # the update only removed people
        assert "10 row(s) were left out" in project.run("b", "release", people[1]).out
        before, after = (set(tables["a"].select("study_id", "diagnosis").rows()) for tables in (study, project.study()))
        assert len(before & after) >= len(before) - 15


def test_payload_arrives_exactly_and_may_travel_by_hand(unit, tmp_path, few_people):
    texts = ['say "hi", twice', "two\nlines\r\n", "=1+1", "007", None, "é李" * 3000, " ", "-5", "\x01,"]
    rows = pl.DataFrame({"ID": ["a0"] * 3 + [f"a{k}" for k in range(1, 7)], "Diagnosis": texts})
    rows.write_csv(tmp_path / "events.csv")
    project = Project(unit, tmp_path, admit="all", terms={"b": {"payload": []}})
    project.submit(few_people)
    project.run("a", "release", tmp_path / "events.csv", "--by-hand", tmp_path / "a.sealed")
    project.run("b", "release", few_people[1])
    assert "--sealed" in project.run("researcher", "fetch", "--wait", status=2).err
    study = project.study("--sealed", tmp_path / "a.sealed", "--verbatim")
    assert sorted(study["a"]["diagnosis"], key=str) == sorted(texts, key=str)
    assert study["a"]["study_id"].n_unique() == 7
    assert study["b"].shape == (100, 2)
    assert {"'=1+1", "-5"} < set(project.study("--sealed", tmp_path / "a.sealed")["a"]["diagnosis"])
    (tmp_path / "a.sealed").write_bytes((tmp_path / "a.sealed").read_bytes()[:-1])
    assert "damaged" in project.run("researcher", "fetch", "--sealed", tmp_path / "a.sealed", status=2).err
