"""Windows neither renames nor deletes a file that is open or mapped. Linux shows which are, so it can do the same."""

import os
import re
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from linkage_unit.jobs.worker import work
from linkage_unit.rpc.uploads import receiving
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError
from pprl.linkage.resources import LOCAL
from tests.support.parties import Project, Unit, read
from tests.support.profiles import LIKE_STANDARD, every_profile

pytestmark = pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's /proc")


def files_in_use(folder):
    maps = Path("/proc/self/maps").read_text()
    paths = set(re.findall(f"{re.escape(str(folder))}.*", maps))
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            paths.add(str(descriptor.readlink()))
    return paths


@pytest.fixture
def refused(monkeypatch, tmp_path):
    """Makes this process keep the rule below `tmp_path`, and lists the files for which it was broken."""
    broken = []

    def keeping_the_rule(call):
        def checked(*paths, **options):
            folder = f"/proc/self/fd/{options['dir_fd']}" if options.get("dir_fd") else "."
            for path in (Path(folder, name).resolve() for name in paths):
                is_ours = path.is_relative_to(tmp_path) and path.suffix != ".lock"  # filelock knows Windows
                if is_ours and any(f"{used}/".startswith(f"{path}/") for used in files_in_use(tmp_path)):
                    broken.append(path.name)
                    raise PermissionError(13, "In use", str(path))
            return call(*paths, **options)

        return checked

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, keeping_the_rule(getattr(os, name)))
    monkeypatch.setattr("pprl.core.files.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("linkage_unit.storage.blobs._MAY_MAP", False)
    monkeypatch.setattr("linkage_unit.storage.store._OPEN_FILES_STAY", True)
    return broken


@pytest.fixture
def own_unit(tmp_path, monkeypatch):
    """Links in this process, where the rule holds, and spills every join to disk."""
    unit = Unit(tmp_path / "unit")
    worker = SimpleNamespace(
        process=SimpleNamespace(pid=0), link=lambda run: work(unit.store, run.id, LOCAL), is_dead_or_idle=bool, end=bool
    )
    monkeypatch.setattr("linkage_unit.jobs.queue._Worker", lambda *_: worker)
    monkeypatch.setattr("pprl.schemes.match_keys.unit.spill.MEMORY_BYTES", 0)
    with unit:
        yield unit


@every_profile(but=LIKE_STANDARD)
@pytest.mark.slow
def test_a_project_runs_from_submission_to_closing(refused, own_unit, few_people, tmp_path, profile):
    project = Project(own_unit, tmp_path, profile=profile)
    project.submit(few_people)
    assert project.summary().links > 40
    project.release(few_people)
    assert project.study()["a"].height > 40
    read(few_people[0])[5:].write_csv(tmp_path / "fewer.csv")
    project.run("a", "submit", tmp_path / "fewer.csv")
    assert project.summary().links > 35
    own_unit.run("backup", tmp_path / "backup")
    own_unit.run("restore", tmp_path / "backup", "--replace")
    project.operate("close", "--erase")
    assert not list(own_unit.folder.glob("projects/*"))
    assert refused == []


def test_a_wrong_upload_is_erased_and_a_file_in_use_waits_for_the_next_sweep(refused, own_unit, tmp_path):
    store, fingerprint = own_unit.store, Project(own_unit, tmp_path, join=False).stored().fingerprint
    with pytest.raises(InputError), receiving(store, fingerprint, "a", wire.Upload(size=1, digest=bytes(32)), [b"ab"]):
        pass
    assert not list(store.folder.glob("arriving/*/*/*"))

    replaced = store.project_folder(fingerprint) / "a" / "replaced.entries"
    replaced.parent.mkdir(parents=True)
    with replaced.open("wb"):
        store.sweep(fingerprint)
    assert refused == [replaced.name]
    store.sweep(fingerprint)
    assert not replaced.exists()
