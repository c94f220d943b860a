"""The arithmetic on Curve25519. Run as a program, this module is a worker that does it for `workers.py`.

It imports little, so that a worker starts quickly.
"""

import hashlib
import struct
import sys
from enum import IntFlag, auto

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from gmpy2 import jacobi, mpz

SEED_BYTES = 16
JOB = struct.Struct("<B32sQ")
"""What a worker reads before each job's content: the steps, the turn key, and the content's length."""
ANSWER = struct.Struct("<Q")
"""What a worker writes before each result: the length, which is zero if a point was refused."""

_POINT_BYTES = 32
_TAG_BYTES = 8
_PRIME = mpz(2**255 - 19)
_COEFFICIENT = mpz(486662)
"""The curve is v^2 = u^3 + 486662 u^2 + u, modulo the prime (RFC 7748)."""
_COORDINATE_MASK = mpz(2**255 - 1)
_ATTEMPTS = [b"pprl point %d " % attempt for attempt in range(256)]
"""What is hashed before the seed in each attempt. Half of all attempts succeed, so these never run out."""


class Steps(IntFlag):
    """What is done beside the multiplication."""

    NONE = 0
    FROM_SEEDS = auto()
    TO_TAGS = auto()


def hash_to_curve(seed: bytes) -> bytes:
    """A point whose discrete logarithm nobody knows.

    Half of all coordinates lie on the curve's twist. X25519 takes those too, and their side would stay visible under
    every turn key, which would let anyone test a guess. So the hash is repeated until it is on the curve itself.
    """
    for attempt in _ATTEMPTS:
        u = mpz.from_bytes(hashlib.sha256(attempt + seed).digest(), "little") & _COORDINATE_MASK
        if jacobi(u * (u * (u + _COEFFICIENT) + 1), _PRIME) == 1:
            break
    point: bytes = u.to_bytes(_POINT_BYTES, "little")
    return point


def apply_key(steps: Steps, key: bytes, content: bytes) -> bytes:
    """Multiply each point by the turn key. The result is empty if any has a small order, which no owner's point has."""
    size = SEED_BYTES if Steps.FROM_SEEDS in steps else _POINT_BYTES
    points = [content[start : start + size] for start in range(0, len(content), size)]
    if Steps.FROM_SEEDS in steps:
        points = list(map(hash_to_curve, points))
    multiply = X25519PrivateKey.from_private_bytes(key).exchange
    try:
        points = list(map(multiply, map(X25519PublicKey.from_public_bytes, points)))
    except ValueError:
        return b""
    if Steps.TO_TAGS in steps:
        points = [hashlib.sha256(b"pprl tag " + point).digest()[:_TAG_BYTES] for point in points]
    return b"".join(points)


def _serve() -> None:
    """Do jobs until the process that started this one closes the pipe, or dies."""
    while heading := sys.stdin.buffer.read(JOB.size):
        steps, key, length = JOB.unpack(heading)
        result = apply_key(Steps(steps), key, sys.stdin.buffer.read(length))
        sys.stdout.buffer.write(ANSWER.pack(len(result)) + result)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
