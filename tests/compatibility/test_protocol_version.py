"""A party and a unit on different versions of the protocol stop, and are told who must upgrade."""

import pytest

from pprl.agreement.transfer.version import NOT_STATED, PROTOCOL_VERSION
from tests.support.parties import Project

LATER = PROTOCOL_VERSION + 1
PARTY_IS_BEHIND = "so a must upgrade"
UNIT_IS_BEHIND = "so the unit's operator must upgrade"


@pytest.fixture(scope="module")
def joined(unit, tmp_path_factory):
    return Project(unit, tmp_path_factory.mktemp("versions"))


@pytest.mark.parametrize(
    ("setting", "value", "advice"),
    [
        ("pprl.client.connection.PROTOCOL_HEADER", "pprl-unknown", PARTY_IS_BEHIND),
        ("pprl.client.connection.PROTOCOL_VERSION", LATER, UNIT_IS_BEHIND),
        ("pprl.client.connection.PROTOCOL_VERSION", "three", "a whole number"),
        ("linkage_unit.rpc.access.PROTOCOL_HEADER", "pprl-unknown", UNIT_IS_BEHIND),
        ("linkage_unit.rpc.access.PROTOCOL_VERSION", LATER, PARTY_IS_BEHIND),
    ],
)
def test_nothing_is_sent_by_a_call(joined, people, monkeypatch, setting, value, advice):
    monkeypatch.setattr(setting, value)
    assert advice in joined.run("a", "submit", people[0], status=2).err
    assert joined.stored().deal is None


@pytest.mark.parametrize(("version", "advice"), [(NOT_STATED, PARTY_IS_BEHIND), (LATER, UNIT_IS_BEHIND)])
def test_the_unit_refuses_a_parcel(joined, people, tmp_path, monkeypatch, version, advice):
    monkeypatch.setattr("pprl.agreement.sealing.sealed.PROTOCOL_VERSION", version)
    joined.run("a", "submit", people[0], "--offline", tmp_path / "parcel", status=3)
    assert advice in joined.unit.run("import", tmp_path / "parcel", status=2).err
    assert joined.stored().deal is None


@pytest.mark.parametrize(
    ("version", "status", "advice"), [(NOT_STATED, 0, UNIT_IS_BEHIND), (LATER, 2, PARTY_IS_BEHIND)]
)
def test_an_owner_opens_an_earlier_parcel_but_no_later_one(joined, tmp_path, monkeypatch, version, status, advice):
    monkeypatch.setattr("pprl.agreement.sealing.sealed.PROTOCOL_VERSION", version)
    joined.operate("export", "a", "--out", tmp_path / "parcel")
    assert advice in joined.run("a", "receive", tmp_path / "parcel", status=status).err


def test_a_withdrawal_counts_whatever_version_wrote_it(project, tmp_path, monkeypatch):
    monkeypatch.setattr("pprl.agreement.sealing.sealed.PROTOCOL_VERSION", NOT_STATED)
    project.run("a", "withdraw", "--yes", "--offline", tmp_path / "parcel")
    project.unit.run("import", tmp_path / "parcel")
    assert "a" in project.stored().withdrawals
