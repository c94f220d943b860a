"""RosterFinder (Sweeney, 2003): a document's rank is the share of its distinct words that are known names."""

from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

import polars as pl
from anyascii import anyascii

from pprl.core.documents import read_text
from pprl.core.errors import InputError
from pprl.records.cleaning.lookups import given_names
from pprl.records.mapping.account import listed_headers
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import candidates
from pprl.records.table import Table
from pprl.schema.schema import NAMES

_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_POSSESSIVES_AND_APOSTROPHES = r"'s\b|['`]"


class RankedDocument(NamedTuple):
    rank: float
    names: int
    words: int
    path: Path


def plain_letters(texts: pl.Series) -> pl.Series:
    """Each text, whatever its length, as ASCII in lower case and without apostrophes."""
    not_ascii = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if len(not_ascii):
        texts = texts.clone().scatter(not_ascii, list(map(anyascii, texts.gather(not_ascii))))
    return texts.str.to_lowercase().str.replace_all(_POSSESSIVES_AND_APOSTROPHES, "")


def one_spelling(words: pl.Series) -> pl.Series:
    """Spell `mueller` as `muller`: a vowel with an umlaut, stroke or ring is typed with a second vowel, or without."""
    return words.str.replace_many({"ae": "a", "oe": "o", "ue": "u", "aa": "a"})


def words_in(texts: pl.Series) -> pl.Series:
    """Each text's distinct runs of two or more letters, in plain lower case and in one spelling."""
    return one_spelling(plain_letters(texts)).str.extract_all("[a-z]{2,}").list.unique()


def names_among(words: pl.Series, dictionary: pl.Series) -> pl.Series:
    """For each list of words, how many of them are in the dictionary."""
    return words.list.eval(pl.element().is_in(dictionary.implode())).list.sum()


def dictionary_for(table: Table | None, report: Callable[[str], None]) -> pl.Series:
    """The words of the names in this table, or else the built-in given names."""
    if table is None:
        return one_spelling(pl.Series(given_names()))
    origins = candidates(table, ColumnMapping())
    names = [origin.read(table).alias("name") for kind in NAMES for origin in origins[kind]]
    if not names:
        raise InputError(f"{table.name} has no column of names, such as 'name' or 'surname'.")
    used = {header for kind in NAMES for origin in origins[kind] for header in origin.headers}
    report(f"{table.name}: took names from the columns {listed_headers(sorted(used))}, and left out any others.")
    return words_in(pl.concat(names).unique()).explode().drop_nulls().unique()


def rank_documents(paths: list[Path], dictionary: pl.Series, encoding: str | None = None) -> list[RankedDocument]:
    """The documents, with the likeliest roster first."""
    words = words_in(pl.Series([_visible_text(path, encoding) for path in paths], dtype=pl.String))
    documents = [
        RankedDocument(name_count / max(word_count, 1), name_count, word_count, path)
        for name_count, word_count, path in zip(names_among(words, dictionary), words.list.len(), paths, strict=True)
    ]
    return sorted(documents, key=lambda document: -document.rank)


def _visible_text(path: Path, encoding: str | None) -> str:
    if path.suffix.lower() not in _HTML_SUFFIXES:
        return read_text(path, encoding)
    parser = _TextParser()
    parser.feed(read_text(path, encoding))
    parser.close()
    return " ".join(parser.texts)


class _TextParser(HTMLParser):
    """Gathers the text of a page, without its scripts and styles."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.texts.append(data)
