"""The fast encoder of the blind profile: clean values in, entries out. `reference` defines what it must produce."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pprl.core.arrays import Bytes, Filters, Flags, Integers, in_parallel, jit_no_alloc, spans
from pprl.core.columns import DictionaryColumn
from pprl.schema.pieces import Piece, Rule
from pprl.schemes.blind.owner.seeds import EntryKeys, FieldDigests, RowDigests, digests_of_rows
from pprl.schemes.blind.owner.shuffle import SHUFFLE_BLOCKS, shuffle_bits
from pprl.schemes.match_keys.layout import FILTER_BYTES, TAG_BYTES, BlindLayout
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.block_cipher import BLOCK_BYTES, BLOCK_WORDS, BlockCipher, Blocks, as_blocks
from pprl.schemes.owner.keys import Keys

DUMMY = -1
"""The row number that stands for a dummy record, which has no values."""

_ROWS_PER_TASK = 4096
"""The rows in one task: enough that the calls which it makes for each match-key and test cost little."""
_ENTRIES_PER_PASS = 512
"""The entries in one pass: few enough that their blocks stay in a core's cache."""


@dataclass(frozen=True)
class Entries:
    tags: NDArray[np.uint64]
    """For each row, its tags in ascending order. A tag's bytes are its word in little-endian order."""
    bodies: Bytes
    """For each row and tag, the rest of the entry: the masked filters, and then the tests."""


@dataclass(frozen=True)
class EntryEncoder:
    """Makes the entries of one file for one epoch. Equal arguments give equal bytes, however rows are batched.

    Its methods use all cores if they are given some tens of thousands of rows. They need about 20 MB for each core
    beyond what they return.
    """

    layout: BlindLayout
    keys: EntryKeys
    fields: tuple[FieldDigests, ...]
    filters: Filters = field(repr=False)

    @classmethod
    def of(
        cls, fields: Mapping[str, DictionaryColumn], rows: ClearRows, shared: Keys, private: Keys, epoch: int
    ) -> "EntryEncoder":
        """An encoder for `rows`, which were made from `fields` under the secret.

        `shared` comes from the secret, and `private` from bytes that no other party may know.
        """
        layout = rows.layout
        keys = EntryKeys.of(layout, shared, private, epoch)

        def digest_field(name: str) -> FieldDigests:
            return FieldDigests.of(fields[name], tuple(piece for piece in layout.pieces if piece.field == name), keys)

        digests = in_parallel(digest_field, [entry.name for entry in layout.fields])
        return cls(layout, keys, tuple(digests), rows.filters)

    def real_tags(self, rows: Integers, real: Flags) -> NDArray[np.uint64]:
        """A matrix of tags by match-key and row: the real seed's tag where `real` is set, and otherwise zero.

        `real` has the shape of the result, and is `seed_holders(...)[:, rows]` or less.
        """
        tags = np.zeros(real.shape, np.uint64)

        def tag_span(span: slice) -> None:
            seeds = self._seeds(digests_of_rows(self.fields, rows[span]), real[:, span])
            tags[:, span] = np.where(real[:, span], self._tags(seeds), 0)

        in_parallel(tag_span, spans(len(rows), _ROWS_PER_TASK))
        return tags

    def entries(self, rows: Integers, real: Flags, handles: NDArray[Any], serials: Integers) -> Entries:
        """The entries of these rows, of which any may be `DUMMY`.

        `real` says for each match-key and each of the rows whether it takes its real seed. `handles` has 16 bytes for
        each. `serials` has 64 bits for each, which must differ whenever the values of a handle's rows do. Otherwise a
        corrected row would repeat its fillers, and so show which of its entries were real.
        """
        is_dummy = rows == DUMMY
        if real[:, is_dummy].any():
            raise ValueError("A dummy record cannot take a real seed.")
        shape = (len(rows), len(self.layout.keys))
        entries = Entries(np.empty(shape, np.uint64), np.empty((*shape, self.layout.entry_bytes - TAG_BYTES), np.uint8))
        handle_blocks = np.ascontiguousarray(handles).view(np.uint64).reshape(len(rows), BLOCK_WORDS)
        serial_blocks = as_blocks(serials)

        def fill_span(span: slice) -> None:
            row_seeds = BlockCipher(self.keys.filler_chain).chain("row", [handle_blocks[span], serial_blocks[span]])
            self._fill(rows[span], real[:, span], row_seeds, Entries(entries.tags[span], entries.bodies[span]))

        in_parallel(fill_span, spans(len(rows), _ROWS_PER_TASK))
        return entries

    def _fill(self, rows: Integers, real: Flags, row_seeds: Blocks, entries: Entries) -> None:
        with_values = np.flatnonzero(rows != DUMMY)
        digests = digests_of_rows(self.fields, rows[with_values])
        is_real = np.ascontiguousarray(real.T)
        seeds = self._seeds(digests, real[:, with_values])
        real_rows, real_keys = np.nonzero(is_real[with_values])
        real_seeds = seeds.reshape(-1, BLOCK_WORDS).take(real_keys * len(with_values) + real_rows, axis=0)
        fillers = self._fillers(row_seeds, ~is_real)

        tags = np.empty_like(entries.tags)
        tags[is_real] = self._tags(real_seeds)
        tags[~is_real] = fillers[:, 0]
        places = np.empty(tags.shape, np.int64)
        _sort_tags(tags, entries.tags, places)

        # Every part of a body has an even size, so it is copied two bytes at a time.
        bodies = entries.bodies.reshape(tags.size, -1).view(np.uint16)
        _place_fillers(fillers.view(np.uint16), places[~is_real], bodies)
        self._place_real(real_seeds, real_rows, digests, self.filters[rows[with_values]], places[is_real], bodies)

    def _seeds(self, digests: RowDigests, real: Flags) -> Blocks:
        """A matrix of seeds by match-key and row. Only the seeds that `real` marks may be used."""
        cipher = BlockCipher(self.keys.chain)
        seeds = np.empty((*real.shape, BLOCK_WORDS), np.uint64)
        for number, key in enumerate(self.layout.keys):
            if (real[number] & digests.lack_any(key)).any():
                raise ValueError("A row that lacks part of a match-key cannot take its real seed.")
            seeds[number] = cipher.chain(f"key {number}", map(digests.of_term, key))
        return seeds

    def _tags(self, seeds: Blocks) -> NDArray[np.uint64]:
        return BlockCipher(self.keys.entries).encrypt(seeds)[..., 0]

    def _fillers(self, row_seeds: Blocks, is_filler: Flags) -> Integers:
        """A row of words for each filler, which starts with its whole entry."""
        rows, keys = np.nonzero(is_filler)
        blocks = ceil(self.layout.entry_bytes / BLOCK_BYTES)
        counters = np.empty((len(rows), blocks, BLOCK_WORDS), np.uint64)
        _count_fillers(row_seeds, rows, keys, counters)
        return BlockCipher(self.keys.fillers).encrypt(counters).reshape(len(rows), blocks * BLOCK_WORDS)

    def _place_real(
        self, seeds: Blocks, rows: Integers, digests: RowDigests, filters: Filters, places: Integers, bodies: Integers
    ) -> None:
        """Write the body of each seed at its place. `rows` has each seed's row among the digests and filters."""
        layout = self.layout
        fuzzy_count = len(layout.fuzzy_fields)
        slot_offsets, draw_offsets = self._offsets(digests)
        sizes = [FILTER_BYTES] * fuzzy_count + [test.size for test in layout.tests]
        # A body takes the start of each slot's block.
        kept_bytes = np.concatenate([slot * BLOCK_BYTES + np.arange(size) for slot, size in enumerate(sizes)])
        kept = (kept_bytes[:: bodies.itemsize] // bodies.itemsize).astype(np.uint32)
        filters_by_field = np.ascontiguousarray(filters.T)
        cipher = BlockCipher(self.keys.entries)
        for span in spans(len(seeds), _ENTRIES_PER_PASS):
            count = span.stop - span.start
            slots = np.empty((count, len(sizes) * BLOCK_WORDS), np.uint64)
            draws = np.empty((len(draw_offsets), count * BLOCK_WORDS), np.uint64)
            _offset_seeds(seeds[span].ravel(), rows[span], slot_offsets, draw_offsets, slots, draws)
            slots = cipher.encrypt(slots)
            draws = cipher.encrypt(draws).reshape(SHUFFLE_BLOCKS, -1)

            shuffled = filters_by_field.take(rows[span], axis=1).ravel()
            shuffle_bits(shuffled, draws)
            _mask_filters(shuffled.reshape(fuzzy_count, count), slots)
            _place_slots(slots.view(np.uint16), kept, places[span], bodies)

    def _offsets(self, digests: RowDigests) -> tuple[Blocks, Blocks]:
        """What is XORed with a seed for each block of output: each row's masks and tests, and everyone's draws."""
        cipher = BlockCipher(self.keys.chain)
        fuzzy_fields = self.layout.fuzzy_fields
        slots = [
            cipher.chain(f"mask {number}", [digests.of_term((Piece(fuzzy.name, Rule.PRESENT),))])
            for number, fuzzy in enumerate(fuzzy_fields)
        ]
        slots += [
            cipher.chain(f"test {number}", [digests.of_term(test.term)])
            for number, test in enumerate(self.layout.tests)
        ]
        draws = [
            cipher.chain(f"draws {number} {block}")
            for block, number in product(range(SHUFFLE_BLOCKS), range(len(fuzzy_fields)))
        ]
        return np.hstack(slots), np.array(draws, np.uint64).reshape(-1, BLOCK_WORDS)


@jit_no_alloc
def _sort_tags(tags: Integers, ascending: Integers, places: Integers) -> None:
    """Sort each row, and note where in the flattened result each tag went. Counting is quickest for so few."""
    key_count = tags.shape[1]
    for row in range(len(tags)):
        for key in range(key_count):
            tag = tags[row, key]
            rank = 0
            for other in range(key_count):
                rank += (tags[row, other] < tag) | ((tags[row, other] == tag) & (other < key))
            ascending[row, rank] = tag
            places[row, key] = row * key_count + rank


@jit_no_alloc
def _count_fillers(row_seeds: Blocks, rows: Integers, keys: Integers, counters: Blocks) -> None:
    for filler in range(len(counters)):
        for block in range(counters.shape[1]):
            counters[filler, block, 0] = row_seeds[rows[filler], 0] ^ np.uint64(keys[filler])
            counters[filler, block, 1] = row_seeds[rows[filler], 1] ^ np.uint64(block)


@jit_no_alloc
def _place_fillers(fillers: Integers, places: Integers, bodies: Integers) -> None:
    for filler, place in enumerate(places):
        source = fillers[filler, TAG_BYTES // fillers.itemsize :]
        body = bodies[place]
        for nth in range(len(body)):
            body[nth] = source[nth]


@jit_no_alloc
def _offset_seeds(
    seeds: Integers, rows: Integers, slot_offsets: Integers, draw_offsets: Blocks, slots: Integers, draws: Integers
) -> None:
    """XOR the seeds with their offsets.

    `slots` gets a row for each seed, and `draws` one for each offset, as the shuffle reads them.
    """
    for entry, row in enumerate(rows):
        _xor_blocks(slot_offsets[row], seeds[2 * entry], seeds[2 * entry + 1], slots[entry])
    for nth in range(len(draws)):
        _xor_blocks(seeds, draw_offsets[nth, 0], draw_offsets[nth, 1], draws[nth])


@jit_no_alloc
def _xor_blocks(words: Integers, first_word: np.uint64, second_word: np.uint64, result: Integers) -> None:
    for nth in range(len(words)):
        result[nth] = words[nth] ^ (second_word if nth & 1 else first_word)


@jit_no_alloc
def _mask_filters(shuffled: Integers, slots: Integers) -> None:
    for number in range(len(shuffled)):
        for entry in range(len(slots)):
            slots[entry, number * BLOCK_WORDS] ^= shuffled[number, entry]


@jit_no_alloc
def _place_slots(slots: Integers, kept: Integers, places: Integers, bodies: Integers) -> None:
    for entry, place in enumerate(places):
        source = slots[entry]
        body = bodies[place]
        for nth in range(len(kept)):
            body[nth] = source[kept[nth]]
