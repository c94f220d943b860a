"""Cut clean values into tokens.

A field's bits are shared among one or more families of tokens, and a family's bits among the tokens of a value.
So every value of a field sets about as many bits, however long it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jellyfish
import polars as pl

from pprl.encoding.schema import Field, Kind

_value, _start = pl.col("value"), pl.col("start")


@dataclass(frozen=True)
class Family:
    label: str
    """Tokens under different labels set unrelated bits."""
    bits: int
    cut: Callable[[pl.Series], pl.DataFrame]
    """From clean values to the columns `row` and `token`, in order."""


def families(field: Field) -> list[Family]:
    q, bits = field.gram_length, field.bits
    match field.kind:
        case Kind.GIVEN_NAME | Kind.SURNAME:
            # One label for both, so that swapped names still meet.
            return [Family("name", bits - bits // 4, partial(_grams, q=q)), Family("sound", bits // 4, _sound)]
        case Kind.DATE_OF_BIRTH:
            return _date_families(field)
        case Kind.SEX:
            return [Family(f"field {field.name}", bits, partial(_single, token=_value))]
        case Kind.POSTCODE:
            return [Family(f"field {field.name}", bits, partial(_grams, q=q, positional=True))]
        case _:
            return [Family(f"field {field.name}", bits, partial(_grams, q=q))]


def _date_families(field: Field) -> list[Family]:
    """Pairs of parts survive an error in the third part, and digits survive a slip of one finger."""
    year, month, day = (_value.str.slice(start, 2) for start in (0, 2, 4))
    unordered = pl.when(month < day).then(month + day).otherwise(day + month)
    pairs = {"ym": year + month, "yd": year + day, "md": month + day, "y{md}": year + unordered}
    digits = {f"digit {place}": _value.str.slice(place, 1) for place in range(6)}
    return [
        Family(f"field {field.name} {name}", bits, partial(_single, token=token))
        for tokens, bits in ((pairs, field.bits * 3 // 20), (digits, -(-field.bits // 15)))
        for name, token in tokens.items()
    ]


def _grams(values: pl.Series, q: int, positional: bool = False) -> pl.DataFrame:
    padded = values.to_frame("value").select(value=" " + _value + " " if q > 1 else _value).with_row_index("row")
    count = (_value.str.len_bytes().cast(pl.Int32) - q + 1).clip(1)
    gram = _value.str.slice(_start, q)
    grams = padded.with_columns(start=pl.int_ranges(count, dtype=pl.Int32)).explode("start")
    return grams.select("row", token=_start.cast(pl.String) + ":" + gram if positional else gram)


def _single(values: pl.Series, token: pl.Expr) -> pl.DataFrame:
    tokens = values.to_frame("value").select(token=token).with_row_index("row")
    return tokens.filter(~pl.col("token").str.contains("-", literal=True))


def _sound(values: pl.Series) -> pl.DataFrame:
    return _single(pl.Series([jellyfish.soundex(name) for name in values.to_list()], dtype=pl.String), _value)
