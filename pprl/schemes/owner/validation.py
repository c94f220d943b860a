"""The tags of a validation identifier, under every scheme. They travel beside the rows, and no matcher gets them."""

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import Handles, handle_words
from pprl.linkage.judging.validation import NO_TAG
from pprl.schemes.owner.block_cipher import BlockCipher, digest_texts
from pprl.schemes.owner.keys import Keys

_MOST_DUPLICATES = 10
"""A value on more records than this is taken for a placeholder, even where an owner has duplicates."""
_SHARE_STEPS = 20
"""The share of dummies with a tag moves in so many steps, so that they do not stand out by changing in most updates."""


def validation_tags(
    identifiers: DictionaryColumn, holders: Integers, records: int, shared_keys: Keys, epoch: int, *, duplicates: bool
) -> Integers:
    """A keyed tag for each record, or `NO_TAG`. `holders` has the record of each row.

    A record gets none if its rows hold two values, or if its value is also on another record of a file without
    `duplicates`. Such a value proves nothing, and its tag would show how often it occurs.
    """
    held = pl.DataFrame({"record": holders, "value": identifiers.expanded()}).drop_nulls().unique()
    usable = held.filter(
        pl.len().over("record") == 1, pl.len().over("value") <= (_MOST_DUPLICATES if duplicates else 1)
    )
    tags = np.full(records, NO_TAG, np.uint64)
    key = shared_keys.derive(f"validation tags of epoch {epoch}")
    tags[usable["record"].to_numpy()] = digest_texts(usable["value"], key)[:, 0]
    return tags


def dummy_tags(handles: Handles, tagged_share: float, owner_keys: Keys, epoch: int) -> Integers:
    """Validation tags for dummy records, which have one about as often as real records do. They equal no other tag."""
    cipher = BlockCipher(owner_keys.derive(f"validation tags of dummies of epoch {epoch}"))
    tags, draws = cipher.chain("dummy", [handle_words(handles)]).T
    has_tag = draws % np.uint64(_SHARE_STEPS) < round(tagged_share * _SHARE_STEPS)
    return np.where(has_tag, tags, np.uint64(NO_TAG))
