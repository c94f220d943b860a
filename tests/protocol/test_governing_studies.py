"""Receipts, retraction, end dates and withdrawal where one linkage serves two studies."""

import json
import shutil
from datetime import date

import pytest
import tomli_w

from pprl.synthetic.generate import SynthConfig, write_case
from tests.protocol.test_accountability import on
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import FEW_FIELDS, Project

FIRST = {"payload": {owner: ["diagnosis"] for owner in "abc"}}
HEART = {"purpose": "Hearts", "ethics": "HREC 7", "ends": date(2080, 1, 31), "payload": {"a": ["days_in_care"]}}
AFTER_HEART = date(2080, 2, 1)


def propose(project, *options, heart=HEART, status=0):
    policy = project.folder / "studies.toml"
    policy.write_text(tomli_w.dumps({"studies": {"researcher": FIRST, "heart": heart}}))
    return project.operate("amend", "--policy", policy, *options, "--get", "fingerprint", status=status)


def sign(project, proposal):
    for owner in project.owners:
        project.run(owner, "amend", proposal.out.strip())


def fetch(project, study, status=0):
    return project.run(study, "fetch", "--out", project.folder / study / "tables", status=status)


def receipts(project, event, owner="a"):
    listed = json.loads(project.run(owner, "receipts", "--get", "receipts").out)
    return [receipt["details"] for receipt in listed if receipt["event"] == event]


def held_keys(project):
    return len(list(project.unit.folder.glob("projects/*/a/*.keys")))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("governed")
    first, second = write_case(folder, SynthConfig(rows=40, noise=0))
    with idle_unit(folder / "unit") as unit:
        project = Project(unit, folder, "abc", FEW_FIELDS)
        project.files = [first, second, shutil.copy(second, folder / "third.csv")]
        project.researchers = {"researcher", "heart"}
        project.submit(project.files)
        project.run("heart", "init", "heart")
        sign(project, propose(project, "--add", folder / "heart" / "heart.card.json"))
        project.operate("invite", "--out", folder / "invitations")
        project.run("heart", "join", project.invitation("heart"), project.fingerprint)
        link(project)
        project.release(project.files)
        yield project


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path) as project:
        yield project


def test_receipts_and_the_agreement_name_each_study(project):
    fetch(project, "heart")
    fetch(project, "researcher")
    assert receipts(project, "fetched") == ["by the study heart, in run 1", "by the study researcher, in run 1"]
    assert receipts(project, "fetched", "b") == ["by the study researcher, in run 1"]
    page = project.folder / "agreement.html"
    project.run("b", "agreement", "--out", page)
    for term in ("Study researcher", "of the study heart: Hearts", "HREC 7", "2080-01-31", "a releases days_in_care"):
        assert term in page.read_text()


def test_a_retraction_erases_one_release_and_no_older_parcel_undoes_it(project):
    older, retraction = project.folder / "older.parcel", project.folder / "retraction.parcel"
    assert "researcher, heart" in project.run("a", "retract", status=2).err
    assert "release to: researcher." in project.run("b", "retract", "heart", status=2).err
    assert "has erased" in project.run("a", "retract", "Heart").out
    assert "holds no release" in project.run("a", "retract", "heart").out
    assert "Waiting for a" in fetch(project, "heart", status=3).err
    fetch(project, "researcher")

    project.run("a", "release", project.files[0], "--study", "heart")
    project.operate("export", "a", "--out", project.folder / "news.parcel")
    project.run("a", "receive", project.folder / "news.parcel", "--out", project.folder / "links.csv")
    project.run("a", "release", project.files[0], "--offline", older)
    project.run("a", "retract", "heart", "--offline", retraction)
    project.unit.run("import", retraction)
    assert "older than" in project.unit.run("import", older, status=2).err
    assert held_keys(project) == 1
    assert receipts(project, "erased") == ["its release to heart, which it retracted"] * 2
    project.run("a", "release", project.files[0], "--study", "heart")


def test_a_study_ends_alone_and_an_amendment_can_open_it_again(project):
    mistyped = propose(project, heart=HEART | {"ends": date(2020, 1, 1)}, status=2)
    assert "study heart, 2020-01-01, has passed" in mistyped.err
    with on(HEART["ends"]):
        fetch(project, "heart")
    with on(AFTER_HEART):
        assert "heart ended on 2080-01-31" in fetch(project, "heart", status=2).err
        assert held_keys(project) == 1
        assert receipts(project, "erased")[-1] == "its release to heart, whose last day has passed"
        assert "Nobody is awaited" in project.run("a", "status").out
        assert "heart, which ended on" in project.run("a", "release", project.files[0]).out
        assert "ended on" in project.run("a", "release", project.files[0], "--study", "heart", status=2).err
        fetch(project, "researcher")
        project.operate("amend", "--new-secret")  # the past date does not stand in the way of other amendments
        sign(project, propose(project, heart=HEART | {"ends": date(2081, 1, 1)}))
        project.run("a", "release", project.files[0])
        fetch(project, "heart")


def test_every_researcher_hears_of_a_withdrawal_and_ending_a_study_gives_a_receipt(project):
    project.run("c", "withdraw", "--yes")
    project.owners.remove("c")
    link(project)
    for study in project.researchers:
        told = fetch(project, study)
        assert "c has withdrawn" in told.out + told.err
    sign(project, project.operate("amend", "--get", "fingerprint"))  # it records the withdrawal, with a new secret
    project.submit(project.files)
    link(project)
    project.run("a", "release", project.files[0])
    sign(project, project.operate("amend", "--end", "heart", "--get", "fingerprint"))
    assert receipts(project, "erased")[-1] == "its release to heart, after an amendment"
    assert held_keys(project) == 1
