"""What the generators of written names and addresses share: a line under way, and ways to draw its words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from random import Random
from string import ascii_lowercase
from typing import TypeVar

_Option = TypeVar("_Option")

_RANK_OFFSET = 8
"""The k-th word of a list is drawn in proportion to 1 / (k + offset), which is Zipf and Mandelbrot's law."""


@dataclass
class Writer:
    """Writes one line, and notes the state of each word. A state begins with its field, or with `other`."""

    rng: Random
    words: list[str] = field(default_factory=list)
    states: list[str] = field(default_factory=list)

    def add(self, state: str, text: str) -> None:
        for word in text.split():
            self.words.append(word)
            self.states.append(state)

    def comma(self, rate: float = 1) -> None:
        if self.words and not self.words[-1].endswith(",") and self.chance(rate):
            self.words[-1] += ","

    def chance(self, rate: float) -> bool:
        return self.rng.random() < rate

    def choose(self, weights: Mapping[_Option, float]) -> _Option:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def pick(self, words: str) -> str:
        """One of the words, the earlier ones more often. In it, `?` becomes any letter and `9` any digit."""
        listed, weights = _ranked(words)
        return "".join(map(self._filled_in, self.rng.choices(listed, cum_weights=weights)[0]))

    def draw(self, lists: Mapping[str, float]) -> str:
        """A word from one of the lists, which have these weights."""
        return self.pick(self.choose(lists))

    def _filled_in(self, character: str) -> str:
        if character == "?":
            return self.rng.choices(ascii_lowercase)[0]
        return self.rng.choices("0123456789")[0] if character == "9" else character


@cache
def _ranked(words: str) -> tuple[list[str], list[float]]:
    listed = words.split()
    return listed, list(accumulate(1 / (rank + _RANK_OFFSET) for rank in range(len(listed))))
