"""Standardise names. The text is ASCII in lower case."""

from collections.abc import Iterable

import polars as pl

from pprl.records.cleaning.tables import CleaningTables

_APOSTROPHES_AND_REMARKS = r"['`]|\([^()]*\)|\"[^\"]*\""
_SHORTEST_FIRST_NAME = 3
"""A shorter first word is taken for a part of the name, as in `Jo Anne`."""


def any_of(words: Iterable[str]) -> str:
    """A pattern that matches any of the words, which hold only letters and digits."""
    return f"(?:{'|'.join(words)})"


def clean_surname(names: pl.Series, tables: CleaningTables) -> pl.Series:
    return _words(names, tables).str.replace_all(" ", "", literal=True)


def clean_given_name(names: pl.Series, tables: CleaningTables) -> pl.Series:
    """After a known given name come middle names, which are dropped. Any other space may be a slip, and is closed."""
    words = _words(names, tables)
    joined = words.str.replace_all(" ", "", literal=True)
    first_word = words.str.splitn(" ", 2).struct[0]
    is_whole_name = first_word.is_in(tables.given_names) & (first_word.str.len_bytes() >= _SHORTEST_FIRST_NAME)
    return first_word.zip_with(is_whole_name, joined).replace(tables.nicknames)


def _words(names: pl.Series, tables: CleaningTables) -> pl.Series:
    return without_titles(names, tables).str.replace_all("[,-]", " ")


def without_titles(names: pl.Series, tables: CleaningTables) -> pl.Series:
    """Words parted by one space, comma or hyphen, less titles and suffixes. One that stands alone is a name."""
    names = names.str.replace_all(_APOSTROPHES_AND_REMARKS, "")
    names = names.str.replace_all(r"[^a-z0-9,-]+", " ")
    names = names.str.replace_all(r" ?([,-]) ?", "$1").str.strip_chars(" ,-")
    names = names.str.replace_all(rf"(^|,)(?:{any_of(tables.titles)} )+", "$1")
    return names.str.replace_all(rf"(?:[ ,]{any_of(tables.suffixes)})+(,|$)", "$1")
