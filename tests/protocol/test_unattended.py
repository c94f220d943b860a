"""What a scheduled job and a monitor rely on: limits to waiting, exit statuses, health, logs and metrics."""

import json
import logging
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import polars as pl
import pytest
from prometheus_client import generate_latest

from linkage_unit.monitoring import Metrics
from linkage_unit.rpc import service, uploads
from owner_agent import Owner
from pprl.agreement.transfer import constants
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import NotReadyError, UnreachableError
from tests.support.idle_unit import idle_unit, link, move_invitations
from tests.support.parties import FEW_FIELDS, Project, read, run

STALL_SECONDS = 1.0


@pytest.fixture
def project(tmp_path):
    with idle_unit(tmp_path / "unit") as unit:
        yield Project(unit, tmp_path, schema=FEW_FIELDS)


def test_waiting_ends_at_the_timeout(project):
    for party in ("a", "researcher"):
        assert "Gave up after 0.2 seconds" in project.run(party, "fetch", "--wait", "--timeout", 0.2, status=3).err
    with pytest.raises(NotReadyError, match="Waiting for a, b"):
        Owner(project.folder / "a").links(timeout=0)


def test_a_unit_that_is_away_is_unhealthy_and_no_bad_input(tmp_path):
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path, schema=FEW_FIELDS)
        assert unit.run("health", "--get", "address").out.strip() == unit.address
    assert "No process serves" in unit.run("health", status=3).err
    assert "Cannot reach" in json.loads(project.run("researcher", "fetch", "--wait", "--json", status=3).out)["error"]


def test_a_stalled_download_is_ended_and_a_slow_one_is_not(tmp_path, monkeypatch):
    pauses = []
    test_ended = threading.Event()

    def fetch_marks(*_):
        for pause in pauses:
            test_ended.wait(pause * STALL_SECONDS)
            yield wire.FetchMarksResponse()

    monkeypatch.setattr(service.Service, "FetchMarks", fetch_marks)
    with idle_unit(tmp_path / "unit") as unit:
        member = Project(unit, tmp_path, schema=FEW_FIELDS).member("a")
        monkeypatch.setattr("pprl.client.stalls._STALL_SECONDS", STALL_SECONDS)
        monkeypatch.setattr("pprl.client.stalls._PROBE_SHARE", 30)

        def download():
            return member.call(lambda stub: list(stub.FetchMarks(wire.FetchMarksRequest())), patience=0)

        pauses[:] = [1.3, 0.3, 0.3, 0.3, 0.3]  # before the first message, the unit is at work
        assert len(download()) == len(pauses)
        pauses[:] = [0, 60]
        with pytest.raises(UnreachableError, match="Nothing moved"):
            download()
        test_ended.set()


@contextmanager
def through_relay(project, before_passing_on):
    """Lead the parties to their unit through a relay on loopback, which reports each piece that a party sends."""
    unit_port = int(project.unit.address.rpartition(":")[2])

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", unit_port)) as unit, suppress(OSError):
                other_end = {unit: self.request, self.request: unit}
                while piece := (end := select.select(other_end, [], [])[0][0]).recv(8192):
                    if end is self.request:
                        before_passing_on(len(piece))
                    other_end[end].sendall(piece)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        move_invitations(project.folder, f"127.0.0.1:{relay.server_address[1]}")
        try:
            yield
        finally:
            relay.shutdown()


@pytest.mark.slow
def test_an_upload_outlasts_a_slow_link_and_ends_on_a_frozen_one(tmp_path, people, monkeypatch):
    with idle_unit(tmp_path / "unit") as unit:
        project = Project(unit, tmp_path)
        monkeypatch.setattr("pprl.client.stalls._STALL_SECONDS", STALL_SECONDS)
        monkeypatch.setattr("pprl.client.stalls._PROBE_SHARE", 1)
        monkeypatch.setattr("pprl.client.membership.with_retries", lambda attempt, _: attempt())
        with through_relay(project, lambda size: time.sleep(size / 300_000)):
            assert int(project.run("a", "submit", people[0], "--get", "bytes_sent").out) > 2 * 300_000 * STALL_SECONDS

        sizes = []
        thawed = threading.Event()

        def freeze(size):
            sizes.append(size)
            thawed.wait(60 if sum(sizes) > 200_000 else 0)

        with through_relay(project, freeze):
            refusal = project.run("b", "submit", people[1], status=3).err
            thawed.set()
    assert "Nothing moved" in refusal


def test_an_upload_that_the_unit_takes_in_slowly_is_not_ended(project, few_people, monkeypatch):
    write_chunks = uploads._write_chunks

    def slowly(*arguments):
        time.sleep(1.5 * STALL_SECONDS)
        write_chunks(*arguments)

    taking_in = Mock(side_effect=slowly)
    monkeypatch.setattr(uploads, "_write_chunks", taking_in)
    monkeypatch.setattr("pprl.client.stalls._STALL_SECONDS", STALL_SECONDS)
    monkeypatch.setattr("pprl.client.stalls._PROBE_SHARE", 30)
    project.run("a", "submit", few_people[0])
    assert taking_in.call_count == 1


@pytest.mark.parametrize(("bytes_per_second", "largest"), [(20_000, 1 << 16), (10**9, constants.CHUNK_BYTES)])
def test_messages_are_as_large_as_the_link_carries_in_moments(monkeypatch, bytes_per_second, largest):
    sizes = []
    monkeypatch.setattr(constants, "time", Mock(monotonic=lambda: sum(sizes) / bytes_per_second))
    for span in constants.chunks(50_000_000, 1):
        sizes.append(span.stop - span.start)
    assert (sum(sizes), max(sizes)) == (50_000_000, largest)


def test_metrics_give_the_age_of_runs_and_submissions_and_the_log_has_levels(project, few_people, monkeypatch, caplog):
    def ages_in_days():
        lines = generate_latest(Metrics(project.unit.store)._registry).decode().splitlines()
        return [round(float(line.split()[-1]) / 86_400) for line in lines if line.startswith("pprl_last_")]

    caplog.set_level(logging.DEBUG, "linkage_unit")
    assert ages_in_days() == [0, 0, 0]
    project.submit(few_people)
    link(project)
    later = Mock(now=lambda _: datetime.now(UTC) + timedelta(3), fromisoformat=datetime.fromisoformat)
    monkeypatch.setattr("linkage_unit.monitoring.datetime", later)
    monkeypatch.setattr("linkage_unit.storage.audit_log.datetime", later)
    project.run("a", "submit", few_people[0])  # with no change
    assert ages_in_days() == [3, 0, 3]

    project.operate("revoke", "b")
    project.run("b", "status", status=2)
    events = [json.loads(record.message) for record in caplog.records if record.name == "linkage_unit"]
    levels = {(event.get("method"), event["level"]) for event in events}
    assert {("GetStatus", "debug"), ("Submit", "info"), ("GetStatus", "warning")} <= levels


def test_too_many_files_are_refused_before_any_is_read(tmp_path):
    missing = [tmp_path / f"{number}.csv" for number in range(65)]
    for command in ("link", "demo", "schema"):
        assert "at most 64" in run("pprl", command, *missing, "--out", tmp_path / "out", status=2).err


def test_the_counts_in_notes_are_numbers_too(tmp_path, few_people):
    is_spoilt = pl.int_range(pl.len()) < 17
    people = read(few_people[0]).with_columns(
        date_of_birth=pl.when(is_spoilt).then(pl.lit("2001-13-45")).otherwise(pl.lit("1980-03-25"))
    )
    (tmp_path / "a.csv").write_text("Our patients\n" + people.write_csv())
    facts = json.loads(
        run("pprl-owner", "check", tmp_path / "a.csv", "--folder", tmp_path, "--json", status=(0, 2)).out
    )
    assert facts["counts"]["lines_above_header"] == {str(tmp_path / "a.csv"): 1}
    assert facts["counts"]["invalid"][str(tmp_path / "a.csv")]["date_of_birth"] == 17


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to this limit")
def test_too_little_address_space_ends_with_a_message(tmp_path, few_people):
    command = [sys.executable, "-m", "pprl", "link", *few_people, "--out", tmp_path / "links.csv"]
    ended = subprocess.run(["sh", "-c", 'ulimit -v 800000; exec "$@"', "sh", *command], capture_output=True, timeout=60)
    assert (ended.returncode, b"may address only 0.8 GiB" in ended.stderr) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_sigterm_ends_a_command_in_the_middle_of_compiled_code():
    script = """
import hashlib, os, signal, threading
from pprl.core.machine import termination
termination._GRACE_SECONDS = 0.1
with termination.obeying_sigterm():
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGTERM]).start()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 143
