"""Payload as equal, shuffled cells, of which each opens only under its own record's key."""

import secrets
from collections.abc import Sequence

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hmac import HMAC

from pprl.arrays import Bytes, Integers, ranks
from pprl.errors import InputError
from pprl.protocol.sizes import KEY_BYTES

_LABEL_BYTES, _TAG_BYTES, _LENGTH_BYTES = 16, 16, 4
OVERHEAD = _LABEL_BYTES + _TAG_BYTES
_NONCE = bytes(12)  # every cell has a key of its own
_SHA512 = hashes.SHA512()


def cell_bytes(lengths: Integers) -> int:
    """A size that holds nine payloads in ten."""
    usual = np.quantile(lengths[lengths > 0], 0.9) if lengths.any() else 0
    return int(min(4096, -(-(usual + _LENGTH_BYTES) // 16) * 16))


def lock(payloads: Sequence[bytes], keys: bytes, size: int) -> Bytes:
    """At least one cell for every key, so that the total does not show how many records have payload."""
    cells = bytearray()
    for start, payload in zip(range(0, len(keys), KEY_BYTES), payloads, strict=True):
        key, content = keys[start : start + KEY_BYTES], len(payload).to_bytes(_LENGTH_BYTES) + payload
        for counter, offset in enumerate(range(0, len(content), size)):
            derived = _label_and_key(key, counter)
            cells += derived[:_LABEL_BYTES]
            cells += AESGCM(derived[-KEY_BYTES:]).encrypt(
                _NONCE, content[offset : offset + size].ljust(size, b"\0"), None
            )
    return np.frombuffer(cells, np.uint8).reshape(-1, size + OVERHEAD)


def shuffled(cells: Bytes) -> Bytes:
    """In order of their labels, which are as good as random without the keys."""
    return cells[np.argsort(_labels(cells))]


class Cells:
    """Shuffled cells, to be opened by the keys that the unit hands over."""

    def __init__(self, cells: Bytes) -> None:
        self._cells, self._width = cells, cells.shape[1]
        self._labels = _labels(cells)

    def unlock(self, keys: bytes) -> list[bytes]:
        """Each key's payload."""
        each = [keys[start : start + KEY_BYTES] for start in range(0, len(keys), KEY_BYTES)]
        firsts, size = self._open(each, [0] * len(each)), self._width - OVERHEAD
        ends = [_LENGTH_BYTES + int.from_bytes(first[:_LENGTH_BYTES]) for first in firsts]
        longer = [record for record, end in enumerate(ends) if end > size]
        if sum(ends[record] for record in longer) > self._cells.size:
            raise InputError("The sealed file holds fewer cells than its records need.")
        for record in longer:
            counters = range(1, -(-ends[record] // size))
            firsts[record] += b"".join(self._open([each[record]] * len(counters), counters))
        return [content[_LENGTH_BYTES:end] for content, end in zip(firsts, ends, strict=True)]

    def _open(self, keys: list[bytes], counters: Sequence[int]) -> list[bytes]:
        derived = list(map(_label_and_key, keys, counters))
        wanted = np.frombuffer(b"".join(own[:_LABEL_BYTES] for own in derived), self._labels.dtype)
        order = np.argsort(wanted)  # searching in order stays in the cache
        places = self._labels.searchsorted(wanted[order])[ranks(order)].clip(max=len(self._labels) - 1)
        found = np.ascontiguousarray(self._cells[places, _LABEL_BYTES:]).view(f"V{self._width - _LABEL_BYTES}")
        try:
            return [
                AESGCM(own[-KEY_BYTES:]).decrypt(_NONCE, cell, None)
                for own, cell in zip(derived, found.ravel().tolist(), strict=True)
            ]
        except InvalidTag:
            raise InputError("A key from the unit opens no cell of the sealed file.") from None


def fresh_keys(records: int) -> bytes:
    return secrets.token_bytes(records * KEY_BYTES)


def _labels(cells: Bytes) -> np.ndarray:
    return np.ascontiguousarray(cells[:, :_LABEL_BYTES]).view(f"S{_LABEL_BYTES}").ravel()


def _label_and_key(key: bytes, counter: int) -> bytes:
    """The label comes first, and the cell's key last."""
    mac = HMAC(key, _SHA512)
    mac.update(counter.to_bytes(4))
    return mac.finalize()
