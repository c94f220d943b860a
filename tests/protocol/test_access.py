"""Who may call what. The RPCs come from the service descriptor, so a new one is tested at once."""

from dataclasses import replace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from linkage_unit.storage.authority import Authority
from pprl.agreement.identity import private_pem
from pprl.agreement.transfer.constants import PROJECT_HEADER, SERVER_NAME
from pprl.agreement.transfer.version import PROTOCOL_HEADER, PROTOCOL_VERSION
from pprl.agreement.wire import linkage_pb2 as wire
from tests.support.parties import Project

METHODS = [method for service in wire.DESCRIPTOR.services_by_name.values() for method in service.methods]
every_rpc = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
ALLOWED = {
    "a": {
        "GetStatus",
        "SettleDeal",
        "Submit",
        "FetchLinks",
        "FetchOwnRecords",
        "FetchMarks",
        "FetchTurns",
        "ReturnTurns",
        "Meet",
        "Release",
        "Retract",
        "Confirm",
        "RenewInvitation",
        "GetUpload",
        "GetAmendment",
        "SignAmendment",
        "FetchReceipts",
        "Withdraw",
    },
    "researcher": {
        "GetStatus",
        "GetStudy",
        "FetchKeys",
        "FetchPartKeys",
        "FetchSealed",
        "FetchChanges",
        "RenewInvitation",
        "Withdraw",
    },
}
"""What the owner "a" and the researcher may call. It is written apart from the unit's own table, which it checks."""


@pytest.fixture(scope="module")
def one(unit, tmp_path_factory):
    return Project(unit, tmp_path_factory.mktemp("one"))


@pytest.fixture(scope="module")
def other(unit, tmp_path_factory):
    return Project(unit, tmp_path_factory.mktemp("other"))


def channel(member, certificate):
    pair = (private_pem(member.identity.tls), certificate.encode()) if certificate else ()
    tls = grpc.ssl_channel_credentials(member.invitation.authority.encode(), *pair)
    options = [("grpc.ssl_target_name_override", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
    return grpc.secure_channel(member.invitation.address, tls, options)


def status_of_call(method, member, *, certificate=None, project=None, request=b""):
    with channel(member, member.invitation.certificate if certificate is None else certificate) as open_channel:
        call = open_channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
        metadata = [(PROJECT_HEADER, member.fingerprint.hex() if project is None else project)]
        metadata.append((PROTOCOL_HEADER, str(PROTOCOL_VERSION)))
        responses = call(iter([request]), metadata=metadata, timeout=30)
        try:
            list(responses)
        except grpc.RpcError as error:
            return error.code()
        return grpc.StatusCode.OK


@every_rpc
def test_no_certificate_is_refused(one, method):
    assert status_of_call(method, one.member("a"), certificate="") == grpc.StatusCode.UNAVAILABLE


@every_rpc
@pytest.mark.parametrize("party", ALLOWED)
def test_another_authoritys_certificate_is_refused(one, method, party):
    member = one.member(party)
    forged = Authority.generate().admit(member.identity.card(), member.fingerprint)
    assert status_of_call(method, member, certificate=forged) == grpc.StatusCode.UNAVAILABLE


@every_rpc
@pytest.mark.parametrize("party", ALLOWED)
def test_exactly_the_right_role_gets_past_authorisation(one, method, party):
    code = status_of_call(method, one.member(party))
    assert code not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.INTERNAL)
    assert (code != grpc.StatusCode.PERMISSION_DENIED) == (method.name in ALLOWED[party])


@every_rpc
@pytest.mark.parametrize("party", ALLOWED)
def test_a_namesake_from_another_project_is_refused(one, other, method, party):
    target = one.member(party).fingerprint.hex()
    assert status_of_call(method, other.member(party), project=target) == grpc.StatusCode.PERMISSION_DENIED


@every_rpc
def test_a_certificate_for_a_name_outside_the_manifest_is_refused(one, method):
    member = one.member("a")
    card = member.identity.card().model_copy(update={"name": "c"})
    certificate = one.unit.store.authority.admit(card, member.fingerprint)
    assert status_of_call(method, member, certificate=certificate) == grpc.StatusCode.PERMISSION_DENIED


@every_rpc
def test_an_unknown_or_unnamed_project_is_refused(one, method):
    assert status_of_call(method, one.member("a"), project="0" * 64) == grpc.StatusCode.NOT_FOUND
    assert status_of_call(method, one.member("a"), project="") == grpc.StatusCode.INVALID_ARGUMENT


@every_rpc
def test_bytes_that_are_no_message_are_refused(one, method):
    member = one.member("a" if method.name in ALLOWED["a"] else "researcher")
    assert status_of_call(method, member, request=b"\xff\xff\xff") == grpc.StatusCode.INVALID_ARGUMENT


@every_rpc
def test_a_revoked_party_is_refused(other, method):
    party = "a" if method.name in ALLOWED["a"] else "researcher"
    other.operate("revoke", party)
    is_refused = status_of_call(method, other.member(party)) == grpc.StatusCode.PERMISSION_DENIED
    # An owner can always take its data back, and stop the studies for people who opted out.
    assert is_refused == (method.name not in ("Withdraw", "Confirm"))
    other.operate("revoke", party, "--undo")
    assert status_of_call(method, other.member(party)) != grpc.StatusCode.PERMISSION_DENIED


def test_health_needs_a_certificate_too(one):
    member = one.member("a")
    request = health_pb2.HealthCheckRequest()
    with member.channel() as known, channel(member, "") as unknown:
        assert health_pb2_grpc.HealthStub(known).Check(request).status == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError):
            health_pb2_grpc.HealthStub(unknown).Check(request, timeout=30)


def test_a_party_trusts_only_its_own_unit(one):
    member = one.member("a")
    invitation = member.invitation.model_copy(update={"authority": Authority.generate().certificate})
    assert status_of_call(METHODS[0], replace(member, invitation=invitation)) == grpc.StatusCode.UNAVAILABLE
