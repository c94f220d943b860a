"""An owner withdraws or is removed, and cards and the shared secret are replaced."""

import shutil

import pytest

from linkage_unit.projects.departures import withdraw_owner
from pprl.agreement.governance.withdrawal import sign_withdrawal
from pprl.agreement.invitation import Amendment
from pprl.agreement.shared_secret import SealedSecret
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import DeniedError, InputError
from pprl.synthetic.generate import SynthConfig, write_case
from researcher.changes import CHANGES_TABLE
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import FEW_FIELDS, Project, read
from tests.support.profiles import LIKE_STANDARD, every_profile


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    first, second = write_case(tmp_path_factory.mktemp("few"), SynthConfig(rows=40, noise=0))
    return first, second, shutil.copy(second, second.with_name("third.csv"))


@pytest.fixture
def unit(tmp_path):
    with idle_unit(tmp_path / "unit") as idle:
        yield idle


def completed(project, files):
    project.submit(files)
    assert link(project).failure is None
    project.release(files)
    return project.study()


def propose(project, *options):
    return project.operate("amend", *options, "--get", "fingerprint").out.strip()


def carry_news(project, owner):
    project.operate("export", owner, "--out", project.folder / "news.parcel")
    project.run(owner, "receive", project.folder / "news.parcel", "--out", project.folder / "carried.csv")


def by_parcel(project, owner, *command):
    project.run(owner, *command, "--offline", project.folder / "step.parcel")
    project.unit.run("import", project.folder / "step.parcel")


def study_ids(study):
    return {owner: set(table["study_id"]) for owner, table in study.items()}


@every_profile(but=LIKE_STANDARD)
def test_an_owner_withdraws_alone_and_no_restore_brings_it_back(unit, tmp_path, files, profile):
    project = Project(unit, tmp_path, "abc", FEW_FIELDS, profile=profile)
    before = study_ids(completed(project, files))
    fingerprint = project.member("c").fingerprint
    owners_folder = unit.store.project_folder(fingerprint.hex()) / "c"
    assert list(owners_folder.glob("*.entries"))
    assert list(unit.folder.rglob("c.results.npy"))
    unit.run("backup", tmp_path / "backup")
    propose(project, "--new-secret")
    assert "Add --yes" in project.run("c", "withdraw", status=2).err
    with pytest.raises(InputError, match="not signed"):
        withdraw_owner(unit.store, fingerprint.hex(), "c", sign_withdrawal(project.member("a").identity, fingerprint))

    for _ in range(2):
        project.run("c", "withdraw", "--yes")
    project.owners.remove("c")
    assert not list(owners_folder.iterdir())
    assert project.stored().history.proposed is None
    assert "has withdrawn" in project.run("c", "submit", files[2], status=2).err
    assert link(project).failure is None
    unit.store.clear_leftovers()  # as the queue does after a run
    assert not list(unit.folder.rglob("c.results.npy"))
    assert "erased     its handles and scores" in project.run("c", "receipts").out
    assert "Add --yes" in project.run("c", "erase", status=2).err
    assert "You still take part" in project.run("a", "erase", status=2).err
    assert study_ids(project.study()) == {"a": before["a"], "b": before["a"]}
    assert "c has withdrawn" in project.said["researcher"]
    assert read(tmp_path / f"researcher/study/{CHANGES_TABLE}.csv").height == len(before["b"] - before["a"])

    unit.run("restore", tmp_path / "backup", "--replace")
    assert not list(owners_folder.iterdir())
    assert project.stored().owners == ["a", "b"]

    # The others amend without it, and the secret is not sealed to it again.
    digest = propose(project, "--new-secret")
    for owner in "ab":
        assert "c has withdrawn, with its own signature" in project.run(owner, "amend", digest).out
    assert set(SealedSecret.from_json(project.stored().deal, "").sealed) == {"a", "b"}
    first, last = project.stored().manifests
    forged = last.model_copy(update={"departed": {"b": last.departed["c"]}})
    with pytest.raises(InputError, match="not signed"):
        Amendment(manifest_text=forged.to_json().decode()).check_follows(first, fingerprint)
    forged = last.model_copy(update={"departed": dict.fromkeys("abc", b"")})
    with pytest.raises(InputError, match="no owner is left"):
        Amendment(manifest_text=forged.to_json().decode()).check_follows(first, fingerprint)


def test_parties_hand_a_withdrawal_to_a_new_unit_that_lacks_it(tmp_path, files):
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path)
        project.submit(files)
        link(project)
        unit.run("backup", tmp_path / "backup")
        by_parcel(project, "b", "withdraw", "--yes")
        assert "Too few owners" in project.run("researcher", "fetch", "--wait", status=2).err
        assert not list(unit.folder.rglob("b.*"))
    with idle_unit(tmp_path / "new", tmp_path / "backup", unit.address) as project.unit:
        assert "b has withdrawn" in project.run("researcher", "status").out
        assert project.stored().submission("b") is None


def test_a_revoked_owner_is_not_served_and_can_be_removed(unit, tmp_path, files):
    project = Project(unit, tmp_path, "abc", FEW_FIELDS, admit="cohort", cohort="c")
    assert completed(project, files)["b"].height
    assert "revoke it first" in project.operate("amend", "--remove", "c", status=2).err
    project.operate("revoke", "c")
    project.owners.remove("c")
    listing = project.member("researcher").call(lambda stub: stub.GetStudy(wire.GetStudyRequest()))
    assert [release.owner for release in listing.releases] == ["a", "b"]
    assert "cannot sign" in project.operate("amend", "--new-secret", status=2).err

    digest = propose(project, "--remove", "c")
    for owner in "ab":
        assert "c is REMOVED" in project.run(owner, "amend", digest).out
    project.operate("revoke", "c", "--undo")
    assert "have removed c" in project.run("c", "status", status=2).err
    assert project.stored().submission("c") is None
    assert project.stored().manifest.secret_number == 1
    assert completed(project, files)["b"].is_empty()  # the cohort has gone


@every_profile(but=LIKE_STANDARD)
def test_study_ids_survive_new_cards_and_a_new_secret(unit, tmp_path, files, profile):
    project = Project(unit, tmp_path, schema=FEW_FIELDS, profile=profile, admit="all")
    before = study_ids(completed(project, files))
    old_keys, old_secret = project.keys()
    old_member = project.member("a")
    unit.run("backup", tmp_path / "backup")
    replacements = []
    for party in project.parties:
        project.run(party, "rekey")
        replacements += ["--replace", tmp_path / party / f"{party}.card.json"]
    digest = propose(project, *replacements, "--new-secret")
    assert "b gets a new card" in project.run("a", "amend", digest).out
    carry_news(project, "b")
    by_parcel(project, "b", "amend", digest)
    carry_news(project, "b")

    with pytest.raises(DeniedError, match="replaced this card"):
        old_member.call(lambda stub: stub.SettleDeal(wire.SettleDealRequest()))
    assert project.keys("a")[0] == project.keys("b")[0] != old_keys
    with pytest.raises(InputError, match="not signed"):
        old_secret.verify(old_member.manifest.model_copy(update={"secret_number": 1}), old_member.fingerprint)
    assert (project.stored().submissions, project.stored().epoch) == ([], 1)
    assert study_ids(completed(project, files)) == before

    unit.run("restore", tmp_path / "backup", "--replace")
    assert (project.stored().submissions, project.stored().epoch) == ([], 2)


def test_lost_keys_are_replaced_by_the_others_and_cost_the_secret(unit, tmp_path):
    project = Project(unit, tmp_path)
    old_keys = project.keys()[0]
    (tmp_path / "b").rename(tmp_path / "lost")
    project.run("b", "init", "b")
    propose(project, "--replace", tmp_path / "b" / "b.card.json")
    assert "this folder did not make" in project.run("lost", "amend", status=2).err

    project.operate("revoke", "b")
    digest = propose(project, "--replace", tmp_path / "b" / "b.card.json")
    assert "WITHOUT the signature" in project.run("a", "amend", digest).out
    project.operate("revoke", "b", "--undo")
    project.operate("invite", "--out", tmp_path / "invitations")
    project.run("b", "join", project.invitation("b"), project.fingerprint)
    assert project.keys("a")[0] == project.keys("b")[0] != old_keys
    assert "own card" in project.run("lost", "status", status=2).err
