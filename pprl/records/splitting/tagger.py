"""A hidden Markov model whose states are the roles of words, such as a house number or a surname's particle."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from pprl.core.arrays import Flags, Floats, Integers, spans

MODELS_FILE = Path(__file__).with_name("models.json")

Counts: TypeAlias = dict[str, dict[str, dict[str, int]]]
"""How often each state gave each symbol, and how often each other state followed it with and without a comma."""

_EDGE = ""
"""The state before a line's first word and after its last."""
_SEPARATORS = ("after a space", "after a comma")
_STRAY_SYMBOLS = 0.002
"""The share of a state's words that may be anything, since real text holds what no generator foresees."""
_STRAY_COMMAS = 0.003
"""The share of the moves between two states in which a comma is wrongly present or absent."""
_LINES_AT_ONCE = 10_000
"""Decoding keeps a score for every state at every word of so many lines."""


class TaggedWord(NamedTuple):
    symbol: str
    after_comma: bool
    state: str


class Sequences(NamedTuple):
    """Lines as symbols. The words of the first line come first, and every line has at least one."""

    lengths: Integers
    symbols: Integers
    after_comma: Flags


def count(lines: Iterable[Sequence[TaggedWord]]) -> Counts:
    """Train a model on lines whose states are known."""
    counts: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for line in lines:
        before = _EDGE
        for word in line:
            counts[before][_SEPARATORS[word.after_comma]][word.state] += 1
            counts[word.state]["symbols"][word.symbol] += 1
            before = word.state
        counts[before][_SEPARATORS[0]][_EDGE] += 1
    return {state: {table: dict(seen) for table, seen in tables.items()} for state, tables in counts.items()}


@dataclass(frozen=True)
class Tagger:
    """A trained model. All chances are logarithms. State 0 is the edge of a line."""

    states: list[str]
    moves: Floats
    """The chance of each move, by its separator, the state that it leaves and the state that it enters."""
    emissions: Floats
    """The chance that a state gives a symbol, with a row for each state."""

    @classmethod
    def of(cls, counts: Counts, symbols: Sequence[str]) -> "Tagger":
        states = sorted(counts)
        state_number = {state: number for number, state in enumerate(states)}
        symbol_number = {symbol: number for number, symbol in enumerate(symbols)}
        moves = np.zeros((len(_SEPARATORS), len(states), len(states)), np.float32)
        emissions = np.zeros((len(states), len(symbols)), np.float32)
        for state, tables in counts.items():
            for separator, table in enumerate(_SEPARATORS):
                for following, times in tables.get(table, {}).items():
                    moves[separator, state_number[state], state_number[following]] = times
            for symbol, times in tables.get("symbols", {}).items():
                emissions[state_number[state], symbol_number[symbol]] = times
        moves += _STRAY_COMMAS * moves[::-1]
        moves /= moves.sum(axis=(0, 2), keepdims=True)
        emissions /= emissions.sum(axis=1, keepdims=True).clip(1)
        emissions[1:] += _STRAY_SYMBOLS / len(symbols)
        with np.errstate(divide="ignore"):
            return cls(states, np.log(moves), np.log(emissions))

    def decode(self, lines: Sequences) -> tuple[Integers, Floats]:
        """Viterbi's algorithm: each word's state on its line's likeliest path, and the chance of each line's path."""
        starts = np.cumsum(lines.lengths) - lines.lengths
        longest_first = np.argsort(-lines.lengths, kind="stable")
        states = np.empty(len(lines.symbols), np.intp)
        chances = np.empty(len(starts), np.float32)
        for span in spans(len(starts), _LINES_AT_ONCE):
            batch = longest_first[span]
            lengths = lines.lengths[batch]
            words_by_place = [starts[batch[lengths > place]] + place for place in range(lengths[0])]
            scores = self._forward(lines, words_by_place)
            chances[batch] = self._backward(lines, words_by_place, scores, states)
        return states, chances

    def _forward(self, lines: Sequences, words_by_place: list[Integers]) -> list[Floats]:
        """The chance of the best path to each state: a matrix for each place in a line, with a column a line."""
        sources = [np.flatnonzero(is_source) for is_source in np.isfinite(self.moves[0]).T]
        scores = [self.moves[0, 0][:, None] + self.emissions[:, lines.symbols[words_by_place[0]]]]
        for words in words_by_place[1:]:
            before = scores[-1][:, : len(words)]
            separators = lines.after_comma[words].astype(np.intp)
            reached = np.ascontiguousarray(self.emissions[:, lines.symbols[words]])
            for state, leaving in enumerate(sources):
                moves = self.moves[:, leaving, state].T.take(separators, axis=1)
                reached[state] += (before[leaving] + moves).max(axis=0)
            scores.append(reached)
        return scores

    def _backward(
        self, lines: Sequences, words_by_place: list[Integers], scores: list[Floats], states: Integers
    ) -> Floats:
        """Fill in `states` from each line's end, and return the chances of the paths."""
        following = np.zeros(len(words_by_place[0]), np.intp)
        separators = np.zeros_like(following)
        chances = np.empty(len(following), np.float32)
        longer_lines = 0
        for words, reached in zip(words_by_place[::-1], scores[::-1], strict=True):
            here = slice(len(words))
            ways = reached.T + self.moves[separators[here], :, following[here]]
            chances[longer_lines : len(words)] = ways[longer_lines:].max(axis=1)
            states[words] = following[here] = ways.argmax(axis=1)
            separators[here] = lines.after_comma[words]
            longer_lines = len(words)
        return chances


@cache
def trained_tagger(name: str, symbols: tuple[str, ...]) -> Tagger:
    return Tagger.of(_trained_counts()[name], symbols)


@cache
def _trained_counts() -> dict[str, Counts]:
    counts: dict[str, Counts] = json.loads(MODELS_FILE.read_bytes())
    return counts
