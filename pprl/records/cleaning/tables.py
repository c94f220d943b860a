"""Every word list that the cleaning rules consult, as one value, so that no rule is tied to one version's lists."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class CleaningTables:
    """An encoding version's built-in tables, with a schema's additions. Words are ASCII in lower case."""

    missing: tuple[str, ...]
    """Spellings of "no value", without spaces or punctuation."""
    also_names: tuple[str, ...]
    """The spellings in `missing` that are also people's names."""
    sexes: Mapping[str, str]
    titles: tuple[str, ...]
    suffixes: tuple[str, ...]
    particles: tuple[str, ...]
    """Words such as `van` that belong to the surname after them."""
    given_names: tuple[str, ...]
    nicknames: Mapping[str, str]
    """The name that each short form stands for."""
    street_words: Mapping[str, str]
    """The short form of each word of an address."""
    street_types: tuple[str, ...]
    """The short forms that end a street's name."""
    unit_words: tuple[str, ...]
    version: int = 1
    """The encoding version, which also chooses the rules."""
