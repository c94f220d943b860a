"""A further part of a release, which adds rows to it. It has cells only for the records that get rows.

The unit gets a fresh seed, from which it derives a key for every handle. So it does not learn who has rows in the part,
and no key to an earlier part opens it. A researcher has the keys of all included records, of which few have cells here.
To find those without trying every key, the part lists the start of each key that opens any, among random bytes.
"""

import secrets

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pprl.agreement.sealing.cells import OVERHEAD, Cells
from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.core.arrays import Bytes, Flags
from pprl.core.errors import InputError
from pprl.core.handles import HANDLE_BYTES, Handles

SEED_BYTES = 64
"""A seed is two keys for AES-256, of which each gives half of a record's key."""
MOST_PARTS = 400
"""The most parts that a release may have.

This allows a part on each day for a year. A researcher's first fetch gets every record's key to every part.
"""
KEY = np.dtype(f"V{KEY_BYTES}")
_START = np.dtype("<u8")


def derive_keys(seed: bytes, handles: Handles) -> np.ndarray:
    """The payload key of each handle, as a `KEY`."""
    blocks = handles.tobytes()
    halves = []
    for half in (seed[: SEED_BYTES // 2], seed[SEED_BYTES // 2 :]):
        cipher = Cipher(algorithms.AES256(half), modes.ECB()).encryptor()  # noqa: S305 (each handle is one block)
        halves.append(np.frombuffer(cipher.update(blocks), np.uint8).reshape(-1, HANDLE_BYTES))
    return np.hstack(halves).view(KEY).ravel()


def key_starts(keys: np.ndarray) -> np.ndarray:
    """The first bytes of each `KEY` as a number, which tells keys apart and opens nothing."""
    return np.ascontiguousarray(keys).view(_START)[:: KEY_BYTES // _START.itemsize]


def with_key_starts(cells: Bytes, keys: np.ndarray) -> Bytes:
    """The cells, each followed by one of the `key_starts`. They ascend, so none says anything of the cell beside it."""
    decoys = np.frombuffer(secrets.token_bytes((len(cells) - len(keys)) * _START.itemsize), _START)
    starts = np.sort(np.concatenate([key_starts(keys), decoys]))
    return np.hstack([cells, starts.view(np.uint8).reshape(-1, _START.itemsize)])


class FurtherPart:
    def __init__(self, rows: Bytes) -> None:
        if rows.shape[1] <= OVERHEAD + _START.itemsize:
            raise InputError("A further part of a release does not hold the cells that its header promises.")
        self.cells = Cells(rows[:, : -_START.itemsize])
        self._starts = np.ascontiguousarray(rows[:, -_START.itemsize :]).view(_START).ravel()

    def has_cells_for(self, keys: np.ndarray) -> Flags:
        starts = key_starts(keys)
        places = self._starts.searchsorted(starts).clip(max=len(self._starts) - 1)
        return np.asarray(self._starts[places] == starts)
