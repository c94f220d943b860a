"""What the unit must not bring back, lose or give away: over restores, parcels, amendments, reruns and closing."""

import json
import os
import re
import shutil
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from linkage_unit.projects import amendments
from linkage_unit.rpc import server
from linkage_unit.runs.results import Results
from linkage_unit.storage import audit_log, scratch
from linkage_unit.storage.authority import Authority
from linkage_unit.storage.store import Store
from pprl.agreement.identity import framed, sha256
from pprl.agreement.invitation import Invitation
from pprl.agreement.manifest import Manifest
from pprl.agreement.sealing.parcels import read_parcel
from pprl.agreement.sealing.sealed import check_release_terms
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import DamagedError, InputError
from pprl.linkage.identifiers import one_record_each
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import FEW_FIELDS, SCHEMA, Project, read, snapshot, until
from tests.support.profiles import LIKE_STANDARD, every_profile

ROWS = 40
OTHER_COLUMN = "".join(f'[owners.{owner}]\npayload = ["days_in_care"]\n' for owner in "ab")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("few"), SynthConfig(rows=ROWS, noise=0))


@pytest.fixture
def unit(tmp_path):
    with idle_unit(tmp_path / "unit") as idle:
        yield idle


def released(unit, folder, files, **options):
    project = Project(unit, folder, schema=FEW_FIELDS, **options)
    project.submit(files)
    link(project)
    project.release(files)
    return project


def propose(project, *options, policy=None):
    if policy:
        (project.folder / "new.toml").write_text(policy)
        options = [*options, "--policy", project.folder / "new.toml"]
    return re.search(r"Amendment: (\S+)", project.operate("amend", *options).out)[1]


def amend(project, policy):
    digest = propose(project, policy=policy)
    for owner in project.owners:
        project.run(owner, "amend", digest)


def carry_news(project, owner):
    project.operate("export", owner, "--out", project.folder / "news.parcel")
    project.run(owner, "receive", project.folder / "news.parcel", "--out", project.folder / "carried.csv")


def test_a_rollback_voids_releases_and_keeps_amendments(unit, tmp_path, files):
    project = released(unit, tmp_path, files, admit="all")
    sealed = shutil.copy(
        unit.store.released(project.stored().submission("a"), "researcher", "sealed"), tmp_path / "a.sealed"
    )
    unit.run("backup", tmp_path / "backup")
    amend(project, OTHER_COLUMN)
    link(project)
    project.release(files)
    unit.run("restore", tmp_path / "backup", "--replace")

    assert not list(unit.folder.rglob("*.keys"))
    assert "waits for a, b to confirm" in project.run("researcher", "fetch", status=3).err
    project.run("a", "renew")
    project.release(files)
    study = project.study()["a"]
    assert (study.columns[2:], study.height) == (["days_in_care"], project.summary().links)

    # Nor could a unit pass the earlier file off as one of these terms.
    member = project.member("researcher")
    with pytest.raises(InputError, match="not made under the terms"):
        check_release_terms(sealed, "a", "researcher", member.invitation)
    project.release(files)
    with patch("pprl.client.receiving.downloads._download_sealed", lambda *given: shutil.copy(sealed, given[-1])):
        assert "not made under the terms" in project.run("researcher", "fetch", status=2).err


def test_parties_stop_at_a_new_unit_that_is_behind_them_until_it_recovers(tmp_path, files):
    with idle_unit(tmp_path / "unit") as unit:
        project = released(unit, tmp_path, files, admit="all")
        carry_news(project, "a")
        project.run("a", "submit", files[0], "--offline", tmp_path / "old.parcel")
        unit.run("backup", tmp_path / "backup")
        amend(project, OTHER_COLUMN)
        for party in project.parties:
            project.run(party, "status")

    with idle_unit(tmp_path / "new", tmp_path / "backup", unit.address) as project.unit:
        assert not list(project.unit.folder.rglob("*.keys"))
        assert "than a restore" in project.unit.run("import", tmp_path / "old.parcel", status=2).err
        assert "lacks an amendment" in project.run("researcher", "fetch", status=2).err
        assert "lacks an amendment" in project.run("a", "release", files[0], status=2).err
        saved = project.member("a").folder / "invitation.json"
        (tmp_path / "forged.json").write_text(saved.read_text().replace("days_in_care", "other"))
        assert "did not sign" in project.operate("amend", "--recover", tmp_path / "forged.json", status=2).err
        project.operate("amend", "--recover", saved)
        link(project)
        project.release(files)
        assert project.study()["a"].columns[2:] == ["days_in_care"]


def manifests_of_version_1(nonce_for):
    """New projects get the manifest of a stored one, which has no field for the unit's digest."""

    def written(manifest):
        values = manifest.model_dump(mode="json", exclude={"unit"})
        return json.dumps(values | {"version": 1, "nonce": nonce_for(manifest.unit).hex()}).encode()

    return patch.object(Manifest, "to_json", written)


@pytest.mark.parametrize("stored", [False, True], ids=["new", "stored with the digest in its nonce"])
def test_the_fingerprint_covers_the_units_keys(unit, tmp_path, stored):
    def in_nonce(digest):
        return (b"unit12" + sha256(framed(b"unit12", digest)))[:16]

    with manifests_of_version_1(in_nonce) if stored else nullcontext():
        project = Project(unit, tmp_path, schema=SCHEMA, join=False)
    genuine = Invitation.load(project.invitation("a"))
    assert json.loads(genuine.manifest_text)["version"] == (1 if stored else 3)
    assert "DOES NOT COVER" not in project.run("a", "join", project.invitation("a"), project.fingerprint).out
    shutil.rmtree(project.member("a").folder)
    other = Authority.generate()
    certificate = other.admit(genuine.manifest.cards[0], genuine.fingerprint)
    for changes in (
        {"authority": other.certificate, "certificate": certificate},
        {"authority": genuine.authority + other.certificate},
        {"unit": other.parcel_identity(None).card()},
    ):
        genuine.model_copy(update=changes).save(tmp_path / "forged.json")
        for typed in ([], [project.fingerprint]):
            assert "another unit" in project.run("a", "join", tmp_path / "forged.json", *typed, status=2).err


def test_an_older_project_keeps_the_unit_that_was_first_joined(unit, tmp_path):
    with manifests_of_version_1(lambda _: bytes(16)):
        project = Project(unit, tmp_path, schema=SCHEMA)
    assert "DOES NOT COVER THE UNIT" in project.said["a"]
    other_keys = Authority.generate().parcel_identity(None).card()
    Invitation.load(project.invitation("a")).model_copy(update={"unit": other_keys}).save(tmp_path / "forged.json")
    assert "another unit" in project.run("a", "join", tmp_path / "forged.json", project.fingerprint, status=2).err


def test_an_old_parcel_undoes_nothing_and_none_opens_after_closing(unit, tmp_path, files):
    project = released(unit, tmp_path, files)
    carry_news(project, "a")
    parcel = tmp_path / "a.parcel"
    read(files[0]).head(ROWS - 1).write_csv(tmp_path / "fewer.csv")
    for command, later_file in (("release", files[0]), ("submit", tmp_path / "fewer.csv")):
        project.run("a", command, files[0], "--offline", parcel)
        unit.run("import", parcel)
        unit.run("import", parcel)
        project.run("a", command, later_file)
        before = snapshot(unit.folder / "projects")
        assert "is older than" in unit.run("import", parcel, status=2).err
        assert snapshot(unit.folder / "projects") == before

    def open_with_the_units_keys():
        member = project.member("a")
        keys = unit.store.authority.parcel_identity(project.stored().parcel_seed)
        return read_parcel(parcel, wire.Dispatch, member.identity.card(), keys, member.fingerprint)

    seed = project.stored().parcel_seed
    open_with_the_units_keys()
    project.operate("close", "--erase")
    with pytest.raises(InputError, match="not sealed to unit"):
        open_with_the_units_keys()
    assert not any(seed in content for content in snapshot(unit.folder).values())


def test_a_new_owner_gets_the_secret_only_once_all_have_signed(unit, tmp_path):
    project = Project(unit, tmp_path)
    project.run("c", "init", "c")
    project.keys()
    withdrawn = propose(project, "--add", tmp_path / "c" / "c.card.json")
    carry_news(project, "a")
    project.run("a", "amend", withdrawn, "--offline", tmp_path / "withdrawn.parcel")
    project.operate("amend", "--withdraw")
    digest = propose(project, "--add", tmp_path / "c" / "c.card.json")
    assert digest == propose(project, "--add", tmp_path / "c" / "c.card.json") != withdrawn
    assert "not the one that is proposed" in unit.run("import", tmp_path / "withdrawn.parcel", status=2).err

    with patch.object(amendments, "sign", wraps=amendments.sign) as sign:
        carry_news(project, "b")  # so b will not know that a has signed
        project.run("a", "amend", digest)
        project.run("b", "amend", digest, "--offline", tmp_path / "b.parcel")
        unit.run("import", tmp_path / "b.parcel")
    assert [call.args[-1].deal for call in sign.call_args_list] == [b"", b""]
    assert "waits for b" in project.operate("status").out
    carry_news(project, "b")
    project.run("b", "amend", digest, "--offline", tmp_path / "b.parcel")
    unit.run("import", tmp_path / "b.parcel")
    project.operate("invite", "--out", tmp_path / "invitations")
    project.run("c", "join", project.invitation("c"), project.fingerprint)
    assert project.keys("c")[0] == project.keys("a")[0]


def test_an_owners_rows_share_no_link_id_that_it_did_not_agree_to(unit, tmp_path, files):
    assert one_record_each(np.array([4, 2, 4, 4]), np.array([0.6, 1, 0.9, 0.7]), 10).tolist() == [10, 2, 4, 13]
    table = read(files[0])
    pl.concat([table, table.with_columns(id="again" + pl.col("id"))]).write_csv(tmp_path / "twice.csv")
    project = Project(
        unit, tmp_path, schema=SCHEMA, matching={"threshold": 0.9, "use": {"clustering": "connected-components"}}
    )
    project.run("a", "submit", tmp_path / "twice.csv", "--despite-check")
    project.run("b", "submit", files[1])
    link(project)
    assert 3 in project.summary().cluster_sizes
    links = project.links()
    assert links.filter(source="a")["link_id"].is_unique().all()
    assert links["link_id"].is_duplicated().sum() == 2 * project.summary().cluster_sizes[3]


def test_the_published_run_is_served_until_a_rerun_is_published(unit, tmp_path, files):
    project = released(unit, tmp_path, files, publish="after-review")
    project.operate("publish")
    links = project.links()
    project.operate("rerun", "--cut", 0.7)
    assert "run before it is served" in project.run("a", "fetch", "--out", tmp_path / "links.csv").out
    link(project)
    assert project.links().equals(links)
    project.operate("cancel")
    assert project.links().equals(links)
    assert project.study()["a"].height
    project.operate("rerun")
    link(project)
    project.operate("publish")
    assert not project.links().equals(links)

    # New terms for the linkage are another matter. The threshold lasts as long as they allow it.
    amend(project, 'publish = "after-review"\nowners_learn = "matches"')
    project.operate("rerun")
    project.run("a", "fetch", "--out", tmp_path / "links.csv", status=3)
    assert project.stored().cut == 0.7
    (tmp_path / "at-once.toml").write_text('admit = "all"')
    assert "0.7 will no longer apply" in project.operate("amend", "--policy", tmp_path / "at-once.toml").err
    amend(project, 'admit = "all"')
    assert project.stored().cut is None
    assert "0.7 no longer applies" in project.operate("audit").out


def test_a_full_rerun_mends_damaged_results_and_loses_study_ids_only_on_request(unit, tmp_path, files):
    project = released(unit, tmp_path, files)
    study = project.study()["a"]

    def damage(*names):
        for name in names:
            (unit.store.results(project.stored().last_published) / name).write_bytes(b"damaged")

    def rerun(*options):
        project.operate("rerun", *options)
        return link(project).failure

    damage("a.results.npy", "terms.json", "memory.npz")
    assert "rerun with --full" in rerun()
    assert rerun("--full") is None
    assert project.study()["a"].equals(study)
    assert not len(Results(unit.store.results(project.stored().present_run)).changes(""))
    damage("a.results.npy", "b.results.npy")
    assert "--accept-loss" in rerun("--full")
    assert rerun("--accept-loss") is None
    assert "new study IDs" in project.summary().warnings[0]


def test_refusals_and_sealed_files_are_in_the_audit_log(unit, tmp_path, files):
    project = released(unit, tmp_path, files)
    project.study()
    project.operate("revoke", "b")
    for _ in range(2):
        project.run("b", "status", status=2)
    logged = [(entry.actor, entry.action, entry.details) for entry in audit_log.entries(unit.store, project.name)]
    assert logged.count(("b", "refused", "GetStatus: PERMISSION_DENIED")) == 1
    assert ("researcher", "fetch sealed", "run 1, of a") in logged


@every_profile(but=LIKE_STANDARD)
def test_closing_erases_what_a_killed_backup_left_and_spares_living_work(unit, tmp_path, files, profile):
    project = released(unit, tmp_path, files, profile=profile)
    with (
        patch("linkage_unit.storage.backup._finish", side_effect=InputError("killed")),
        patch.object(scratch, "_erase"),
    ):
        unit.run("backup", tmp_path / "backups" / "monday", status=2)
    assert list((tmp_path / "backups").rglob("*.entries"))
    with unit.store.scratch() as living:
        project.operate("close", "--erase")
        assert living.exists()
    assert not [*tmp_path.rglob("*.entries"), *tmp_path.rglob("*.keys"), *(tmp_path / "backups").iterdir()]


def test_stale_uploads_go_while_the_unit_serves(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "_TIDYING_SECONDS", 0.05)
    with idle_unit(tmp_path / "unit") as unit:
        upload = unit.store.uploads_folder("0" * 64) / "a" / "digest"
        upload.parent.mkdir(parents=True)
        upload.touch()
        os.utime(upload, (0, 0))
        until(lambda: not upload.exists())


def test_a_unit_without_its_tables_does_not_pass_for_a_new_one(tmp_path):
    Store.create(tmp_path).engine.dispose()
    for spoil in (lambda path: path.write_bytes(b""), lambda path: path.unlink()):
        spoil(tmp_path / "unit.sqlite")
        with pytest.raises(DamagedError, match="missing or empty"):
            Store(tmp_path)
