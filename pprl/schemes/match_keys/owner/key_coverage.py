"""Under match-keys, a record can be linked only through a match-key that is whole and unique in its file."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.core.wording import counted
from pprl.records.extract import Extract
from pprl.schemes.interface import Fitness
from pprl.schemes.match_keys.layout import BlindLayout
from pprl.schemes.match_keys.owner.file_rows import FileRows
from pprl.schemes.match_keys.owner.key_groups import seed_holders
from pprl.schemes.match_keys.owner.persons import examine_file
from pprl.schemes.owner.keys import Keys

WHAT_A_KEY_IS = (
    "A match-key is a few fields taken together, such as surname and birth date. The unit can compare two records only "
    "if they share one that nobody else in either file has."
)
_MAX_KEYLESS_SHARE = 0.05  # a choice, not a measurement: about this share of the matches is then out of reach


@dataclass(frozen=True)
class KeyCoverage:
    records: int
    """The number of local IDs."""
    keyless: int
    """The number of records of which no row has a real match-key."""

    @classmethod
    def of(cls, real: Flags, persons: Integers, holders: Integers) -> "KeyCoverage":
        """Count the records without a real match-key.

        `real` has a flag for each match-key and row, `persons` each row's person, and `holders` each person's handle.
        """
        is_keyed = np.zeros(len(holders), np.bool_)
        is_keyed[holders[persons[real.any(axis=0)]]] = True
        return cls(records=len(holders), keyless=int(np.count_nonzero(~is_keyed[holders])))

    @property
    def keyless_share(self) -> float:
        return self.keyless / self.records

    @property
    def is_poor(self) -> bool:
        return self.keyless_share > _MAX_KEYLESS_SHARE

    def describe(self) -> str:
        keyless = counted(self.keyless, "without_match_key")
        text = f"Records with no real match-key, which no other file can link to: {keyless}"
        text += f" ({self.keyless_share:.1%})."
        if self.is_poor:
            text += (
                " Warning: that is many. They lack too many fields, or share their values with other records. "
                "Check for empty columns, placeholder values and people who are in the file twice."
            )
        return text

    def fitness(self) -> Fitness:
        shares = {"With no real match-key": self.keyless_share}
        if self.is_poor:
            return Fitness(shares, [WHAT_A_KEY_IS], warnings=[self.describe()])
        return Fitness(shares, [self.describe(), WHAT_A_KEY_IS])


def measure_key_coverage(extract: Extract, sent: BlindLayout, *, duplicates_declared: bool) -> KeyCoverage:
    """Count the records that no match-key could link. `sent` has the match-keys that the scheme sends."""
    file = FileRows.of(extract.fields, extract.persons(), BlindLayout.of(extract.schema), Keys.throwaway(0))
    leaders = examine_file(file.rows, file.persons, duplicates=duplicates_declared)[0].leaders
    holders = leaders if duplicates_declared else np.arange(len(leaders))
    return KeyCoverage.of(seed_holders(file.rows.under(sent), leaders[file.persons]), file.persons, holders)
