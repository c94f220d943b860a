"""An owner's or researcher's folder: its identity, and the projects that it has joined."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
from cryptography import x509

from pprl.errors import InputError, NotFoundError, PprlError, UnreachableError
from pprl.options import Role
from pprl.protocol.codes import ERRORS
from pprl.protocol.identity import Identity, private_pem
from pprl.protocol.manifest import Invitation, Manifest, OwnerTerms
from pprl.protocol.sizes import PROJECT_HEADER, SERVER_NAME
from pprl.protocol.wire.linkage_pb2_grpc import LinkageServiceStub

_IDENTITY, _INVITATION = "identity.json", "invitation.json"
_CONNECT_MILLISECONDS, _SILENT_MILLISECONDS = 10_000, 60_000


@dataclass(frozen=True)
class _Naming(grpc.AuthMetadataPlugin):
    """Names the project in every call."""

    fingerprint: bytes

    def __call__(self, context: grpc.AuthMetadataContext, callback: grpc.AuthMetadataPluginCallback) -> None:
        callback(((PROJECT_HEADER, self.fingerprint.hex()),), None)


@dataclass(frozen=True)
class Membership:
    """A party in one project."""

    identity: Identity
    invitation: Invitation
    folder: Path

    @property
    def manifest(self) -> Manifest:
        return self.invitation.manifest

    @property
    def fingerprint(self) -> bytes:
        return self.invitation.fingerprint

    @property
    def terms(self) -> OwnerTerms:
        return self.manifest.policy.terms(self.identity.name)

    def channel(self) -> grpc.Channel:
        invitation = self.invitation
        on_loopback = re.fullmatch(r"(localhost|127\.[\d.]+|\[::1\]):\d+", invitation.address)
        options = {
            "grpc.default_authority": SERVER_NAME,
            "grpc.ssl_target_name_override": SERVER_NAME,
            "grpc.enable_http_proxy": int(not on_loopback),
            "grpc.min_reconnect_backoff_ms": _CONNECT_MILLISECONDS,
            "grpc.keepalive_time_ms": _SILENT_MILLISECONDS,
        }
        tls = grpc.ssl_channel_credentials(
            invitation.authority.encode(), private_pem(self.identity.tls), invitation.certificate.encode()
        )
        credentials = grpc.composite_channel_credentials(tls, grpc.metadata_call_credentials(_Naming(self.fingerprint)))
        return grpc.secure_channel(f"dns:///{invitation.address}", credentials, list(options.items()))

    @contextmanager
    def unit(self) -> Iterator[LinkageServiceStub]:
        """The linkage unit, whose refusals are raised as the errors that they were."""
        try:
            with self.channel() as channel:
                yield LinkageServiceStub(channel)
        except grpc.RpcError as error:
            code, details = error.code(), "".join(filter(str.isprintable, error.details() or ""))
            if code is grpc.StatusCode.UNAVAILABLE:
                raise UnreachableError(
                    f"Cannot reach the linkage unit at {self.invitation.address}. Ask its operator whether it is "
                    f"serving there, and for a new invitation if it has moved. ({details})"
                ) from None
            raise ERRORS.get(code, PprlError)(details) from None


@dataclass(frozen=True)
class Party:
    folder: Path
    identity: Identity

    @classmethod
    def create(cls, folder: Path, name: str, role: Role) -> "Party":
        if (folder / _IDENTITY).exists():
            raise InputError(f"{folder / _IDENTITY} already holds a party's keys. Give each party its own --folder.")
        party = cls(folder, Identity.generate(name, role))
        party.identity.card().save(party.card_path)
        party.identity.save(folder / _IDENTITY, private=True)
        return party

    @classmethod
    def open(cls, folder: Path, role: Role) -> "Party":
        if not (folder / _IDENTITY).exists():
            raise InputError(f"{folder.resolve()} holds no keys. Run `pprl-{role} init`, or name the right --folder.")
        identity = Identity.load(folder / _IDENTITY)
        if identity.role is not role:
            raise InputError(f"{folder.resolve()} belongs to the {identity.role} {identity.name}.")
        return cls(folder, identity)

    @property
    def card_path(self) -> Path:
        return self.folder / f"{self.identity.name}.card.json"

    def check(self, invitation: Invitation) -> None:
        """Refuse an invitation that is meant for someone else."""
        own = self.identity.card()
        listed = invitation.manifest.card(own.name, own.role)
        if not listed or listed.keys != own.keys:
            raise InputError(f"The manifest does not hold {own.name}'s own card. Send the operator {self.card_path}.")
        try:
            authority = x509.load_pem_x509_certificate(invitation.authority.encode())
            certificate = x509.load_pem_x509_certificate(invitation.certificate.encode())
            meant = certificate.public_key() == own.tls_key and certificate.issuer == authority.subject
        except (ValueError, x509.InvalidVersion):
            raise InputError("The invitation's certificates are damaged. Ask the operator for a new one.") from None
        if not meant:
            raise InputError(f"This invitation is for another party. Ask the operator for {own.name}'s.")

    def join(self, invitation: Invitation, fingerprint: str) -> Membership:
        self.check(invitation)
        if re.sub(r"[\s:-]", "", fingerprint).lower() != invitation.fingerprint.hex():
            raise InputError(
                "That is not this invitation's fingerprint, so nothing was joined. If you typed it correctly, the "
                "parties were sent different projects: stop, and tell the others."
            )
        folder = self.folder / "projects" / invitation.fingerprint.hex()[:16]
        invitation.save(folder / _INVITATION)
        return Membership(self.identity, invitation, folder)

    def membership(self, project: str | None) -> Membership:
        """The project with this name or this start of a fingerprint, or the only one."""
        paths = sorted(self.folder.glob(f"projects/*/{_INVITATION}"))
        joined = [Membership(self.identity, Invitation.load(path), path.parent) for path in paths]
        if not joined:
            raise NotFoundError(f"No project was joined yet. Run `pprl-{self.identity.role} join INVITATION`.")
        wanted = (project or "").lower()
        named = [entry for entry in joined if entry.manifest.name == wanted]
        named = named or [entry for entry in joined if entry.fingerprint.hex().startswith(wanted.replace("-", ""))]
        if len(named) == 1:
            return named[0]
        choices = ", ".join(f"{entry.manifest.name} ({entry.fingerprint.hex()[:8]})" for entry in joined)
        cause = "Several projects fit" if named else f"There is no project '{project}' here"
        raise NotFoundError(f"{cause}. Choose with --project from: {choices}.")
