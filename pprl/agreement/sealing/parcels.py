"""Parcels: what an owner without a network path and the unit say to each other, as sealed files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from pprl.agreement.identity import Card, Identity
from pprl.agreement.sealing.sealed import Chunked, Purpose, open_sealed, read_header, write_sealed
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes
from pprl.core.errors import InputError
from pprl.core.files import replacing

_Message = TypeVar("_Message", wire.Dispatch, wire.Delivery)
_PURPOSES: dict[type, Purpose] = {wire.Dispatch: "dispatch", wire.Delivery: "delivery"}


@dataclass(frozen=True)
class _AfterMessage:
    message: bytes
    content: Chunked

    @property
    def size(self) -> int:
        return len(self.message) + self.content.size

    def chunks(self) -> Iterator[memoryview]:
        return chain(Content(self.message).chunks(), self.content.chunks())


@dataclass(frozen=True)
class Enclosure:
    """The upload in a parcel, which is decrypted while it is read, and can be read once."""

    size: int
    chunks: Iterator[bytes]

    def whole(self) -> Bytes:
        content = bytearray()
        for chunk in self.chunks:
            content += chunk
        return np.frombuffer(content, np.uint8)


def write_parcel(path: Path, message: _Message, content: Chunked, sender: Identity, to: Card, project: bytes) -> None:
    """Seal a message and any upload that goes with it. `project` is the fingerprint."""
    encoded = message.SerializeToString()
    whole = _AfterMessage(encoded, content)
    with replacing(path) as stream:
        write_sealed(stream, _PURPOSES[type(message)], whole, len(encoded), sender, to, project)


def version_of_parcel(path: Path) -> int:
    """The sender's version of the protocol. It is only a claim until the parcel has been opened."""
    with path.open("rb") as stream:
        return read_header(stream, str(path)).protocol


def read_parcel(path: Path, kind: type[_Message], sender: Card, to: Identity, project: bytes) -> tuple[_Message, Bytes]:
    """The message and the whole upload."""
    with open_parcel(path, kind, sender, to, project) as (message, enclosure):
        return message, enclosure.whole()


@contextmanager
def open_parcel(
    path: Path, kind: type[_Message], sender: Card, to: Identity, project: bytes
) -> Iterator[tuple[_Message, Enclosure]]:
    """The message and the upload, once the parcel has proved to be the sender's, for this project."""
    with open_sealed(path, str(path), _PURPOSES[kind], sender, to, project) as (header, blocks):
        start = bytearray()
        for block in blocks:
            start += block
            if len(start) >= header.unit_bytes:
                break
        try:
            message = kind.FromString(bytes(start[: header.unit_bytes]))
        except DecodeError:
            raise InputError(f"{path} does not hold the message of a parcel.") from None
        chunks = filter(None, chain([bytes(start[header.unit_bytes :])], blocks))
        yield message, Enclosure(max(0, header.size - header.unit_bytes), chunks)
