"""The owners' secret, and the keys derived from it."""

import secrets
from dataclasses import dataclass, field

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

SECRET_BYTES = 32
_KEY_BYTES = 32
_FIRST_COUNTER = bytes(16)


@dataclass(frozen=True)
class Keys:
    secret: bytes = field(repr=False)
    salt: bytes
    """The project's fingerprint."""

    @classmethod
    def throwaway(cls, seed: int | None = None) -> "Keys":
        """Keys for a trial run. A seed makes them guessable, so no real project takes one."""
        secret = secrets.token_bytes(SECRET_BYTES) if seed is None else f"seed {seed}".encode()
        return cls(secret, b"trial")

    def derive(self, purpose: str) -> bytes:
        """A key that is unrelated to that of any other purpose or project."""
        return HKDF(hashes.SHA256(), _KEY_BYTES, self.salt, f"pprl/1 {purpose}".encode()).derive(self.secret)

    def stream(self, purpose: str, size: int) -> bytes:
        """A stream of `size` secret pseudo-random bytes, the same each time for one purpose."""
        cipher = Cipher(algorithms.AES256(self.derive(purpose)), modes.CTR(_FIRST_COUNTER))
        return cipher.encryptor().update(bytes(size))
