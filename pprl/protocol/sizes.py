"""Names and sizes that both ends of the wire rely on."""

from cryptography.hazmat.primitives import hashes

from pprl.arrays import spans
from pprl.protocol.identity import sha256

PROJECT_HEADER = "pprl-project"
SERVER_NAME = "pprl-unit"
"""The name in every unit's certificate. A unit is known by its own CA, so its address is free to change."""

HANDLE_BYTES = ID_BYTES = 16
KEY_BYTES = 32
CHUNK_BYTES = 2 << 20


def chunks(records: int, bytes_each: int) -> list[slice]:
    """Runs of records that stay well under gRPC's limit of 4 MiB a message."""
    return spans(records, max(1, CHUNK_BYTES // bytes_each))


class SubmissionDigest:
    """Names a submission, however it was cut into chunks."""

    def __init__(self) -> None:
        self._handles, self._filters = hashes.Hash(hashes.SHA256()), hashes.Hash(hashes.SHA256())

    def update(self, handles: bytes, filters: bytes) -> None:
        self._handles.update(handles)
        self._filters.update(filters)

    def finalize(self) -> bytes:
        return sha256(self._handles.finalize() + self._filters.finalize())
