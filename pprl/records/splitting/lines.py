"""Tag many lines at once. Most lines share their sequence of symbols with others, and each is decoded only once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, spans
from pprl.records.splitting.lexicon import Lexicon
from pprl.records.splitting.tagger import Sequences, Tagger
from pprl.schema.schema import Kind

if TYPE_CHECKING:
    from pprl.records.splitting.scanning import Words

_LINES_AT_ONCE = 1_000_000
"""The most lines that are cut at one time, which bounds the memory that their words take."""


@dataclass(frozen=True, repr=False)
class Lines:
    """Lines of text, cut into words."""

    words: "Words"
    patterns: Sequences
    """The distinct sequences of symbols."""
    pattern_of_line: Integers
    """The number of each line's pattern, or -1 for a line without words."""

    @classmethod
    def of(cls, lines: pl.Series, lexicon: Lexicon, added: Mapping[str, str]) -> "Lines":
        from pprl.records.splitting.scanning import cut_words, find_patterns  # most files need no Numba to be read

        words = cut_words(lines)
        return cls(words, *find_patterns(words, lexicon.look_up(words.spellings, added)))

    def chance_under(self, tagger: Tagger) -> float:
        """The logarithm of the chance that this model writes these lines."""
        _, chances = tagger.decode(self.patterns)
        return float(chances[self.pattern_of_line[self.pattern_of_line >= 0]].sum(dtype=float))

    def parts(self, tagger: Tagger, kinds: Sequence[Kind]) -> pl.DataFrame:
        """A column for each kind of field, with the text from its first word to its last.

        A state's name begins with its kind.
        """
        states, _ = tagger.decode(self.patterns)
        lengths = self.patterns.lengths
        pattern_starts = np.cumsum(lengths) - lengths
        places = np.arange(len(states)) - np.repeat(pattern_starts, lengths)
        first_words = np.cumsum(self.words.per_line) - self.words.per_line
        columns = {}
        for kind in kinds:
            is_of_kind = np.array([state.startswith(f"{kind}:") for state in tagger.states])[states]
            first = np.minimum.reduceat(np.where(is_of_kind, places, len(places)), pattern_starts)
            last = np.maximum.reduceat(np.where(is_of_kind, places, -1), pattern_starts)
            having = np.flatnonzero(np.append(last >= 0, False)[self.pattern_of_line])
            patterns = self.pattern_of_line[having]
            starts, ends = np.zeros((2, len(first_words)), np.uint8)
            starts[having] = self.words.starts[first_words[having] + first[patterns]]
            ends[having] = self.words.ends[first_words[having] + last[patterns]]
            length = pl.lit(pl.Series(ends - starts))
            columns[kind.value] = pl.when(length > 0).then(pl.first().str.slice(pl.lit(pl.Series(starts)), length))
        return self.words.text.to_frame().select(**columns)


def split_lines(
    lines: pl.Series, lexicon: Lexicon, added: Mapping[str, str], tagger: Tagger, kinds: Sequence[Kind]
) -> pl.DataFrame:
    """A row for each line and a column for each kind, in the letters that were typed."""
    nothing = pl.DataFrame(schema={kind.value: pl.String for kind in kinds})
    batches = (Lines.of(lines[span], lexicon, added) for span in spans(len(lines), _LINES_AT_ONCE))
    return pl.concat([nothing, *(batch.parts(tagger, kinds) for batch in batches)], rechunk=True)
