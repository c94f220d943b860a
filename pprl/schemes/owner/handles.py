"""Handles: what the unit calls an owner's records."""

import polars as pl

from pprl.core.handles import HANDLE, Handles
from pprl.schemes.owner.block_cipher import digest_texts
from pprl.schemes.owner.keys import Keys

_NOT_AN_ID = "\0"
"""The start of the text that a dummy record's handle is derived from, which keeps it apart from the local IDs."""


def derive_handles(owner_keys: Keys, ids: pl.Series) -> Handles:
    """The start of each local ID's HMAC, under a key that only this owner has."""
    return Handles(digest_texts(ids.str.strip_chars(), owner_keys.derive("handles")).view(HANDLE).ravel())


def dummy_handles(owner_keys: Keys, numbers: pl.Series) -> Handles:
    return derive_handles(owner_keys, _NOT_AN_ID + numbers.cast(pl.String))
