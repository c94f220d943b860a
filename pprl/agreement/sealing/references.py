"""A payload cell that refers to another record of the same release, and opens only under that record's key.

A record's key gives a row of secret tokens. Each cell that refers to the record takes another of them, chosen at
random, and a cell that refers to nobody takes random bytes. So without the key, all such cells look alike: they do not
show whether they refer to anyone, or whether two refer to the same person. With the key, a token does not show how many
others were taken. The unit has the keys, but never sees a cell.
"""

import secrets
from collections.abc import Iterator

import numpy as np
import polars as pl
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hmac import HMAC

from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.core.arrays import Bytes, Integers, spans
from pprl.core.errors import InputError

_TOKEN_BYTES = 16
_FEWEST_TOKENS = 64
_TOKEN_STEP = 4
"""The researcher is told how many tokens each key has, so that number grows in coarse steps."""
_MAX_TOKENS = 1 << 30
"""The most tokens that all payload keys may have together. The researcher has to make every one."""
_MAX_TOKENS_OF_A_KEY = 1 << 20
_BATCH_TOKENS = 1 << 20
_SIEVE_BITS = 26  # a table of 64 MiB, through which a million cells let one wrong token in 67

_CELL = rf"^(?<count>\d{{1,7}}):(?<token>[0-9a-f]{{{2 * _TOKEN_BYTES}}})$"
_NONCE = bytes(12)  # the key serves for nothing else, and only ever encrypts zeros
_SHA256 = hashes.SHA256()


def most_references(records: int) -> int:
    """How many cells may refer to one person, in a release of so many records."""
    count = _FEWEST_TOKENS
    while count * _TOKEN_STEP <= min(_MAX_TOKENS // records, _MAX_TOKENS_OF_A_KEY):
        count *= _TOKEN_STEP
    return count // 2


def lock_references(targets: pl.Series, keys: bytes) -> pl.Series:
    """A cell for each target, which is the place of a record's key among `keys`, or null for nobody."""
    referring = targets.is_not_null().arg_true().to_numpy()
    referring = referring[np.argsort(targets.gather(referring).to_numpy())]
    records, record_of_cell, references = np.unique(
        targets.gather(referring).to_numpy(), return_inverse=True, return_counts=True
    )
    count = _FEWEST_TOKENS
    while count < 2 * references.max(initial=0):  # with half of them free, drawing distinct ones is quick
        count *= _TOKEN_STEP
    chosen = _draw_distinct(record_of_cell, count)

    tokens = _random_bytes(len(targets) * _TOKEN_BYTES).reshape(-1, _TOKEN_BYTES).copy()
    for span, offered in _tokens_in_batches(_key_rows(keys)[records], count):
        cells = slice(*np.searchsorted(record_of_cell, [span.start, span.stop]))
        tokens[referring[cells]] = offered[record_of_cell[cells] - span.start, chosen[cells]]
    as_text = pl.Series(tokens.view(f"V{_TOKEN_BYTES}").ravel().tolist(), dtype=pl.Binary).bin.encode("hex")
    return f"{count}:" + as_text


def open_references(cells: pl.Series, keys: bytes, subject: str) -> pl.Series:
    """The place among `keys` of the record that each cell refers to, or null if none of them opens the cell."""
    if not cells.count():
        return pl.Series(dtype=pl.UInt32).clear(len(cells))
    parts = cells.str.extract_groups(_CELL).struct.unnest()
    count = int(parts["count"].drop_nulls().cast(pl.Int32).to_numpy().max(initial=0))
    if parts["token"].count() < cells.count() or not 0 < count <= 2 * most_references(len(keys) // KEY_BYTES):
        raise InputError(f"{subject} does not hold references to people, as the manifest says it does.")
    wanted = parts["token"].str.decode("hex")

    # Nearly all tokens are in no cell, and a look at their first bits rules them out far sooner than a join does.
    sieve = np.zeros(1 << _SIEVE_BITS, bool)
    sieve[_first_bits(np.frombuffer(b"".join(wanted.drop_nulls()), np.uint8).reshape(-1, _TOKEN_BYTES))] = True
    candidates = []
    for span, offered in _tokens_in_batches(_key_rows(keys), count):
        records, numbers = np.nonzero(sieve[_first_bits(offered)])
        tokens = offered[records, numbers].view(f"V{_TOKEN_BYTES}").ravel().tolist()
        columns = {"token": tokens, "place": records + span.start}
        candidates.append(pl.DataFrame(columns, {"token": pl.Binary, "place": pl.UInt32}))
    found = wanted.to_frame("token").join(pl.concat(candidates), on="token", how="left", maintain_order="left")
    return found["place"]


def _draw_distinct(record_of_cell: Integers, count: int) -> Integers:
    """Draw a number below `count` for each cell, which no other cell of its record has."""
    chosen = np.zeros(len(record_of_cell), np.int64)
    is_undrawn = np.ones(len(record_of_cell), bool)
    while is_undrawn.any():
        draws = _random_bytes(4 * int(is_undrawn.sum())).view(np.uint32)
        chosen[is_undrawn] = draws % count  # a power of two, so there is no bias
        is_undrawn = ~pl.Series(record_of_cell * count + chosen).is_first_distinct().to_numpy()
    return chosen


def _tokens_in_batches(keys: Bytes, count: int) -> Iterator[tuple[slice, Bytes]]:
    """Batches of payload keys, with their tokens by key, number and byte. These are AES's key stream."""
    zeros = bytes(count * _TOKEN_BYTES)
    for span in spans(len(keys), max(1, _BATCH_TOKENS // count)):
        streams = [AESGCM(_token_key(key.tobytes())).encrypt(_NONCE, zeros, None)[: len(zeros)] for key in keys[span]]
        yield span, np.frombuffer(b"".join(streams), np.uint8).reshape(-1, count, _TOKEN_BYTES)


def _token_key(record_key: bytes) -> bytes:
    mac = HMAC(record_key, _SHA256)
    mac.update(b"pprl/1 references")
    return mac.finalize()


def _first_bits(tokens: Bytes) -> Integers:
    return tokens.view(np.uint32)[..., 0] >> (32 - _SIEVE_BITS)


def _key_rows(keys: bytes) -> Bytes:
    return np.frombuffer(keys, np.uint8).reshape(-1, KEY_BYTES)


def _random_bytes(size: int) -> Bytes:
    return np.frombuffer(secrets.token_bytes(size), np.uint8)
