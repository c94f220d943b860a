"""Names and sizes that both ends of the wire rely on."""

from pprl.core.arrays import spans

PROJECT_HEADER = "pprl-project"
"""The metadata in which every call gives its project's fingerprint."""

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


def chunks(records: int, bytes_each: int) -> list[slice]:
    """Runs of records that each fit one message."""
    return spans(records, max(1, CHUNK_BYTES // bytes_each))
