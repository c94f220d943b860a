"""Standardise addresses. The text is ASCII in lower case."""

import polars as pl

from pprl.records.cleaning.names import any_of
from pprl.records.cleaning.tables import CleaningTables
from pprl.schema.schema import Kind

ADDRESS = (Kind.STREET, Kind.CITY, Kind.POSTCODE)
LETTERED_POSTCODE = r"[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{5}-\d{4}"
"""British, Canadian and ZIP+4 codes: those that cannot be taken for a plain number."""


def clean_street(streets: pl.Series, tables: CleaningTables) -> pl.Series:
    """Number, street, type and unit in that order, with the short form of each word."""
    words = _spaced_words(streets)
    words = _abbreviated(words, tables)
    words = _with_unit_last(words, tables)
    return words.str.strip_chars(" ")


def _spaced_words(streets: pl.Series) -> pl.Series:
    """Words with one space on either side. `2/14` and `#2` are spelt out as units."""
    words = " " + streets + " "
    punctuated = streets.str.contains(r"[^a-z0-9 ]|  ").arg_true()  # the others need no work
    tidied = words.gather(punctuated).str.replace_all(r"['`.]", "")
    tidied = tidied.str.replace(r"^ (\w+) ?/ ?(\d)", " unit $1 $2")
    tidied = tidied.str.replace_all("#", " unit ", literal=True)
    tidied = tidied.str.replace_all(r"[^a-z0-9]+", " ")
    return words.scatter(punctuated, tidied)


def _abbreviated(words: pl.Series, tables: CleaningTables) -> pl.Series:
    # With every space doubled, neighbouring words do not compete for the one between them.
    words = words.str.replace_all(" ", "  ", literal=True)
    words = words.str.replace_many({f" {word} ": f" {short} " for word, short in tables.street_words.items()})
    return words.str.replace_all("  ", " ", literal=True)


def _with_unit_last(words: pl.Series, tables: CleaningTables) -> pl.Series:
    """`flat 2 14 high st` becomes `14 high st 2`."""
    unit_word = any_of(tables.unit_words)
    with_unit = words.str.contains(rf" {unit_word} ").arg_true()
    moved = words.gather(with_unit).str.replace(rf"^(.*?)(?: {unit_word})+ (\w*\d\w*|\w) (.*)$", "$1 ${3}$2")
    return words.scatter(with_unit, moved)
