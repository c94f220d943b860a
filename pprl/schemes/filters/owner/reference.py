"""The encoding, written plainly for one record. The fast encoder must give exactly these bits."""

from collections.abc import Iterator, Mapping
from itertools import count, islice
from math import ceil
from typing import NamedTuple

from bitarray import bitarray
from cryptography.hazmat.primitives import hashes, hmac

from pprl.schema.schema import NAMES, WHOLE_VALUES, Field, Kind, Phonetic, Schema
from pprl.schemes.filters.owner.tokens import phonetic_codes
from pprl.schemes.filters.rules import field_segments
from pprl.schemes.owner.keys import Keys


def encode_record(values: Mapping[str, str | None], schema: Schema, keys: Keys) -> bitarray:
    """The filter of one record's clean values."""
    bits = bitarray(schema.filter_bits, endian="little")
    for field, segment in zip(schema.fields, field_segments(schema), strict=True):
        value = values[field.name]
        if not value:
            continue
        for label, budget, tokens in _families(field, value, schema.encoding_version):
            for nth, token in enumerate(tokens):
                share = budget // len(tokens) + (nth < budget % len(tokens))
                for draw in islice(_draws(keys.derive(f"tokens {label}"), token), share):
                    bits[segment[draw % len(segment)]] = 1
    return bits


class _Family(NamedTuple):
    """Tokens that are hashed under one key, and share one budget of bits."""

    label: str
    budget: int
    tokens: list[str]


def _families(field: Field, value: str, encoding_version: int) -> list[_Family]:
    label = f"field {field.name}"
    if field.kind in NAMES:
        return _name_families(field, value)
    if field.kind is Kind.DATE_OF_BIRTH:
        return _date_families(label, field.bits, value, encoding_version)
    if field.kind in WHOLE_VALUES:
        return [_Family(label, field.bits, [value])]
    grams = _grams(value, field.gram_length)
    if field.kind in (Kind.POSTCODE, Kind.PHONE):
        grams = [f"{start}:{gram}" for start, gram in enumerate(grams)]
    return [_Family(label, field.bits, grams)]


def _name_families(field: Field, name: str) -> list[_Family]:
    prefix = "middle " if field.kind is Kind.MIDDLE_NAME else ""
    if field.relative:
        prefix = f"{field.relative} {'maiden ' if field.maiden else ''}"
    sound_bits = 0 if field.phonetic is Phonetic.NONE else field.bits // 4
    sounds = phonetic_codes(name, field.phonetic) if sound_bits else []
    return [
        _Family(f"{prefix}name", field.bits - sound_bits, _grams(name, field.gram_length)),
        _Family(f"{prefix}sound", sound_bits, sounds),
    ]


def _date_families(label: str, bits: int, date: str, encoding_version: int) -> list[_Family]:
    year, month, day = date[:2], date[2:4], date[4:]
    pairs = {"ym": year + month, "yd": year + day, "md": month + day, "y{md}": year + "".join(sorted([month, day]))}
    families = []
    if encoding_version > 1:
        families.append(_Family(f"{label} y", bits * 3 // 20, [year]))
        bits -= bits * 3 // 20
    families += [_Family(f"{label} {name}", bits * 3 // 20, [token]) for name, token in pairs.items()]
    families += [_Family(f"{label} digit {place}", ceil(bits / 15), [digit]) for place, digit in enumerate(date)]
    return [family for family in families if "-" not in family.tokens[0]]


def _grams(value: str, q: int) -> list[str]:
    padded = f" {value} " if q > 1 else value
    return [padded[start : start + q] for start in range(max(1, len(padded) - q + 1))]


def _draws(key: bytes, token: str) -> Iterator[int]:
    """A token's endless stream of 16-bit numbers."""
    for counter in count():
        mac = hmac.HMAC(key, hashes.SHA256())
        mac.update(counter.to_bytes(2) + token.encode())
        block = mac.finalize()
        yield from (int.from_bytes(block[start : start + 2]) for start in range(0, len(block), 2))
