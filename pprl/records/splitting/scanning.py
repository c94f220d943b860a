"""Cut lines into words, and number the words and the lines' sequences of symbols, so that each is looked at once.

Both are numbered through a cache of hashes. What the cache has forgotten gets a second number, which only costs time.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pprl.core.arrays import Bytes, Flags, Integers, compiled
from pprl.records.splitting.lexicon import NO_WORD
from pprl.records.splitting.tagger import Sequences

_LONGEST_LINE = 200
"""No name or address needs more characters, and a place in such a line fits into a byte."""

_LETTER, _SPACE, _COMMA = range(3)
_CLASS_OF_BYTE = np.full(256, _LETTER, np.uint8)
_CLASS_OF_BYTE[list(b" \t\r\0")] = _SPACE
_CLASS_OF_BYTE[list(b",;|\n")] = _COMMA
_WIDE_SEPARATORS = {"\N{FULLWIDTH COMMA}": ",", "\N{IDEOGRAPHIC COMMA}": ",", "\N{ARABIC COMMA}": ","}
_WIDE_SEPARATORS |= dict.fromkeys("\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{KATAKANA MIDDLE DOT}", " ")

# The 64-bit FNV-1a hash.
_EMPTY_HASH = np.uint64(0xCBF29CE484222325)
_PRIME = np.uint64(0x100000001B3)
_MOST_CACHE_BITS = 20
_HALF = np.uint64(32)


class Words(NamedTuple):
    """The words of the first line, then those of the second, and so on."""

    text: pl.Series
    per_line: Integers
    starts: Bytes
    """The place in its line of each word's first character."""
    ends: Bytes
    after_comma: Flags
    codes: Integers
    """Each word's place among the `spellings`."""
    spellings: pl.Series


def cut_words(lines: pl.Series) -> Words:
    text = lines.fill_null("").str.head(_LONGEST_LINE)
    not_ascii = (text.str.len_bytes() != text.str.len_chars()).arg_true()
    text = text.scatter(not_ascii, text.gather(not_ascii).str.replace_many(_WIDE_SEPARATORS))
    line_ends = np.cumsum(text.str.len_bytes().to_numpy() + 1, dtype=np.int64)
    characters = np.frombuffer(bytearray(text.str.join(" ").cast(pl.Binary).item()) + b" ", np.uint8)

    most_words = len(characters) // 2
    per_line = np.zeros(len(text), np.int32)
    starts, ends = np.empty((2, most_words), np.uint8)
    after_comma = np.empty(most_words, bool)
    codes = np.empty(most_words, np.int32)
    firsts = np.empty((most_words, 2), np.int32)
    distinct = np.zeros(1, np.int32)
    _cut(characters, line_ends, _cache(most_words), per_line, starts, ends, after_comma, codes, firsts, distinct)

    first_lines, first_words = firsts[: distinct[0]].T
    lengths = ends[first_words] - starts[first_words]
    spellings = text.gather(first_lines).str.slice(pl.lit(pl.Series(starts[first_words])), pl.lit(pl.Series(lengths)))
    return Words(text, per_line, starts, ends, after_comma, codes, spellings)


def find_patterns(words: Words, symbols: Integers) -> tuple[Sequences, Integers]:
    """The distinct sequences of symbols, and which of them each line has: -1 if it has no word.

    `symbols` has one for each spelling. Punctuation that stands alone is removed from `words`.
    """
    pattern_of_line = np.empty(len(words.per_line), np.int32)
    lengths = np.zeros(len(words.per_line), np.int32)
    pattern_symbols = np.empty(len(words.codes), np.int16)
    pattern_commas = np.empty(len(words.codes), bool)
    cut = (words.per_line, words.starts, words.ends, words.after_comma, words.codes)
    _find(*cut, symbols, _cache(len(lengths)), pattern_of_line, lengths, pattern_symbols, pattern_commas)
    kept = slice(lengths.sum())
    return Sequences(lengths[lengths > 0], pattern_symbols[kept], pattern_commas[kept]), pattern_of_line


def _cache(items: int) -> Integers:
    """An empty cache. Each slot holds a hash and its number."""
    return np.zeros((1 << min(items.bit_length() + 1, _MOST_CACHE_BITS), 2), np.uint64)


@compiled(
    "uint8[::1], int64[::1], uint64[:, ::1], int32[::1], uint8[::1], uint8[::1], boolean[::1], int32[::1], "
    "int32[:, ::1], int32[::1]"
)
def _cut(
    characters: Bytes,
    line_ends: Integers,
    cache: Integers,
    per_line: Integers,
    starts: Bytes,
    ends: Bytes,
    after_comma: Flags,
    codes: Integers,
    firsts: Integers,
    distinct: Integers,
) -> None:
    """Cut the lines into words.

    Every line ends in a space. `firsts` gets the line and the word in which each spelling is first seen.
    """
    word = 0
    line_start = 0
    for line, line_end in enumerate(line_ends):
        place = 0
        hashed = _EMPTY_HASH
        is_in_word = saw_comma = False
        for byte in characters[line_start:line_end]:
            if _CLASS_OF_BYTE[byte] == _LETTER:
                if not is_in_word:
                    is_in_word = True
                    starts[word] = place
                    hashed = _EMPTY_HASH
                hashed = (hashed ^ np.uint64(byte)) * _PRIME
            elif is_in_word:
                slot = (hashed ^ (hashed >> _HALF)) & np.uint64(len(cache) - 1)
                if cache[slot, 0] != hashed:
                    cache[slot, 0] = hashed
                    cache[slot, 1] = distinct[0]
                    firsts[distinct[0], 0] = line
                    firsts[distinct[0], 1] = word
                    distinct[0] += 1
                codes[word] = cache[slot, 1]
                ends[word] = place
                after_comma[word] = saw_comma
                per_line[line] += 1
                word += 1
                is_in_word = saw_comma = False
            saw_comma |= _CLASS_OF_BYTE[byte] == _COMMA
            place += (byte & 0xC0) != 0x80  # in UTF-8, other bytes continue a character
        line_start = line_end


@compiled(
    "int32[::1], uint8[::1], uint8[::1], boolean[::1], int32[::1], int16[::1], uint64[:, ::1], int32[::1], "
    "int32[::1], int16[::1], boolean[::1]"
)
def _find(
    per_line: Integers,
    starts: Bytes,
    ends: Bytes,
    after_comma: Flags,
    codes: Integers,
    symbols: Integers,
    cache: Integers,
    pattern_of_line: Integers,
    lengths: Integers,
    pattern_symbols: Integers,
    pattern_commas: Flags,
) -> None:
    """Find each line's pattern. Each line is written after the patterns so far, and stays there if it is a new one."""
    first_word = kept = patterns = patterns_end = 0
    for line, count in enumerate(per_line):
        length = 0
        hashed = _EMPTY_HASH
        saw_comma = False
        for word in range(first_word, first_word + count):
            saw_comma = (saw_comma or after_comma[word]) and length > 0
            symbol = symbols[codes[word]]
            if symbol != NO_WORD:
                pattern_symbols[patterns_end + length] = symbol
                pattern_commas[patterns_end + length] = saw_comma
                hashed = (hashed ^ np.uint64(2 * symbol + saw_comma)) * _PRIME
                starts[kept] = starts[word]
                ends[kept] = ends[word]
                kept += 1
                length += 1
                saw_comma = False
        first_word += count
        per_line[line] = length
        pattern_of_line[line] = -1
        if length:
            slot = (hashed ^ (hashed >> _HALF)) & np.uint64(len(cache) - 1)
            if cache[slot, 0] != hashed:
                cache[slot, 0] = hashed
                cache[slot, 1] = patterns
                lengths[patterns] = length
                patterns += 1
                patterns_end += length
            pattern_of_line[line] = cache[slot, 1]
