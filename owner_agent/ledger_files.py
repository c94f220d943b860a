"""The files that hold an owner's IDs and values. They are encrypted while its private keys have a passphrase.

Their key follows from the owner's newest handle key, which that passphrase protects. Each file shows by its first line
whether it is encrypted, and the earlier keys are tried too. So a change of keys that was cut short loses nothing.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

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
        newest_key = member.identity.handle_keys[-1]
        encryptor = _cipher(member, newest_key, nonce).encryptor()  # unlike AESGCM, it takes more than 2 GiB
        stream.writelines([_FIRST_LINE, nonce, encryptor.update(content), encryptor.finalize(), encryptor.tag])


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_FIRST_LINE)) == _FIRST_LINE


def read_ledger_file(member: Membership, path: Path) -> bytes:
    content = path.read_bytes()
    if not content.startswith(_FIRST_LINE):
        return content
    body = memoryview(content)[len(_FIRST_LINE) :]
    for handle_key in reversed(member.identity.handle_keys):
        with suppress(InvalidTag, ValueError):
            decryptor = _cipher(member, handle_key, bytes(body[:_NONCE_BYTES])).decryptor()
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


def _cipher(member: Membership, handle_key: bytes, nonce: bytes) -> Cipher[modes.GCM]:
    key = Keys(handle_key, member.fingerprint).derive("ledger files")
    return Cipher(algorithms.AES256(key), modes.GCM(nonce))
