"""The sealed file: an owner's cells, encrypted to the researcher and signed."""

from pathlib import Path
from typing import Annotated, BinaryIO, ClassVar

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field

from pprl.arrays import Bytes, spans
from pprl.documents import Document
from pprl.errors import InputError
from pprl.protocol.cells import OVERHEAD
from pprl.protocol.identity import Card, Identity, framed

MAGIC = b"pprl-sealed\n"
_BLOCK_BYTES, _TAG_BYTES, _SIGNATURE_BYTES, _MAX_HEADER_BYTES = 1 << 20, 16, 64, 1 << 14


class _Header(Document):
    noun: ClassVar[str] = "sealed file"

    sealed_key: bytes
    cells: Annotated[int, Field(ge=1)]
    cell_bytes: Annotated[int, Field(gt=OVERHEAD)]


def write_sealed(stream: BinaryIO, cells: Bytes, owner: Identity, researcher: Card, fingerprint: bytes) -> None:
    key, digest, context = AESGCM.generate_key(256), hashes.Hash(hashes.SHA256()), _context(fingerprint, owner.name)

    def write(content: bytes) -> None:
        digest.update(content)
        stream.write(content)

    header = _Header(sealed_key=researcher.seal(key, context), cells=len(cells), cell_bytes=cells.shape[1])
    write(MAGIC + header.model_dump_json().encode() + b"\n")
    content = cells.reshape(-1).data
    for number, span in enumerate(spans(cells.size, _BLOCK_BYTES)):
        write(AESGCM(key).encrypt(number.to_bytes(12), content[span], None))
    stream.write(owner.sign(framed(context, digest.finalize())))


def read_sealed(path: Path, owner: Card, researcher: Identity, fingerprint: bytes) -> Bytes:
    subject, context = f"{owner.name}'s sealed file", _context(fingerprint, owner.name)
    with path.open("rb") as stream:
        length = path.stat().st_size - _SIGNATURE_BYTES
        if stream.read(len(MAGIC)) != MAGIC:
            raise InputError(f"{subject} is not a sealed file.")
        stream.seek(0)
        signed = framed(context, digest_of(stream, length))
        if not owner.signed(stream.read(), signed):
            raise InputError(f"{subject} is damaged, or {owner.name} did not sign it for this project.")
        stream.seek(len(MAGIC))
        header = _Header.from_json(stream.readline(_MAX_HEADER_BYTES), subject)
        key = researcher.unseal(header.sealed_key, context, subject)
        try:
            content = np.empty(min(header.cells * header.cell_bytes, length), np.uint8)
            for number, span in enumerate(spans(len(content), _BLOCK_BYTES)):
                block = stream.read(span.stop - span.start + _TAG_BYTES)
                content[span] = np.frombuffer(AESGCM(key).decrypt(number.to_bytes(12), block, None), np.uint8)
            return content.reshape(header.cells, header.cell_bytes)
        except (InvalidTag, ValueError):
            raise InputError(f"{subject} does not hold the cells that its header promises.") from None


def digest_of(stream: BinaryIO, length: int) -> bytes:
    digest = hashes.Hash(hashes.SHA256())
    for span in spans(length, _BLOCK_BYTES):
        digest.update(stream.read(span.stop - span.start))
    return digest.finalize()


def file_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return digest_of(stream, path.stat().st_size)


def _context(fingerprint: bytes, owner: str) -> bytes:
    return framed(b"pprl/1 release", fingerprint, owner.encode())
