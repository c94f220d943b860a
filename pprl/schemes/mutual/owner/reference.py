"""The mutual profile's tags, one at a time and in plain Python. The quick code must give exactly these."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from itertools import count

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pprl.schema.pieces import Key, Piece
from pprl.schemes.owner.keys import Keys

_PRIME = 2**255 - 19


def real_seed(number: int, key: Key, pieces: Mapping[Piece, str], shared_keys: Keys) -> bytes:
    """The seed of a match-key whose value is whole, and that nobody else in the file has."""
    blocks = []
    for term in key:
        digests = [hmac.digest(shared_keys.derive("mutual pieces"), pieces[piece].encode(), "sha256") for piece in term]
        # Each half is summed by itself. A sum forgets the order of two pieces.
        halves = [sum(int.from_bytes(digest[at : at + 8], "little") for digest in digests) % 2**64 for at in (0, 8)]
        blocks.append(b"".join(half.to_bytes(8, "little") for half in halves))
    return _cbc_mac(shared_keys.derive("mutual seeds"), f"key {number}", blocks)


def filler_seed(number: int, handle: bytes, serial: int, owner_keys: Keys, epoch: int) -> bytes:
    """The seed that stands in for any other match-key. The serial is a digest of the row's values."""
    key = owner_keys.derive(f"mutual fillers, epoch {epoch}")
    return _cbc_mac(key, f"filler {number}", [handle, serial.to_bytes(16, "little")])


def is_on_curve(point: bytes) -> bool:
    """Euler's criterion. A coordinate that fails it lies on the twist."""
    u = int.from_bytes(point, "little")
    return pow(u**3 + 486662 * u**2 + u, (_PRIME - 1) // 2, _PRIME) == 1


def tag(seed: bytes, all_owners_keys: Sequence[Keys], epoch: int) -> bytes:
    """The tag of a seed, under every owner's turn key.

    The order of the owners does not matter, and none can be left out. A row's tags are sorted within their kinds.
    """
    hashes = (hashlib.sha256(b"pprl point %d " % attempt + seed).digest() for attempt in count())
    point = next(filter(is_on_curve, (digest[:31] + bytes([digest[31] & 127]) for digest in hashes)))
    for owner_keys in all_owners_keys:
        key = X25519PrivateKey.from_private_bytes(owner_keys.derive(f"mutual curve key, epoch {epoch}"))
        point = key.exchange(X25519PublicKey.from_public_bytes(point))
    return hashlib.sha256(b"pprl tag " + point).digest()[:8]


def _cbc_mac(key: bytes, label: str, blocks: Sequence[bytes]) -> bytes:
    encryptor = Cipher(algorithms.AES256(key), modes.CBC(bytes(16))).encryptor()
    return encryptor.update(label.encode().ljust(16, b"\0") + b"".join(blocks))[-16:]
