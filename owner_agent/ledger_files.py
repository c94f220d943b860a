"""The files that hold an owner's IDs and values. They are encrypted while its private keys have a passphrase.

Their key follows from the owner's newest handle key, which that passphrase protects. Each file shows by its first line
whether it is encrypted, and the earlier keys are tried too. So a change of keys that was cut short loses nothing.
"""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pprl.agreement.identity import Identity
from pprl.client.membership import Membership
from pprl.client.party import Party
from pprl.core.errors import DamagedError
from pprl.core.files import replacing
from pprl.schemes.owner.keys import Keys

_FIRST_LINE = b"pprl-protected 1\n"
_NONCE_BYTES = 12
_TAG_BYTES = 16


def write_ledger_file(member: Membership, path: Path, content: bytes) -> None:
    write_protected(path, content, keys_of_files(member.identity, member.fingerprint), member.party_folder)


def read_ledger_file(member: Membership, path: Path) -> bytes:
    return read_protected(path, keys_of_files(member.identity, member.fingerprint))


def keys_of_files(owner: Identity, fingerprint: bytes = b"") -> list[Keys]:
    """The keys for a project's files, newest first. Without a fingerprint they are for those that all projects use."""
    return [Keys(handle_key, fingerprint) for handle_key in reversed(owner.handle_keys)]


def write_protected(path: Path, content: bytes, keys: Sequence[Keys], party_folder: Path) -> None:
    with replacing(path, private=True) as stream:
        if not Party.is_protected(party_folder):
            stream.write(content)
            return
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encryptor = _cipher(keys[0], nonce).encryptor()  # unlike AESGCM, it takes more than 2 GiB
        stream.writelines([_FIRST_LINE, nonce, encryptor.update(content), encryptor.finalize(), encryptor.tag])


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_FIRST_LINE)) == _FIRST_LINE


def read_protected(path: Path, keys: Sequence[Keys]) -> bytes:
    content = path.read_bytes()
    if not content.startswith(_FIRST_LINE):
        return content
    body = memoryview(content)[len(_FIRST_LINE) :]
    for candidate in keys:
        with suppress(InvalidTag, ValueError):
            decryptor = _cipher(candidate, bytes(body[:_NONCE_BYTES])).decryptor()
            decrypted = decryptor.update(body[_NONCE_BYTES:-_TAG_BYTES])
            decryptor.finalize_with_tag(bytes(body[-_TAG_BYTES:]))
            return decrypted
    raise DamagedError(f"{path} is damaged. Submit your file again to restore it.")


def protect_ledgers(party: Party) -> None:
    """Write the ledgers of every project again, after the private keys or their passphrase have changed.

    Hold the locks.
    """
    for member in party.memberships():
        for path in list(member.folder.glob("*/*.parquet")):
            with suppress(DamagedError):  # the next submission replaces it
                write_ledger_file(member, path, read_ledger_file(member, path))


def _cipher(keys: Keys, nonce: bytes) -> Cipher[modes.GCM]:
    return Cipher(algorithms.AES256(keys.derive("ledger files")), modes.GCM(nonce))
