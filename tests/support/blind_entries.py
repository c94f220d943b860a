"""Real entries of the blind profile, made beneath the owner's agent."""

from dataclasses import dataclass

import numpy as np

from pprl.core.options import Profile
from pprl.records.extract import Extract
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.blind.owner.entries import Entries, EntryEncoder
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.rows import ClearRows
from pprl.schemes.owner.keys import Keys
from tests.support.parties import SCHEMA

BLIND_SCHEMA = SCHEMA.under(Profile.BLIND)
LAYOUT = BlindLayout.of(BLIND_SCHEMA)
_SHARED = Keys(bytes(32), b"test")


@dataclass
class EncodedFile:
    """It serves as the join's `StoredRows`."""

    clear: ClearRows
    persons: np.ndarray
    handles: np.ndarray
    """Of each row. They ascend."""
    entries: Entries

    @property
    def person_count(self):
        return int(self.persons[-1]) + 1

    def heads(self, rows):
        return self.entries.tags[rows]

    def bodies(self, rows):
        return self.entries.bodies[rows].reshape(len(rows), -1)


def encode_file(path, rows_per_person=1, epoch=0):
    fields = Extract.of(read_table(path), BLIND_SCHEMA, ColumnMapping()).fields
    clear = ClearRows.of(fields, LAYOUT, _SHARED)
    rows = np.arange(len(clear))
    persons = (rows // rows_per_person).astype(np.int32)
    handles = np.array([f"{path.stem}{person:015}" for person in persons], "S16")
    encoder = EntryEncoder.of(fields, clear, _SHARED, Keys(path.stem.encode() * 32, b"test"), epoch)
    return EncodedFile(clear, persons, handles, encoder.entries(rows, seed_holders(clear, persons), handles, rows))
