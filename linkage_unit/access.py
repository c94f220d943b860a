"""The one place where calls are authorised, and where errors become status codes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from linkage_unit.models import Project
from linkage_unit.store import Store
from pprl.commands.shell import fault
from pprl.errors import DeniedError, InputError, PprlError
from pprl.options import Role
from pprl.protocol.codes import CODES
from pprl.protocol.sizes import PROJECT_HEADER
from pprl.protocol.wire import linkage_pb2 as wire

SERVICE = wire.DESCRIPTOR.services_by_name["LinkageService"]
ROLES = {
    "GetStatus": {Role.OWNER, Role.RESEARCHER},
    "SettleDeal": {Role.OWNER},
    "Submit": {Role.OWNER},
    "FetchLinks": {Role.OWNER},
    "Release": {Role.OWNER},
    "GetStudy": {Role.RESEARCHER},
    "FetchKeys": {Role.RESEARCHER},
    "FetchSealed": {Role.RESEARCHER},
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Caller:
    name: str
    project: Project
    """As it was when the call began."""


def authorise(store: Store, method: str, context: grpc.ServicerContext) -> Caller:
    named = str(dict(context.invocation_metadata()).get(PROJECT_HEADER, ""))
    if len(named) != 64:
        raise InputError(f"The metadata entry {PROJECT_HEADER} must hold the project's fingerprint.")
    project = store.project(named)
    presented: list[object] = list(context.auth_context().get("peer_uri", ()))
    for card in project.manifest.cards:
        if presented == [f"pprl://project/{project.fingerprint}/{card.role}/{card.name}".encode()]:
            if card.role not in ROLES[method]:
                raise DeniedError(f"The {card.role} {card.name} may not call {method}.")
            return Caller(card.name, project)
    raise DeniedError("The certificate is not that of a party to this project.")


def guarded(store: Store, service: object) -> grpc.GenericRpcHandler:
    """Every RPC of the contract, behind `authorise`. The service's methods take a caller and a request."""
    handlers = {method.name: _handler(store, method, getattr(service, method.name)) for method in SERVICE.methods}
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)


def _handler(
    store: Store, method: MethodDescriptor, answer: Callable[[Caller, Any], Any]
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    parse = GetMessageClass(method.input_type).FromString

    def answers(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        with _as_status(method.name, context):
            caller = authorise(store, method.name, context)
            response = answer(caller, map(parse, requests) if method.client_streaming else parse(next(requests, b"")))
            for message in response if method.server_streaming else [response]:
                yield message.SerializeToString()
            if method.name != "GetStatus":
                _log.info("%s by %s in project %s", method.name, caller.name, caller.project.name)

    # On the wire a single message is a stream of one, so this form serves all four kinds of RPC.
    return grpc.stream_stream_rpc_method_handler(answers)


@contextmanager
def _as_status(method: str, context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError:
        _log.info("%s was broken off by its caller", method)
    except DecodeError:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The request is not a message of this RPC.")
    except PprlError as error:
        _log.info("%s refused: %s", method, CODES[type(error)].name)
        context.abort(CODES[type(error)], str(error)[:2000])
    except OSError as error:
        _log.error("%s failed: %s", method, error)
        context.abort(grpc.StatusCode.ABORTED, f"The unit could not use its disk: {error.strerror}. Tell its operator.")
    except Exception as error:
        _log.error("%s met a fault\n%s", method, fault(error))
        context.abort(grpc.StatusCode.INTERNAL, "The unit met an internal fault. Its operator can see where.")
