"""Keyed hashes of whole values: match-keys as an encoding, and blocking keys beside a filter."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from pprl.core.arrays import Bytes, Filters, pack, spans, unpack, words_for
from pprl.core.columns import DictionaryColumn
from pprl.linkage.methods.blocking_keys import GRAM_KEYS, BlockKeys
from pprl.schema.schema import NAMES, Field, Kind, Schema
from pprl.schemes.filters.owner.tokens import phonetic_codes
from pprl.schemes.owner.keys import Keys

_LEAST_SHARE = 0.55
"""A match-key's fields hold at least this share of the bits: over half, so any two of them have a field in common."""
_MOST_FIELDS = 10
"""Match-keys are made from the heaviest fields only, since every subset of them is tried."""
_NARROWEST_KEY_BITS = 32
_DIGEST_BITS = 256
_WORD_BYTES = 8
_PACKING_ROWS = 1 << 14
_SHORTEST_WITH_DELETIONS = 4
"""The shortest value that gives blocking keys with a letter deleted. A shorter one would meet too many others."""
_FIELD_SEPARATOR = "\x1f"
"""The character between the fields of a key. No clean value holds it."""


def match_key_fields(schema: Schema) -> list[tuple[Field, ...]]:
    """The smallest sets of fields that hold over half the bits, those with the fewest fields first."""
    heaviest_first = sorted(schema.fields, key=lambda field: -field.bits)[:_MOST_FIELDS]
    needed_bits = _LEAST_SHARE * sum(field.bits for field in heaviest_first)
    groups = []
    for size in range(1, len(heaviest_first) + 1):
        for group in combinations(heaviest_first, size):
            bits = sum(field.bits for field in group)
            without_lightest = bits - group[-1].bits
            if without_lightest < needed_bits <= bits:
                groups.append(group)
    return groups[: schema.filter_bits // _NARROWEST_KEY_BITS]


def match_key_segments(schema: Schema) -> list[range]:
    """The bits of the filter that each match-key fills."""
    count = len(match_key_fields(schema))
    width = min(_DIGEST_BITS, schema.filter_bits // count)
    return [range(width * number, width * (number + 1)) for number in range(count)]


def exact_key_filters(columns: Mapping[str, DictionaryColumn], schema: Schema, keys: Keys) -> Filters:
    """Filters in which each match-key fills a segment. The segment is empty where one of its fields is missing."""
    width = len(match_key_segments(schema)[0])
    digests_by_key = []
    for number, group in enumerate(match_key_fields(schema)):
        values = [columns[field.name].expanded() for field in group]
        digests_by_key.append(_hashed(values, keys, f"match-key {number}", words_for(width) * _WORD_BYTES))
    filters = np.empty((len(digests_by_key[0]), words_for(schema.filter_bits)), np.uint64)
    for span in spans(len(filters), _PACKING_ROWS):
        bits = np.hstack([unpack(digests[span].view(np.uint64), width) for digests in digests_by_key])
        unused_bits = schema.filter_bits - bits.shape[1]
        filters[span] = pack(np.pad(bits, ((0, 0), (0, unused_bits))))
    return filters


def block_keys(columns: Mapping[str, DictionaryColumn], schema: Schema, plan: BlockKeys, keys: Keys) -> Filters:
    """For each record, one word for each of the plan's blocking keys. It is 0 where the record lacks that one."""
    groups = plan.groups(schema)
    digests_by_key = []
    if plan.kind == "q-gram":
        for (field,) in groups:
            digests_by_key += _deletion_keys(columns[field.name], field, keys)
    else:
        fields = {field.name: field for group in groups for field in group}
        texts = {name: _key_text(columns[name], field, plan) for name, field in fields.items()}
        for number, group in enumerate(groups):
            parts = [texts[field.name] for field in group]
            digests_by_key.append(_hashed(parts, keys, f"{plan.kind} key {number}", _WORD_BYTES))
    return np.hstack(digests_by_key).view(np.uint64)


def _deletion_keys(column: DictionaryColumn, field: Field, keys: Keys) -> list[Bytes]:
    """Blocking keys of a value's start, whole and with each letter deleted in turn. Values one slip apart share one."""
    letters = GRAM_KEYS - 1
    starts = column.values.str.head(letters)
    lengths = starts.str.len_bytes().fill_null(0)
    variants = [starts]
    for place in range(letters):
        shortened = starts.str.head(place) + starts.str.slice(place + 1)
        variants.append(shortened.set((lengths <= place) | (lengths < _SHORTEST_WITH_DELETIONS), None))
    return [_hashed([variant], keys, f"q-gram key {field.name}", _WORD_BYTES)[column.codes] for variant in variants]


def _key_text(column: DictionaryColumn, field: Field, plan: BlockKeys) -> pl.Series:
    """What a field adds to a record's blocking key: its sound, the first word of free text, or else its whole value."""
    values = column.values
    if plan.kind == "phonetic" and field.kind in (*NAMES, Kind.TEXT):
        sounds = [_first_sound(value, field) if value else value for value in values.to_list()]
        values = pl.Series(sounds, dtype=pl.String)
    elif field.kind is Kind.TEXT:
        values = values.str.extract(r"^(\S+)")
    return values.gather(column.codes)


def _first_sound(value: str, field: Field) -> str:
    codes = phonetic_codes(value, field.phonetic)
    return codes[0] if codes else ""


def _hashed(parts: Sequence[pl.Series], keys: Keys, purpose: str, size: int) -> Bytes:
    """For each row, `size` bytes of an HMAC of its parts, or zeros if a part is missing."""
    joined = DictionaryColumn.of(pl.select(pl.concat_str(parts, separator=_FIELD_SEPARATOR)).to_series())
    keyed_mac = hmac.HMAC(keys.derive(purpose), hashes.SHA256())
    digests = bytearray()
    for value in joined.values.cast(pl.Binary).to_list():
        if value is None:
            digests += bytes(size)
        else:
            mac = keyed_mac.copy()
            mac.update(value)
            digests += mac.finalize()[:size]
    return np.frombuffer(digests, np.uint8).reshape(-1, size)[joined.codes]
