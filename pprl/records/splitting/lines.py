"""Tag many lines at once. Most lines share their sequence of symbols with others, and each is decoded only once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pprl.core.arrays import Integers, spans
from pprl.core.columns import DictionaryColumn
from pprl.records.splitting.lexicon import NO_WORD, Lexicon
from pprl.records.splitting.tagger import Sequences, Tagger
from pprl.schema.schema import Kind

_LONGEST_LINE = 200
"""No name or address needs more characters."""
_LINES_AT_ONCE = 250_000
"""This bounds the memory that the words take."""
_SPACING = {", ": ", ", ",": ", ", ";": ", ", "\n": ", ", "|": ", ", "\r": " ", "\t": " ", "\N{NO-BREAK SPACE}": " "}
_SPACING |= {"\N{IDEOGRAPHIC SPACE}": " ", "\N{FULLWIDTH COMMA}": ", ", "\N{KATAKANA MIDDLE DOT}": " "}
_HASH_WEIGHTS = np.random.default_rng(0).integers(2**63, size=_LONGEST_LINE, dtype=np.uint64) * np.uint64(
    2
) + np.uint64(1)
"""An odd number for each place in a line. Two sequences of symbols get one weighted sum about once in 2**56 times."""


@dataclass(frozen=True, repr=False)
class Lines:
    """Lines of text, cut into words."""

    text: pl.Series
    filled: Integers
    """The positions of the lines that have any word."""
    first_words: Integers
    """For each of those lines, the number of its first word."""
    starts: Integers
    """For each word, the place in its line of its first character."""
    ends: Integers
    patterns: Sequences
    """The distinct sequences of symbols."""
    pattern_of_line: Integers

    @classmethod
    def of(cls, lines: pl.Series, lexicon: Lexicon, added: Mapping[str, str]) -> "Lines":
        text = lines.fill_null("").str.head(_LONGEST_LINE).str.replace_many(_SPACING, leftmost=True)
        pieces = text.str.split(" ")
        pieces_per_line = pieces.list.len().to_numpy().astype(np.intp)
        distinct = DictionaryColumn.of(pieces.explode(empty_as_null=False))
        symbols = lexicon.look_up(distinct.values, added)[distinct.codes]
        has_comma = distinct.values.str.ends_with(",").to_numpy()[distinct.codes]
        lengths = distinct.values.str.len_chars().to_numpy().astype(np.int32)[distinct.codes]

        is_word = symbols != NO_WORD
        words = np.flatnonzero(is_word)
        first_pieces = np.cumsum(pieces_per_line) - pieces_per_line
        words_per_line = np.add.reduceat(is_word, first_pieces, dtype=np.intp)
        offsets = np.cumsum(lengths + 1) - lengths - 1
        starts = offsets[words] - np.repeat(offsets[first_pieces], words_per_line)
        ends = starts + lengths[words] - has_comma[words]
        commas_before = (np.cumsum(has_comma) - has_comma)[words]
        after_comma = np.diff(commas_before, prepend=0) > 0

        filled = np.flatnonzero(words_per_line)
        first_words = np.cumsum(words_per_line[filled]) - words_per_line[filled]
        after_comma[first_words] = False
        patterns, pattern_of_line = _distinct(Sequences(words_per_line[filled], symbols[words], after_comma))
        return cls(text, filled, first_words, starts, ends, patterns, pattern_of_line)

    def chance_under(self, tagger: Tagger) -> float:
        """The logarithm of the chance that this model writes these lines."""
        _, chances = tagger.decode(self.patterns)
        return float(chances[self.pattern_of_line].sum(dtype=float))

    def parts(self, tagger: Tagger, kinds: Sequence[Kind]) -> pl.DataFrame:
        """For each kind, the text from its first word to its last. A state's name begins with its kind."""
        states, _ = tagger.decode(self.patterns)
        places = _places(self.patterns.lengths)
        pattern_starts = np.flatnonzero(places == 0)
        columns = {}
        for kind in kinds:
            is_of_kind = np.array([state.startswith(f"{kind}:") for state in tagger.states])[states]
            first = np.minimum.reduceat(np.where(is_of_kind, places, _LONGEST_LINE), pattern_starts)
            last = np.maximum.reduceat(np.where(is_of_kind, places, -1), pattern_starts)
            having = np.flatnonzero((last >= 0)[self.pattern_of_line])
            patterns = self.pattern_of_line[having]
            starts, ends = np.zeros((2, len(self.text)), np.int64)
            starts[self.filled[having]] = self.starts[self.first_words[having] + first[patterns]]
            ends[self.filled[having]] = self.ends[self.first_words[having] + last[patterns]]
            length = pl.lit(pl.Series(ends - starts))
            columns[kind.value] = pl.when(length > 0).then(pl.first().str.slice(pl.lit(pl.Series(starts)), length))
        return self.text.to_frame().select(**columns)


def split_lines(
    lines: pl.Series, lexicon: Lexicon, added: Mapping[str, str], tagger: Tagger, kinds: Sequence[Kind]
) -> pl.DataFrame:
    """A row for each line and a column for each kind, in the letters that were typed."""
    nothing = pl.DataFrame(schema={kind.value: pl.String for kind in kinds})
    batches = (Lines.of(lines[span], lexicon, added) for span in spans(len(lines), _LINES_AT_ONCE))
    return pl.concat([nothing, *(batch.parts(tagger, kinds) for batch in batches)], rechunk=True)


def _places(lengths: Integers) -> Integers:
    """Each word's place in its line, from 0."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _distinct(lines: Sequences) -> tuple[Sequences, Integers]:
    """The distinct sequences, and which of them each line has."""
    first_words = np.cumsum(lines.lengths) - lines.lengths
    seen = (2 * lines.symbols + lines.after_comma + 1).astype(np.uint64)
    hashes = pl.Series(np.add.reduceat(seen * _HASH_WEIGHTS[_places(lines.lengths)], first_words))
    is_first = hashes.is_first_distinct().to_numpy()
    kept = np.repeat(is_first, lines.lengths)
    patterns = Sequences(lines.lengths[is_first], lines.symbols[kept], lines.after_comma[kept])
    return patterns, DictionaryColumn.of(hashes).codes
