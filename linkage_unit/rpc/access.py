"""The one place where calls are authorised, and where errors become status codes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import grpc
from cryptography import x509
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from linkage_unit.monitoring import Metrics
from linkage_unit.projects.expiry import erase_expired
from linkage_unit.projects.lifecycle import awaits_operator, check_access
from linkage_unit.rpc.refusals import Refusals
from linkage_unit.rpc.throttle import Throttle
from linkage_unit.storage.authority import PARTY_URI_PREFIX, party_uri
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import PostgresError, Store
from pprl.agreement.identity import Card
from pprl.agreement.transfer.codes import CODES
from pprl.agreement.transfer.constants import (
    PAGE_WORDING_TRAILER,
    PROJECT_HEADER,
    RETRY_TRAILER,
    STUDY_HEADER,
    TIME_HEADER,
)
from pprl.agreement.transfer.version import PROTOCOL_HEADER, PROTOCOL_VERSION, check_same_version, version_in
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.diagnostics import locate_fault
from pprl.core.errors import BusyError, DamagedError, DeniedError, InputError, PprlError
from pprl.core.options import Role
from pprl.core.wording import on_page

SERVICE = wire.DESCRIPTOR.services_by_name["LinkageService"]
TIME_LIMIT = 2**63 - 2**32
"""An owner's time is stored in a signed 64-bit column, and each call may add one to it."""
_FINGERPRINT_DIGITS = 64
_MAX_MESSAGE_LENGTH = 2000
"""A status message travels in the trailers, whose size gRPC limits."""
_RETRY_AFTER_SECONDS = 1
_UPLOAD_CHECK_SECONDS = 1
"""Asking the database costs more than taking a message does. Whatever stores an upload checks access again."""
ROLES = {
    "GetStatus": {Role.OWNER, Role.RESEARCHER},
    "RenewInvitation": {Role.OWNER, Role.RESEARCHER},
    "Withdraw": {Role.OWNER, Role.RESEARCHER},
    "SettleDeal": {Role.OWNER},
    "GetUpload": {Role.OWNER},
    "GetAmendment": {Role.OWNER},
    "SignAmendment": {Role.OWNER},
    "FetchReceipts": {Role.OWNER},
    "FetchMarks": {Role.OWNER},
    "Submit": {Role.OWNER},
    "FetchTurns": {Role.OWNER},
    "ReturnTurns": {Role.OWNER},
    "Meet": {Role.OWNER},
    "FetchLinks": {Role.OWNER},
    "Release": {Role.OWNER},
    "Retract": {Role.OWNER},
    "Confirm": {Role.OWNER},
    "GetStudy": {Role.RESEARCHER},
    "FetchKeys": {Role.RESEARCHER},
    "FetchPartKeys": {Role.RESEARCHER},
    "FetchSealed": {Role.RESEARCHER},
    "FetchChanges": {Role.RESEARCHER},
    "FetchOwnRecords": {Role.OWNER},
}
_OPEN_TO_RECIPIENTS = ("GetStudy", "FetchKeys", "FetchPartKeys", "FetchSealed")
"""The calls that an owner may make too, for a study whose terms name it as the recipient."""
_OPEN_TO_REPLACED_CARDS = ("GetStatus", "RenewInvitation")
"""The calls by which a party learns that its new card is in force, and gets the certificate for it."""


@dataclass(frozen=True)
class Caller:
    name: str
    project: Project
    """The project as it was when the call began."""
    clock: int = 0
    """The caller's time in nanoseconds since 1970, if it gave one."""
    has_replaced_card: bool = False
    """Whether it called with the private key of a card that an amendment has replaced."""
    recipient_of: str = ""
    """The study for which an owner calls as its recipient, if it does."""

    @property
    def study(self) -> str:
        """The study that a researcher or a recipient is served."""
        return self.recipient_of or self.name


def _certificate_uri(context: grpc.ServicerContext) -> str:
    names: list[Any] = list(context.auth_context().get("peer_uri", ()))
    return b" ".join(names).decode(errors="replace")


def authorise(store: Store, method: str, context: grpc.ServicerContext) -> Caller:
    """The caller, if it is a party to the project that it names, is not revoked, and has a role that may call this."""
    metadata = dict(context.invocation_metadata())
    fingerprint = str(metadata.get(PROJECT_HEADER, ""))
    if len(fingerprint) != _FINGERPRINT_DIGITS:
        raise InputError(f"The metadata entry {PROJECT_HEADER} must hold the project's fingerprint.")
    project = store.project(fingerprint)
    presented = _certificate_uri(context)
    for card in project.manifest.cards:
        if presented == party_uri(project.fingerprint, card):
            check_same_version(card.name, at_party=version_in(metadata), at_unit=PROTOCOL_VERSION)
            recipient_of = _received_study(project, card, str(metadata.get(STUDY_HEADER, "")))
            if card.role not in ROLES[method] and not (recipient_of and method in _OPEN_TO_RECIPIENTS):
                raise DeniedError(f"The {card.role} {card.name} may not call {method}.")
            erase_expired(store, project)
            if not _outlasts_access(method, project, card.name):
                check_access(project, card.name)
            is_replaced = _has_replaced_card(project, card, context)
            if is_replaced and method not in _OPEN_TO_REPLACED_CARDS:
                raise DeniedError(
                    f"An amendment has replaced this card of {card.name}. Use the folder that made the new card."
                )
            return Caller(card.name, project, _clock(str(metadata.get(TIME_HEADER, 0))), is_replaced, recipient_of)
    for manifest in project.manifests:
        for study, card in manifest.researcher_cards.items():
            if presented == party_uri(project.fingerprint, card):
                raise DeniedError(f"An amendment has ended the study {study}, so nothing more is served to it.")
    raise DeniedError("The certificate is not that of a party to this project. Ask the operator for a new invitation.")


def _received_study(project: Project, card: Card, name: str) -> str:
    """The study that the call names, if it names one. Refuse any but an open one whose recipient the caller is."""
    if name:
        study = project.manifest.studies.get(name)
        if study is None or study.recipient != card.name:
            raise DeniedError(f"{card.name} is not the recipient of a study {name[:80]!r} under the terms in force.")
        study.check_not_ended(f"The study {name}")
    return name


def _outlasts_access(method: str, project: Project, party: str) -> bool:
    """Whether the party may make this call although it has lost its access.

    An owner may always withdraw, and needs its receipts most once it has left or the project has closed.

    A restored unit hears each owner even after the last day, since an amendment that it lacks may have put that off.
    """
    if method == "FetchReceipts":
        return party not in project.owners or project.closed or not project.is_revoked(party)
    if method == "Confirm" and project.is_revoked(party):  # it can only stop the studies, for people who opted out
        return party in project.owners and not project.closed
    if method in ("GetStatus", "Confirm"):
        is_refused = project.closed or project.is_revoked(party) or awaits_operator(project)
        return party in project.unconfirmed_owners and not is_refused
    return method == "Withdraw" and party in project.manifest.owners


def _has_replaced_card(project: Project, card: Card, context: grpc.ServicerContext) -> bool:
    """Whether the caller holds a card that was replaced. A certificate outlasts the card that it was issued for."""
    if all(card in manifest.cards for manifest in project.manifests):
        return False
    certificates: list[Any] = list(context.auth_context()["x509_pem_cert"])
    return x509.load_pem_x509_certificate(certificates[0]).public_key() != card.tls_key


def _clock(given: str) -> int:
    with suppress(ValueError):
        if 0 <= int(given) < TIME_LIMIT:
            return int(given)
    raise InputError(f"The metadata entry {TIME_HEADER} must hold nanoseconds since 1970.")


@dataclass(frozen=True)
class _Status:
    code: grpc.StatusCode
    message: str = ""
    """The message that the caller gets."""
    logged: dict[str, str] = field(default_factory=dict)
    """The details that go to the operator's log."""
    may_pass: bool = False
    """Whether the caller should try again."""
    page_wording: str = ""


_CANCELLED = _Status(grpc.StatusCode.CANCELLED)


def _status_of(error: Exception) -> _Status:
    if isinstance(error, grpc.RpcError):  # the caller broke the call off
        return _CANCELLED
    if isinstance(error, DecodeError):
        return _Status(grpc.StatusCode.INVALID_ARGUMENT, "The request is not a message of this RPC.")
    if isinstance(error, PostgresError):
        code = CODES[BusyError if error.may_pass else PprlError]
        message = "The unit cannot use its database at present. Tell its operator, who can see why."
        return _Status(code, message, {"cause": str(error)}, error.may_pass)
    if isinstance(error, BusyError):
        return _Status(CODES[BusyError], str(error)[:_MAX_MESSAGE_LENGTH], may_pass=True)
    if isinstance(error, PprlError):
        message = str(error)[:_MAX_MESSAGE_LENGTH]
        needs_operator = type(error) in (DamagedError, PprlError)
        logged = {"cause": message} if needs_operator else {}
        page_wording = on_page(str(error))[:_MAX_MESSAGE_LENGTH]
        return _Status(CODES[type(error)], message, logged, page_wording=page_wording)
    if isinstance(error, OSError):
        message = f"The unit could not use its disk: {error.strerror}. Nothing was changed. Tell its operator."
        return _Status(grpc.StatusCode.ABORTED, message, {"cause": str(error)})
    message = "The unit met an internal fault. Tell its operator, who can see where in the unit's log."
    return _Status(grpc.StatusCode.INTERNAL, message, {"where": locate_fault(error)})


def _trailers_of(status: _Status) -> tuple[tuple[str, str | bytes], ...]:
    trailers: list[tuple[str, str | bytes]] = [(PROTOCOL_HEADER, str(PROTOCOL_VERSION))]
    if status.may_pass:
        trailers.append((RETRY_TRAILER, str(_RETRY_AFTER_SECONDS)))
    if status.page_wording not in ("", status.message):
        trailers.append((PAGE_WORDING_TRAILER, status.page_wording.encode()))
    return tuple(trailers)


@dataclass(frozen=True)
class AuthorisingHandler:
    store: Store
    throttle: Throttle
    metrics: Metrics
    refusals: Refusals

    def wrap(self, service: object) -> grpc.GenericRpcHandler:
        """Every RPC of the contract, behind `authorise`. The service's methods take a caller and a request."""
        handlers = {method.name: self._handler(method, getattr(service, method.name)) for method in SERVICE.methods}
        return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)

    def _handler(
        self, method: MethodDescriptor, answer: Callable[[Caller, Any], Any]
    ) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """The gRPC handler for one method.

        A revocation also ends the streams that are open, since they are authorised again: a download at each message,
        and an upload at intervals and at its end.
        """
        parse = GetMessageClass(method.input_type).FromString

        def handle(raw_requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            party = _certificate_uri(context)
            with self._as_status(method.name, party, context), self.throttle.admitting(party):
                caller = authorise(self.store, method.name, context)
                requests = map(parse, self._received(method, raw_requests, context))
                request = requests if method.client_streaming else next(requests, parse(b""))
                result = answer(caller, request)
                responses = result if method.server_streaming else [result]
                for position, response in enumerate(responses):
                    if position > 0:
                        authorise(self.store, method.name, context)
                    with self.throttle.waiting_on_caller(context.cancel):
                        yield response.SerializeToString()

        # On the wire a single message is a stream of one, so this form serves all four kinds of RPC.
        return grpc.stream_stream_rpc_method_handler(handle)

    def _received(
        self, method: MethodDescriptor, raw_requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        authorised_at = time.monotonic()
        while True:
            with self.throttle.waiting_on_caller(context.cancel):
                request = next(raw_requests, None)
            is_due = request is None or time.monotonic() - authorised_at > _UPLOAD_CHECK_SECONDS
            if method.client_streaming and is_due:
                authorise(self.store, method.name, context)
                authorised_at = time.monotonic()
            if request is None:
                return
            yield request

    @contextmanager
    def _as_status(self, method: str, party: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Count and log the call, and end it with the status that belongs to any error."""
        status = _CANCELLED  # stands if gRPC closes the handler because the caller has gone
        try:
            with self.metrics.open_calls.track_inprogress():
                yield
            status = _Status(grpc.StatusCode.OK)
        except Exception as error:
            status = _status_of(error)
            if isinstance(error, PprlError | DecodeError) and not status.may_pass:
                self.refusals.record(party, method, status.code.name)
        finally:
            self.metrics.record_call(
                method, status.code.name, party=party.removeprefix(PARTY_URI_PREFIX), **status.logged
            )
        context.set_trailing_metadata(_trailers_of(status))
        if status.message:
            context.abort(status.code, status.message)
