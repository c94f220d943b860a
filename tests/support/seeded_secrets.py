"""Every key and secret that a test's own process draws follows from the test's name, so a test passes or fails always.

Handles, fillers and links all move with the keys. With fresh keys, a check that holds for 99 keys in 100 would fail now
and then, and nobody could repeat the failure. Set PPRL_TEST_SEED to run the suite under other keys.
The processes that a test starts draw real secrets.
"""

import hashlib
import os
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partialmethod
from itertools import count
from unittest.mock import patch

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mlkem, x25519

from linkage_unit.storage import authority

_SEED = os.environ.get("PPRL_TEST_SEED", "")
_FOUNDING = datetime(2025, 1, 1, tzinfo=UTC)
"""A project's fingerprint covers the unit's own certificate, so that certificate must not depend on the clock."""
_PASSING_ON = (__name__, "secrets")

_names = ["collection"]
_draws = defaultdict(count)
_sign_request = x509.CertificateSigningRequestBuilder.sign
_draft_certificate = authority._draft


def _token_bytes(size, purpose=""):
    """Each function has a stream of its own, so that the timing of another thread's draws changes nothing."""
    frame = sys._getframe()
    while frame.f_globals.get("__name__") in _PASSING_ON:
        frame = frame.f_back
    stream = (_SEED, _names[-1], frame.f_globals.get("__name__"), frame.f_code.co_qualname, purpose)
    return hashlib.shake_128(repr((stream, next(_draws[stream]))).encode()).digest(size)


def _bits(bits):
    return int.from_bytes(_token_bytes(bits // 8 + 1)) % 2**bits


def _signed_request(request, key, algorithm):
    """Two real requests for one key differ in their signatures. These differ in an attribute instead."""
    mark = _token_bytes(8, purpose=key.public_key().public_numbers().x).hex().encode()
    request = request.add_attribute(x509.oid.AttributeOID.UNSTRUCTURED_NAME, mark)
    return _sign_request(request, key, algorithm, ecdsa_deterministic=True)


def _draft(subject, issuer, key, life):
    if subject != issuer:
        return _draft_certificate(subject, issuer, key, life)
    return x509.CertificateBuilder(issuer, subject, key, 1 + _bits(64), _FOUNDING, _FOUNDING + life)


@contextmanager
def seeded_secrets():
    signing = partialmethod(x509.CertificateBuilder.sign, ecdsa_deterministic=True)
    patches = [
        patch("secrets.token_bytes", _token_bytes),
        patch("secrets.randbits", _bits),
        patch("secrets.choice", lambda choices: choices[_bits(64) % len(choices)]),
        patch.object(ec, "generate_private_key", lambda curve: ec.derive_private_key(1 + _bits(248), curve)),
        _keys_from(ed25519.Ed25519PrivateKey, ed25519.Ed25519PrivateKey.from_private_bytes, 32),
        _keys_from(x25519.X25519PrivateKey, x25519.X25519PrivateKey.from_private_bytes, 32),
        _keys_from(mlkem.MLKEM768PrivateKey, mlkem.MLKEM768PrivateKey.from_seed_bytes, 64),
        patch.object(x509.CertificateSigningRequestBuilder, "sign", _signed_request),
        patch.object(x509.CertificateBuilder, "sign", signing),
        patch.object(authority, "_draft", _draft),
    ]
    with ExitStack() as stack:
        for each in patches:
            stack.enter_context(each)
        yield


def _keys_from(key_class, load, size):
    return patch.object(key_class, "generate", lambda: load(_token_bytes(size)))


@contextmanager
def drawing_for(name):
    """What is drawn meanwhile follows from this name, which is a test's or a fixture's."""
    _names.append(name)
    try:
        yield
    finally:
        _names.pop()
