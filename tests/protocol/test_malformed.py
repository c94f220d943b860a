"""Damaged documents, sealed files and messages get a clean refusal, and the unit keeps serving."""

import json
from contextlib import suppress

import grpc
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given, settings
from hypothesis import strategies as st

from linkage_unit.rpc.offline import take_parcel
from owner_agent.transport import open_transport, receive
from pprl.agreement.invitation import Invitation
from pprl.agreement.manifest import Manifest
from pprl.agreement.sealing.cells import Cells
from pprl.agreement.sealing.parcels import write_parcel
from pprl.agreement.sealing.payload import from_lines
from pprl.agreement.sealing.sealed import read_cells, write_sealed
from pprl.agreement.shared_secret import SealedSecret
from pprl.agreement.transfer.submission import Trailer
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import check_invitation
from pprl.core.errors import InputError, PprlError
from tests.protocol.test_access import ALLOWED, METHODS
from tests.support.parties import Project, QuickUnit

ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 2, 2**70, 0.5, "", "00", "zz", "\x00", "../x", "ab" * 32, [], [1], {}, {"a": 1}]
)


@pytest.fixture(scope="module")
def target(tmp_path_factory, few_people):
    folder = tmp_path_factory.mktemp("malformed")
    with QuickUnit(folder / "unit", limits={"calls_per_second": 10_000}) as unit:
        project = Project(unit, folder)
        project.submit(few_people[:1])
        project.release(few_people[:1])
        project.operate("export", "a", "--out", folder / "delivery")
        project.run("a", "receive", folder / "delivery")
        project.run("a", "release", few_people[0], "--offline", folder / "dispatch")
        yield project


def mutated(data, value):
    """A JSON value with one part replaced or, if that part is text, perhaps shortened."""
    has_parts = isinstance(value, dict | list) and value
    if not has_parts or data.draw(st.integers(0, 9)) == 9:
        if not isinstance(value, str):
            return data.draw(ODD_VALUES)
        middle = len(value) // 2
        return data.draw(ODD_VALUES | st.just(value[:middle] + value[middle + 2 :]))
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = data.draw(st.sampled_from(keys))
    changed = value.copy()
    changed[key] = mutated(data, value[key])
    return changed


def spoilt(data, content):
    """The content with one byte replaced, and perhaps cut off after it."""
    place = data.draw(st.integers(0, 300) | st.integers(0, len(content) - 1))
    middle = data.draw(st.binary(max_size=3).filter(lambda new: new != content[place : place + 1]))
    rest = content[place + 1 :] if data.draw(st.booleans()) else b""
    return content[:place] + middle + rest


@settings(max_examples=120)
@given(st.data())
def test_a_mutated_document_is_refused_or_still_valid(target, data):
    member = target.member("a")
    document = data.draw(
        st.sampled_from([member.manifest, member.invitation, SealedSecret.from_json(target.stored().deal, "")])
    )
    text = json.dumps(mutated(data, json.loads(document.to_json())))
    try:
        parsed = type(document).from_json(text, "It")
        if isinstance(parsed, Invitation):
            check_invitation(parsed, member.identity)
        elif isinstance(parsed, SealedSecret):
            assert parsed.open(member.identity, member.manifest, member.fingerprint) == target.keys()[0].secret
        else:
            assert Manifest.from_json(parsed.to_json(), "It") == parsed
    except InputError as error:
        assert str(error).strip()  # noqa: PT017 (some changes leave a valid document)


@settings(max_examples=40)
@given(st.data())
def test_a_damaged_sealed_file_or_parcel_is_refused(target, data):
    store = target.unit.store
    path = target.folder / "spoilt"
    researcher = target.member("researcher")
    readers = {
        target.folder / "delivery": lambda: receive(target.member("a"), path, print),
        target.folder / "dispatch": lambda: take_parcel(store, path),
        store.released(target.stored().submissions[0], "researcher", "sealed"): lambda: read_cells(
            path, researcher.manifest.cards[0], researcher.identity, researcher.fingerprint
        ),
    }
    for original, reader in readers.items():
        path.write_bytes(spoilt(data, original.read_bytes()))
        with pytest.raises(PprlError):
            reader()


@given(st.binary(min_size=1, max_size=200), st.integers(1, 100))
def test_nonsense_is_refused_although_an_owner_signed_it(target, content, size):
    owner = target.member("b")
    researcher = target.member("researcher")
    path = target.folder / "signed"
    with path.open("wb") as stream:
        write_sealed(
            stream,
            "release",
            Content(content),
            size,
            owner.identity,
            owner.manifest.researcher_cards["researcher"],
            owner.fingerprint,
        )
    with pytest.raises(InputError):
        Cells(read_cells(path, owner.manifest.cards[1], researcher.identity, owner.fingerprint)).unlock(bytes(32))
    with suppress(InputError):
        assert from_lines([content], ("x", "y"), "It")[1].columns == ["x", "y"]
    header = wire.SubmissionHeader(records=size, upload=wire.Upload(size=len(content)))
    write_parcel(
        path,
        wire.Dispatch(submission=header),
        Content(content),
        owner.identity,
        owner.invitation.unit,
        owner.fingerprint,
    )
    with pytest.raises(InputError):
        take_parcel(target.unit.store, path)


def values_of(field):
    if field.type == field.TYPE_BYTES:
        return st.binary(max_size=40) | st.binary(min_size=32, max_size=32)
    if field.type == field.TYPE_STRING:
        return st.text(max_size=10) | st.sampled_from(["a", "researcher", "../a"])
    return st.sampled_from([0, 1, 600, 1024, 2**31 - 1])


def filled(data, message):
    """The message with arbitrary values in about three quarters of its fields."""
    for field in message.DESCRIPTOR.fields:
        if data.draw(st.integers(0, 3)) == 3:
            continue
        present = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = filled(data, GetMessageClass(field.message_type)())
            present[entry.key] = entry.value
        elif field.message_type:
            filled(data, present.add() if field.is_repeated else present)
        elif field.is_repeated:
            present.extend(data.draw(st.lists(values_of(field), max_size=2)))
        else:
            setattr(message, field.name, data.draw(values_of(field)))
    return message


@settings(max_examples=100)
@given(st.data())
def test_arbitrary_messages_cause_no_fault_and_no_submission(target, data):
    method = data.draw(st.sampled_from(METHODS))
    member = target.member("b" if method.name in ALLOWED["a"] else "researcher")
    messages = st.builds(lambda: filled(data, GetMessageClass(method.input_type)()).SerializeToString())
    requests = [data.draw(messages | st.binary(max_size=20)) for _ in range(data.draw(st.integers(0, 3)))]
    with member.channel() as channel:
        call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")(
            iter(requests), timeout=30
        )
        with suppress(grpc.RpcError):
            list(call)
        assert call.code().name not in ("INTERNAL", "UNKNOWN", "UNAVAILABLE", "DEADLINE_EXCEEDED")
    assert member.status().yet_to_submit == ["b"]


@given(st.integers(0, 3), st.integers(0, 3), st.integers(98, 103), st.randoms(use_true_random=False))
def test_changes_that_do_not_add_up_leave_the_submission_as_it_was(target, removed, sent, records, random):
    transport = open_transport(target.member("a"))
    stored = target.submission()
    header = wire.SubmissionHeader(
        records=records,
        digest=bytes(32),
        tag=SealedSecret.from_json(target.stored().deal, "").tag,
        trail_key_id=stored.submission.trail_key_id,
        base=transport.status.submission,
        removed=removed,
        rows=sent,
    )
    content = np.random.default_rng(random.getrandbits(32)).bytes(stored.shape.size(sent) + Trailer.size(header))
    with pytest.raises(InputError, match="checksums"):
        transport.send(header, Content(content), lambda done: None)
    assert transport.member.status().submission == transport.status.submission
