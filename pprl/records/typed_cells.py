"""Each field's cells, read from its columns and made ready for cleaning. None of this is frozen with the encoding."""

from dataclasses import replace

import numpy as np
import polars as pl

from pprl.core.arrays import in_parallel
from pprl.core.columns import DictionaryColumn
from pprl.core.options import NameOrder
from pprl.core.wording import Control, Message
from pprl.records.cleaning.calendars import in_common_era
from pprl.records.cleaning.shape import SEVERAL_FIELDS
from pprl.records.mapping.origins import Origin
from pprl.records.splitting.fields import split_cells
from pprl.records.splitting.names import NameStyle
from pprl.records.table import Table
from pprl.schema.schema import Field, Kind, Lookups

_MIDDLE_INITIALS = r"(\pL{2})(?: +\pL\.?)+\s*$"
_LEAST_SHARE_WITH_INITIALS = 0.02
"""The share of given names that must end in a lone letter. Where fewer do, a space has slipped into those names."""


def typed_cells(
    table: Table, origins: dict[Field, Origin], lookups: Lookups | None, name_order: NameOrder | None
) -> tuple[dict[Field, DictionaryColumn], list[str]]:
    """Each field's distinct cells, or its part of a full name or address; and notes on what was assumed."""
    notes: dict[Origin, str] = {}

    def read(origin: Origin) -> dict[Field, DictionaryColumn]:
        entries = [entry for entry in origins if origins[entry] == origin]
        if origin.shape not in SEVERAL_FIELDS:
            cells = DictionaryColumn.of(origin.read(table))
            return {entry: prepared(cells, entry.kind, origin) for entry in entries}
        parts, style = split_cells(origin.read(table), origin.shape, lookups, name_order)
        if style not in (None, NameStyle.USUAL) and not name_order:
            remedy = Message("--name-order sets another order.", "You can choose another.", Control.NAME_ORDER)
            notes[origin] = f"{table.name}: column '{origin}' was read as having {style}. " + remedy
        return {entry: DictionaryColumn.by_hash(parts[entry.kind]) for entry in entries}

    def prepared(cells: DictionaryColumn, kind: Kind, origin: Origin) -> DictionaryColumn:
        if kind is Kind.GIVEN_NAME:
            return _without_middle_initials(cells)
        if kind is not Kind.DATE_OF_BIRTH:
            return cells
        dates = in_common_era(cells.values)
        if dates is not cells.values:
            notes[origin] = f"{table.name}: column '{origin}' has years of the Buddhist era, which were converted."
        return replace(cells, values=dates)

    distinct_origins = list(dict.fromkeys(origins.values()))
    columns = {entry: cells for found in in_parallel(read, distinct_origins) for entry, cells in found.items()}
    in_order = [notes[origin] for origin in distinct_origins if origin in notes]
    return {entry: columns[entry] for entry in origins}, in_order


def _without_middle_initials(given_names: DictionaryColumn) -> DictionaryColumn:
    """`Keith J` becomes `Keith`, as it does in a full name."""
    rows = pl.Series(np.bincount(given_names.codes, minlength=len(given_names.values)))
    with_initials = rows.filter(given_names.values.str.contains(_MIDDLE_INITIALS)).sum()
    if with_initials < _LEAST_SHARE_WITH_INITIALS * len(given_names.codes):
        return given_names
    return replace(given_names, values=given_names.values.str.replace(_MIDDLE_INITIALS, "$1"))
