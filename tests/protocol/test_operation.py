"""Limits, certificates, closing, monitoring and passphrases."""

import http.client
import json
import logging
import queue
from datetime import timedelta

import grpc
import pytest
from cryptography import x509

from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.core.errors import BusyError
from tests.support.parties import SCHEMA, Project, Unit, free_port, run, snapshot, until


def test_sizes_beyond_the_limits_are_refused_from_the_header(tmp_path, people):
    with Unit(tmp_path / "unit", limits={"records": 599, "upload_gib": 1, "filter_bits": 1024}) as unit:
        project = Project(unit, tmp_path)
        assert "at most 599 rows" in project.run("a", "submit", people[0], status=2).err
        header = wire.SubmissionHeader(records=1, upload=wire.Upload(size=2 << 30))
        with project.member("a").channel() as channel, pytest.raises(grpc.RpcError) as refusal:
            LinkageServiceStub(channel).Submit(iter([wire.SubmitRequest(header=header)]), timeout=30)
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        (tmp_path / "schema.toml").write_text(SCHEMA.model_copy(update={"filter_bits": 2048}).to_toml())
        assert "at most 1,024 bits" in unit.run("create", "long", *project.creation, status=2).err
        assert not snapshot(unit.folder / "arriving")


def is_busy(member):
    try:
        with member.unit() as unit:
            unit.GetStatus(wire.GetStatusRequest(), timeout=30)
    except BusyError:
        return True
    return False


def test_stalled_streams_time_out_and_starve_nobody(tmp_path):
    with Unit(tmp_path / "unit", limits={"streams": 2, "stall_seconds": 2}) as unit:
        project = Project(unit, tmp_path)
        silence = queue.Queue()
        with project.member("a").channel() as channel:
            stalled = [LinkageServiceStub(channel).Submit.future(iter(silence.get, None), timeout=60) for _ in range(3)]
            until(lambda: any(call.done() for call in stalled))
            assert not is_busy(project.member("b"))
            assert sorted(call.code().name for call in stalled) == ["CANCELLED", "CANCELLED", "RESOURCE_EXHAUSTED"]
            for _ in stalled:
                silence.put(None)
        assert "Waiting for a, b" in project.run("a", "status").out


def test_a_party_that_calls_too_often_is_slowed_alone(tmp_path):
    with Unit(tmp_path / "unit", limits={"calls_per_second": 1}) as unit:
        project = Project(unit, tmp_path)
        assert any(is_busy(project.member("a")) for _ in range(20))
        assert not is_busy(project.member("b"))
        assert "Waiting for a, b" in project.run("a", "status").out


def test_an_ageing_certificate_renews_itself_and_an_expired_one_is_refused(project):
    member = project.member("a")
    alias = x509.load_pem_x509_certificate(member.invitation.certificate.encode()).extensions[1].value[0]

    def hold_backdated_certificate(hours):
        """Certificates start a day in the past, so one that lasts 25 hours has an hour left."""
        use = [x509.ExtendedKeyUsageOID.CLIENT_AUTH]
        old = project.unit.store.authority.issue(
            "a", member.identity.tls.public_key(), alias, use, timedelta(hours=hours)
        )
        member.invitation.model_copy(update={"certificate": old}).save(member.folder / "invitation.json")

    hold_backdated_certificate(25)
    project.run("a", "status")
    renewed = x509.load_pem_x509_certificate(project.member("a").invitation.certificate.encode())
    assert (renewed.not_valid_after_utc - renewed.not_valid_before_utc).days == 730
    hold_backdated_certificate(1)
    assert "has expired" in project.run("a", "renew", status=2).err


def test_cancelling_and_closing_spare_other_projects_and_show_in_logs_and_metrics(tmp_path, few_people, caplog):
    caplog.set_level(logging.INFO, "linkage_unit")
    port = free_port()
    with Unit(tmp_path / "unit", metrics=f"127.0.0.1:{port}") as unit:
        project = Project(unit, tmp_path, publish="after-review")
        other = Project(unit, tmp_path / "other")
        project.submit(few_people)
        other.submit(few_people)
        project.operate("cancel")
        assert "cancelled the run" in project.run("a", "fetch", "--wait", status=2).err
        links = other.links()
        assert "Add --erase" in project.operate("close", status=2).err
        project.operate("close", "--erase")
        assert not unit.store.project_folder(project.stored().fingerprint).exists()
        assert project.stored().deal is None
        assert "is closed" in project.run("a", "submit", few_people[0], status=2).err
        assert other.links().equals(links)
        actions = [line.split(": ")[2].split()[0] for line in project.operate("audit").out.splitlines()]
        assert [action for action in actions if action != "link"] == [
            "create",
            "invite",
            "deal",
            "submit",
            "submit",
            "cancel",
            "close",
            "erase",  # one for each owner, which its receipt rests on
            "erase",
            "refused",
        ]
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/metrics")
        assert b'pprl_calls_total{code="OK",method="Submit"} 4.0' in connection.getresponse().read()
    events = [json.loads(record.message)["event"] for record in caplog.records if record.name == "linkage_unit"]
    assert {"serving", "call", "run ended", "draining"} < set(events)


@pytest.mark.parametrize(
    ("program", "init_arguments", "file"), [("pprl-owner", ["a"], "identity.json"), ("pprl-unit", [], "authority.json")]
)
def test_a_passphrase_protects_private_keys(tmp_path, monkeypatch, program, init_arguments, file):
    run(program, "init", *init_arguments, "--folder", tmp_path)
    plain = (tmp_path / file).read_text()
    monkeypatch.setenv("PPRL_NEW_PASSPHRASE", "correct horse")
    run(program, "protect", "--folder", tmp_path)
    assert json.loads((tmp_path / file).read_text()).keys() == {"version", "salt", "locked"}
    assert (tmp_path / file).stat().st_mode & 0o077 == 0
    assert "set PPRL_PASSPHRASE" in run(program, "protect", "--remove", "--folder", tmp_path, status=2).err
    monkeypatch.setenv("PPRL_PASSPHRASE", "wrong horse")
    assert "does not open" in run(program, "protect", "--remove", "--folder", tmp_path, status=2).err
    monkeypatch.setenv("PPRL_PASSPHRASE", "correct horse")
    run(program, "protect", "--remove", "--folder", tmp_path)
    assert (tmp_path / file).read_text() == plain
