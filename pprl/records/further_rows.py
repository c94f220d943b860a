"""A further value of a field becomes a further row of its person, which repeats the row's other fields."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Flags, Integers
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.field_cells import FieldCells
from pprl.records.placeholders import Record
from pprl.schema.schema import NAMES, Kind


@dataclass(frozen=True)
class _Variant:
    cells: Record
    """The fields that it replaces, for every row of the table."""
    applies: Flags
    """The rows in which it says something new."""

    def replaces(self, kinds: Sequence[Kind]) -> bool:
        return any(entry.kind in kinds for entry in self.cells)


def with_further_rows(record: Record, further: list[Record]) -> tuple[Record, Integers]:
    """The fields with the further rows at their end, and for each of those the row that it was made from.

    A new name often comes with a new home, so each further name is also tried with the first further address.
    """
    variants = [_variant(record, value) for value in further]
    names = [variant for variant in variants if variant.replaces(NAMES)]
    addresses = [variant for variant in variants if variant.replaces(ADDRESS)]
    for address in addresses[:1]:
        variants += [_Variant(name.cells | address.cells, name.applies & address.applies) for name in names]

    sources = [np.flatnonzero(variant.applies) for variant in variants]
    stacked = {}
    for entry, cells in record.items():
        parts = [variant.cells.get(entry, cells).in_rows(rows) for variant, rows in zip(variants, sources, strict=True)]
        stacked[entry] = FieldCells.stacked(cells, parts)
    return stacked, np.concatenate(sources)


def _variant(record: Record, further: Record) -> _Variant:
    """What a further value changes in each row.

    An address moves as a whole, so that a part which it lacks is missing. A name keeps the parts that it lacks.
    """
    differs = [
        (cells.column.expanded().ne_missing(record[entry].column.expanded()).to_numpy()) & _is_filled(cells)
        for entry, cells in further.items()
    ]
    applies = np.any(differs, axis=0)
    if any(entry.kind in ADDRESS for entry in further):
        no_address = {entry: FieldCells.missing(len(applies)) for entry in record if entry.kind in ADDRESS}
        return _Variant(no_address | further, applies)
    return _Variant({entry: _filled_from(cells, record[entry]) for entry, cells in further.items()}, applies)


def _is_filled(cells: FieldCells) -> Flags:
    return cells.rows_with(cells.column.values.is_not_null())


def _filled_from(cells: FieldCells, fallback: FieldCells) -> FieldCells:
    """Each row's value in `cells`, or where it has none there its value in `fallback`."""
    count = len(cells.column.codes)
    both = FieldCells.stacked(fallback, [cells])
    return both.in_rows(np.arange(count) + np.where(_is_filled(cells), count, 0))
