"""Files of private keys, which a passphrase may protect."""

import getpass
import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import Field

from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.core.wording import Message

_Keys = TypeVar("_Keys", bound=Document)
_NONCE = bytes(12)  # every salt gives a key of its own
_SALT_BYTES = 16
_KEY_BYTES = 32
_SCRYPT_COST = 1 << 17
"""The cost of scrypt. With a block size of 8, each guess at a passphrase takes 128 MiB."""

_MIN_PASSPHRASE_LENGTH = 8
_PASSPHRASE_VARIABLE = "PPRL_PASSPHRASE"  # noqa: S105 (a name, not a passphrase)
_COMMAND_VARIABLE = "PPRL_PASSPHRASE_COMMAND"
_NEW_PASSPHRASE_VARIABLE = "PPRL_NEW_PASSPHRASE"  # noqa: S105

UNPROTECTED = "The keys are unprotected: whoever can read this folder can use your private keys. " + Message(
    "Give them a passphrase with `protect`.", "Give them a passphrase."
)

_known_passphrases: dict[bytes, str] = {}
"""The passphrases that were typed or printed, by the salt of the file that each opened, so that a process asks once."""


class _ProtectedKeys(Document):
    noun: ClassVar[str] = "protected key file"

    salt: Annotated[bytes, Field(min_length=_SALT_BYTES, max_length=_SALT_BYTES)]
    locked: bytes
    """The JSON of the keys, encrypted."""


def check_passphrase(passphrase: str | None) -> None:
    if passphrase is not None and len(passphrase) < _MIN_PASSPHRASE_LENGTH:
        raise InputError(f"A passphrase needs at least {_MIN_PASSPHRASE_LENGTH} characters.")


def save_keys(keys: Document, path: Path, passphrase: str | None) -> None:
    """Write a file that only its owner can read, and encrypt it if there is a passphrase."""
    check_passphrase(passphrase)
    if passphrase is None:
        keys.save(path, private=True)
        return
    salt = secrets.token_bytes(_SALT_BYTES)
    locked = _cipher(passphrase, salt).encrypt(_NONCE, keys.to_json(), None)
    _ProtectedKeys(salt=salt, locked=locked).save(path, private=True)


def load_keys(kind: type[_Keys], path: Path) -> _Keys:
    """Read a key file, and ask for its passphrase if it has one."""
    return open_keys(kind, path, passphrase_of(path))


def open_keys(kind: type[_Keys], path: Path, passphrase: str | None) -> _Keys:
    if passphrase is None:
        return kind.load(path)
    protected = _ProtectedKeys.load(path)
    try:
        text = _cipher(passphrase, protected.salt).decrypt(_NONCE, protected.locked, None)
    except InvalidTag:
        raise InputError(f"That passphrase does not open {path}.") from None
    if not os.environ.get(_PASSPHRASE_VARIABLE):
        _known_passphrases[protected.salt] = passphrase
    return kind.from_json(text, str(path))


def has_passphrase(path: Path) -> bool:
    return b'"locked":' in path.read_bytes()


def passphrase_of(path: Path) -> str | None:
    """The passphrase of a file of private keys, or None if it has none. Only `open_keys` checks it."""
    if not has_passphrase(path):
        return None
    known = _known_passphrases.get(_ProtectedKeys.load(path).salt) or _from_environment()
    return known or _typed(f"Passphrase for {path}", f"{_PASSPHRASE_VARIABLE} or {_COMMAND_VARIABLE}")


def first_passphrase(*, ask: bool = False, required: bool = False) -> str | None:
    """The passphrase for keys that are being made. The environment comes first, since later commands look there."""
    given = os.environ.get(_NEW_PASSPHRASE_VARIABLE) or _from_environment()
    if given or required:
        return given or new_passphrase()
    if ask and sys.stdin.isatty():
        return _typed_twice("Passphrase for the new private keys (leave it empty for none)") or None
    return None


def new_passphrase() -> str:
    """The passphrase that is to replace the present one."""
    return os.environ.get(_NEW_PASSPHRASE_VARIABLE) or _typed_twice("New passphrase")


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, _KEY_BYTES, n=_SCRYPT_COST, r=8, p=1).derive(passphrase.encode()))


def _from_environment() -> str | None:
    """The variable's passphrase, or else the first line that the user's own command prints."""
    if passphrase := os.environ.get(_PASSPHRASE_VARIABLE):
        return passphrase
    command = os.environ.get(_COMMAND_VARIABLE)
    if not command:
        return None
    ended = subprocess.run(command, shell=True, stdout=subprocess.PIPE, check=False)  # noqa: S602
    first_line = ended.stdout.decode(errors="replace").partition("\n")[0].removesuffix("\r")
    if ended.returncode or not first_line:
        raise InputError(f"The command in {_COMMAND_VARIABLE} gave no passphrase (exit status {ended.returncode}).")
    return first_line


def _typed_twice(prompt: str) -> str:
    passphrase = _typed(prompt, _NEW_PASSPHRASE_VARIABLE)
    if passphrase and passphrase != _typed("The same again", _NEW_PASSPHRASE_VARIABLE):
        raise InputError("The two passphrases differ, so nothing was changed.")
    return passphrase


def _typed(prompt: str, variables: str) -> str:
    if not sys.stdin.isatty():
        raise InputError(f"{prompt}: set {variables}, or run this in a terminal.")
    return getpass.getpass(f"{prompt}: ")
