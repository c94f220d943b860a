"""Keyed digests in bulk: HMAC for each distinct text, and AES to combine the digests of many rows at once."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import polars as pl
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from pprl.core.arrays import Integers, spans

Blocks: TypeAlias = NDArray[np.uint64]
"""AES blocks. The last axis has a block's two little-endian words."""

BLOCK_BYTES = 16
BLOCK_WORDS = 2
_TEXTS_PER_BATCH = 1 << 16
"""Bounds the memory that texts take as Python objects."""


class BlockCipher:
    """AES-256 as a pseudo-random function of single blocks. Each thread needs its own."""

    def __init__(self, key: bytes) -> None:
        self._encryptor = Cipher(algorithms.AES256(key), modes.ECB()).encryptor()  # noqa: S305 (single blocks, as a PRF)

    def encrypt(self, blocks: Blocks) -> Blocks:
        room = np.empty(blocks.size + BLOCK_WORDS, np.uint64)  # the library asks for a block to spare
        self._encryptor.update_into(blocks.ravel().view(np.uint8).data, room.view(np.uint8).data)
        return room[: blocks.size].reshape(blocks.shape)

    def chain(self, label: str, columns: Iterable[Blocks] = ()) -> Blocks:
        """For each row, the CBC-MAC of the label and that row's block of each column."""
        state = self.encrypt(np.frombuffer(label.encode().ljust(BLOCK_BYTES, b"\0"), np.uint64))
        for column in columns:
            if state.ndim < column.ndim:  # NumPy would broadcast two words at a time, which takes longer than AES
                state = np.tile(state, (*column.shape[:-1], 1))
            state = self.encrypt(state ^ column)
        return state


def as_blocks(words: Integers) -> Blocks:
    """A block for each word, whose second word is zero."""
    blocks = np.zeros((len(words), BLOCK_WORDS), np.uint64)
    blocks[:, 0] = words
    return blocks


def digest_texts(texts: pl.Series, key: bytes, if_missing: bytes = bytes(BLOCK_BYTES)) -> Blocks:
    """For each text, the first block of its HMAC."""
    new_mac = hmac.HMAC(key, hashes.SHA256()).copy
    stream = bytearray()
    for batch in spans(len(texts), _TEXTS_PER_BATCH):
        for text in texts[batch].cast(pl.Binary).to_list():
            if text is None:
                stream += if_missing
                continue
            mac = new_mac()
            mac.update(text)
            stream += mac.finalize()[:BLOCK_BYTES]
    return np.frombuffer(stream, np.uint64).reshape(len(texts), BLOCK_WORDS)
