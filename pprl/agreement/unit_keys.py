"""How a manifest, and so the fingerprint, covers the keys of the unit that receives the submissions."""

from pprl.agreement.identity import Card, framed, sha256

NONCE_BYTES = 16

# A stored manifest of version 1 has no field for the unit. Its nonce may be a mark, a few random bytes, and a hash of
# those and the unit's keys.
_MARK = b"unit"
_RANDOM_BYTES = 2


def unit_digest(authority: str, unit: Card) -> bytes:
    """The digest of the unit's CA, given as PEM, and of its keys for parcels."""
    return sha256(framed(b"pprl/2 unit", authority.encode(), *unit.keys))


def covers_a_unit(nonce: bytes) -> bool:
    return nonce.startswith(_MARK)


def nonce_covers(nonce: bytes, unit: bytes) -> bool:
    start = nonce[: len(_MARK) + _RANDOM_BYTES]
    return nonce == (start + sha256(framed(start, unit)))[:NONCE_BYTES]
