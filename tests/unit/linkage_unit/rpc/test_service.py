"""The unit enforces the policy itself, whatever the owner's program does."""

import grpc
import pytest

from linkage_unit.runs.results import Results
from pprl.agreement.sealing.parcels import read_parcel
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from tests.support.parties import Project


@pytest.fixture(scope="module")
def owners_learn_nothing(unit, people, tmp_path_factory):
    """A project whose run is published, so that only the policy stands between an owner and its link IDs."""
    project = Project(unit, tmp_path_factory.mktemp("nothing"), owners_learn="nothing")
    project.submit(people)
    project.summary()
    assert project.member("a").status().phase == wire.PHASE_PUBLISHED
    return project


def test_fetch_links_is_refused_when_owners_learn_nothing(owners_learn_nothing):
    with owners_learn_nothing.member("a").channel() as channel:
        responses = LinkageServiceStub(channel).FetchLinks(wire.FetchLinksRequest(), timeout=30)
        with pytest.raises(grpc.RpcError) as refusal:
            next(responses)
    assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED
    assert "owners get no link IDs" in refusal.value.details()


def test_a_parcel_holds_no_link_ids_when_owners_learn_nothing(owners_learn_nothing, tmp_path):
    project = owners_learn_nothing
    owner = project.member("a")
    parcel = tmp_path / "a.parcel"
    assert "without link IDs" in project.operate("export", "a", "--out", parcel).out

    delivery, content = read_parcel(parcel, wire.Delivery, owner.invitation.unit, owner.identity, owner.fingerprint)
    assert delivery.status.phase == wire.PHASE_PUBLISHED
    assert not delivery.links
    opened = delivery.SerializeToString() + content.tobytes()
    results = Results(project.unit.store.results(project.stored().runs[-1]))
    link_ids = results.of("a")["link_id"].tolist()
    assert len(link_ids) == 600
    assert not any(link_id in opened for link_id in link_ids)
