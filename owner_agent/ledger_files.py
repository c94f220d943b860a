"""The files that hold an owner's IDs and values. They are encrypted while its keys have a passphrase.

Their key follows from the handle key, which that passphrase protects. Each file shows by its first line whether it is
encrypted, so a folder in which only some are can still be used.
"""

import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from owner_agent.locking import locked
from pprl.client.membership import Membership
from pprl.client.party import Party
from pprl.core.errors import DamagedError
from pprl.core.files import replacing
from pprl.schemes.owner.keys import Keys

_FIRST_LINE = b"pprl-protected 1\n"
_NONCE_BYTES = 12
_TAG_BYTES = 16


def write_ledger_file(member: Membership, path: Path, content: bytes) -> None:
    with replacing(path, private=True) as stream:
        if not Party.is_protected(member.party_folder):
            stream.write(content)
            return
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encryptor = _cipher(member, nonce).encryptor()  # unlike AESGCM, it takes more than 2 GiB
        stream.writelines([_FIRST_LINE, nonce, encryptor.update(content), encryptor.finalize(), encryptor.tag])


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_FIRST_LINE)) == _FIRST_LINE


def read_ledger_file(member: Membership, path: Path) -> bytes:
    content = path.read_bytes()
    if not content.startswith(_FIRST_LINE):
        return content
    body = memoryview(content)[len(_FIRST_LINE) :]
    try:
        decryptor = _cipher(member, bytes(body[:_NONCE_BYTES])).decryptor()
        decrypted = decryptor.update(body[_NONCE_BYTES:-_TAG_BYTES])
        decryptor.finalize_with_tag(bytes(body[-_TAG_BYTES:]))
    except (InvalidTag, ValueError):
        raise DamagedError(f"{path} is damaged. Submit your file again to restore it.") from None
    return decrypted


def match_protection(party: Party) -> None:
    """Encrypt the ledgers of every project, or decrypt them, after the keys got a passphrase or lost it."""
    is_protected = Party.is_protected(party.folder)
    for member in party.memberships():
        with locked(member):
            for path in list(member.folder.glob("submissions/*.parquet")):
                if is_encrypted(path) != is_protected:
                    write_ledger_file(member, path, read_ledger_file(member, path))


def _cipher(member: Membership, nonce: bytes) -> Cipher[modes.GCM]:
    key = Keys(member.identity.handle_key, member.fingerprint).derive("ledger files")
    return Cipher(algorithms.AES256(key), modes.GCM(nonce))
