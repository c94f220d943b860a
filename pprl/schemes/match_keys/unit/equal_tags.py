"""The join's compiled loops: list entries, pair those with equal tags, and compare their bodies.

The join cuts each owner's rows into batches. It names a pair of entries by a 64-bit code, which is, from the top:

    a batch (18 bits) | right row (15) | left row (15) | right slot (8) | left slot (8)

Rows count within their batches, and a slot is an entry's place in its row. The left entry is the earlier owner's.
Codes are kept in groups by the batch of one side, and hold the batch of the other. So sorting a group brings together
the common tags of two rows.
"""

from typing import NamedTuple

import numpy as np

from pprl.core.arrays import Bytes, Flags, Integers, inlined, jit_no_alloc
from pprl.core.columns import starts_of_runs
from pprl.core.errors import InputError
from pprl.core.machine.hash_sort import ascending_hashes
from pprl.core.machine.simd import count_bits
from pprl.schemes.match_keys.layout import FILTER_BITS, FILTER_BYTES, BlindLayout
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS, Vectors

_SLOT_BITS = 8
_ROW_BITS = 15
_LEFT_ROW_AT = 2 * _SLOT_BITS
_RIGHT_ROW_AT = _LEFT_ROW_AT + _ROW_BITS
BATCH_AT = _RIGHT_ROW_AT + _ROW_BITS
CODE_BYTES = 8
MOST_SLOTS = 1 << _SLOT_BITS
MOST_BATCH_ROWS = 1 << _ROW_BITS
MOST_BATCHES = 1 << (64 - BATCH_AT)

_SOUGHT = 1 << _SLOT_BITS
"""The bit that says that an entry's person is flagged.

A single entry is named as the left one of a code, with its own batch.
"""
_LONGEST_RUN_PER_OWNER = 4
"""The longest run of like tags that is accepted, for each owner.

An owner uses a tag once. Tags are sorted by some 40 of their bits, so a few different ones can meet by chance.
"""


class EntryPairs(NamedTuple):
    left_batches: Integers
    codes: Integers
    """The code of each pair, in one column. A code holds the right entry's batch."""


class BodyPlan(NamedTuple):
    """Where the parts of a body lie. Its filters come first."""

    test_bounds: Integers
    presence_columns: Integers

    @classmethod
    def of(cls, layout: BlindLayout) -> "BodyPlan":
        sizes = [FILTER_BYTES * len(layout.fuzzy_fields), *(test.size for test in layout.tests)]
        return cls(np.cumsum(sizes), np.array(layout.presence_columns, np.int64))


def left_rows(codes: Integers) -> Integers:
    return ((codes >> _LEFT_ROW_AT) % MOST_BATCH_ROWS).astype(np.int32)


def right_rows(codes: Integers) -> Integers:
    return ((codes >> _RIGHT_ROW_AT) % MOST_BATCH_ROWS).astype(np.int32)


def starts_of_row_pairs(codes: Integers) -> Integers:
    return starts_of_runs(codes >> _LEFT_ROW_AT)


@inlined
def _bits(word: np.uint64, start: int, values: int) -> np.int64:
    return np.int64(word >> np.uint64(start)) & (values - 1)


@jit_no_alloc
def mark_tags(tags: Integers, bitmap: Bytes) -> None:
    """Set the bit of each tag. The bitmap's length is a power of two."""
    for tag in tags:
        bit = _bits(tag, 0, 8 * len(bitmap))
        bitmap[bit >> 3] |= 1 << (bit & 7)


@jit_no_alloc
def list_entries(tags: Integers, batch: int, is_sought: Flags, bitmap: Bytes, entries: Integers) -> int:
    """Write the tag and the name of each entry whose bit is set, and return how many there are."""
    count = 0
    for row in range(len(tags)):
        name = np.uint64(batch) << np.uint64(BATCH_AT) | np.uint64(row << _LEFT_ROW_AT | _SOUGHT * is_sought[row])
        for slot in range(tags.shape[1]):
            bit = _bits(tags[row, slot], 0, 8 * len(bitmap))
            entries[count, 0] = tags[row, slot]
            entries[count, 1] = name | np.uint64(slot)
            count += bitmap[bit >> 3] >> (bit & 7) & 1
    return count


def pair_equal_tags(entries: Integers, owners: Integers) -> EntryPairs:
    """The pairs with one tag, two owners and a sought entry. `owners` has the owner of each batch."""
    # With its place in the low bits of each key, a plain sort does the work of a much slower argsort.
    place_bits = len(entries).bit_length()
    keys = ascending_hashes(entries[:, 0] << np.uint64(place_bits) | np.arange(len(entries), dtype=np.uint64))
    longest_run = _LONGEST_RUN_PER_OWNER * (int(owners[-1]) + 1)
    room = len(entries) // 2
    while True:
        pairs = EntryPairs(np.empty(room, np.int64), np.empty((room, 1), np.uint64))
        count = _pair_runs(keys, place_bits, entries, owners, longest_run, pairs)
        if count < 0:
            raise InputError(
                "An owner sent one tag in many rows, which no owner's program does. "
                "Ask the owners to submit again with an unchanged program."
            )
        if count <= room:
            return EntryPairs(pairs.left_batches[:count], pairs.codes[:count])
        room = count


@jit_no_alloc
def _pair_runs(
    keys: Integers, place_bits: int, entries: Integers, owners: Integers, longest_run: int, pairs: EntryPairs
) -> int:
    """Write the pairs that there is room for, and count all. Negative if a run of equal keys is too long."""
    count = 0
    run_start = 0
    for nth in range(1, len(keys)):
        if (keys[nth] ^ keys[run_start]) >> np.uint64(place_bits):
            run_start = nth
        if nth - run_start >= longest_run:
            return -1
        one = _bits(keys[nth], 0, 1 << place_bits)
        for earlier in range(run_start, nth):
            other = _bits(keys[earlier], 0, 1 << place_bits)
            left = min(entries[one, 1], entries[other, 1])
            right = max(entries[one, 1], entries[other, 1])
            left_batch = _bits(left, BATCH_AT, MOST_BATCHES)
            has_two_owners = owners[left_batch] != owners[_bits(right, BATCH_AT, MOST_BATCHES)]
            if entries[one, 0] == entries[other, 0] and has_two_owners and (left | right) & np.uint64(_SOUGHT):
                if count < len(pairs.codes):
                    pairs.left_batches[count] = left_batch
                    pairs.codes[count, 0] = _code(left, right)
                count += 1
    return count


@inlined
def _code(left: np.uint64, right: np.uint64) -> np.uint64:
    code = _bits(right, BATCH_AT, MOST_BATCHES) << BATCH_AT
    code |= _bits(right, _LEFT_ROW_AT, MOST_BATCH_ROWS) << _RIGHT_ROW_AT
    code |= _bits(left, _LEFT_ROW_AT, MOST_BATCH_ROWS) << _LEFT_ROW_AT
    code |= _bits(right, 0, MOST_SLOTS) << _SLOT_BITS
    return np.uint64(code | _bits(left, 0, MOST_SLOTS))


@jit_no_alloc
def gather_left_bodies(codes: Integers, bodies: Bytes, places: Integers, gathered: Bytes) -> None:
    """Write each body after the room for its code. `places` says where each row of the batch is among `bodies`."""
    for nth, code in enumerate(codes):
        body = bodies[places[_bits(code, _LEFT_ROW_AT, MOST_BATCH_ROWS)], _bits(code, 0, MOST_SLOTS)]
        target = gathered[nth]
        for byte in range(len(body)):
            target[CODE_BYTES + byte] = body[byte]


@jit_no_alloc
def compare_bodies(
    records: Integers,
    left_bodies: Bytes,
    bodies: Bytes,
    places: Integers,
    bounds: Integers,
    plan: BodyPlan,
    differences: Bytes,
    vectors: Vectors,
) -> None:
    """A vector for each pair of rows, whose records lie between two `bounds`. `differences` is room for one body."""
    fuzzy_fields = len(plan.presence_columns)
    for pair in range(len(vectors)):
        differences[:] = 0
        for nth in range(bounds[pair], bounds[pair + 1]):
            code = records[nth, 0]
            left = left_bodies[nth]
            right = bodies[places[_bits(code, _RIGHT_ROW_AT, MOST_BATCH_ROWS)], _bits(code, _SLOT_BITS, MOST_SLOTS)]
            for byte in range(len(differences)):
                differences[byte] |= left[CODE_BYTES + byte] ^ right[byte]
            if nth == bounds[pair]:  # every common tag gives the same distances
                _write_agreeing_bits(differences, fuzzy_fields, vectors[pair])

        for test in range(len(plan.test_bounds) - 1):
            agrees = True
            for byte in range(plan.test_bounds[test], plan.test_bounds[test + 1]):
                agrees &= differences[byte] == 0
            vectors[pair, fuzzy_fields + test] = agrees
        for field, presence in enumerate(plan.presence_columns):
            vectors[pair, field] *= vectors[pair, presence]
        vectors[pair, -1] = min(bounds[pair + 1] - bounds[pair], MOST_SHARED_TAGS)


@inlined
def _write_agreeing_bits(differences: Bytes, fuzzy_fields: int, vector: Bytes) -> None:
    for field in range(fuzzy_fields):
        distance = 0
        for byte in range(field * FILTER_BYTES, (field + 1) * FILTER_BYTES):
            distance += count_bits(np.uint64(differences[byte]))
        vector[field] = FILTER_BITS - distance
