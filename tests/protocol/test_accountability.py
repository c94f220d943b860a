"""What a custodian is given: an agreement, an end date, receipts, and a folder that it can protect and erase."""

import json
from datetime import date
from unittest.mock import patch

import pytest

from owner_agent import ledger
from pprl.core.errors import DamagedError
from pprl.schemes.audit.findings import Audit, Knowledge
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import Project
from tests.support.profiles import LIKE_STANDARD, every_profile

pytestmark = every_profile(but=LIKE_STANDARD)
MANDATE = {"purpose": "Survival <b>after</b>\n a stroke", "ethics": "HREC 12/3", "ends": date(2090, 6, 30)}


def on(day):
    return patch("pprl.agreement.governance.mandate.today", lambda: day)


@pytest.fixture(scope="module")
def original(tmp_path_factory, profile):
    folder = tmp_path_factory.mktemp("accountable")
    with idle_unit(folder / "unit") as unit:
        project = Project(unit, folder, profile=profile, **MANDATE)
        project.files = write_case(folder, SynthConfig(rows=40, noise=0))
        project.submit(project.files)
        link(project)
        project.release(project.files)
        project.study()
        yield project


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path / "copy") as project:
        yield project


def receipts(project, *file):
    return json.loads(project.run("a", "receipts", *file, "--get", "receipts").out)


def test_the_agreement_has_the_terms_the_audit_and_the_overrides(project, tmp_path, profile):
    page = tmp_path / "agreement.html"
    assert "no privacy audit" in project.run("a", "agreement", project.invitation("a"), "--out", page).err
    override = {"time": "2026-01-02T03:04:05+00:00", "file": "x.csv", "findings": {"note": "names"}, "reason": "Drugs"}
    (project.member("a").folder / "overrides.jsonl").write_text(json.dumps(override) + "\n")
    audit = Audit(
        reidentified={"graph_colours": 0.125},
        with_secret=1,
        random_guess=0.01,
        records=40,
        adversary=Knowledge(sample=40, overlap=0.5, errors=0.1),
        profile=profile,
        encoding=f"the {profile} profile",
        epsilon=None,
        seconds={},
    )
    audit.save(tmp_path / "audit.json")
    project.run("a", "agreement", "--out", page, "--audit", tmp_path / "audit.json")
    for expected in (project.fingerprint, "after&lt;/b&gt; a stroke", "HREC 12/3", "2090-06-30", "12.5%", "Drugs"):
        assert expected in page.read_text()

    audit.model_copy(update={"encoding": "the fields profile"}).save(tmp_path / "audit.json")
    refusal = project.run("a", "agreement", "--out", page, "--audit", tmp_path / "audit.json", status=2)
    assert f"this project has the {profile} profile" in refusal.err


def test_receipts_are_the_owners_own_and_cannot_be_altered(project, tmp_path):
    events = [(receipt["event"], receipt["details"]) for receipt in receipts(project)]
    assert [event for event, _ in events] == ["submitted", "linked", "released", "fetched"]
    assert events[-1] == ("fetched", "by the study researcher, in run 1")
    file = tmp_path / "receipts.jsonl"
    project.operate("receipts", "a", "--out", file)
    assert len(receipts(project, file)) == len(events)
    assert "no receipt for b" in project.run("b", "receipts", file, status=2).err
    file.write_text(file.read_text().replace("run 1", "run 2"))
    assert "was altered" in project.run("a", "receipts", file, status=2).err


def test_a_passphrase_covers_the_ledger(project, monkeypatch):
    monkeypatch.setattr("pprl.client.keystore._SCRYPT_COST", 2)
    monkeypatch.setenv("PPRL_NEW_PASSPHRASE", "a long passphrase")
    monkeypatch.setenv("PPRL_PASSPHRASE", "a long passphrase")
    member = project.member("b")
    digest = ledger.latest_digest(member)
    rows = ledger.load(member, digest)

    def readable_files():
        return [path for path in member.folder.rglob("*.parquet") if path.read_bytes().startswith(b"PAR1")]

    earlier = readable_files()
    project.run("b", "protect")
    project.run("b", "submit", project.files[1])
    assert earlier
    assert not readable_files()
    assert ledger.load(member, digest).equals(rows)
    with patch("owner_agent.ledger_files.Keys.derive", lambda *_: bytes(32)), pytest.raises(DamagedError):
        ledger.load(member, digest)
    project.run("b", "protect", "--remove")
    assert len(readable_files()) == len(earlier)


def test_after_the_last_day_nothing_is_served_and_every_side_erases(project, tmp_path):
    unit = project.unit
    unit.run("backup", tmp_path / "backup")
    (tmp_path / "past.toml").write_text("ends = 2020-01-01")
    assert "has passed" in project.operate("amend", "--policy", tmp_path / "past.toml", status=2).err
    with on(MANDATE["ends"]):
        project.run("researcher", "status")
    with on(date(2090, 7, 1)):
        assert "ended on 2090-06-30" in project.run("researcher", "fetch", status=2).err
        assert not list(unit.folder.glob("projects/*"))
        assert "ended on" in project.run("a", "submit", project.files[0], "--offline", tmp_path / "p", status=2).err
        assert receipts(project)[-1]["event"] == "erased"
        unit.run("restore", tmp_path / "backup", "--replace")
        assert not list(unit.folder.glob("projects/*"))

    for party, kept in (("a", {"receipts.jsonl"}), ("researcher", set())):
        folder = project.member(party).folder
        assert "Add --yes" in project.run(party, "erase", status=2).err
        project.run(party, "erase", "--yes")
        assert {path.name for path in folder.iterdir() if path.suffix != ".lock"} == kept
