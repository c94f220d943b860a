"""Keys are protected unless a user declines, and nothing that a thief or a former owner took opens what comes later."""

import json
import shutil
import stat
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from linkage_unit import Unit
from linkage_unit.projects import proposals
from linkage_unit.runs.results import Results
from owner_agent import Owner, ledger
from owner_agent.reading.opt_outs import OptOuts
from pprl.agreement.identity import Identity
from pprl.agreement.transfer.listing import follow_people, handle_numbers
from pprl.core.errors import DamagedError, InputError
from pprl.core.options import Role
from pprl.linkage.resources import Resources
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import FEW_FIELDS, Project, read, run, snapshot
from tests.support.remembering import remembering

PROGRAMS = [("pprl-owner", ["a"]), ("pprl-researcher", ["heart"]), ("pprl-unit", [])]
PASSPHRASE = "correct horse"
posix = pytest.mark.skipif(sys.platform == "win32", reason="modes are POSIX's")


@pytest.fixture
def environment():
    """Not the fixture `monkeypatch`, under which the suite keeps no answers."""
    with pytest.MonkeyPatch.context() as patches, remembering():
        patches.setattr("pprl.client.keystore._SCRYPT_COST", 2)
        yield patches


@pytest.fixture(scope="module")
def original(tmp_path_factory, few_people):
    folder = tmp_path_factory.mktemp("keys")
    with idle_unit(folder / "unit") as unit:
        project = Project(unit, folder)
        project.submit(few_people)
        project.first_study_ids = study_ids(project)
        yield project


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        yield copy


@pytest.mark.parametrize(("program", "name"), PROGRAMS)
@pytest.mark.parametrize("source", ["terminal", "variable", "command", None])
def test_init_protects_the_keys_or_says_once_that_it_has_not(environment, tmp_path, program, name, source):
    if source == "terminal":
        environment.setattr("sys.stdin.isatty", lambda: True)
        environment.setattr("getpass.getpass", lambda _: PASSPHRASE)
    elif source == "variable":
        environment.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    elif source == "command":
        environment.setenv("PPRL_PASSPHRASE_COMMAND", f"echo {PASSPHRASE}")
    made = run(program, "init", *name, "--folder", tmp_path, "--json")
    assert json.loads(made.out)["protected"] == bool(source)
    assert made.err.count("unprotected") == (source is None)
    assert ("unprotected" in run(program, "status", "--folder", tmp_path, status=(0, 2)).out) == (source is None)
    environment.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    run(program, "protect", "--remove", "--folder", tmp_path)


def test_a_key_store_that_fails_makes_no_keys(environment, tmp_path):
    environment.setenv("PPRL_PASSPHRASE_COMMAND", f"echo {PASSPHRASE} && exit 1")
    with pytest.raises(InputError, match="gave no passphrase"):
        Owner(tmp_path).init("a")
    environment.delenv("PPRL_PASSPHRASE_COMMAND")
    assert "PPRL_NEW_PASSPHRASE" in run("pprl-unit", "init", "--protect", "--folder", tmp_path, status=2).err
    assert not list(tmp_path.iterdir())


def test_the_pages_protect_keys_and_replace_them(environment, pages, tmp_path):
    twice = {"passphrase": PASSPHRASE, "passphrase_again": PASSPHRASE}
    assert "unprotected" not in pages("unit", tmp_path / "unit").press("Set up the unit", twice).text
    assert Unit(tmp_path / "unit").is_protected
    tab = pages("owner", tmp_path / "a").press("Make the card", name="a")
    assert "unprotected" in tab.text
    assert "unprotected" not in tab.press("Protect the keys", twice).text
    assert "Made new private keys" in tab.press("Make new keys and a new card").text
    environment.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    party = Owner(tmp_path / "a").party
    assert (party.passphrase, len(party.identity.handle_keys)) == (PASSPHRASE, 2)


@posix
def test_only_the_units_user_can_read_what_it_keeps(tmp_path):
    def open_to_others(folder):
        paths = [folder, *folder.iterdir()]
        return {path.name for path in paths if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)}

    Unit(tmp_path / "unit").init()
    assert not open_to_others(tmp_path / "unit")
    (tmp_path / "unit" / "notes.txt").touch(0o600)
    for name in (".", "projects", "unit.sqlite"):
        (tmp_path / "unit" / name).chmod(0o755)
    Unit(tmp_path / "unit").status()
    assert open_to_others(tmp_path / "unit") == {"unit"}


@posix
def test_closing_the_terminal_removes_a_commands_scratch_folder(tmp_path):
    script = f"""
import pathlib, signal
from pprl.core.files import scratch_folder
from pprl.core.machine.termination import obeying_sigterm
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with obeying_sigterm(), scratch_folder(pathlib.Path({str(tmp_path)!r}), "uploads-"):
    print("made", flush=True)
    signal.raise_signal(signal.SIGHUP)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout == b"made\n"
    assert not list(tmp_path.iterdir())


def test_dask_needs_tls_beyond_loopback():
    """Making `Resources` connects to nothing."""
    for address in ("tcp://127.0.0.1:8786", "localhost:8786", "tcp://[::1]:8786", "tls://cluster.invalid:8786"):
        assert Resources(address).scheduler == address
    for address in ("tcp://cluster.invalid:8786", "192.0.2.1:8786", "tcp://127.0.0.1.invalid:8786", "ws://0.0.0.0:1"):
        with pytest.raises(InputError, match="needs TLS"):
            Resources(address)


def test_the_cards_of_a_stored_identity_keep_the_handle_key_that_they_shared():
    first = Identity.generate("a", Role.OWNER)
    stored = json.loads(first.rekeyed().to_json())
    stored |= {"version": 2, "handle_key": stored["other_cards"][0].pop("handle_key")}
    del stored["handle_key_history"]
    identity = Identity.from_json(json.dumps(stored), "").rekeyed()
    assert identity.as_listed([first.card()]).handle_key == first.handle_key != identity.handle_key


def amend(project, *options):
    digest = project.operate("amend", *options, "--get", "fingerprint").out.strip()
    for owner in project.owners:
        project.run(owner, "amend", digest)


def replace_card(project):
    project.run("a", "rekey")
    amend(project, "--replace", project.folder / "a" / "a.card.json")


def study_ids(project):
    """Each local ID of the owner a with its study ID, after linking what is queued."""
    assert link(project).failure is None
    results = Results(project.unit.store.results(project.stored().last_published)).of("a")
    member = project.member("a")
    rows = ledger.load(member, ledger.latest_digest(member)).drop_nulls("id")
    return dict(zip(rows["id"], results["study_id"][rows["place"].to_numpy()].tolist(), strict=True))


def test_an_old_folder_opens_no_new_ledger_and_makes_no_new_handle(environment, project, few_people):
    environment.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    Owner(project.folder / "a").protect(PASSPHRASE)
    before, handles = project.first_study_ids, project.submission().handles()
    pair = [f"{owner}:{project.submission(owner).handles()[:1].tobytes().hex()}" for owner in "ab"]
    project.operate("forbid", *pair)
    stolen = project.member("a").identity

    project.run("a", "rekey")
    member = project.member("a")
    with pytest.raises(DamagedError):
        ledger.load(replace(member, identity=stolen), ledger.latest_digest(member))
    with pytest.raises(DamagedError):
        OptOuts.of(replace(member, identity=stolen)).saved()
    assert member.identity.handle_key == stolen.handle_key  # until this project's amendment
    amend(project, "--replace", project.folder / "a" / "a.card.json")
    project.submit(few_people)
    assert not np.isin(project.submission().handles(), handles).any()
    assert project.stored().lapsed_decisions == []
    after = study_ids(project)
    assert sum(after[local_id] != before[local_id] for local_id in before) <= 1  # the decision may part a pair


def test_the_passphrase_covers_every_file_of_an_owner_that_holds_an_id_or_a_value(environment, project, few_people):
    owner = Owner(project.folder / "a")
    people = read(few_people[0]).with_columns(id="patient-" + pl.col("id"))
    (project.folder / "list.txt").write_text(people["id"][0])
    owner.submit(people, opt_out=project.folder / "list.txt", confirm_removals=True)
    owner.release(people)
    telling = [b"PAR1", b"patient-", *(name.encode() for name in people["surname"].drop_nulls() if len(name) > 7)]

    def readable_files():
        files = snapshot(owner.folder)
        return sorted(path for path, content in files.items() if any(word in content for word in telling))

    in_the_clear = readable_files()
    assert {path.parent.name for path in in_the_clear} == {"a", "submissions", "released", "opted-out"}
    environment.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    owner.protect(PASSPHRASE)
    assert readable_files() == []
    (project.folder / "list.txt").write_text("\n".join(people["id"][:2]))
    assert owner.opt_out(project.folder / "list.txt").withdrawn == {project.name: 1}
    owner.release(people[5:6], changes=True)
    assert readable_files() == []
    owner.protect(None)
    assert len(readable_files()) == len(in_the_clear)


def test_a_folder_in_two_projects_goes_on_in_both_with_a_new_card_in_one(environment, project, few_people):
    environment.setenv("PPRL_PASSPHRASE", PASSPHRASE)
    folder, people = project.folder / "a", read(few_people[0])
    Owner(folder).protect(PASSPHRASE)
    terms = [*project.creation, "--address", project.unit.address, "--out", project.folder, "--get", "fingerprint"]
    fingerprint = project.unit.run("create", "other", *terms).out.strip()
    Owner(folder).join(project.folder / "other.a.invitation.json", fingerprint)
    Owner(folder, "other").submit(people)

    project.run("a", "rekey")
    digest = project.operate("amend", "--replace", folder / "a.card.json", "--get", "fingerprint").out.strip()
    for owner in project.owners:
        project.run(owner, "amend", digest, "--project", project.name)
    for owner, path in zip(project.owners, few_people, strict=True):
        Owner(project.folder / owner, project.name).submit(path)
    assert Owner(folder, "other").submit(people[:1], changes=True).changes.unchanged == people.height
    (project.folder / "list.txt").write_text(people["id"][0])
    assert Owner(folder).opt_out(project.folder / "list.txt").withdrawn == {project.name: 1, "other": 1}


@pytest.mark.parametrize("mishap", ["lost ledger", "two new cards"])
def test_study_ids_outlast_a_new_card_despite(project, few_people, mishap):
    replace_card(project)
    if mishap == "lost ledger":
        shutil.rmtree(project.member("a").folder / "submissions")
    else:
        project.submit(few_people[:1])
        replace_card(project)
    project.submit(few_people)
    assert study_ids(project) == project.first_study_ids


def test_a_new_card_does_not_show_the_unit_the_dummies(tmp_path, few_people):
    people = read(few_people[0])
    pl.concat([people, people[:50].with_columns(surname=pl.col("surname") + "son")]).write_csv(tmp_path / "a.csv")
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, schema=FEW_FIELDS)
        project.run("a", "submit", tmp_path / "a.csv", "--repeated-ids", "--pad-to", 150)
        project.run("b", "submit", few_people[1])
        link(project)
        replace_card(project)
        project.run("a", "submit", tmp_path / "a.csv", "--repeated-ids")
        stored = project.stored()
        earlier = Results(unit.store.results(stored.last_published)).listing("a", stored.submission("a").trail_key_id)
        present = project.submission().listing()
    same = follow_people(earlier, present, duplicates=False)
    assert len(same.earlier) == 150

    def rows_of(listing, handles):
        return np.bincount(handle_numbers(listing["handle"]))[np.searchsorted(np.unique(listing["handle"]), handles)]

    assert (rows_of(earlier, same.earlier) == rows_of(present, same.present)).all()


def test_the_amendment_that_records_a_withdrawal_replaces_the_secret(tmp_path):
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, "abc", FEW_FIELDS)
        known_to_c = project.keys("c")[0]
        project.run("c", "withdraw", "--yes")
        project.owners.remove("c")
        assert "still open the owners' secret" in project.operate("status").out
        with pytest.MonkeyPatch.context() as forgetful_unit:
            forgetful_unit.setattr(proposals, "outsiders_to_secret", lambda *_: [])
            project.operate("amend")
        assert "cannot be signed" in project.run("a", "amend", status=2).err
        amend(project)
        assert project.keys("a")[0] == project.keys("b")[0] != known_to_c
        assert "still open" not in project.operate("status").out
