"""The fast encoder: clean values in, keyed Bloom filters out. `reference` defines what it must produce."""

import numpy as np
import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from pprl.arrays import Filters, Integers, compiled, in_parallel, words_for
from pprl.encoding.keys import Keys
from pprl.encoding.schema import Field, Schema
from pprl.encoding.tokens import Family, families

_DRAWS_PER_BLOCK = 16


class Encoder:
    """Encodes batch after batch, and hashes each distinct token only once."""

    def __init__(self, schema: Schema, keys: Keys) -> None:
        self._words = words_for(schema.filter_bits)
        self._fields = [
            _FieldEncoder(field, segment, self._words, keys)
            for field, segment in zip(schema.fields, schema.segments(), strict=True)
        ]

    def encode(self, values: pl.DataFrame) -> Filters:
        """One filter for each row of clean values, which has a column for each field's name."""
        filters = np.zeros((values.height, self._words), np.uint64)
        for masks, codes in in_parallel(lambda field: field.masks(values[field.name]), self._fields):
            _add_masks(filters, masks, codes)
        return filters


class _FieldEncoder:
    def __init__(self, field: Field, segment: range, words: int, keys: Keys) -> None:
        self.name = field.name
        self._words = words
        self._vocabularies = [_Vocabulary(family, segment, keys) for family in families(field) if family.bits]

    def masks(self, values: pl.Series) -> tuple[Filters, Integers]:
        """The bits of each distinct value, and which of them each row has. The last mask is the empty one."""
        distinct = values.drop_nulls().unique()
        masks = np.zeros((len(distinct) + 1, self._words), np.uint64)
        if len(distinct):
            for vocabulary in self._vocabularies:
                vocabulary.set_bits(masks, distinct)
        return masks, _codes(values, distinct)


class _Vocabulary:
    """The tokens of one family that have been seen so far, each with the start of its stream of positions."""

    def __init__(self, family: Family, segment: range, keys: Keys) -> None:
        self._family, self._segment = family, segment
        self._mac = hmac.HMAC(keys.derive(f"tokens {family.label}"), hashes.SHA256())
        self._tokens = pl.Series(dtype=pl.String)
        self._positions = np.empty((0, 0), np.uint16)

    def set_bits(self, masks: Filters, values: pl.Series) -> None:
        tokens = self._family.cut(values)
        if tokens.is_empty():
            return
        counts = np.bincount(tokens["row"].to_numpy(), minlength=len(values))
        self._learn(tokens["token"].unique(), draws=-(-self._family.bits // int(counts[counts > 0].min())))
        _set_bits(masks, counts, _codes(tokens["token"], self._tokens), self._positions, self._family.bits)

    def _learn(self, tokens: pl.Series, draws: int) -> None:
        known = self._positions.shape[1] // _DRAWS_PER_BLOCK
        blocks = max(known, -(-draws // _DRAWS_PER_BLOCK))
        new = tokens.filter(~tokens.is_in(self._tokens.implode()))
        longer = np.hstack([self._positions, self._draw(self._tokens, range(known, blocks))])
        self._positions = np.vstack([longer, self._draw(new, range(blocks))])
        self._tokens = pl.concat([self._tokens, new])

    def _draw(self, tokens: pl.Series, blocks: range) -> Integers:
        stream = bytearray()
        counters = [block.to_bytes(2) for block in blocks]
        for token in tokens.cast(pl.Binary).to_list() if counters else ():
            for counter in counters:
                mac = self._mac.copy()
                mac.update(counter + token)
                stream += mac.finalize()
        draws = np.frombuffer(stream, ">u2").reshape(len(tokens), len(blocks) * _DRAWS_PER_BLOCK)
        return (self._segment.start + draws % len(self._segment)).astype(np.uint16)


def _codes(values: pl.Series, distinct: pl.Series) -> Integers:
    """Each value's place in `distinct`. A null gets the place after the last."""
    places: pl.Series = values.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)
    codes: Integers = places.fill_null(len(distinct)).to_numpy(writable=True)
    return codes


@compiled
def _set_bits(masks: Filters, counts: Integers, tokens: Integers, positions: Integers, bits: int) -> None:
    token = 0
    for row, count in enumerate(counts):
        for nth in range(count):
            for draw in range((bits + count - 1 - nth) // count):
                position = positions[tokens[token], draw]
                masks[row, position >> 6] |= np.uint64(1) << np.uint64(position & 63)
            token += 1


@compiled
def _add_masks(filters: Filters, masks: Filters, codes: Integers) -> None:
    for row, code in enumerate(codes):
        for word in range(filters.shape[1]):
            filters[row, word] |= masks[code, word]
