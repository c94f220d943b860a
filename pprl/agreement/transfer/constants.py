"""Names and sizes that both ends of the wire rely on."""

import time
from collections.abc import Iterable, Iterator

PROJECT_HEADER = "pprl-project"
"""The metadata in which every call gives its project's fingerprint."""

STUDY_HEADER = "pprl-study"
"""The metadata in which an owner names the study as whose recipient it calls."""

TIME_HEADER = "pprl-time"
"""The metadata in which a call gives the caller's clock, which also dates its parcels: nanoseconds since 1970."""

RETRY_TRAILER = "pprl-retry"
"""The metadata with which the unit marks a refusal that will pass with time."""

PAGE_WORDING_TRAILER = "pprl-page-wording-bin"
"""The metadata in which the unit words a refusal for a page, in UTF-8, if its details name a command."""

SERVER_NAME = "pprl-unit"
"""The name in every unit's certificate. A unit is known by its own CA, so its address is free to change."""

KEY_BYTES = 32
"""The size of the key to one record's payload."""

CHUNK_BYTES = 2 << 20
"""Half of gRPC's limit of 4 MiB a message."""

_SMALLEST_CHUNK_BYTES = 1 << 16
_SECONDS_PER_CHUNK = 2
_SHARE_OF_SENT = 1 / 16
"""The most that one message may be of all that was sent before it.

Buffers take the first megabytes at once however slow the link is, so messages grow only gradually.
"""

_PING_PATIENCE_MILLISECONDS = 1_800_000
KEEPALIVE_OPTIONS = {
    "grpc.keepalive_time_ms": 60_000,
    # On a slow link a ping queues behind the data. Each end finds a stalled call by its messages instead.
    "grpc.keepalive_timeout_ms": _PING_PATIENCE_MILLISECONDS,
    "grpc.http2.ping_timeout_ms": _PING_PATIENCE_MILLISECONDS,
}


class _Pace:
    """Sizes messages to the speed of the link.

    Each end takes a long wait for one message as a stall, so on a slow link the messages must be small.
    """

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._sent = 0

    def spans(self, records: int, bytes_each: int) -> Iterator[slice]:
        start = 0
        while start < records:
            seconds = max(time.monotonic() - self._start, _SECONDS_PER_CHUNK)
            fitting = int(self._sent * min(_SHARE_OF_SENT, _SECONDS_PER_CHUNK / seconds))
            size = min(max(fitting, _SMALLEST_CHUNK_BYTES), CHUNK_BYTES)
            stop = min(records, start + max(1, size // bytes_each))
            self._sent += (stop - start) * bytes_each
            yield slice(start, stop)
            start = stop


def chunks(records: int, bytes_each: int) -> Iterator[slice]:
    """Runs of records that each fit one message. Send each before asking for the next."""
    return _Pace().spans(records, bytes_each)


def paced(pieces: Iterable[memoryview]) -> Iterator[memoryview]:
    """The same bytes, cut into messages as `chunks` cuts records."""
    pace = _Pace()
    for piece in pieces:
        for span in pace.spans(len(piece), bytes_each=1):
            yield piece[span]
