"""Blind submissions at a unit that is not serving, so that each test decides when a run happens."""

import os
import secrets
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pprl.agreement.blind_upload import BlindUpload, EntryRows, Trailer

from linkage_unit.projects.lifecycle import create, secret_tag, settle_secret
from linkage_unit.rpc import uploads
from linkage_unit.rpc.offline import take_parcel
from linkage_unit.runs import review
from linkage_unit.runs.decisions import decide
from linkage_unit.runs.lifecycle import status
from linkage_unit.runs.results import Results
from linkage_unit.storage import audit_log
from pprl.agreement import blind_upload
from pprl.agreement.identity import Identity
from pprl.agreement.manifest import Policy
from pprl.agreement.sealing.parcels import write_parcel
from pprl.agreement.shared_secret import SealedSecret
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import BusyError, DamagedError, InputError, NotReadyError
from pprl.core.options import Role
from pprl.linkage.resources import Resources
from pprl.linkage.updates import drift as strategy
from pprl.schemes.blind.unit import linking
from tests.support.blind_entries import BLIND_SCHEMA, LAYOUT, encode_file
from tests.support.idle_unit import link
from tests.support.parties import Project, Unit, run, snapshot

ALL = np.arange(600)
NONE = ALL[:0]


@pytest.fixture(scope="module")
def files(people):
    return {owner: encode_file(path) for owner, path in zip("ab", people, strict=False)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(blind_upload, "ROWS_PER_BLOCK", 256)
    with Unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, schema=BLIND_SCHEMA)
        project.keys()
    return project


def upload_of(file, rows=ALL, base=None, removed=NONE, epoch=0):
    def make_rows(span):
        return EntryRows(file.tags(rows[span]), file.bodies(rows[span]))

    trailer = Trailer(file.handles[removed], file.handles[rows], np.zeros((0, LAYOUT.vector_bytes), np.uint8))
    return BlindUpload(LAYOUT, epoch, base.digest if base else b"", secrets.token_bytes(32), trailer, make_rows)


def send(project, owner, upload, handles=600, content=None, offset=0):
    header = upload.header(handles, secret_tag(project.stored()))
    header.upload.offset = offset
    chunks = map(bytes, upload.chunks(offset)) if content is None else [content]
    uploads.take_submission(project.unit.store, project.stored(), owner, header, chunks)
    return upload


def entries(project, owner="a"):
    stored = project.stored()
    return project.unit.store.entries(stored, stored.submission(owner))


def on_disk(project, *needles):
    contents = snapshot(project.unit.folder).values()
    return [any(needle.tobytes() in content for content in contents) for needle in needles]


def results(project, owner):
    return Results(project.unit.store.results(project.stored().present_run)).of(owner).copy()


def test_updates_leave_the_rows_and_marks_of_a_whole_submission(project, files):
    file = files["a"]
    first = send(project, "a", upload_of(file, ALL[::2]), 300)
    second = send(project, "a", upload_of(file, ALL[1::2], first, removed=ALL[:100:2]), 550)
    send(project, "a", upload_of(file, ALL[:102:2], second, removed=ALL[100:101]))
    updated = entries(project)
    assert np.array_equal(updated.part("handles").view("S16"), file.handles)
    assert np.array_equal(updated.tags(ALL), file.tags(updated.persons))
    assert np.array_equal(updated.bodies(ALL), file.bodies(updated.persons))
    marks = updated.marks()
    send(project, "a", upload_of(file))
    assert np.array_equal(entries(project).marks(), marks)
    assert len(list(updated.folder.glob("*.entries"))) == 1


def test_a_removed_handle_is_erased_in_place_once_no_backup_links_its_segment(project, files, tmp_path):
    file = files["a"]
    first = send(project, "a", upload_of(file))
    (segment,) = entries(project).segments.files
    second = send(project, "a", upload_of(file, NONE, first, removed=ALL[300:301]), 599)
    assert on_disk(project, file.tags(300), file.bodies(300), file.handles[300:301]) == [False] * 3
    assert on_disk(project, file.tags(301), file.bodies(301), file.handles[301:302]) == [True] * 3

    os.link(segment, tmp_path / "linked")
    before = segment.read_bytes()
    third = send(project, "a", upload_of(file, NONE, second, removed=ALL[5:6]), 598)
    send(project, "a", upload_of(file, NONE, third, removed=ALL[6:7]), 597)
    assert segment.read_bytes() == before
    (tmp_path / "linked").unlink()
    project.unit.store.clear_leftovers()
    assert on_disk(project, file.bodies(5), file.bodies(6)) == [False] * 2
    entries(project).check_rows()


def test_an_upload_resumes_anywhere_and_a_damaged_start_is_sent_again(project, files):
    upload = upload_of(files["a"])
    content = b"".join(upload.chunks())
    for offset in (0, 1, len(content) // 2, len(content) - 5, len(content)):
        assert b"".join(upload.chunks(offset)) == content[offset:]
    half = len(content) // 2
    with pytest.raises(InputError, match="ended before"):
        send(project, "a", upload, content=bytes(half))
    with pytest.raises(BusyError, match="from the start"):
        send(project, "a", upload, offset=half)
    with pytest.raises(InputError, match="ended before"):
        send(project, "a", upload, content=content[:half])
    send(project, "a", upload, offset=half)
    assert np.array_equal(entries(project).bodies(ALL), files["a"].bodies(ALL))


def test_a_wrong_upload_changes_nothing(project, files):
    file = files["a"]
    first = send(project, "a", upload_of(file, ALL[:500]), 500)
    before = snapshot(project.unit.folder / "projects")
    whole = upload_of(file)
    no_vectors = np.full((1, LAYOUT.vector_bytes), 200, np.uint8)
    refusals = [
        ("ascending", upload_of(file, ALL[::-1])),
        ("another number", upload_of(file, ALL[:10])),
        ("does not hold", upload_of(file, NONE, first, removed=ALL[550:])),
        ("does not hold", upload_of(file, ALL[500:], whole)),
        ("epoch 3", upload_of(file, epoch=3)),
        ("comparison vectors", replace(whole, trailer=replace(whole.trailer, non_matches=no_vectors))),
        ("between 0 and 1", replace(whole, trailer=replace(whole.trailer, non_match_rate=float("nan")))),
    ]
    for cause, upload in refusals:
        with pytest.raises((InputError, NotReadyError), match=cause):
            send(project, "a", upload)
    assert snapshot(project.unit.folder / "projects") == before


def test_a_parcel_carries_a_blind_upload(project, files, tmp_path):
    upload = upload_of(files["a"])
    member = project.member("a")
    dispatch = wire.Dispatch(written=time.time_ns(), submission=upload.header(600, secret_tag(project.stored())))
    write_parcel(tmp_path / "parcel", dispatch, upload, member.identity, member.invitation.unit, member.fingerprint)
    take_parcel(project.unit.store, tmp_path / "parcel")
    assert np.array_equal(entries(project).bodies(ALL), files["a"].bodies(ALL))


def test_a_backup_holds_the_segments_and_is_refused_if_one_is_damaged(project, files, tmp_path):
    first = send(project, "a", upload_of(files["a"]))
    project.unit.run("backup", tmp_path / "backup")
    send(project, "a", upload_of(files["a"], NONE, first, removed=ALL[:10]), 590)
    project.unit.run("restore", tmp_path / "backup", "--replace")
    assert np.array_equal(entries(project).bodies(ALL), files["a"].bodies(ALL))
    project.operate("epoch")
    project.unit.run("restore", tmp_path / "backup", "--replace")
    assert "Epoch 2" in project.operate("epoch").out

    segment = next((tmp_path / "backup").rglob("*.entries"))
    segment.write_bytes(segment.read_bytes()[:-1])
    refusal = run("pprl-unit", "restore", tmp_path / "backup", "--folder", tmp_path / "new", status=2)
    assert ".entries is damaged" in refusal.err


def test_a_run_names_a_damaged_segment_and_a_whole_upload_mends_it(project, files):
    first = send(project, "a", upload_of(files["a"]))
    send(project, "b", upload_of(files["b"]))
    (segment,) = entries(project).segments.files
    content = segment.read_bytes()
    segment.write_bytes(content[:-100_000] + bytes(100_000))
    assert ".entries is damaged" in link(project).failure
    with pytest.raises(DamagedError):
        send(project, "a", upload_of(files["a"], NONE, first))
    send(project, "a", first)
    assert "GiB of memory" in link(project, Resources(memory_gib=0.1)).failure
    project.operate("rerun")
    assert link(project).failure is None


def test_study_ids_and_decisions_survive_an_update_and_a_new_epoch(project, files, people):
    store = project.unit.store
    first = send(project, "a", upload_of(files["a"], ALL[:590]), 590)
    send(project, "b", upload_of(files["b"]))
    assert link(project).failure is None
    send(project, "a", upload_of(files["a"], ALL[590:], first))
    assert link(project).failure is None
    assert project.summary().changed_records == 10
    assert all(pair.fields for pair in review.queue(store, project.name)[1])

    a, b = results(project, "a"), results(project, "b")
    assert 250 < np.isin(a["cluster"], b["cluster"]).sum() <= 310
    strangers = [
        f"{owner}:{rows['handle'][np.isnan(rows['probability'])][-1].hex()}" for owner, rows in (("a", a), ("b", b))
    ]
    decide(store, project.name, tuple(strangers), linked=True)
    project.operate("rerun")
    link(project)
    before = results(project, "a")
    assert before["admitted"].sum() == a["admitted"].sum() + 1

    assert "Epoch 1" in project.operate("epoch").out
    assert not list(store.folder.rglob("*.entries"))
    with pytest.raises(NotReadyError, match="in epoch 1"):
        send(project, "a", first, 590)
    send(project, "a", upload_of(encode_file(people[0], epoch=1), epoch=1))
    waiting = status(project.stored(), "b")
    assert (waiting.epoch, waiting.yet_to_submit, waiting.submission) == (1, ["b"], b"")
    send(project, "b", upload_of(encode_file(people[1], epoch=1), epoch=1))
    assert link(project).failure is None
    after = results(project, "a")
    assert np.array_equal(after["study_id"], before["study_id"])
    assert np.array_equal(after["admitted"], before["admitted"])
    assert "epoch" in [entry.action for entry in audit_log.entries(store, project.name)]


def test_a_large_projects_update_keeps_its_model_and_joins_only_what_changed(project, files, monkeypatch):
    monkeypatch.setattr(strategy, "MOST_RELEARNED", 0)
    monkeypatch.setattr(linking, "had_enough_data", lambda _: True)
    first = send(project, "a", upload_of(files["a"], ALL[:590]), 590)
    send(project, "b", upload_of(files["b"]))
    link(project)
    send(project, "a", upload_of(files["a"], ALL[590:], first, removed=ALL[:5]), 595)
    link(project)
    update = project.summary()
    review.queue(project.unit.store, project.name)
    project.operate("rerun", "--full")
    link(project)
    full = project.summary()
    assert (update.kept_cut, update.changed_records, full.changed_records) == (True, 15, None)
    assert update.pairs_compared < full.pairs_compared / 20
    assert abs(update.links - full.links) <= 2
    assert "not visible" in project.unit.store.report(project.stored().present_run).read_text()


def test_many_owners_link_and_no_cluster_holds_one_of_them_twice(tmp_path, files):
    owners = [f"o{number:02}" for number in range(9)]
    unit = Unit(tmp_path / "unit")
    identities = [Identity.generate(owner, Role.OWNER) for owner in owners]
    cards = [identity.card() for identity in identities]
    stored = create(unit.store, "many", cards, BLIND_SCHEMA, Policy(), "localhost:1", profile=None, report=print)
    sealed = SealedSecret.of(bytes(32), b"tag", identities[0], stored.manifest, bytes.fromhex(stored.fingerprint))
    settle_secret(unit.store, stored.fingerprint, owners[0], sealed.to_json())
    project = SimpleNamespace(unit=unit, stored=lambda: unit.store.project("many"))
    for number, owner in enumerate(owners):
        send(project, owner, upload_of(files["a"], ALL[number : number + 8]), 8)
    assert link(project).failure is None
    records = np.concatenate([results(project, owner) for owner in owners])
    assert len(set(records["cluster"])) == len(set(zip(records["cluster"], records["handle"], strict=True))) == 16


def test_only_a_blind_project_has_epochs(standard_project):
    assert "Only the blind profile" in standard_project.operate("epoch", status=2).err
