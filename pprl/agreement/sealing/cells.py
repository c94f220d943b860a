"""Payload as equal, shuffled cells, of which each opens only under its own record's key.

A record's content is the length of its payload and then the payload, padded with zeros to whole cells. A cell is a
label and then a piece of that content under AES-GCM. The record's key and the cell's number give both the label
and the cell's key, so without the record's key nobody can even tell which cells belong together.
"""

import math
import secrets
from collections.abc import Iterator, Sequence

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hmac import HMAC

from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.core.arrays import Bytes, Integers, ranks
from pprl.core.errors import InputError

_LABEL_BYTES = 16
_TAG_BYTES = 16
_LENGTH_BYTES = 4

OVERHEAD = _LABEL_BYTES + _TAG_BYTES
"""The bytes of a cell that are not content."""

_SHARE_IN_ONE_CELL = 0.9
_SIZE_STEP = 16
_MAX_SIZE = 4096
"""Every record takes at least one cell, so a few long payloads must not make all cells huge."""

_SMALLEST_STEP = 64  # cells; more than most people's payload takes
_STEPS_TO_A_POWER_OF_TWO = 8

_NONCE = bytes(12)  # every cell has a key of its own
_SHA512 = hashes.SHA512()


def fresh_keys(records: int) -> bytes:
    """A random key for each record, end to end."""
    return secrets.token_bytes(records * KEY_BYTES)


def cell_bytes(lengths: Integers) -> int:
    """A size of content that holds nine in ten of the payloads that are not empty."""
    usual_length = np.quantile(lengths[lengths > 0], _SHARE_IN_ONE_CELL) if lengths.any() else 0
    steps = math.ceil((usual_length + _LENGTH_BYTES) / _SIZE_STEP)
    return min(_MAX_SIZE, steps * _SIZE_STEP)


def lock(payloads: Sequence[bytes], keys: bytes, size: int) -> Bytes:
    """Encrypt the payloads into cells, one cell a row.

    Every key gets at least one, so a payload that fits into one does not add to their number.
    Longer ones do, so the number still hints at how many records have payload. `padding` blurs it.
    """
    cells = bytearray()
    for key_start, payload in zip(range(0, len(keys), KEY_BYTES), payloads, strict=True):
        key = keys[key_start : key_start + KEY_BYTES]
        content = len(payload).to_bytes(_LENGTH_BYTES) + payload
        for counter, offset in enumerate(range(0, len(content), size)):
            piece = content[offset : offset + size].ljust(size, b"\0")
            derived = _label_and_key(key, counter)
            cells += derived[:_LABEL_BYTES]
            cells += AESGCM(derived[-KEY_BYTES:]).encrypt(_NONCE, piece, None)
    return np.frombuffer(cells, np.uint8).reshape(-1, size + OVERHEAD)


def padding(cells: int, size: int) -> Bytes:
    """Random cells that no key opens, to bring so many up to a round number. Beyond 256, they add under a quarter.

    So the numbers before and after one record's payload went are mostly equal, and otherwise a whole step apart.
    """
    step = max(_SMALLEST_STEP, (1 << cells.bit_length()) // _STEPS_TO_A_POWER_OF_TWO)
    count = -cells % step if cells else step  # a part with no rows looks like one with few
    return _as_rows(secrets.token_bytes(count * (size + OVERHEAD)), size + OVERHEAD)


def shuffled(cells: Bytes) -> Bytes:
    """The cells in order of their labels, which are as good as random without the payload keys."""
    return cells[np.argsort(_labels(cells))]


class Cells:
    """Shuffled cells, to be opened by the keys that the unit hands over."""

    def __init__(self, cells: Bytes) -> None:
        self._cells = cells
        self._labels = _labels(cells)
        self._size = cells.shape[1] - OVERHEAD

    def unlock(self, keys: bytes) -> list[bytes]:
        """The payload that each payload key opens."""
        if len(keys) % KEY_BYTES or self._size < _LENGTH_BYTES:
            raise InputError("The unit's payload keys do not fit the sealed file. Ask its owner to release again.")
        record_keys = _as_rows(keys, KEY_BYTES)

        # A record's first cell says how long its content is.
        first_pieces = self._open(record_keys, np.zeros(len(record_keys), int))
        payload_lengths = np.ascontiguousarray(first_pieces[:, :_LENGTH_BYTES]).view(">u4").ravel().astype(int)
        ends = _LENGTH_BYTES + payload_lengths
        contents = _as_list(first_pieces)

        long_records = np.flatnonzero(ends > self._size)
        if ends[long_records].sum() > self._cells.size:
            raise InputError("The sealed file holds fewer cells than its records need. Ask its owner to release again.")
        further_cells = (ends[long_records] - 1) // self._size
        remainders = self._open_further(record_keys[long_records], further_cells)
        for record, remainder in zip(long_records.tolist(), remainders, strict=True):
            contents[record] += remainder
        return [content[_LENGTH_BYTES:end] for content, end in zip(contents, ends.tolist(), strict=True)]

    def _open_further(self, keys: Bytes, counts: Integers) -> Iterator[bytes]:
        """The joined content of each record's cells after its first. `counts` says how many such cells it has."""
        starts = np.cumsum(counts) - counts
        counters = np.arange(counts.sum()) - starts.repeat(counts) + 1
        pieces = self._open(keys.repeat(counts, axis=0), counters)
        for start, count in zip(starts.tolist(), counts.tolist(), strict=True):
            yield pieces[start : start + count].tobytes()

    def _open(self, keys: Bytes, counters: Integers) -> Bytes:
        """The content of one cell for each record's key and cell number."""
        derived = _as_rows(b"".join(map(_label_and_key, _as_list(keys), counters.tolist())), _SHA512.digest_size)
        positions = self._find(_labels(derived))
        cell_keys = _as_list(derived[:, -KEY_BYTES:])
        ciphertexts = _as_list(self._cells[positions, _LABEL_BYTES:])
        try:
            pieces = [AESGCM(key).decrypt(_NONCE, text, None) for key, text in zip(cell_keys, ciphertexts, strict=True)]
        except InvalidTag:
            raise InputError(
                "A payload key from the unit opens no cell of the sealed file. Tell the unit's operator."
            ) from None
        return _as_rows(b"".join(pieces), self._size)

    def _find(self, labels: np.ndarray) -> Integers:
        """Where each label stands. An absent one gets a neighbour's place, whose cell then fails to open."""
        order = np.argsort(labels)  # searching in order stays in the cache
        positions: Integers = self._labels.searchsorted(labels[order])[ranks(order)]
        return positions.clip(max=len(self._labels) - 1)


def _as_rows(content: bytes, width: int) -> Bytes:
    return np.frombuffer(content, np.uint8).reshape(-1, width)


def _as_list(rows: Bytes) -> list[bytes]:
    return list(np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist())


def _labels(cells: Bytes) -> np.ndarray:
    return np.ascontiguousarray(cells[:, :_LABEL_BYTES]).view(f"S{_LABEL_BYTES}").ravel()


def _label_and_key(key: bytes, counter: int) -> bytes:
    """Derive a cell's label and key from the payload key. The label comes first, and the cell's key last."""
    mac = HMAC(key, _SHA512)
    mac.update(counter.to_bytes(4))
    return mac.finalize()
