"""Filters that equal clkhash's bit for bit. Only this format may use double hashing and BLAKE2b."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from hashlib import blake2b
from itertools import count
from math import ceil

import numpy as np
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pprl.core.arrays import Bytes, Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.errors import InputError
from pprl.interchange.clk_schema import ClkSchema, Format, Hash, Hashing
from pprl.records.table import Table, row_numbers

_REMEMBERED_TOKENS = 1 << 16
_DRAWS_PER_DIGEST = 32
"""One BLAKE2b digest gives thirty-two 16-bit draws."""


@dataclass(frozen=True)
class _FeatureKeys:
    first: bytes = field(repr=False)
    second: bytes = field(repr=False)
    """The second hashing key, which only double hashing uses."""


def encode_clks(table: Table, schema: ClkSchema, secret: bytes) -> Bytes:
    """A row of bytes for each record. Cells are taken as typed, with none of our cleaning."""
    config = schema.clk_config
    unfolded_length = config.length << config.folds
    filters = np.zeros((len(table), unfolded_length // 8), np.uint8)
    problems = []
    for feature, keys in zip(schema.features, _feature_keys(schema, secret), strict=True):
        if feature.ignored or not (feature.format and feature.hashing):
            continue
        header = table.find(feature.identifier)
        if not header:
            problems.append(f"there is no column '{feature.identifier}'")
            continue
        column = DictionaryColumn.of(table[header].fill_null(""))
        masks, misfits = _masks(column.values.to_list(), feature.format, feature.hashing, keys, unfolded_length)
        if misfits:
            rows = table.rows.filter(np.isin(column.codes, misfits))
            problems.append(f"column '{header}' does not have the schema's format in {row_numbers(rows)}")
        filters |= masks[column.codes]
    if problems:
        raise InputError.listing(table.name, problems)
    layers = filters.reshape(len(table), 1 << config.folds, -1)
    folded: Bytes = np.bitwise_xor.reduce(layers, axis=1)
    return folded


def _feature_keys(schema: ClkSchema, secret: bytes) -> list[_FeatureKeys]:
    """Two keys for every feature, ignored or not."""
    kdf = schema.clk_config.kdf
    algorithm = hashes.SHA256() if kdf.hash == "SHA256" else hashes.SHA512()
    material = HKDF(algorithm, 2 * len(schema.features) * kdf.key_size, kdf.salt, kdf.info).derive(secret)
    pairs = np.frombuffer(material, np.uint8).reshape(-1, 2, kdf.key_size)
    return [_FeatureKeys(first.tobytes(), second.tobytes()) for first, second in pairs]


def _masks(
    values: list[str], cell_format: Format, hashing: Hashing, keys: _FeatureKeys, length: int
) -> tuple[Bytes, list[int]]:
    """The bits of each value, and the places of the values that do not have the format."""
    token_bits = lru_cache(_REMEMBERED_TOKENS)(partial(_token_bits, hashing.hash, keys, length))
    masks = np.zeros((len(values), length // 8), np.uint8)
    misfits = []
    for place, value in enumerate(values):
        try:
            tokens = _tokens(value, cell_format, hashing)
        except (ValueError, OverflowError):
            misfits.append(place)
            continue
        bits = 0
        for nth, token in enumerate(tokens):
            bits |= token_bits(token, hashing.strategy.draws(nth, len(tokens)))
        masks[place] = np.frombuffer(bits.to_bytes(length // 8), np.uint8)
    return masks, misfits


def _tokens(value: str, cell_format: Format, hashing: Hashing) -> list[bytes]:
    missing = hashing.missing_value
    if missing and value == missing.sentinel:
        text = value if missing.replace_with is None else missing.replace_with
    else:
        text = cell_format.canonical(value)
    return [token.encode(cell_format.encoding) for token in hashing.comparison.tokens(text)]


def _token_bits(method: Hash, keys: _FeatureKeys, length: int, token: bytes, draws: int) -> int:
    """The filter of one token as a number, whose highest bit is the filter's first."""
    if method.type == "blakeHash":
        positions = _blake_draws(keys.first, token, draws)
    else:
        positions = _double_hash_draws(keys, token, draws, length, non_singular=method.non_singular)
    bits = np.zeros(length, bool)
    bits[positions % length] = True
    return int.from_bytes(np.packbits(bits).tobytes())


def _blake_draws(key: bytes, token: bytes, draws: int) -> Integers:
    blocks = range(ceil(draws / _DRAWS_PER_DIGEST))
    stream = b"".join(blake2b(token, key=key, salt=b"%d" % block).digest() for block in blocks)
    return np.frombuffer(stream, "<u2")[:draws].astype(int)


def _double_hash_draws(keys: _FeatureKeys, token: bytes, draws: int, length: int, *, non_singular: bool) -> Integers:
    """Evenly spaced positions. A step of 0 would set one bit only, so `non_singular` hashes again until it is not."""
    start = _hmac_number(keys.first, hashes.SHA1(), token) % length  # noqa: S303
    step = _hmac_number(keys.second, hashes.MD5(), token) % length  # noqa: S303
    retries = count()
    while non_singular and not step:
        suffix = chr(next(retries)).encode()
        step = _hmac_number(keys.second, hashes.MD5(), token + suffix) % length  # noqa: S303
    return start + step * np.arange(draws)


def _hmac_number(key: bytes, algorithm: hashes.HashAlgorithm, message: bytes) -> int:
    mac = hmac.HMAC(key, algorithm)
    mac.update(message)
    return int.from_bytes(mac.finalize())
