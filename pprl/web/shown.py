"""Tie a form to the state that its page showed, so that a second tab or the Back button cannot change what it does."""

import hashlib
import secrets
from typing import Generic, TypeVar

import pydantic_core

from pprl.core.errors import PprlError

_MOST_DRAFTS = 8  # more than anyone has tabs open on one form, and a draft may hold whole tables
_STAMP_BYTES = 16

_Draft = TypeVar("_Draft")


class StaleError(PprlError):
    """The form was made from a state that has since changed or gone."""


def stamp_of(state: object) -> str:
    """A digest of plain values, documents and collections of them. It is the same for an equal state."""
    return hashlib.sha256(pydantic_core.to_json(state, bytes_mode="hex")).hexdigest()


def new_stamp() -> str:
    """A random stamp for a large object that is replaced and never changed, to stand for it in a form."""
    return secrets.token_hex(_STAMP_BYTES)


class Drafts(Generic[_Draft]):
    """Work between the steps of a form. Its key travels in the address or the form, so each tab has its own."""

    def __init__(self) -> None:
        self._by_key: dict[str, _Draft] = {}

    def add(self, draft: _Draft) -> str:
        """Keep a draft, and return the `key` under which it is found.

        The oldest draft is forgotten if there are too many.
        """
        key = new_stamp()
        self._by_key[key] = draft
        if len(self._by_key) > _MOST_DRAFTS:
            self.discard(next(iter(self._by_key)))
        return key

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def __getitem__(self, key: str) -> _Draft:
        if key not in self._by_key:
            raise StaleError("Nothing was done, because that step was already finished or has lapsed. Start it again.")
        return self._by_key[key]

    def discard(self, key: str) -> None:
        self._by_key.pop(key, None)
