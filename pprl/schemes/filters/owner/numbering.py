"""Number the distinct ones among tokens that are packed into integers."""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, compiled, inlined
from pprl.core.columns import DictionaryColumn

_FIRST_SLOTS = 1 << 13
"""The hash table starts this small, so that it stays in the cache while few tokens differ."""
_GROWTH = 8
_MULTIPLIER = 0x2545F4914F6CDD1D
"""A hash multiplier that is odd and has irregular bits, so that it spreads a token over the upper half of the word."""


def numbered(tokens: Integers) -> DictionaryColumn:
    """The column that `DictionaryColumn.of` would give for these tokens, made in one compiled pass."""
    codes = np.empty(len(tokens), np.uint32)
    distinct = np.zeros(len(tokens), int)
    table = np.zeros(2 << len(tokens).bit_length(), np.uint32)  # under half full, even if all tokens differ
    _number_tokens(tokens, table, codes, distinct)
    distinct_count = codes.max() + 1 if len(codes) else 0
    return DictionaryColumn(pl.Series(distinct[:distinct_count]), codes)


@inlined
def _slot(table: Integers, slot_mask: int, distinct: Integers, token: int) -> int:
    """The slot that holds this token's code, or else the free one in which it belongs."""
    mixed = (token ^ (token >> 24)) * _MULTIPLIER
    slot = (mixed >> 32) & slot_mask
    while table[slot] and distinct[table[slot] - 1] != token:
        slot = (slot + 1) & slot_mask
    return slot


@compiled("int64[::1], uint32[::1], uint32[::1], int64[::1]")
def _number_tokens(tokens: Integers, table: Integers, codes: Integers, distinct: Integers) -> None:
    """Fill `codes` and `distinct` by open addressing. A slot of `table` holds a code plus one, or 0 if it is free."""
    count = 0
    slot_mask = min(len(table), _FIRST_SLOTS) - 1
    for place, token in enumerate(tokens):
        if 2 * count > slot_mask:  # half full: use more of the table, and enter the known tokens again
            slot_mask = min(len(table), _GROWTH * (slot_mask + 1)) - 1
            table[: slot_mask + 1] = 0
            for code in range(count):
                table[_slot(table, slot_mask, distinct, distinct[code])] = code + 1
        slot = _slot(table, slot_mask, distinct, token)
        if not table[slot]:
            distinct[count] = token
            count += 1
            table[slot] = count
        codes[place] = table[slot] - 1
