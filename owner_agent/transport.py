"""An owner's way to the unit: calls over the network, or parcels that someone carries."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from google.protobuf.message import DecodeError

from pprl.agreement.sealing.parcels import read_parcel, version_of_parcel, write_parcel
from pprl.agreement.transfer.constants import paced
from pprl.agreement.transfer.upload import Content, Sendable
from pprl.agreement.transfer.version import PROTOCOL_VERSION, describe_mismatch
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.client.connection import CALL_SECONDS
from pprl.client.membership import Membership
from pprl.client.withdrawals import keep_withdrawals, known_withdrawals
from pprl.core.errors import DamagedError, DeniedError, InputError, NotReadyError, PprlError
from pprl.core.files import write_file

Header = wire.SubmissionHeader | wire.ReleaseHeader
Releases = Sequence[tuple[wire.ReleaseHeader, Content]]
_LAST_DELIVERY_FILE = "delivery.binpb"


class Transport(Protocol):
    member: Membership
    """The owner, under the amendments that are in force."""
    status: wire.GetStatusResponse
    """The project's status when the transport was opened. For parcels it is that of the last one received."""
    is_live: bool
    """Whether the status is the present one, and the unit has whatever was sent."""

    def settle_secret(self, proposal: bytes) -> bytes:
        """The sealed secret that the unit has stored. With an empty proposal, there may be none yet."""

    def marks(self) -> list[wire.FetchMarksResponse]:
        """The handles and marks of the submission that the unit holds. There are none without a network path."""

    def send(self, header: wire.SubmissionHeader, content: Sendable, advance: Callable[[float], None]) -> None:
        """Send a submission. This fills in `header.upload`."""

    def release(self, releases: Releases, advance: Callable[[float], None]) -> None:
        """Send releases, each to another study. A parcel holds those of the last call."""

    def turns(self, batches: int) -> Sequence[wire.Turn]:
        """Up to so many of the batches that wait for this owner's turn, or all that the last parcel held."""

    def return_turns(self, turns: Sequence[wire.Turn]) -> None:
        """Send batches back after this owner's turn."""

    def proposal(self) -> wire.GetAmendmentResponse:
        """The amendment that awaits signatures, with those so far. Its manifest is empty if there is none."""

    def sign(self, request: wire.SignAmendmentRequest) -> None:
        """Hand in a signature of that amendment."""


def open_transport(member: Membership, parcel: Path | None = None) -> Transport:
    """Ask the unit for the project's status, or, given the path of a parcel to write, call nobody."""
    if parcel:
        if member.identity.name in known_withdrawals(member.folder):
            raise DeniedError(f"{member.identity.name} has withdrawn from this project.")
        member.manifest.policy.check_not_ended(f"The project {member.manifest.name}")
        delivery = _last_delivery(member)
        return _ParcelTransport(member, parcel, delivery, delivery.status)
    status = member.status()
    member = member.up_to_date(status)
    member.manifest.policy.check_not_ended(f"The project {member.manifest.name}")
    return _NetworkTransport(member, status)


@dataclass(repr=False)
class _NetworkTransport:
    member: Membership
    status: wire.GetStatusResponse
    is_live: bool = True

    def settle_secret(self, proposal: bytes) -> bytes:
        request = wire.SettleDealRequest(proposal=proposal)
        return self.member.call(lambda unit: unit.SettleDeal(request, timeout=CALL_SECONDS)).deal

    def marks(self) -> list[wire.FetchMarksResponse]:
        request = wire.FetchMarksRequest()
        return self.member.call(lambda unit: list(unit.FetchMarks(request)))

    def send(self, header: Header, content: Sendable, advance: Callable[[float], None]) -> None:
        def upload(unit: LinkageServiceStub) -> None:
            # A broken upload resumes after the bytes that the unit holds.
            held = unit.GetUpload(wire.GetUploadRequest(digest=content.digest), timeout=CALL_SECONDS).held
            requests = _upload_requests(header, content, min(held, content.size), advance)
            method = unit.Submit if isinstance(header, wire.SubmissionHeader) else unit.Release
            method(requests)

        self.member.call(upload)

    def release(self, releases: Releases, advance: Callable[[float], None]) -> None:
        for header, content in releases:
            self.send(header, content, advance)

    def turns(self, batches: int) -> Sequence[wire.Turn]:
        request = wire.FetchTurnsRequest(batches=batches)
        return self.member.call(lambda unit: [response.turn for response in unit.FetchTurns(request)])

    def return_turns(self, turns: Sequence[wire.Turn]) -> None:
        self.member.call(lambda unit: unit.ReturnTurns(wire.ReturnTurnsRequest(turn=turn) for turn in turns))

    def proposal(self) -> wire.GetAmendmentResponse:
        request = wire.GetAmendmentRequest()
        return self.member.call(lambda unit: unit.GetAmendment(request, timeout=CALL_SECONDS))

    def sign(self, request: wire.SignAmendmentRequest) -> None:
        self.member.call(lambda unit: unit.SignAmendment(request, timeout=CALL_SECONDS))
        with suppress(PprlError):  # the last to sign keeps the amendment, so that a restored unit cannot lose it
            self.member.up_to_date(self.member.status())


def _upload_requests(header: Header, content: Sendable, offset: int, advance: Callable[[float], None]) -> Iterator[Any]:
    """The header, and then the content from `offset` on."""
    request_type: Any = wire.SubmitRequest if isinstance(header, wire.SubmissionHeader) else wire.ReleaseRequest
    header.upload.CopyFrom(content.upload(offset))
    yield request_type(header=header)
    sent = offset
    for chunk in paced(content.chunks(offset)):
        yield request_type(content=bytes(chunk))
        sent += len(chunk)
        advance(sent / content.size)


@dataclass(repr=False)
class _ParcelTransport:
    """The way to the unit by parcel.

    Answers come from the last parcel that was received. Submissions go whole, since that may be out of date.
    """

    member: Membership
    path: Path
    delivery: wire.Delivery
    status: wire.GetStatusResponse
    is_live: bool = False

    def settle_secret(self, proposal: bytes) -> bytes:
        if proposal and not self.delivery.deal:
            self._write(wire.Dispatch(deal=wire.SettleDealRequest(proposal=proposal)), Content())
            raise NotReadyError(
                f"The owners' secret must be settled first, so {self.path} holds only a proposal. Carry it to the "
                "unit's operator, run `pprl-owner receive` on the answer, and then run this command again."
            )
        return self.delivery.deal

    def marks(self) -> list[wire.FetchMarksResponse]:
        return []

    def send(self, header: wire.SubmissionHeader, content: Sendable, advance: Callable[[float], None]) -> None:
        header.upload.CopyFrom(content.upload())
        self._write(wire.Dispatch(submission=header), content)

    def release(self, releases: Releases, advance: Callable[[float], None]) -> None:
        for header, content in releases:
            header.upload.CopyFrom(content.upload())
        headers = [header for header, _ in releases]
        contents = Content(*(part for _, content in releases for part in content.parts))
        self._write(wire.Dispatch(releases=wire.ReleaseHeaders(headers=headers)), contents)

    def turns(self, batches: int) -> Sequence[wire.Turn]:
        return self.delivery.turns

    def return_turns(self, turns: Sequence[wire.Turn]) -> None:
        self._write(wire.Dispatch(turns=wire.Turns(turns=turns)), Content())

    def proposal(self) -> wire.GetAmendmentResponse:
        delivery = self.delivery
        return wire.GetAmendmentResponse(manifest=delivery.proposed_manifest, signatures=delivery.proposed_signatures)

    def sign(self, request: wire.SignAmendmentRequest) -> None:
        self._write(wire.Dispatch(signature=request), Content())

    def _write(self, dispatch: wire.Dispatch, content: Sendable) -> None:
        write_dispatch(self.member, self.path, dispatch, content)


def write_dispatch(member: Membership, path: Path, dispatch: wire.Dispatch, content: Sendable | None = None) -> None:
    dispatch.written = time.time_ns()
    enclosure = Content() if content is None else content
    write_parcel(path, dispatch, enclosure, member.identity, member.invitation.unit, member.fingerprint)


def receive(member: Membership, path: Path, report: Callable[[str], None]) -> wire.Delivery:
    """Open a parcel from the unit, and keep what later commands need.

    A parcel of an earlier version of the protocol may hold stored link IDs, so it opens, and `report` is told.
    """
    delivery = _open_delivery(member, path)
    at_unit = version_of_parcel(path)
    if at_unit != PROTOCOL_VERSION:
        mismatch = describe_mismatch(member.identity.name, at_party=PROTOCOL_VERSION, at_unit=at_unit)
        if at_unit > PROTOCOL_VERSION:
            raise InputError(mismatch)
        report(f"{mismatch} That was so when {path} was written.")
    with suppress(DamagedError):  # this parcel replaces the damaged one
        if delivery.written < _last_delivery(member).written:
            raise InputError(f"{path} is older than a parcel that you have received. Ask the operator for a new one.")
    member = member.accept_invitation(delivery.invitation)
    keep_withdrawals(member.folder, member.invitation, delivery.status.withdrawals)
    kept = wire.Delivery(
        written=delivery.written,
        status=delivery.status,
        deal=delivery.deal,
        proposed_manifest=delivery.proposed_manifest,
        proposed_signatures=delivery.proposed_signatures,
        turns=delivery.turns,
    )
    write_file(member.folder / _LAST_DELIVERY_FILE, kept.SerializeToString(), private=True)
    return delivery


def _open_delivery(member: Membership, path: Path) -> wire.Delivery:
    """Open a parcel under any of the owner's cards, since one that tells of a new card is sealed to that already."""
    present, *others = member.identity.under_each_card()
    for identity in others:
        with suppress(InputError):
            return read_parcel(path, wire.Delivery, member.invitation.unit, identity, member.fingerprint)[0]
    return read_parcel(path, wire.Delivery, member.invitation.unit, present, member.fingerprint)[0]


def _last_delivery(member: Membership) -> wire.Delivery:
    path = member.folder / _LAST_DELIVERY_FILE
    try:
        return wire.Delivery.FromString(path.read_bytes())
    except FileNotFoundError:
        return wire.Delivery()
    except DecodeError:
        raise DamagedError(f"{path} is damaged. Ask the operator for a new parcel, and receive that.") from None
