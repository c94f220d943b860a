"""The fast encoder: clean values in, keyed Bloom filters out. `reference` defines what it must produce.

Each distinct token is hashed once, into a row of bit positions. Each distinct value of a field gets a mask, which holds
the bits of its tokens. A record's filter is the OR of its values' masks.
"""

import threading
from collections.abc import Callable, Mapping
from math import ceil

import numpy as np
import polars as pl
from cryptography.hazmat.primitives import hashes, hmac

from pprl.core.arrays import Filters, Integers, compiled, in_parallel, spans, words_for
from pprl.core.columns import DictionaryColumn
from pprl.schema.schema import Schema
from pprl.schemes.filters.owner.exact_keys import exact_key_filters
from pprl.schemes.filters.owner.hardening import Mixing, salted
from pprl.schemes.filters.owner.tokens import Family, families, spelt
from pprl.schemes.filters.rules import field_segments
from pprl.schemes.owner.keys import Keys

_DRAWS_PER_BLOCK = 16
"""The 16-bit draws that one HMAC-SHA256 gives."""
_VALUES_PER_BATCH = 1 << 17
"""Bounds the memory that a field's masks take."""
_REMEMBERED_TOKENS = 1 << 19
"""The size at which a vocabulary starts afresh, since tokens such as national numbers never repeat."""


class Encoder:
    """Encodes under one schema and secret. It remembers hashed tokens, so later calls cost less."""

    def __init__(self, schema: Schema, keys: Keys) -> None:
        self._schema = schema
        self._keys = keys
        self._words = words_for(schema.filter_bits)
        steps = schema.steps
        mixes_bits = steps.fold or steps.rule_90 or steps.diffusion or steps.balance
        self._mix = Mixing.of(schema, keys) if mixes_bits else None
        self._vocabularies = {
            field.name: [
                _Vocabulary(family, segment, keys) for family in families(field, schema.encoding_version) if family.bits
            ]
            for field, segment in zip(schema.fields, field_segments(schema), strict=True)
        }

    def encode(
        self,
        columns: Mapping[str, DictionaryColumn],
        rows: Integers | None = None,
        advance: Callable[[float], None] = lambda done: None,
    ) -> Filters:
        """A filter for each of the given rows, or for all, with every hardening step but the owner's own noise.

        `columns` has the clean values under each field's name. `advance` is told the share of the work that is done.
        """
        if self._schema.steps.match_keys:
            filters = exact_key_filters(columns, self._schema, self._keys)
            if rows is not None:
                filters = filters[rows]
        else:
            filters = self._bloom_filters(columns, rows, advance)
        if self._schema.steps.salt:
            filters = salted(filters, columns, rows, self._schema, self._keys)
        return self._mix(filters) if self._mix else filters

    def _bloom_filters(
        self, columns: Mapping[str, DictionaryColumn], rows: Integers | None, advance: Callable[[float], None]
    ) -> Filters:
        codes = {name: column.codes if rows is None else column.codes[rows] for name, column in columns.items()}
        record_count = len(next(iter(codes.values())))
        filters = np.zeros((record_count, self._words), np.uint64)
        filters_lock = threading.Lock()
        value_count = sum(len(column.values) for column in columns.values())
        values_done = 0

        def add_field(name: str) -> None:
            nonlocal values_done
            values = columns[name].values
            for batch in spans(len(values), _VALUES_PER_BATCH):
                masks = np.zeros((batch.stop - batch.start, self._words), np.uint64)
                for vocabulary in self._vocabularies[name]:
                    vocabulary.set_bits(masks, values[batch])
                with filters_lock:
                    _add_masks(filters, masks, codes[name], batch.start)
                    values_done += len(masks)
                    advance(values_done / value_count)

        most_work_first = sorted(self._vocabularies, key=lambda name: -len(columns[name].values))
        in_parallel(add_field, most_work_first)
        return filters


class _Vocabulary:
    """The tokens of one family that have been seen so far, each with the start of its stream of bit positions."""

    def __init__(self, family: Family, segment: range, keys: Keys) -> None:
        self._family = family
        self._segment = segment
        self._mac = hmac.HMAC(keys.derive(f"tokens {family.label}"), hashes.SHA256())
        self._tokens = pl.Series()
        self._positions = np.empty((0, 0), np.uint16)

    def set_bits(self, masks: Filters, values: pl.Series) -> None:
        """Set this family's bits in the mask of each value."""
        counts, tokens = self._family.cut(values)
        if not len(tokens.codes):
            return
        fewest_tokens = int(counts[counts > 0].min())  # that value's tokens draw the most bits each
        self._learn(tokens.values, draws=ceil(self._family.bits / fewest_tokens))
        places = tokens.values.replace_strict(self._tokens, np.arange(len(self._tokens))).to_numpy()
        _set_bits(masks, counts, tokens.codes, self._positions[places], self._family.bits)

    def _learn(self, tokens: pl.Series, draws: int) -> None:
        """Add the new ones of these distinct tokens, and give every known token at least so many positions."""
        if not 0 < len(self._tokens) < _REMEMBERED_TOKENS:
            self._tokens = tokens.clear()  # empty, and of their type
            self._positions = np.empty((0, 0), np.uint16)
        known_blocks = self._positions.shape[1] // _DRAWS_PER_BLOCK
        blocks = max(known_blocks, ceil(draws / _DRAWS_PER_BLOCK))
        new_tokens = tokens.filter(~tokens.is_in(self._tokens.implode()))
        lengthened = np.hstack([self._positions, self._draw(self._tokens, range(known_blocks, blocks))])
        self._positions = np.vstack([lengthened, self._draw(new_tokens, range(blocks))])
        self._tokens = pl.concat([self._tokens, new_tokens])

    def _draw(self, tokens: pl.Series, blocks: range) -> Integers:
        """For each token, the bit positions in these blocks of its stream."""
        if not blocks:
            return np.empty((len(tokens), 0), np.uint16)
        counters = [block.to_bytes(2) for block in blocks]
        new_mac = self._mac.copy
        stream = bytearray()
        for token in spelt(tokens):
            for counter in counters:
                mac = new_mac()
                mac.update(counter + token)
                stream += mac.finalize()
        draws = np.frombuffer(stream, ">u2").reshape(len(tokens), len(blocks) * _DRAWS_PER_BLOCK)
        return np.asarray(self._segment.start + draws % len(self._segment), np.uint16)


@compiled("uint64[:, ::1], int64[::1], uint32[::1], uint16[:, ::1], int64")
def _set_bits(masks: Filters, counts: Integers, tokens: Integers, positions: Integers, bits: int) -> None:
    """Share `bits` draws among each value's tokens. The first tokens get what does not divide evenly."""
    token = 0
    for row, count in enumerate(counts):
        share, remainder = divmod(bits, max(count, 1))
        for nth in range(count):
            for draw in range(share + (nth < remainder)):
                position = np.uint64(positions[tokens[token], draw])
                word = position >> np.uint64(6)
                masks[row, word] |= np.uint64(1) << (position & np.uint64(63))
            token += 1


@compiled("uint64[:, ::1], uint64[:, ::1], uint32[::1], int64")
def _add_masks(filters: Filters, masks: Filters, codes: Integers, first_code: int) -> None:
    """OR into each filter the mask of its value, if that is among the batch that starts at `first_code`."""
    for row, code in enumerate(codes):
        if first_code <= code < first_code + len(masks):
            mask = np.uint64(code - first_code)
            for word in range(filters.shape[1]):
                filters[row, word] |= masks[mask, word]
