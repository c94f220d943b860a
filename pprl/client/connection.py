"""The channel to the linkage unit, the errors that come back over it, and when a call is tried again."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import grpc

from pprl.agreement.identity import Identity, private_pem
from pprl.agreement.invitation import Invitation
from pprl.agreement.transfer.codes import ERRORS
from pprl.agreement.transfer.constants import (
    KEEPALIVE_OPTIONS,
    PAGE_WORDING_TRAILER,
    PROJECT_HEADER,
    RETRY_TRAILER,
    SERVER_NAME,
    STUDY_HEADER,
    TIME_HEADER,
)
from pprl.agreement.transfer.version import PROTOCOL_HEADER, PROTOCOL_VERSION
from pprl.core.errors import BusyError, PprlError, UnreachableError
from pprl.core.options import is_loopback
from pprl.core.wording import Message

CALL_SECONDS = 60
"""The deadline of a call with one small answer. A transfer has none, since `stalls.py` watches it."""

SHORT_PATIENCE = 2
"""How many seconds to retry a unit that has not answered yet, where the address may well be wrong."""

LONG_PATIENCE = 60
"""How many seconds to retry a unit that has answered before: long enough to restart it."""

_PATIENCE_WHILE_BUSY = 120
_WATCHED_PATIENCE_WHILE_BUSY = 5  # about as long as anyone looks at a page that says nothing
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10
_PAUSE_GROWTH = 1.6
_LEAST_SHARE_OF_PAUSE = 0.5
"""Each pause is cut short at random, so that parties who failed together do not come back together."""

_CONNECT_MILLISECONDS = 5_000
_BROKEN_OFF = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_ALSO_RAISED_BY_GRPC = (
    grpc.StatusCode.UNKNOWN,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)
"""The codes whose text is gRPC's own, unless the unit has stated its version beside them."""
_CAUSES = {
    "HTTP proxy returned": "The proxy refused to pass the call on.",
    "connection refused": "The connection was refused.",
    "DNS|resolving|lookup failed": "A host name could not be looked up.",
    "ssl|tls|certificate": "No secure connection could be made, as when another service has that address.",
    "deadline|timed out|timeout": "No answer came in time.",
}
"""Our words for why a call broke off, by a pattern of gRPC's. The first that fits counts."""

_Answer = TypeVar("_Answer")
_is_watched = ContextVar("is_watched", default=False)


@dataclass(frozen=True)
class _ProjectHeader(grpc.AuthMetadataPlugin):
    """Names the protocol's version and the project in every call, and dates the call."""

    fingerprint: bytes
    study: str

    def __call__(self, context: grpc.AuthMetadataContext, callback: grpc.AuthMetadataPluginCallback) -> None:
        metadata = (
            (PROTOCOL_HEADER, str(PROTOCOL_VERSION)),
            (PROJECT_HEADER, self.fingerprint.hex()),
            (TIME_HEADER, str(time.time_ns())),
            *([(STUDY_HEADER, self.study)] if self.study else []),
        )
        callback(metadata, None)


def proxy_for(address: str) -> str:
    """The URL of the HTTP proxy that the environment names for this address, or "" to connect directly.

    gRPC alone would read only the variables in lower case.
    """
    if is_loopback(address):
        return ""
    named = getproxies_environment()
    exceptions = {"no": named.get("no_grpc") or named.get("no", "")}
    if proxy_bypass_environment(address, exceptions):
        return ""
    proxy = named.get("grpc") or named.get("https") or os.environ.get("http_proxy", "")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _route_to(address: str) -> str:
    """A sentence on any proxy, for a message. It leaves out the proxy's URL, which may hold a password."""
    proxy = proxy_for(address)
    if proxy.startswith("http://"):
        return " A proxy is set, which must allow CONNECT to that port; NO_PROXY lists hosts that need none."
    return " The proxy that is set was not used, since its URL does not start with http://." if proxy else ""


def open_channel(identity: Identity, invitation: Invitation, study: str = "") -> grpc.Channel:
    """Open a channel to the unit under mutual TLS, trusting only the CA in the invitation."""
    proxy = proxy_for(invitation.address)
    options = {
        "grpc.default_authority": SERVER_NAME,
        "grpc.ssl_target_name_override": SERVER_NAME,
        "grpc.enable_http_proxy": int(bool(proxy)),
        "grpc.http_proxy": proxy,
        "grpc.min_reconnect_backoff_ms": _CONNECT_MILLISECONDS,
        "grpc.use_local_subchannel_pool": 1,  # or a retry would inherit the last attempt's back-off
        **KEEPALIVE_OPTIONS,
    }
    tls = grpc.ssl_channel_credentials(
        root_certificates=invitation.authority.encode(),
        private_key=private_pem(identity.tls),
        certificate_chain=invitation.certificate.encode(),
    )
    project = grpc.metadata_call_credentials(_ProjectHeader(invitation.fingerprint, study))
    credentials = grpc.composite_channel_credentials(tls, project)
    return grpc.secure_channel(f"dns:///{invitation.address}", credentials, list(options.items()))


def translate_error(error: grpc.RpcError, address: str) -> PprlError:
    """The error that the unit raised, or our own words for one that gRPC raised on the way."""
    details = _printable(error.details() or "")
    if error.code() in _BROKEN_OFF:
        cause = next((f" {cause}" for sign, cause in _CAUSES.items() if re.search(sign, details, re.IGNORECASE)), "")
        return UnreachableError(
            f"Cannot reach the linkage unit at {address}.{cause} Ask its operator whether it is "
            f"serving there, and for a new invitation if it has moved.{_route_to(address)}"
        )
    if details.startswith("Concurrent RPC limit"):
        return BusyError("The linkage unit is busy with other calls. Try again later.")
    trailers = dict(error.trailing_metadata() or ())  # type: ignore[arg-type,var-annotated]
    if error.code() in _ALSO_RAISED_BY_GRPC and PROTOCOL_HEADER not in trailers:
        return PprlError(
            f"The call to the linkage unit at {address} failed, and the unit gave no reason that this release can "
            "read. Check with its operator that you both run the same release of pprl-suite."
        )
    refusal = details
    if PAGE_WORDING_TRAILER in trailers:
        refusal = Message(details, _printable(trailers[PAGE_WORDING_TRAILER].decode(errors="replace")))
    if RETRY_TRAILER in trailers:
        return BusyError(refusal)
    return ERRORS.get(error.code(), PprlError)(refusal)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


@contextmanager
def answering_at_once() -> Iterator[None]:
    """Report a unit that is away at the first failure, since someone is watching and can try again."""
    token = _is_watched.set(True)
    try:
        yield
    finally:
        _is_watched.reset(token)


def with_retries(attempt: Callable[[], _Answer], patience: float) -> _Answer:
    """Try again, with growing pauses, while the unit is busy, or for `patience` seconds while it is away."""
    while_away, while_busy = (
        (0, _WATCHED_PATIENCE_WHILE_BUSY) if _is_watched.get() else (patience, _PATIENCE_WHILE_BUSY)
    )
    first_failure = None
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return attempt()
        except (UnreachableError, BusyError) as error:
            first_failure = time.monotonic() if first_failure is None else first_failure
            limit = while_busy if isinstance(error, BusyError) else while_away
            seconds_left = first_failure + limit - time.monotonic()
            if seconds_left <= 0:
                raise
        time.sleep(min(seconds_left, pause * secrets.SystemRandom().uniform(_LEAST_SHARE_OF_PAUSE, 1)))
        pause = min(_LONGEST_PAUSE_SECONDS, pause * _PAUSE_GROWTH)
