"""The sealed file: content that one party encrypted to another, and signed.

It is `MAGIC`, a header on one line, the content in encrypted blocks, a release's terms, and a signature over all that.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, ClassVar, Literal, Protocol

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field

from pprl.agreement.identity import Card, Identity, Name, framed
from pprl.agreement.invitation import Invitation, terms_digest
from pprl.agreement.sealing.cells import OVERHEAD
from pprl.agreement.studies.continuity import unchanged_since
from pprl.agreement.transfer.version import NOT_STATED, PROTOCOL_VERSION
from pprl.core.arrays import Bytes, spans
from pprl.core.documents import MAX_DOCUMENT_BYTES, Document
from pprl.core.errors import InputError
from pprl.core.file_kinds import START_BYTES, kind_of, with_article

MAGIC = b"pprl-sealed\n"

_BLOCK_BYTES = 1 << 20
_MAX_HEADER_BYTES = 1 << 14
_KEY_BITS = 256
_NONCE_BYTES = 12
_TAG_BYTES = 16
_SIGNATURE_BYTES = 64
_FINGERPRINT_BYTES = 32

Purpose = Literal["release", "dispatch", "delivery", "study"]
"""Payload for the researcher, a parcel from an owner to the unit or back, or what a researcher saves for itself."""


class Header(Document):
    noun: ClassVar[str] = "sealed file"
    current_version: ClassVar[int] = 2

    protocol: Annotated[int, Field(ge=0)] = NOT_STATED
    """The sender's version of the protocol."""
    purpose: Purpose
    project: Annotated[bytes, Field(min_length=_FINGERPRINT_BYTES, max_length=_FINGERPRINT_BYTES)]
    sender: Name
    sealed_key: bytes = b""
    """The key to the blocks, sealed to the recipient."""
    size: Annotated[int, Field(ge=1)]
    """The bytes of content, before encryption."""
    unit_bytes: Annotated[int, Field(ge=1)]
    """The size of each cell of a release, or of the message that a parcel starts with."""

    @property
    def context(self) -> bytes:
        """The bytes that bind the sealed key and the signature to this purpose, project and sender."""
        return framed(f"pprl/1 {self.purpose}".encode(), self.project, self.sender.encode())


class ReleaseTerms(Document):
    """What a release was made for. It follows the blocks."""

    noun: ClassVar[str] = "statement of a release's terms"
    current_version: ClassVar[int] = 2

    terms: bytes
    """The digest of the terms that were in force."""
    columns: tuple[str, ...]
    follows: bytes = b""
    """The digest of the part before this one, if this is a further part of a release.

    So the unit cannot leave one out.
    """

    @classmethod
    def of(cls, invitation: Invitation, owner: str, study: str, follows: bytes = b"") -> "ReleaseTerms":
        columns = invitation.manifest.studies[study].payload_of(owner)
        return cls(terms=invitation.terms_digest, columns=columns, follows=follows)

    def are_good(self, invitation: Invitation, owner: str, study: str) -> bool:
        """Whether these terms are in force, or are from before amendments that all left this study alone."""
        amendments = invitation.amendments
        counts = range(unchanged_since(study, invitation.manifests), len(amendments) + 1)
        good_digests = [terms_digest(invitation.fingerprint, amendments[:count]) for count in counts]
        return self.terms in good_digests and self.columns == invitation.manifest.studies[study].payload_of(owner)


class Chunked(Protocol):
    @property
    def size(self) -> int: ...

    def chunks(self) -> Iterator[memoryview]: ...


def write_sealed(
    stream: BinaryIO,
    purpose: Purpose,
    content: Chunked,
    unit_bytes: int,
    sender: Identity,
    to: Card,
    project: bytes,
    terms: ReleaseTerms | None = None,
) -> None:
    """Encrypt and sign the content, a block at a time. `project` is the fingerprint."""
    key = AESGCM.generate_key(_KEY_BITS)
    header = Header(
        protocol=PROTOCOL_VERSION,
        purpose=purpose,
        project=project,
        sender=sender.name,
        size=content.size,
        unit_bytes=unit_bytes,
    )
    header = header.model_copy(update={"sealed_key": to.seal(key, header.context)})
    digest = hashes.Hash(hashes.SHA256())

    def write(piece: bytes) -> None:
        digest.update(piece)
        stream.write(piece)

    write(MAGIC + header.model_dump_json().encode() + b"\n")
    cipher = AESGCM(key)
    for number, block in enumerate(_blocks(content)):
        write(cipher.encrypt(number.to_bytes(_NONCE_BYTES), block, None))
    if terms:
        write(terms.to_json())
    stream.write(sender.sign(framed(header.context, digest.finalize())))


def _blocks(content: Chunked) -> Iterator[bytearray]:
    """The content in blocks that are all full but the last."""
    pending = bytearray()
    for chunk in content.chunks():
        pending += chunk
        while len(pending) >= _BLOCK_BYTES:
            yield pending[:_BLOCK_BYTES]
            del pending[:_BLOCK_BYTES]
    if pending:
        yield pending


def read_header(stream: BinaryIO, subject: str) -> Header:
    """What a sealed file claims, before anything is verified."""
    start = stream.read(len(MAGIC))
    if start != MAGIC:
        if found := kind_of(start + stream.read(START_BYTES)):
            raise InputError(f"{subject} is not a sealed file, but {with_article(found)}.")
        raise InputError(f"{subject} is not a sealed file.")
    return Header.from_json(stream.readline(_MAX_HEADER_BYTES), subject)


def read_sealed(
    path: Path, subject: str, purpose: Purpose, sender: Card, to: Identity, project: bytes
) -> tuple[Header, Bytes]:
    """The header and the whole content."""
    with open_sealed(path, subject, purpose, sender, to, project) as (header, blocks):
        content = np.empty(header.size, np.uint8)
        for span, block in zip(spans(header.size, _BLOCK_BYTES), blocks, strict=True):
            content[span] = np.frombuffer(block, np.uint8)
    return header, content


@contextmanager
def open_sealed(
    path: Path, subject: str, purpose: Purpose, sender: Card, to: Identity, project: bytes
) -> Iterator[tuple[Header, Iterator[bytes]]]:
    """The header and the content's blocks. Nothing is decrypted until the sender's signature has been checked."""
    signed_bytes = path.stat().st_size - _SIGNATURE_BYTES
    with path.open("rb") as stream:
        header = read_header(stream, subject)
        blocks_start = stream.tell()

        stream.seek(0)
        message = framed(header.context, _digest_of(stream, signed_bytes))
        as_expected = header.purpose == purpose and header.project == project and header.sender == sender.name
        if not (as_expected and sender.has_signed(stream.read(), message)):
            raise InputError(f"{subject} is damaged, or is no {purpose} that {sender.name} signed for this project.")

        key = to.unseal(header.sealed_key, header.context, subject)
        if header.size > signed_bytes:  # a header cannot make us set aside more memory than the file takes
            raise _broken_promise(subject)
        stream.seek(blocks_start)
        yield header, _decrypted_blocks(stream, key, header.size, subject)


def _decrypted_blocks(stream: BinaryIO, key: bytes, size: int, subject: str) -> Iterator[bytes]:
    for number, span in enumerate(spans(size, _BLOCK_BYTES)):
        encrypted_bytes = span.stop - span.start + _TAG_BYTES
        encrypted = stream.read(encrypted_bytes)
        if len(encrypted) < encrypted_bytes:
            raise _broken_promise(subject)
        try:
            block = AESGCM(key).decrypt(number.to_bytes(_NONCE_BYTES), encrypted, None)
        except (InvalidTag, ValueError):
            raise _broken_promise(subject) from None
        yield block


def _broken_promise(subject: str) -> InputError:
    return InputError(f"{subject} does not hold what its header promises. Ask its sender to make it again.")


def read_cells(path: Path, owner: Card, researcher: Identity, project: bytes) -> Bytes:
    """The cells of an owner's release, one a row."""
    subject = f"{owner.name}'s sealed file"
    header, content = read_sealed(path, subject, "release", owner, researcher, project)
    if header.unit_bytes <= OVERHEAD or len(content) % header.unit_bytes:
        raise InputError(f"{subject} does not hold the cells that its header promises.")
    return content.reshape(-1, header.unit_bytes)


def check_release_terms(path: Path, owner: str, study: str, invitation: Invitation, follows: bytes = b"") -> None:
    """Refuse a release, whose signature has been checked, that was made for other terms or columns than those in force.

    A release that was stored under a manifest and policy of version 1 may state none.
    """
    subject = f"{owner}'s sealed file"
    with path.open("rb") as stream:
        header = read_header(stream, subject)
        stream.seek(header.size + _TAG_BYTES * len(spans(header.size, _BLOCK_BYTES)), os.SEEK_CUR)
        stated = stream.read(MAX_DOCUMENT_BYTES)[:-_SIGNATURE_BYTES]
    if not (stated or follows) and invitation.has_version_1(unchanged_since(study, invitation.manifests)):
        return
    terms = ReleaseTerms.from_json(stated, subject) if stated else None
    if terms is None or not terms.are_good(invitation, owner, study):
        raise InputError(f"{subject} was not made under the terms that are in force. Ask {owner} to release again.")
    if terms.follows != follows:
        raise InputError(f"The unit lists {subject} out of its place among the parts of the release.")


def _digest_of(stream: BinaryIO, length: int) -> bytes:
    """The SHA-256 of the stream's next `length` bytes."""
    digest = hashes.Hash(hashes.SHA256())
    for span in spans(length, _BLOCK_BYTES):
        digest.update(stream.read(span.stop - span.start))
    return digest.finalize()


def file_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return _digest_of(stream, path.stat().st_size)
