"""End a transfer that has stopped moving. One that moves may take as long as it needs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import grpc

from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.core.errors import UnreachableError

_STALL_SECONDS = 60.0
_CHECKS_PER_STALL = 10
_PROBE_SHARE = 0.25
"""The share of that time which the unit gets to answer whether it is still at work."""
_LONGEST_WORK_SECONDS = 3600
"""How long a unit that answers other calls may take to store an upload, or to prepare a download."""


@contextmanager
def watched(channel: grpc.Channel, connect: Callable[[], grpc.Channel]) -> Iterator[grpc.Channel]:
    """The channel, for one transfer at a time. `connect` opens another, to ask what has arrived of an upload."""
    watch = _Watch(channel, connect)
    threading.Thread(target=watch.keep, daemon=True).start()
    try:
        yield grpc.intercept_channel(channel, watch)
    except grpc.RpcError:
        if watch.has_stalled:
            raise UnreachableError(
                f"Nothing moved between here and the linkage unit for {_STALL_SECONDS:g} seconds, so the transfer was "
                "ended. Try again later; an upload goes on from where it stopped."
            ) from None
        raise
    finally:
        watch.ended.set()


class _Watch(grpc.UnaryStreamClientInterceptor, grpc.StreamUnaryClientInterceptor):
    """Watches one transfer for a stall.

    Only time spent waiting for the network counts, and not what this process takes to make or use a message.
    """

    def __init__(self, channel: grpc.Channel, connect: Callable[[], grpc.Channel]) -> None:
        self.has_stalled = False
        self.ended = threading.Event()
        self._channel = channel
        self._connect = connect
        self._waiting_since: float | None = None
        self._is_moving_unseen: Callable[[], bool] = lambda: False
        self._held = 0

    def keep(self) -> None:
        last_sign = 0.0
        while not self.ended.wait(_STALL_SECONDS / _CHECKS_PER_STALL):
            since = self._waiting_since
            if since is None or time.monotonic() < max(since, last_sign) + _STALL_SECONDS:
                continue
            with suppress(grpc.RpcError, ValueError):  # gRPC raises the latter on a channel that was just closed
                if time.monotonic() < since + _LONGEST_WORK_SECONDS and self._is_moving_unseen():
                    last_sign = time.monotonic()
                    continue
            if self._waiting_since == since:
                self.has_stalled = True
                self._channel.close()
                return

    def intercept_unary_stream(self, continuation: Any, client_call_details: Any, request: Any) -> Any:
        return self._received(continuation(client_call_details, request))

    def intercept_stream_unary(self, continuation: Any, client_call_details: Any, request_iterator: Any) -> Any:
        call = continuation(client_call_details, self._sent(request_iterator))
        call.add_done_callback(lambda _: setattr(self, "_waiting_since", None))
        return call

    def _received(self, responses: Iterator[Any]) -> Iterator[Any]:
        self._is_moving_unseen = self._unit_answers  # it may still be preparing the first message
        self._waiting_since = time.monotonic()
        for response in responses:
            self._waiting_since = None
            self._is_moving_unseen = lambda: False
            yield response
            self._waiting_since = time.monotonic()
        self._waiting_since = None

    def _sent(self, requests: Iterator[Any]) -> Iterator[Any]:
        for request in requests:
            if "header" in request.DESCRIPTOR.fields_by_name and request.HasField("header"):
                self._is_moving_unseen = partial(self._upload_advances, request.header.upload)
            self._waiting_since = time.monotonic()
            yield request
            self._waiting_since = None
        self._waiting_since = time.monotonic()

    def _unit_answers(self) -> bool:
        LinkageServiceStub(self._channel).GetStatus(wire.GetStatusRequest(), timeout=_PROBE_SHARE * _STALL_SECONDS)
        return True

    def _upload_advances(self, upload: wire.Upload) -> bool:
        """Whether an upload still moves.

        Buffers on the way hold megabytes, so only the unit can tell whether a slow link is still emptying them.
        """
        request = wire.GetUploadRequest(digest=upload.digest)
        with self._connect() as channel:
            held = LinkageServiceStub(channel).GetUpload(request, timeout=_PROBE_SHARE * _STALL_SECONDS).held
        has_grown = held > max(self._held, upload.offset)
        self._held = held
        # If the unit can be reached on the upload's own connection, it is at work on what it has received.
        return has_grown or self._unit_answers()
