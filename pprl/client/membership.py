"""A party in one project, and its calls to the unit."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from pprl.agreement.identity import Identity
from pprl.agreement.invitation import Invitation
from pprl.agreement.manifest import Manifest, OwnerTerms
from pprl.agreement.studies.study import Study
from pprl.agreement.transfer.version import PROTOCOL_VERSION, check_same_version, version_in
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.client.connection import (
    CALL_SECONDS,
    LONG_PATIENCE,
    SHORT_PATIENCE,
    open_channel,
    translate_error,
    with_retries,
)
from pprl.client.outputs import Outputs
from pprl.client.stalls import watched
from pprl.client.withdrawals import WITHDRAWALS_FILE, keep_withdrawals, known_withdrawals
from pprl.core.errors import InputError, PprlError
from pprl.core.wording import Message

INVITATION = "invitation.json"
_STOP = "Nothing was changed. Stop, and tell the other parties."

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Membership:
    identity: Identity
    """The party's private keys, under the card that this project has."""
    invitation: Invitation
    folder: Path
    """Where the party keeps its files for this project."""
    recipient_of: str = ""
    """The study as whose recipient an owner makes these calls."""

    @property
    def manifest(self) -> Manifest:
        return self.invitation.manifest

    @property
    def fingerprint(self) -> bytes:
        return self.invitation.fingerprint

    @property
    def terms(self) -> OwnerTerms:
        return self.manifest.policy.terms(self.identity.name)

    @property
    def studies(self) -> dict[str, Study]:
        """The studies to which this owner releases payload. One whose recipient has withdrawn is not among them."""
        withdrawn = known_withdrawals(self.folder)
        studies = self.manifest.studies_of(self.identity.name)
        return {name: study for name, study in studies.items() if study.recipient not in withdrawn}

    @property
    def received_studies(self) -> dict[str, Study]:
        """The studies whose recipient this owner is."""
        return {name: study for name, study in self.manifest.studies.items() if study.recipient == self.identity.name}

    @property
    def study_name(self) -> str:
        """The study that this party fetches."""
        return self.recipient_of or self.identity.name

    @property
    def study_folder(self) -> Path:
        """Where the party keeps the releases to that study."""
        return self.folder / "received" / self.recipient_of if self.recipient_of else self.folder

    @property
    def party_folder(self) -> Path:
        """The folder with the party's keys."""
        return self.folder.parent.parent

    @property
    def _certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.invitation.certificate.encode())

    def erase(self, keep: Collection[str] = ()) -> None:
        """Delete the party's files for this project, but for the known withdrawals and those with these names."""
        outputs = Outputs.of(self.folder)
        outputs.remove_leftovers()
        for path in outputs.erasable(self.party_folder):
            path.unlink(missing_ok=True)
        for path in list(self.folder.iterdir()):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name not in (*keep, WITHDRAWALS_FILE, INVITATION):
                path.unlink()
        (self.folder / INVITATION).unlink()  # last, so that an erasure that was cut short can be repeated

    def channel(self) -> grpc.Channel:
        return open_channel(self.identity, self.invitation, self.recipient_of)

    @contextmanager
    def unit(self) -> Iterator[LinkageServiceStub]:
        """The linkage unit, whose refusals are raised as the errors that they were."""
        try:
            with self.channel() as channel, watched(channel, self.channel) as watched_channel:
                yield LinkageServiceStub(watched_channel)
        except grpc.RpcError as error:
            if self._certificate.not_valid_after_utc < datetime.now(UTC):  # trying again later would not help
                raise InputError("Your certificate has expired. Ask the operator for a new invitation.") from None
            raise translate_error(error, self.invitation.address) from None

    def call(self, work: Callable[[LinkageServiceStub], _Answer], patience: float = LONG_PATIENCE) -> _Answer:
        """Do the work on a new connection, and again while the unit is away or busy. It must be safe to repeat."""

        def attempt() -> _Answer:
            with self.unit() as unit:
                return work(unit)

        return with_retries(attempt, patience)

    def status(self, patience: float = SHORT_PATIENCE) -> wire.GetStatusResponse:
        """Ask the unit for the status.

        This is a command's first call, so by default it soon gives up on an absent unit.
        """
        member = self
        status = member._ask_status(patience)
        if status.card_replaced:
            member = member.renewed()
            status = member._ask_status(patience)
        member._check_not_behind(status)

        forgotten = known_withdrawals(self.folder).items() - status.withdrawals.items()  # as after a restore
        for owner, signature in forgotten:
            member.hand_in(wire.WithdrawRequest(owner=owner, signature=signature))
        return member._ask_status(patience) if forgotten else status

    def _ask_status(self, patience: float) -> wire.GetStatusResponse:
        """Ask for the status, and check the protocol's version.

        A unit refuses a caller on another version. One that is too old to do so is found out by its answer.
        """
        request = wire.GetStatusRequest()
        status, call = self.call(lambda unit: unit.GetStatus.with_call(request, timeout=CALL_SECONDS), patience)
        at_unit = version_in(dict(call.trailing_metadata()))
        check_same_version(self.identity.name, at_party=PROTOCOL_VERSION, at_unit=at_unit)
        return status

    def hand_in(self, withdrawal: wire.WithdrawRequest) -> None:
        self.call(lambda unit: unit.Withdraw(withdrawal, timeout=CALL_SECONDS), SHORT_PATIENCE)

    def _check_not_behind(self, status: wire.GetStatusResponse) -> None:
        known = len(self.invitation.amendments)
        has_other_terms = status.amendments == known and status.terms != self.invitation.terms_digest
        if status.amendments < known or has_other_terms:
            raise PprlError(
                "The unit lacks an amendment that is in force, so nothing was sent or fetched. It may have been "
                f"restored from an old backup. Send its operator {self.folder / INVITATION}, "
                + Message("for `pprl-unit amend --recover`.", "from which the amendment can be recovered.")
            )

    def up_to_date(self, status: wire.GetStatusResponse) -> "Membership":
        """This membership, renewed if it lacks an amendment or if its certificate is past half its life."""
        certificate = self._certificate
        now = datetime.now(UTC)
        is_ageing = certificate.not_valid_after_utc - now < now - certificate.not_valid_before_utc
        lacks_amendments = status.amendments > len(self.invitation.amendments)
        member = self.renewed() if is_ageing or lacks_amendments else self
        keep_withdrawals(self.folder, member.invitation, status.withdrawals)
        return member

    def renewed(self) -> "Membership":
        """Fetch a new invitation from the unit, and keep it."""
        request = wire.RenewInvitationRequest()
        response = self.call(lambda unit: unit.RenewInvitation(request, timeout=CALL_SECONDS), SHORT_PATIENCE)
        return self.accept_invitation(response.invitation)

    def accept_invitation(self, text: bytes) -> "Membership":
        """Check and save a newer invitation's certificate and amendments. The way to the unit stays as it is."""
        sent = Invitation.from_json(text, "What the unit sent")
        check_invitation(sent, self.identity)
        check_follows(sent, self.invitation)
        unseen = sent.amendments[len(self.invitation.amendments) :]
        if any(self.identity.name in amendment.manifest.lost_keys for amendment in unseen):
            raise InputError(
                "An amendment has replaced your card without your signature. Ask the operator for a new invitation, "
                + Message("and read its terms with `pprl-owner join`.", "and open it on the page of your projects.")
            )
        # Not model_copy, which would carry over the cached manifest from before the amendments.
        invitation = Invitation(
            manifest_text=self.invitation.manifest_text,
            amendments=sent.amendments,
            address=self.invitation.address,
            authority=self.invitation.authority,
            certificate=sent.certificate,
            unit=self.invitation.unit,
        )
        invitation.save(self.folder / INVITATION)
        return replace(self, identity=self.identity.as_listed(invitation.manifest.cards), invitation=invitation)


def check_invitation(invitation: Invitation, identity: Identity) -> None:
    """Refuse an invitation that is meant for someone else, or leads to another unit than the manifest's."""
    card = identity.as_listed(invitation.manifest.cards).card()
    listed = invitation.manifest.card(card.name, card.role)
    if not listed or listed.keys != card.keys:
        raise InputError(f"The manifest does not hold {card.name}'s own card. Send the operator {card.name}.card.json.")
    if card.name in invitation.manifest.departed:
        raise InputError(f"{card.name} has left this project.")
    try:
        authority = x509.load_pem_x509_certificate(invitation.authority.encode())
        certificate = x509.load_pem_x509_certificate(invitation.certificate.encode())
        is_ours = certificate.public_key() == card.tls_key and certificate.issuer == authority.subject
    except (ValueError, x509.InvalidVersion, UnsupportedAlgorithm):
        raise InputError("The invitation's certificates are damaged. Ask the operator for a new one.") from None
    if not is_ours:
        raise InputError(f"This invitation is for another party. Ask the operator for {card.name}'s.")
    if not invitation.manifest.allows_unit(invitation.unit_digest):
        raise InputError(f"This invitation leads to another unit than the one that made the project. {_STOP}")


def check_follows(new: Invitation, old: Invitation) -> None:
    """Refuse an invitation that would take the party back to earlier terms, or to another unit."""
    if new.fingerprint != old.fingerprint or new.amendments[: len(old.amendments)] != old.amendments:
        raise InputError("This invitation lacks amendments that are in force, or is for another project.")
    if new.unit_digest != old.unit_digest:
        raise InputError(f"This invitation leads to another unit than the one that you joined. {_STOP}")
