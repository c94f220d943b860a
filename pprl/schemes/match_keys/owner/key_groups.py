"""Find the rows that share the value of a match-key."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from pprl.core.arrays import Flags, Integers, in_parallel, inlined, jit_no_alloc
from pprl.core.machine.hash_sort import ascending_hashes
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.owner.rows import MISSING, ClearRows, TermColumns, mixed

_Result = TypeVar("_Result")
_KEYS_PER_PASS = 5
"""The match-keys that are hashed in one pass over the rows. More would save little time and cost memory."""
_ROWS_PER_BLOCK = 136
"""The rows that are hashed together. They stay in a core's first cache, which a power of two would fill unevenly."""


@dataclass(frozen=True)
class KeyGroups:
    """The rows that have a whole value of one match-key, sorted by that value and then by row."""

    entries: Integers
    """A word for each row, with a hash of the value in the high bits and the row's number in the low ones."""
    row_bits: int


class _Block(NamedTuple):
    """Scratch for some rows, with their pieces side by side, so that one instruction works on several rows."""

    pieces: Integers
    digests: Integers
    lowest_pieces: Integers

    @classmethod
    def for_rows(cls, rows: ClearRows) -> "_Block":
        pieces = np.empty((rows.numbers.shape[1], _ROWS_PER_BLOCK), np.uint32)
        return cls(pieces, np.empty(_ROWS_PER_BLOCK, np.uint64), np.empty(_ROWS_PER_BLOCK, np.uint32))


def for_each_key(rows: ClearRows, work: Callable[[int, KeyGroups], _Result]) -> list[_Result]:
    """The results of `work` for each match-key's number and groups, on all cores."""
    keys = rows.layout.keys
    row_bits = len(rows).bit_length()

    def one_pass(first_key: int) -> list[_Result]:
        batch = keys[first_key : first_key + _KEYS_PER_PASS]
        starts = np.cumsum([0, *map(len, batch)])
        entries = np.empty((len(batch), len(rows)), np.uint64)
        counts = np.zeros(len(batch), np.int64)
        columns = rows.columns_of([term for key in batch for term in key])
        _hash_keys(rows.numbers, columns, starts, row_bits, _Block.for_rows(rows), entries, counts)
        groups = (KeyGroups(ascending_hashes(entries[nth, :count]), row_bits) for nth, count in enumerate(counts))
        return [work(first_key + nth, of_key) for nth, of_key in enumerate(groups)]

    return [result for results in in_parallel(one_pass, range(0, len(keys), _KEYS_PER_PASS)) for result in results]


def seed_holders(rows: ClearRows, persons: Integers) -> Flags:
    """For each match-key and row, whether the row may take that match-key's real seed.

    It may if its value is whole, no other person has that value, and no earlier row of its own person has.
    """
    holds = np.zeros((len(rows.layout.keys), len(rows)), np.bool_)
    for_each_key(rows, lambda key, groups: _mark_holders(groups.entries, groups.row_bits, persons, holds[key]))
    return holds


def pairs_within_file(groups: KeyGroups, persons: Integers, most_persons: int) -> Pairs:
    """Every two persons who share a value with at most so many in all, each by its first row with that value."""
    firsts = np.empty(most_persons, np.int32)
    return _written_pairs(groups, partial(_pair_persons, groups.entries, groups.row_bits, persons, firsts))


def pairs_across_files(groups: KeyGroups, persons: Integers, files: Integers) -> Pairs:
    """Every two rows that would have the same tag. The files' rows follow each other, and `files` has each row's."""
    holders = np.empty(int(files.max(initial=0)) + 1, np.int32)
    return _written_pairs(groups, partial(_pair_holders, groups.entries, groups.row_bits, persons, files, holders))


def _written_pairs(groups: KeyGroups, write: Callable[[Integers, Integers], int]) -> Pairs:
    """The pairs of a loop that counts them all, and writes those that there is room for."""
    room = len(groups.entries) // 2  # enough if no row is in two pairs, which is usual, and then one pass does
    while True:
        pairs: Pairs = Pairs(np.empty(room, np.int32), np.empty(room, np.int32))
        count = write(pairs.left, pairs.right)
        if count <= room:
            return pairs[:count]
        room = count


@jit_no_alloc
def _hash_keys(
    numbers: Integers,
    terms: TermColumns,
    starts: Integers,
    row_bits: int,
    block: _Block,
    entries: Integers,
    counts: Integers,
) -> None:
    """Write the entries of each match-key, which has the terms from its start to the next.

    A row that lacks a piece of a match-key gets no entry for it.
    """
    shift = np.uint64(row_bits)
    for first_row in range(0, len(numbers), _ROWS_PER_BLOCK):
        rows = numbers[first_row : first_row + _ROWS_PER_BLOCK]
        for row in range(len(rows)):
            for piece in range(rows.shape[1]):
                block.pieces[piece, row] = rows[row, piece]
        for key in range(len(counts)):
            _hash_terms(block, len(rows), terms, starts[key], starts[key + 1])
            count = np.uint64(counts[key])
            for row in range(len(rows)):
                entries[key, count] = block.digests[row] >> shift << shift | np.uint64(first_row + row)
                count += np.uint64(block.lowest_pieces[row] != MISSING)
            counts[key] = count


@inlined
def _hash_terms(block: _Block, rows: int, terms: TermColumns, start: int, stop: int) -> None:
    """Give each row the digest of these terms. The order of a term's two pieces does not count."""
    digests = block.digests
    lowest_pieces = block.lowest_pieces
    for row in range(rows):
        digests[row] = 1
        lowest_pieces[row] = MISSING + 1
    for term in range(start, stop):
        firsts = block.pieces[terms.first[term]]
        seconds = block.pieces[terms.second[term]]
        for row in range(rows):
            lower = min(firsts[row], seconds[row])
            higher = max(firsts[row], seconds[row])
            lowest_pieces[row] = min(lowest_pieces[row], lower)
            digests[row] = mixed(digests[row], np.uint64(lower) << np.uint64(32) | np.uint64(higher))
    for row in range(rows):
        digests[row] = mixed(digests[row], np.uint64(0))


@inlined
def _row_of(entry: np.uint64, row_bits: int) -> int:
    return np.int64(entry) & ((1 << row_bits) - 1)  # type: ignore[return-value]


@inlined
def _end_of_group(entries: Integers, start: int, row_bits: int) -> int:
    end = start + 1
    while end < len(entries) and (entries[end] ^ entries[start]) >> np.uint64(row_bits) == 0:
        end += 1
    return end


@jit_no_alloc
def _mark_holders(entries: Integers, row_bits: int, persons: Integers, holds: Flags) -> None:
    start = 0
    while start < len(entries):
        end = _end_of_group(entries, start, row_bits)
        first_row = _row_of(entries[start], row_bits)
        for place in range(start + 1, end):
            if persons[_row_of(entries[place], row_bits)] != persons[first_row]:
                break
        else:
            holds[first_row] = True
        start = end


@jit_no_alloc
def _pair_persons(
    entries: Integers, row_bits: int, persons: Integers, firsts: Integers, left: Integers, right: Integers
) -> int:
    """Returns the number of pairs, and writes those that there is room for. `firsts` is scratch."""
    count = 0
    start = 0
    while start < len(entries):
        end = _end_of_group(entries, start, row_bits)
        held = 0
        for place in range(start, end if end - start > 1 else start):
            row = _row_of(entries[place], row_bits)
            for earlier in range(held):
                if persons[firsts[earlier]] == persons[row]:
                    break
            else:
                if held == len(firsts):  # too many persons
                    held = 0
                    break
                firsts[held] = row
                held += 1
        count = _write_all_pairs(firsts, held, left, right, count)
        start = end
    return count


@jit_no_alloc
def _pair_holders(
    entries: Integers,
    row_bits: int,
    persons: Integers,
    files: Integers,
    holders: Integers,
    left: Integers,
    right: Integers,
) -> int:
    """Returns the number of pairs, and writes those that there is room for. `holders` is scratch."""
    count = 0
    start = 0
    while start < len(entries):
        end = _end_of_group(entries, start, row_bits)
        held = 0
        place = start if end - start > 1 else end
        while place < end:
            first_row = _row_of(entries[place], row_bits)
            is_unique = True
            place += 1
            while place < end and files[_row_of(entries[place], row_bits)] == files[first_row]:
                is_unique = is_unique and persons[_row_of(entries[place], row_bits)] == persons[first_row]
                place += 1
            if is_unique:
                holders[held] = first_row
                held += 1
        count = _write_all_pairs(holders, held, left, right, count)
        start = end
    return count


@inlined
def _write_all_pairs(rows: Integers, held: int, left: Integers, right: Integers, count: int) -> int:
    for later in range(1, held):
        for earlier in range(later):
            if count < len(left):
                left[count] = rows[earlier]
                right[count] = rows[later]
            count += 1
    return count
