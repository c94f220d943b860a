"""The dictionary attack of an adversary who has the owners' secret: work out each person's tags, and look them up."""

import numpy as np

from pprl.core.arrays import spans
from pprl.schemes.blind.owner.entries import EntryEncoder
from pprl.schemes.match_keys.audit.scenario import OwnFile, random_keys
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.block_cipher import BLOCK_BYTES
from pprl.schemes.owner.keys import Keys

_EPOCH = 0
_ROWS_PER_BATCH = 8192
"""Bounds the memory of entries, of which only the tags are kept."""


def share_named_with_secret(own: OwnFile, shared: Keys, rng: np.random.Generator) -> float:
    """The share of persons who sent a tag that the adversary can work out. It cannot make the owner's fillers."""
    fields = own.fields
    rows = ClearRows.of(fields, BlindLayout.of(own.schema), shared)
    real = seed_holders(rows, own.persons)
    numbers = np.arange(len(rows))
    owner = EntryEncoder.of(fields, rows, shared, random_keys(rng), _EPOCH)
    adversary = EntryEncoder.of(fields, rows, shared, random_keys(rng), _EPOCH)
    handles = rng.integers(256, size=(own.person_count, BLOCK_BYTES), dtype=np.uint8)[own.persons]

    is_named = np.zeros(own.person_count, np.bool_)
    for batch in spans(len(rows), _ROWS_PER_BATCH):
        sent = owner.entries(numbers[batch], real[:, batch], handles[batch], serials=numbers[batch]).tags
        worked_out = adversary.real_tags(numbers[batch], real[:, batch])
        is_found = np.isin(sent, worked_out).any(axis=1)
        is_named[own.persons[batch][is_found]] = True
    return float(is_named.mean())
