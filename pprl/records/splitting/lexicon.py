"""Turn words into the symbols that a tagger sees."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.records.cleaning.cleaning import plain_text

NO_WORD = -1
"""The number that takes a symbol's place for punctuation that stands alone."""

_ANY_OTHER_WORD = "word"


@dataclass(frozen=True)
class Lexicon:
    """Lists and shapes of words.

    A listed word's symbol names every list that has it, as `state+street type` does for `CT`.
    """

    lists: Mapping[str, Iterable[str]]
    """The lists by name. Their words are ASCII in lower case, without full stops or apostrophes."""
    shapes: Mapping[str, str]
    """Patterns for the words that no list has. These see the full stops, and the first that fits counts."""

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(sorted({*self.lists, *self._listed.values(), *self.shapes, _ANY_OTHER_WORD}))

    @cached_property
    def _listed(self) -> dict[str, str]:
        lists_of_word = defaultdict(set)
        for name, words in self.lists.items():
            for word in words:
                lists_of_word[word].add(name)
        return {word: "+".join(sorted(names)) for word, names in lists_of_word.items()}

    def look_up(self, words: pl.Series, added: Mapping[str, str]) -> Integers:
        """The number of each word's symbol. `added` gives the list of each word that a schema adds."""
        number = {symbol: place for place, symbol in enumerate(self.symbols)}
        listed = self._listed | dict(added) if added else self._listed
        text = plain_text(words).str.replace_many(list(" ,'`\"()"), [""]).str.strip_chars("-.")
        bare = text.str.replace_all(".", "", literal=True)
        # A double name, as `Mary-Jane`, is what its first half is.
        first_half = bare.str.replace(r"^([a-z]{3,})-[a-z]+$", "$1")
        # Polars would hash all the lists anew at each call, which takes longer than most files' words do.
        spellings = zip(bare.to_list(), first_half.to_list(), strict=True)
        symbols = pl.Series([listed.get(whole) or listed.get(half) for whole, half in spellings], dtype=pl.String)
        found = symbols.replace_strict(number, default=None, return_dtype=pl.Int32)

        unlisted = found.is_null().arg_true()
        word = pl.first()
        by_shape = [pl.when(word.str.contains(pattern)).then(number[name]) for name, pattern in self.shapes.items()]
        otherwise = pl.when(word.str.contains("[a-z0-9]")).then(number[_ANY_OTHER_WORD]).otherwise(NO_WORD)
        shapes = text.gather(unlisted).to_frame().select(pl.coalesce(*by_shape, otherwise)).to_series()
        return found.scatter(unlisted, shapes).to_numpy().astype(np.int16)
