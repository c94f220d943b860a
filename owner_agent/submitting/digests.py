"""Digests of an owner's clean values, under a key that only this owner has and that no epoch or amendment changes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.core.columns import DictionaryColumn
from pprl.core.handles import Handles, handle_words
from pprl.schemes.owner.block_cipher import BlockCipher, Blocks, digest_texts
from pprl.schemes.owner.keys import Keys


@dataclass(frozen=True, repr=False)
class ValueDigests:
    fields: Mapping[str, DictionaryColumn]
    of_values: Mapping[str, Blocks]
    """A digest of each distinct value, by field."""
    own_handles: Handles
    """The handle of each row's local ID, even if the row is sent under that of a duplicate."""
    owner_keys: Keys

    @classmethod
    def of(cls, fields: Mapping[str, DictionaryColumn], own_handles: Handles, owner_keys: Keys) -> "ValueDigests":
        key = owner_keys.derive("digests of values")
        of_values = {name: digest_texts(column.values, key) for name, column in fields.items()}
        return cls(fields, of_values, own_handles, owner_keys)

    def of_field(self, name: str, rows: Integers) -> Blocks:
        return self.of_values[name].take(self.fields[name].codes[rows], axis=0)

    def has_field(self, name: str, rows: Integers) -> Flags:
        column = self.fields[name]
        return np.asarray(column.values.is_not_null().to_numpy()[column.codes[rows]])

    def of_rows(self) -> Integers:
        """A digest of each row: 64 bits that follow from its local ID and all its values."""
        rows = np.arange(len(self.own_handles))
        cipher = BlockCipher(self.owner_keys.derive("digests of rows"))
        digests = cipher.chain(f"{len(self.fields)} fields", [handle_words(self.own_handles)])
        for name in self.fields:
            digests = cipher.encrypt(digests ^ self.of_field(name, rows))
        return np.ascontiguousarray(digests[:, 0])
