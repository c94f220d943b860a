"""What happens to a Bloom filter before it is sent. An empty filter stays empty, so that it still matches nothing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from pprl.core.arrays import Filters, Integers, in_parallel, jit_no_alloc, pack, spans, unpack
from pprl.core.columns import DictionaryColumn
from pprl.core.machine.simd import lowest_bit
from pprl.schema.schema import Kind, Schema
from pprl.schemes.owner.keys import Keys

# Rows are taken in batches, which bounds the memory of their unpacked bits and gives each thread a share.
_SALTING_ROWS = 1 << 13
_MIXING_ROWS = 1 << 10
_FLIPPING_ROWS = 1 << 12

# An AES block is two 64-bit words, or eight 16-bit draws.
_WORDS_PER_BLOCK = 2
_DRAWS_PER_BLOCK = 8
_DRAW_VALUES = 1 << 16


def _secret_order(keys: Keys, purpose: str, length: int) -> Integers:
    """A permutation of `range(length)`."""
    ranks = np.frombuffer(keys.stream(purpose, 8 * length), "<u8")
    return np.argsort(ranks, kind="stable")


def salted(
    filters: Filters, columns: Mapping[str, DictionaryColumn], rows: Integers | None, schema: Schema, keys: Keys
) -> Filters:
    """Shuffle the bits in place, in a secret order for each value of the salt. That equals a key for each value."""
    (salt_field,) = (entry for entry in schema.fields if entry.name == schema.steps.salt)
    column = columns[salt_field.name]
    values = column.values
    if salt_field.kind is Kind.DATE_OF_BIRTH:
        values = values.str.head(2)  # the year
    salts = DictionaryColumn.of(values.fill_null(""))
    salt_codes = salts.codes[column.codes if rows is None else column.codes[rows]]
    by_salt = np.argsort(salt_codes)
    group_starts = np.flatnonzero(np.diff(salt_codes[by_salt])) + 1
    for group in np.split(by_salt, group_starts):
        salt = salts.values[int(salt_codes[group[0]])]
        order = _secret_order(keys, f"salt {salt}", schema.filter_bits)
        for span in spans(len(group), _SALTING_ROWS):
            batch = group[span]
            filters[batch] = pack(unpack(filters[batch], schema.filter_bits)[:, order])
    return filters


@dataclass(frozen=True)
class Mixing:
    """Folding, Rule 90, diffusion and balancing as one matrix, which they can be since all are XORs of bits."""

    effects: Filters = field(repr=False)
    """For each bit of a plain filter, the bits of the mixed filter that it inverts."""
    start: Filters = field(repr=False)
    """The mixed filter before any effect: the bits that balancing sends inverted."""

    @classmethod
    def of(cls, schema: Schema, keys: Keys) -> "Mixing":
        steps = schema.steps
        # For each bit of the result so far, the plain bits that are XORed into it.
        sources = pack(np.eye(schema.filter_bits, dtype=np.uint8))
        for _ in range(steps.fold):
            half = len(sources) // 2
            sources = sources[:half] ^ sources[half:]
        if steps.rule_90:
            sources = np.roll(sources, 1, axis=0) ^ np.roll(sources, -1, axis=0)
        if steps.diffusion:
            sources = _diffused(sources, steps.diffusion, keys)
        inverted = np.zeros(schema.length, np.uint8)
        if steps.balance:  # every bit twice, the second time inverted, and all shuffled
            order = _secret_order(keys, "balance", schema.length)
            inverted[:] = order >= len(sources)
            sources = np.vstack([sources, sources])[order]
        return cls(effects=pack(unpack(sources, schema.filter_bits).T), start=pack(inverted[None])[0])

    def __call__(self, filters: Filters) -> Filters:
        mixed = np.zeros((len(filters), len(self.start)), np.uint64)
        mixed[filters.any(axis=1)] = self.start

        def mix(span: slice) -> None:
            _add_effects(filters[span], self.effects, mixed[span])

        in_parallel(mix, spans(len(filters), _MIXING_ROWS))
        return mixed


def _diffused(sources: Filters, terms: int, keys: Keys) -> Filters:
    """The XOR of one shuffle of the sources for each term, so that every bit is used equally often."""
    diffused = np.zeros_like(sources)
    for term in range(terms):
        diffused ^= sources[_secret_order(keys, f"diffusion {term}", len(sources))]
    return diffused


@jit_no_alloc
def _add_effects(filters: Filters, effects: Filters, mixed: Filters) -> None:
    for word in range(filters.shape[1]):  # the 64 effects of one word stay in the cache for all rows
        for row in range(len(filters)):
            bits = filters[row, word]
            target = mixed[row]
            while bits:
                effect = effects[64 * word + lowest_bit(bits)]
                bits &= bits - np.uint64(1)
                for part in range(len(target)):
                    target[part] ^= effect[part]


def flipped(filters: Filters, identities: Integers, schema: Schema, owner_keys: Keys) -> Filters:
    """Add noise in place, under keys that only this owner has. `identities` has two words for each record's ID.

    A record gets the same noise until it changes, or the unit could average several submissions.
    """
    if not schema.steps.flip:
        return filters
    flip_below = math.ceil(schema.steps.flip * _DRAW_VALUES)

    def flip(span: slice) -> None:
        seeds = _noise_seeds(filters[span], identities[span], owner_keys)
        noise = _noise_draws(seeds, schema.length, owner_keys) < flip_below
        is_filled = filters[span].any(axis=1, keepdims=True)
        filters[span] ^= pack(noise & is_filled)

    in_parallel(flip, spans(len(filters), _FLIPPING_ROWS))
    return filters


def _noise_seeds(filters: Filters, identities: Integers, keys: Keys) -> Integers:
    """For each record, a CBC-MAC of its identity and its filter."""
    seeds = _encrypt_blocks(identities, keys, "noise seeds")
    for word in range(0, filters.shape[1], _WORDS_PER_BLOCK):
        block = filters[:, word : word + _WORDS_PER_BLOCK]
        whole_block = np.pad(block, ((0, 0), (0, _WORDS_PER_BLOCK - block.shape[1])))
        seeds = _encrypt_blocks(seeds ^ whole_block, keys, "noise seeds")
    return seeds


def _noise_draws(seeds: Integers, count: int, keys: Keys) -> Integers:
    """For each seed, so many 16-bit numbers, from AES in counter mode."""
    blocks = math.ceil(count / _DRAWS_PER_BLOCK)
    counters = np.repeat(seeds[:, None], blocks, axis=1)
    counters[:, :, 1] += np.arange(blocks, dtype=np.uint64)
    draws = _encrypt_blocks(counters, keys, "noise").view("<u2")
    return draws.reshape(len(seeds), -1)[:, :count]


def _encrypt_blocks(words: Integers, keys: Keys, purpose: str) -> Integers:
    """AES on each pair of words by itself, which lets one call advance every record's chain or counter."""
    cipher = Cipher(algorithms.AES256(keys.derive(purpose)), modes.ECB())  # noqa: S305
    return np.frombuffer(cipher.encryptor().update(words.tobytes()), "<u8").reshape(words.shape)
