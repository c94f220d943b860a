"""Cut clean values into tokens.

A field's bits are shared among one or more families of tokens, and a family's bits among the tokens of a value.
So every value of a field sets about as many bits, however long it is.

Q-grams and the parts of dates are packed into integers: their characters in the lowest six bytes, and above those,
for a positional q-gram, its place plus one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import jellyfish
import numpy as np
import polars as pl
from metaphone import doublemetaphone

from pprl.core.arrays import Bytes, Integers, compiled
from pprl.core.columns import DictionaryColumn
from pprl.schema.schema import NAMES, WHOLE_VALUES, Field, Kind, Phonetic
from pprl.schemes.filters.owner.numbering import numbered

_GRAM_BYTES = 6
_GRAM_BITS = 8 * _GRAM_BYTES
_SINGLE_CODE_METHODS = {Phonetic.SOUNDEX: jellyfish.soundex, Phonetic.NYSIIS: jellyfish.nysiis}

_DATE_DIGITS = 6
_DATE_PAIRS = {"ym": [0, 1, 2, 3], "yd": [0, 1, 4, 5], "md": [2, 3, 4, 5], "y{md}": [0, 1, 2, 3, 4, 5]}
"""Each family's places in `yymmdd`. The last takes month and day in either order."""


class Tokens(NamedTuple):
    counts: Integers
    """How many tokens each value has."""
    tokens: DictionaryColumn
    """The tokens of the first value, then those of the second, and so on."""


@dataclass(frozen=True)
class Family:
    label: str
    """The family's name. Tokens under different labels set unrelated bits."""
    bits: int
    cut: Callable[[pl.Series], Tokens]


def families(field: Field, encoding_version: int) -> list[Family]:
    label = f"field {field.name}"
    if field.kind in NAMES:
        return _name_families(field)
    if field.kind is Kind.DATE_OF_BIRTH:
        if encoding_version == 1:
            return _date_families(label, field.bits)
        # Two digits say little where a file has only the year, so the year is a token too.
        year_bits = field.bits * 3 // 20
        year = Family(f"{label} y", year_bits, partial(_date_digits, places=[0, 1]))
        return [year, *_date_families(label, field.bits - year_bits)]
    if field.kind in WHOLE_VALUES:
        return [Family(label, field.bits, _whole_values)]
    positional = field.kind in (Kind.POSTCODE, Kind.PHONE)
    return [Family(label, field.bits, partial(_grams, q=field.gram_length, positional=positional))]


def spelt(tokens: pl.Series) -> list[bytes]:
    """Tokens as the bytes that are hashed."""
    if tokens.dtype == pl.String:
        return tokens.cast(pl.Binary).to_list()
    spellings = []
    for token in tokens.to_list():
        place_plus_one, characters = divmod(token, 1 << _GRAM_BITS)
        text = characters.to_bytes(_GRAM_BYTES).lstrip(b"\0")
        spellings.append(b"%d:%s" % (place_plus_one - 1, text) if place_plus_one else text)
    return spellings


def phonetic_codes(name: str, method: Phonetic | None) -> list[str]:
    """One code, by Soundex unless another method is given. Double Metaphone gives from none to two."""
    if method is Phonetic.DOUBLE_METAPHONE:
        return [code for code in dict.fromkeys(doublemetaphone(name)) if code]
    return [_SINGLE_CODE_METHODS[method or Phonetic.SOUNDEX](name)]


def _name_families(field: Field) -> list[Family]:
    """The families of a name: its q-grams, and its sound, which gets a quarter of the bits.

    Given name and surname share their labels, so that swapped names still meet.
    """
    prefix = "middle " if field.kind is Kind.MIDDLE_NAME else ""
    if field.relative:
        prefix = f"{field.relative} {'maiden ' if field.maiden else ''}"
    sound_bits = 0 if field.phonetic is Phonetic.NONE else field.bits // 4
    return [
        Family(f"{prefix}name", field.bits - sound_bits, partial(_grams, q=field.gram_length)),
        Family(f"{prefix}sound", sound_bits, partial(_sounds, method=field.phonetic)),
    ]


def _date_families(label: str, bits: int) -> list[Family]:
    """The families of a date.

    Pairs of parts survive an error in the third part, and digits survive a slip of one finger.

    The four pairs share three fifths of the bits, and the six digits the rest.
    """
    pair_bits = bits * 3 // 20
    digit_bits = ceil(bits / 15)
    pairs = [
        Family(f"{label} {name}", pair_bits, partial(_date_digits, places=places))
        for name, places in _DATE_PAIRS.items()
    ]
    digits = [
        Family(f"{label} digit {place}", digit_bits, partial(_date_digits, places=[place]))
        for place in range(_DATE_DIGITS)
    ]
    return pairs + digits


def _one_if_present(values: pl.Series) -> Integers:
    return values.is_not_null().to_numpy().astype(int)


def _whole_values(values: pl.Series) -> Tokens:
    return Tokens(_one_if_present(values), DictionaryColumn.of(values.drop_nulls()))


def _sounds(values: pl.Series, method: Phonetic | None) -> Tokens:
    names = values.drop_nulls().to_list()
    counts = _one_if_present(values)
    if single_code := _SINGLE_CODE_METHODS.get(method or Phonetic.SOUNDEX):
        codes = list(map(single_code, names))
    else:
        codes_by_name = [phonetic_codes(name, method) for name in names]
        counts[counts > 0] = list(map(len, codes_by_name))
        codes = [code for name_codes in codes_by_name for code in name_codes]
    return Tokens(counts, DictionaryColumn.of(pl.Series(codes, dtype=pl.String)))


def _date_digits(dates: pl.Series, places: list[int]) -> Tokens:
    """One token of the digits in these places, for each date that has them all."""
    characters = _joined_bytes(dates.fill_null("-" * _DATE_DIGITS)).reshape(-1, _DATE_DIGITS)
    digits = characters.T[places]
    has_all = (digits != ord("-")).all(axis=0)
    packed = np.asarray(sum(digit.astype(int) << (8 * byte) for byte, digit in enumerate(digits[::-1])))
    if len(places) == _DATE_DIGITS:
        packed = np.minimum(packed, _with_month_and_day_swapped(packed))
    return Tokens(has_all.astype(int), numbered(packed[has_all]))


def _with_month_and_day_swapped(dates: Integers) -> Integers:
    """The packed dates with month and day swapped. Each part is two characters, or 16 bits."""
    year = dates >> 32
    month = (dates >> 16) & 0xFFFF
    day = dates & 0xFFFF
    return (year << 32) | (day << 16) | month


def _joined_bytes(values: pl.Series) -> Bytes:
    return np.frombuffer(bytearray(values.str.join("").cast(pl.Binary).item()), np.uint8)


def _grams(values: pl.Series, q: int, positional: bool = False) -> Tokens:
    """The q-grams of each value, with a space at either end. A value that is too short for one is its own."""
    padded = " " + values + " " if q > 1 else values
    lengths = padded.str.len_bytes().fill_null(0).to_numpy().astype(int)
    counts = np.where(lengths > 0, (lengths - q + 1).clip(1), 0)
    grams = np.empty(counts.sum(), int)
    _pack_grams(_joined_bytes(padded), lengths, counts, q, positional, grams)
    return Tokens(counts, numbered(grams))


@compiled("uint8[::1], int64[::1], int64[::1], int64, boolean, int64[::1]")
def _pack_grams(text: Bytes, lengths: Integers, counts: Integers, q: int, positional: bool, grams: Integers) -> None:
    """Fill `grams` from `text`, which holds the values one after another."""
    start = 0
    token = 0
    for value, length in enumerate(lengths):
        for place in range(counts[value]):
            gram = 0
            for offset in range(place, min(place + q, length)):
                gram = (gram << 8) | text[start + offset]
            if positional:
                gram |= (place + 1) << _GRAM_BITS
            grams[token] = gram
            token += 1
        start += length
