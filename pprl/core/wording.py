"""Messages that a command words with its flags, and a page with its controls.

A `Message` is the command's wording, so it serves wherever a string does. `+` and `joined` keep the page's wording and
what it asks for. An f-string and `str.join` lose both.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Self


class Control(StrEnum):
    """What a message can ask the user to set or do. On a page, the input for it has this name."""

    SHEET = auto()
    ENCODING = auto()
    LAYOUT = auto()
    ID_COLUMN = auto()
    COLUMN = auto()
    DATE_ORDER = auto()
    NAME_ORDER = auto()
    SEX_CODES = auto()
    REPEATED_IDS = auto()
    ROLES = auto()
    SCHEMA = auto()
    PROFILE = auto()
    ACCEPT_WHOLE_FILTERS = auto()
    OPT_OUT = auto()
    CONFIRM_OPT_OUT = auto()
    DESPITE_CHECK = auto()
    PAD_TO = auto()
    CONFIRM_REMOVALS = auto()
    PAYLOAD_COLUMN = auto()
    OVERRIDE = auto()
    REASON = auto()
    SEALED = auto()
    RERUN = auto()
    FULL_RERUN = auto()
    ACCEPT_LOSS = auto()


@dataclass(frozen=True)
class Need:
    control: Control
    about: str = ""
    """What the control is about, where a page has several: the field of a column, or the finding of an override."""
    choices: tuple[str, ...] = ()
    """The values that would do, if they are known."""


class Message(str):
    on_page: str
    needs: tuple[Need, ...]

    def __new__(cls, in_terminal: str, on_page: str = "", *needs: Need | Control) -> Self:
        message = super().__new__(cls, in_terminal)
        message.on_page = on_page
        message.needs = tuple(need if isinstance(need, Need) else Need(need) for need in needs)
        return message

    def __str__(self) -> str:
        """The message itself, so that `str(error)` keeps both wordings."""
        return self

    def __add__(self, other: str) -> str:
        return joined("", [self, other])

    def __radd__(self, other: str) -> str:
        return joined("", [other, self])


def joined(separator: str, parts: Iterable[str]) -> str:
    """Join the parts as `separator.join(parts)` does, in both wordings."""
    parts = list(parts)
    in_terminal = separator.join(parts)
    if not any(isinstance(part, Message) for part in parts):
        return in_terminal
    needs = [need for part in parts for need in needs_of(part)]
    return Message(in_terminal, separator.join(map(on_page, parts)), *needs)


def on_page(text: str) -> str:
    return text.on_page if isinstance(text, Message) else text


def needs_of(text: str) -> tuple[Need, ...]:
    return text.needs if isinstance(text, Message) else ()


_kept_counts: list[dict[str, Any]] = []
"""The dictionaries that collect counts. This is no context variable, since files are read on several threads."""


def counted(count: int, *names: str) -> str:
    """A count as a message gives it. Under `--json` it is also a number in `counts`, nested under these names."""
    for counts in _kept_counts:
        place = counts
        for name in names[:-1]:
            place = place.setdefault(name, {})
        place[names[-1]] = int(count)
    return f"{count:,}"


@contextmanager
def keeping_counts(counts: dict[str, Any]) -> Iterator[None]:
    _kept_counts.append(counts)
    try:
        yield
    finally:
        _kept_counts.pop()
