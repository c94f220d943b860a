"""What owners and researchers keep: who may read it, and what a full disk or a second command does to it."""

import signal
import stat
from contextlib import contextmanager

import polars as pl
import pytest

from owner_agent import ledger
from owner_agent.locking import locked
from pprl.core.errors import DamagedError, InputError
from pprl.records.io.output import write_table
from researcher import changes

resource = pytest.importorskip("resource", reason="modes and limits on file size are POSIX's")


def test_folders_and_results_are_private(finished, tmp_path):
    finished.run("researcher", "fetch", "--out", tmp_path / "study")
    finished.run("a", "fetch", "--out", tmp_path / "links.csv")
    folders = [finished.folder / "a", finished.folder / "researcher", finished.member("a").folder, tmp_path / "study"]
    for path in [*folders, *(tmp_path / "study").iterdir(), tmp_path / "links.csv"]:
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path


def test_a_second_submit_at_the_same_time_is_refused(project, people):
    with locked(project.member("a")):
        assert "Another submission" in project.run("a", "submit", people[0], status=3).err
    assert not project.member("a").status().submission


def test_any_command_removes_the_drafts_of_a_killed_one(project):
    draft = project.member("a").folder / "submissions" / ".ledger.parquet.0123abcd.part"
    draft.parent.mkdir()
    draft.write_text("names")
    project.run("a", "status")
    assert not draft.exists()


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["ledger", "links.csv", "links.parquet", "links.xlsx"])
def test_a_failed_write_names_the_file_and_leaves_nothing(finished, tmp_path, name):
    frame = pl.DataFrame({"id": [str(number) for number in range(50_000)]}).with_row_index("place")
    member = finished.member("a")
    with pytest.raises(OSError, match="too large") as failure, full_disk():
        ledger.save(member, b"new", frame) if name == "ledger" else write_table(frame, tmp_path / name)
    assert str(failure.value.filename).endswith(".parquet" if name == "ledger" else name)
    assert not [*tmp_path.iterdir(), *member.folder.rglob("*.part")]


def test_a_study_id_that_came_back_is_not_listed_as_left():
    rows = [
        (2, "left", "back", None),
        (2, "left", "gone", None),
        (2, "left", "twice", None),
        (2, "left", "joined", None),
        (4, "left", "twice", None),
        (4, "merged", "joined", "back"),
    ]
    table = pl.DataFrame(rows, schema=["run", "change", "old_study_id", "study_id"], orient="row")
    assert changes._without_returns(table, pl.Series(["back"])).rows() == [rows[1], *rows[4:]]
    assert changes._without_returns(table[:2], pl.Series(["back"])).rows() == [rows[1]]


def test_the_list_of_seen_study_ids_is_checked(tmp_path):
    path = tmp_path / "study-ids.parquet"
    pl.DataFrame({"study_id": ["S1"]}).write_parquet(path, metadata={"pprl-study-ids": "2"})
    with pytest.raises(InputError, match="Upgrade"):
        changes._load_seen_ids(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DamagedError):
        changes._load_seen_ids(path)
