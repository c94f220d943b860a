"""Real processes are killed, connections cut and files damaged. The links must be those of an undisturbed run."""

import copy
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace

import polars as pl
import pytest

from pprl.agreement.transfer.constants import CHUNK_BYTES
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.idle_unit import move_invitations
from tests.support.parties import Project, QuickUnit, Unit, clusters, read, until

pytestmark = pytest.mark.slow
ROWS = 1200
"""So that a submission makes several chunks."""
PAYLOAD_BYTES = 4000
"""Of each record, so that a release makes several too."""
BYTES_BEFORE_A_FAULT = CHUNK_BYTES + 800_000
"""Enough for one whole chunk, after the short ones with a submission's checksums and heads."""


class Relay:
    """Stands between the parties and the unit, and can hold a stream after its first chunk to do something."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._action = None
        self.target = None
        self.sent = 0
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def in_mid_upload(self, action):
        self.sent = 0
        self._action = action

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while party := self._listener.accept()[0]:
                unit = socket.socket()
                unit.connect_ex(self.target)
                for ends in ((party, unit, True), (unit, party, False)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink, inward):
        with suppress(OSError):
            while block := source.recv(1 << 16):
                sink.sendall(block)
                if not inward:
                    continue
                self.sent += len(block)
                if self._action and self.sent > BYTES_BEFORE_A_FAULT:
                    action, self._action = self._action, None
                    action()
                    break
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()


class UnitProcess:
    def __init__(self, folder, relay):
        self.folder = folder
        self.relay = relay
        self.process = None

    def start(self):
        command = [sys.executable, "-m", "linkage_unit", "serve", "--listen", "127.0.0.1:0", "--folder", self.folder]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.relay.target = "127.0.0.1", int(self.process.stdout.readline().rpartition(":")[2])

    def kill(self):
        with self.process:
            self.process.kill()

    def restart(self):
        self.kill()
        self.start()

    def wait_for_a_chunk(self):
        until(lambda: any(path.stat().st_size >= CHUNK_BYTES for path in self.folder.glob("arriving/*/*/*")))

    def restart_after_a_chunk(self):
        self.wait_for_a_chunk()
        self.restart()

    def wait_for_worker(self):
        """The process ID of the worker that takes the next run."""
        return next(event["worker"] for event in map(json.loads, self.process.stderr) if "worker" in event)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """Backups from before and after the shared secret was settled, and what an undisturbed run gives."""
    folder = tmp_path_factory.mktemp("undisturbed")
    files = write_case(folder, SynthConfig(rows=ROWS, payload=1))
    for path in files:
        read(path).with_columns(pl.col("diagnosis").str.pad_end(PAYLOAD_BYTES, ".")).write_csv(path)
    with QuickUnit(folder / "unit") as unit:
        project = Project(unit, folder / "parties")
        unit.run("backup", folder / "before")
        project.keys()
        unit.run("backup", folder / "after")
        shutil.copytree(folder / "parties", folder / "joined")
        project.submit(files)
        stored = project.submission()
        upload_bytes = stored.shape.size(ROWS) + stored.listing().nbytes + stored.sample().nbytes
        assert upload_bytes > 2 * CHUNK_BYTES
        links = clusters(project.links())
        return SimpleNamespace(folder=folder, files=files, project=project, links=links, upload_bytes=upload_bytes)


@pytest.fixture
def relayed(undisturbed, tmp_path, request):
    """A copy of the project, restored from one of the backups, whose parties reach its unit through a relay."""
    backup = undisturbed.folder / getattr(request, "param", "after")
    project = copy.copy(undisturbed.project)
    project.unit = Unit(tmp_path / "unit", backup)
    project.folder = tmp_path
    relay = Relay()
    shutil.copytree(undisturbed.folder / "joined", tmp_path, dirs_exist_ok=True)
    move_invitations(tmp_path, relay.address)
    server = UnitProcess(project.unit.folder, relay)
    server.start()
    yield project, server, relay
    server.kill()
    relay.close()


def start_submitting(project, owner, path):
    return subprocess.Popen([sys.executable, "-m", "owner_agent", "submit", path, "--folder", project.folder / owner])


def test_the_unit_is_killed_during_upload_linking_and_release(relayed, undisturbed):
    project, server, relay = relayed
    relay.in_mid_upload(server.restart_after_a_chunk)
    project.run("a", "submit", undisturbed.files[0])
    assert relay.sent < undisturbed.upload_bytes + 1_000_000

    project.run("b", "submit", undisturbed.files[1])
    server.wait_for_worker()
    server.kill()
    assert project.stored().runs[-1].state == "linking"
    server.start()
    os.kill(server.wait_for_worker(), signal.SIGKILL)
    assert clusters(project.links()) == undisturbed.links

    relay.in_mid_upload(server.restart_after_a_chunk)
    project.release(undisturbed.files)
    study = project.study()
    assert study["a"].join(study["b"], on="study_id").height == sum(len(group) == 2 for group in undisturbed.links)
    server.process.terminate()
    assert server.process.wait(30) == 0
    project.unit.run("audit", "--verify")


def test_an_owner_is_killed_a_connection_is_cut_and_files_are_damaged(relayed, undisturbed):
    project, server, relay = relayed

    def kill_owner():
        server.wait_for_a_chunk()
        owner.kill()

    relay.in_mid_upload(kill_owner)
    owner = start_submitting(project, "a", undisturbed.files[0])
    assert owner.wait(120) == -signal.SIGKILL
    assert project.stored().submissions == []
    relay.sent = 0
    project.run("a", "submit", undisturbed.files[0])
    assert relay.sent < undisturbed.upload_bytes - CHUNK_BYTES + 200_000

    def damage(pattern):
        path = next(project.unit.folder.glob(f"projects/*/{pattern}"))
        with path.open("r+b") as stream:
            stream.seek(1024)  # in a segment, the checksum of a head. A run reads every head, but only some bodies.
            stream.write(b"damage")
        return f"{path.name} is damaged"

    named = damage("a/*.entries")
    relay.in_mid_upload(server.wait_for_a_chunk)
    project.run("b", "submit", undisturbed.files[1])
    assert "run failed" in project.run("a", "fetch", "--wait", status=2).err
    assert named in project.operate("status").out
    project.run("a", "submit", undisturbed.files[0])
    assert clusters(project.links()) == undisturbed.links

    project.release(undisturbed.files)
    for pattern in ("a/*.sealed", "a/*.keys"):  # a fetch reads them in the other order, and stops at the first fault
        assert damage(pattern) in project.run("researcher", "fetch", status=2).err
    assert damage("run.*/a.results.npy") in project.run("a", "fetch", status=2).err


@pytest.mark.parametrize("relayed", ["before"], indirect=True)
def test_two_first_submissions_at_once_settle_one_shared_secret(relayed, undisturbed):
    project = relayed[0]
    owners = [start_submitting(project, owner, path) for owner, path in zip("ab", undisturbed.files, strict=True)]
    assert [owner.wait(120) for owner in owners] == [0, 0]
    assert project.operate("audit").out.count(": deal") == 1
    # The secret is another, so a few pairs near the threshold fall differently.
    assert len(clusters(project.links()) ^ undisturbed.links) < 0.02 * len(undisturbed.links)
