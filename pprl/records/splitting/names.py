"""Split full names. Each way of ordering a name has a model, and a column takes the one that fits its values best."""

from enum import StrEnum

import polars as pl

from pprl.core.options import NameOrder
from pprl.records.splitting.lexicon import NO_WORD
from pprl.records.splitting.lines import Lines, split_lines
from pprl.records.splitting.name_words import name_lexicon
from pprl.records.splitting.tagger import Tagger, trained_tagger
from pprl.schema.schema import NAMES, Kind, Lookups


class NameStyle(StrEnum):
    """How a column writes the names that have no comma. In every style, `Surname, Given` is read as that."""

    USUAL = "given name first"
    """A single name is still turned round if both of its words show that, as `Smith John` does."""
    GIVEN_FIRST = "given name first in every row"
    FAMILY_FIRST = "family name first"
    EAST_ASIAN = "family name first and then a given name of several words"
    EITHER = "given name first in some rows and family name first in others"
    TWO_SURNAMES = "given names and then two surnames"
    TWO_SURNAMES_FIRST = "two surnames and then given names"
    PATRONYMIC = "names with a patronymic"

    @property
    def tagger(self) -> Tagger:
        return trained_tagger(self.name.lower(), name_lexicon().symbols)


_STYLES: dict[NameOrder | None, list[NameStyle]] = {
    None: [style for style in NameStyle if style is not NameStyle.GIVEN_FIRST],
    NameOrder.GIVEN_FIRST: [NameStyle.GIVEN_FIRST],
    NameOrder.FAMILY_FIRST: [NameStyle.FAMILY_FIRST, NameStyle.EAST_ASIAN, NameStyle.TWO_SURNAMES_FIRST],
    NameOrder.TWO_SURNAMES: [NameStyle.TWO_SURNAMES, NameStyle.TWO_SURNAMES_FIRST],
    NameOrder.PATRONYMIC: [NameStyle.PATRONYMIC],
}
"""The styles that each setting leaves open, the likeliest first."""

_SAMPLE_NAMES = 500
_LEAD = 5.0
_LEAD_PER_NAME = 0.1
"""Another style must beat the likeliest by these logarithms of odds, so that a few odd names decide nothing."""
_GIVEN_LISTS = {"given", "rare given", "syllable"}
_LISTED_SHARE = 0.25
_FEWEST_NAMES = 9
"""The limits by which a column is taken for people's names. They were set by trial."""
_ASIDE = r"""\([^()]*\)|\[[^\[\]]*\]|"[^"]*"|“[^“”]*”|(?:^| )'[^' ]+'(?: |$)"""
"""A nickname or a remark."""


def name_style(names: pl.Series, order: NameOrder | None) -> NameStyle:
    """The style of a column's names. The sample goes by hash, so the order of the rows does not matter."""
    likeliest, *others = _STYLES[order]
    sample = names.to_frame("name").drop_nulls().bottom_k(_SAMPLE_NAMES, by=pl.col("name").hash()).to_series().unique()
    if not others or sample.is_empty():
        return likeliest
    lines = Lines.of(_words_apart(sample), name_lexicon(), {})
    chances = {style: lines.chance_under(style.tagger) for style in (likeliest, *others)}
    chances[likeliest] += _LEAD + _LEAD_PER_NAME * len(sample)
    return max(chances, key=lambda style: chances[style])


def split_names(names: pl.Series, style: NameStyle, lookups: Lookups | None = None) -> pl.DataFrame:
    """The columns `given_name`, `surname` and `middle_name`. Titles, suffixes and degrees are left out."""
    lookups = lookups or Lookups()
    added = dict.fromkeys([*lookups.nicknames, *lookups.nicknames.values()], "given")
    added |= dict.fromkeys(lookups.particles, "particle")
    added |= dict.fromkeys(lookups.suffixes, "degree")
    added |= dict.fromkeys(lookups.titles, "title")
    return split_lines(_words_apart(names), name_lexicon(), added, style.tagger, NAMES)


def are_of_people(names: pl.Series) -> bool:
    """Whether a sample of distinct names is of people, and not of firms or products: many given names are listed."""
    if len(names) < _FEWEST_NAMES:
        return False
    given_names = split_names(names, name_style(names, None))[Kind.GIVEN_NAME]
    lexicon = name_lexicon()
    is_given = [bool(_GIVEN_LISTS.intersection(symbol.split("+"))) for symbol in lexicon.symbols]
    first_words = given_names.drop_nulls().str.extract(r"^(\S+)")
    listed = sum(is_given[symbol] for symbol in lexicon.look_up(first_words, {}) if symbol != NO_WORD)
    return listed > _LISTED_SHARE * len(names)


def _words_apart(names: pl.Series) -> pl.Series:
    """Drop what stands in brackets or quotes, and put spaces where `J.Smith`, `Smith^John` and `王小明` have none."""
    odd = names.str.contains(r"[^A-Za-z ,-]").arg_true()
    spaced = names.gather(odd).str.replace_all(_ASIDE, " ").str.replace(r"\^", ",").str.replace_all(r"\^", " ")
    spaced = spaced.str.replace_all(r"\.(\pL{3})", ". $1")
    # Such a name has a surname of one syllable, and a Japanese one of four characters mostly has one of two.
    spaced = spaced.str.replace(r"^\s*(\p{Han}{2})(\p{Han}{2})\s*$", "$1, $2")
    spaced = spaced.str.replace(r"^\s*([\p{Han}\p{Hangul}])([\p{Han}\p{Hangul}]{1,2})\s*$", "$1, $2")
    spaced = spaced.str.replace(r"^\s*([\p{Han}\p{Hangul}]+)\s+([\p{Han}\p{Hangul}\p{Hiragana}]+)\s*$", "$1, $2")
    return names.clone().scatter(odd, spaced)
