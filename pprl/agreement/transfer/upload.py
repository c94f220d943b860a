"""The bytes of an upload or a parcel, held as the arrays that they come from."""

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
from cryptography.hazmat.primitives import hashes

from pprl.agreement.transfer.constants import CHUNK_BYTES
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes


def as_bytes(part: bytes | memoryview | np.ndarray) -> Bytes:
    """A flat view of the bytes. Only an array that is not contiguous is copied."""
    if isinstance(part, np.ndarray):
        return np.ascontiguousarray(part).reshape(-1).view(np.uint8)
    return np.frombuffer(part, np.uint8)


class Sendable(Protocol):
    """Bytes that can be sent from any offset, and more than once."""

    @property
    def size(self) -> int: ...

    @property
    def digest(self) -> bytes: ...

    def upload(self, offset: int = 0) -> wire.Upload: ...

    def chunks(self, offset: int = 0) -> Iterator[memoryview]: ...


class Content:
    """Parts that count as one run of bytes, without being copied into one."""

    def __init__(self, *parts: bytes | memoryview | np.ndarray) -> None:
        self.parts = [as_bytes(part) for part in parts]
        self.size = sum(map(len, self.parts))

    @cached_property
    def digest(self) -> bytes:
        digest = hashes.Hash(hashes.SHA256())
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.finalize()

    def upload(self, offset: int = 0) -> wire.Upload:
        """The message that announces the bytes from `offset` on."""
        return wire.Upload(digest=self.digest, size=self.size, offset=offset)

    def chunks(self, offset: int = 0) -> Iterator[memoryview]:
        """The bytes from `offset` on, in pieces that each fit a message."""
        to_skip = offset
        for part in self.parts:
            for start in range(to_skip, len(part), CHUNK_BYTES):
                yield part.data[start : start + CHUNK_BYTES]
            to_skip = max(0, to_skip - len(part))
