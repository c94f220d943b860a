"""The tables and rules that encoding version 2 adds to those of version 1. The text is ASCII in lower case."""

import html
import re
from dataclasses import replace

import polars as pl

from pprl.records.cleaning.lookups import cleaning_tables
from pprl.records.cleaning.names import any_of
from pprl.records.cleaning.tables import CleaningTables
from pprl.schema.schema import NAMES, Kind, Schema

GENERATIONS = {
    "sr": "sr snr senior i 1st",
    "jr": "jr jnr junior ii 2nd",
    "iii": "iii 3rd",
    "iv": "iv 4th",
    "v": "v 5th",
}
"""The spellings of each generation. One man is Jr in one file and II in the next, so those are one value."""

BIRTH_ORDERS = {
    "1": "1 a i one first 1st",
    "2": "2 b ii two second 2nd",
    "3": "3 c iii three third 3rd",
    "4": "4 d iv four fourth 4th",
    "5": "5 e v five fifth 5th",
}

MORE_SEXES = {
    **dict.fromkeys(["homme", "hombre", "masculino", "maschio", "maschile", "mann", "maennlich"], "m"),
    **dict.fromkeys(["femme", "mujer", "femenino", "feminino", "femmina", "femminile", "frau", "vrouw"], "f"),
}
"""Further words for each sex. `H` is not here, since `M` beside it may be for mujer."""

SPREADSHEET_ERROR = r"^(?:#(?:div/0|ref|value|null|num|spill|calc)!|#name\?|#{3,})$"
_INFINITY = r"^[+-]?inf(?:inity)?$"
_HTML_TAG = r"(?i)</?(?:a|b|br|div|em|font|i|p|span|strong|td|u)(?:\s[^<>]*)?/?>"
"""The pattern of common HTML tags.

It takes no others, since angle brackets also stand around an e-mail address or a remark.
"""
_HTML_REFERENCE = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});"

_SUFFIX_SPELLINGS = {spelling: value for value, words in GENERATIONS.items() for spelling in words.split()}
_ORDER_SPELLINGS = {spelling: value for value, words in BIRTH_ORDERS.items() for spelling in words.split()}

MARK_IN_NAME = {
    # A lone I or V in a name is an initial.
    Kind.SUFFIX: r"(?i)[^\s,][ ,]+(jn?r|sn?r|junior|senior|iii?|iv)\.?\s*(?:,|$)",
    Kind.BIRTH_ORDER: rf"(?i)\b(?:twin|triplet|baby|infant|boy|girl)[ #-]+({any_of(_ORDER_SPELLINGS)})(?:[ ,)]|$)",
}
"""The patterns that find a suffix or a birth order in a name as it was typed."""

NO_NAME = "lnu fnu noname unnamed unidentified anonymous xxx+ zzz+"
_NEWBORN = "(?:baby|infant|newborn|twin|triplet)"
_ITS_SEX = "(?:boy|girl|male|female)"
_NO_ADDRESS = "homeless undomiciled transient nofixedaddress nofixedabode nfa noaddress addressunknown unknownaddress"

PLACEHOLDERS = {
    Kind.GIVEN_NAME: f"{NO_NAME} {_ITS_SEX} {_NEWBORN}+{any_of(_ORDER_SPELLINGS)}? {_NEWBORN}+{_ITS_SEX}.* babyof.+",
    Kind.MIDDLE_NAME: f"{NO_NAME} nmn nmi {_ITS_SEX}",
    Kind.SURNAME: NO_NAME,
    Kind.STREET: _NO_ADDRESS,
    Kind.CITY: _NO_ADDRESS,
    Kind.POSTCODE: "9{4,} 99998 zz99.* x{4,}",
    Kind.PHONE: "123456789 234567890 " + " ".join(f"{digit}+" for digit in range(1, 10)),
    Kind.EMAIL: "(?:noemail|noreply|nonenone|unknownunknown|testtest|declined|refused).*",
    # The last two are US numbers that were printed on specimen cards.
    Kind.IDENTIFIER: "1234567890? 987654321 78051120 219099999 " + " ".join(f"{digit}{{6,}}" for digit in range(1, 10)),
}
"""The patterns of the clean values that stand for no value, by kind of field and parted by spaces."""

PLACEHOLDER_DATES = {"000101": "1900|1800", "991230": "1899", "991231": "1899", "530101": "1753"}
"""Where calendars of databases and spreadsheets start: a clean date, and the years that it must be typed with."""

STAND_IN_NAMES = {
    "doe roe": "john jane baby jon",
    "bloggs": "joseph fred jane",
    "mouse duck": "mickey minnie donald",
    "test patient person": "test dummy sample",
    "male female man woman boy girl baby": "baby",
    "alpha bravo charlie delta echo foxtrot patient male female": "trauma",
}
"""Surnames, and the given names with which they are given to people whose name is unknown."""

_LAST_DIGITS = 4


def tagged_tables_2() -> dict[str, object]:
    """What the compatibility tag hashes under version 2, beside the tables of version 1."""
    return {
        "BIRTH_ORDERS": BIRTH_ORDERS,
        "GENERATIONS": GENERATIONS,
        "MARK_IN_NAME": MARK_IN_NAME,
        "MORE_SEXES": MORE_SEXES,
        "PLACEHOLDERS": PLACEHOLDERS,
        "PLACEHOLDER_DATES": PLACEHOLDER_DATES,
        "SPREADSHEET_ERROR": SPREADSHEET_ERROR,
        "INFINITY": _INFINITY,
        "STAND_IN_NAMES": STAND_IN_NAMES,
    }


def tables_of(schema: Schema) -> CleaningTables:
    """The tables of the schema's encoding version, with its own entries."""
    tables = cleaning_tables(schema.lookups)
    if schema.encoding_version == 1:
        return tables
    return replace(tables, version=schema.encoding_version, sexes={**tables.sexes, **MORE_SEXES})


def without_html(typed: pl.Series) -> pl.Series:
    """Typed text without what a web form leaves in it, as in `<b>O&#39;Brien</b>`."""
    if not typed.str.contains("[<&]").any():
        return typed
    text = typed.str.replace_all(_HTML_TAG, " ")
    escaped = text.str.contains(_HTML_REFERENCE).arg_true()
    unescaped = [re.sub(_HTML_REFERENCE, lambda found: html.unescape(found[0]), cell) for cell in text.gather(escaped)]
    return text.scatter(escaped, pl.Series(unescaped, dtype=pl.String))


def without_errors(text: pl.Series, kind: Kind) -> pl.Series:
    """What a spreadsheet shows for a formula that failed, as `#REF!`, becomes null."""
    is_word = kind in (*NAMES, Kind.TEXT)  # some people and products are called Infinity
    is_error = text.str.contains(SPREADSHEET_ERROR if is_word else f"{SPREADSHEET_ERROR}|{_INFINITY}")
    return text.set(is_error.fill_null(False), None) if is_error.any() else text


def fold_umlauts(names: pl.Series) -> pl.Series:
    """`mueller` becomes `muller`, as `müller` already has. An `e` at the end stays, so that Poe is not Po."""
    return names.str.replace_all(r"([aou])e\B", "$1")


def spell_out_numbers(text: pl.Series) -> pl.Series:
    """`4.1577e+04` and `41577.00` become `41577`. A number that has lost digits, as `4.16e+04` has, becomes null."""
    with_point = text.str.contains(r"^\d+[.,]\d+(?:e\+?\d\d?)?$").arg_true()
    if not len(with_point):
        return text
    number = pl.first()
    digits = number.str.extract(r"^(\d[.,]\d+)e").str.replace(r"[.,]", "")
    length = number.str.extract(r"e\+?(\d+)$").cast(pl.Int32) + 1
    is_exact = (digits.str.len_bytes() >= length) & ~digits.str.slice(length).str.contains("[1-9]")
    spelt_out = (
        pl.when(digits.is_null()).then(number.str.replace(r"\.00?$", "")).when(is_exact).then(digits.str.head(length))
    )
    return text.clone().scatter(with_point, text.gather(with_point).to_frame().select(spelt_out).to_series())


def unmask(text: pl.Series) -> pl.Series:
    """`xxx-xx-1234` and `999-99-1234` become `1234`."""
    return spell_out_numbers(text).str.replace(r"^(?:[x*#][x*# -]{2,}|999-99-)(\d{4})$", "$1")


def with_last_four(numbers: pl.Series) -> pl.Series:
    """Give back the leading zeros among the last four digits, so that those equal the end of the whole number."""
    short = numbers.str.contains(r"^\d{1,3}$").arg_true()
    return numbers.clone().scatter(short, numbers.gather(short).str.zfill(_LAST_DIGITS))


def clean_suffix(text: pl.Series) -> pl.Series:
    """`Jr., MD` becomes `jr`."""
    return _first_of(text, _SUFFIX_SPELLINGS)


def clean_birth_order(text: pl.Series) -> pl.Series:
    """`Twin B`, `02` and `2 of 3` become `2`."""
    return _first_of(text.str.replace(r"^(?:twin|0)", "").str.replace(r"^n\W*a$", ""), _ORDER_SPELLINGS)


def _first_of(text: pl.Series, spellings: dict[str, str]) -> pl.Series:
    word = text.str.extract(rf"\b({any_of(spellings)})\b")
    return word.replace_strict(spellings, default=None, return_dtype=pl.String)
