"""The three ways in which records are numbered, as types, so that mypy refuses one in place of another."""

from dataclasses import dataclass
from typing import Generic

import numpy as np
from typing_extensions import TypeVar

from pprl.core.arrays import Flags, Integers

ABSENT = -1
"""The new number of a record that has none."""


class InSources:
    """Numbers that run through the sources as given, each in the order of its rows. Callers of the matcher use them."""


class InPool:
    """Numbers in the order of a `RecordIndex`. Every stage of the matcher uses them."""


class InBlocks:
    """Numbers that run from zero through the left file of one source pair and then the right. Blockers use them."""


Numbering = TypeVar("Numbering", default=InPool)
NewNumbering = TypeVar("NewNumbering", default=InPool)


@dataclass(frozen=True)
class Renumbering(Generic[Numbering, NewNumbering]):
    numbers: Integers
    """For each old number, the new one or `ABSENT`."""

    @property
    def kept(self) -> Flags:
        """Whether each old record has a new number."""
        return np.asarray(self.numbers != ABSENT)

    def present(self, records: Integers) -> Integers:
        """The new numbers of those of these records that have one."""
        numbers = self.numbers[records]
        return np.asarray(numbers[numbers != ABSENT])

    def inverse(self) -> "Renumbering[NewNumbering, Numbering]":
        """The renumbering that undoes this one, which must keep every record."""
        numbers = np.empty(len(self.numbers), np.int32)
        numbers[self.numbers] = np.arange(len(self.numbers), dtype=np.int32)
        return Renumbering(numbers)
