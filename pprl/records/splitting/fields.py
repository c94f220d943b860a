"""Split the cells that hold several fields."""

from typing import NamedTuple

import polars as pl

from pprl.core.options import NameOrder
from pprl.records.cleaning.lookups import MISSING
from pprl.records.cleaning.names import any_of
from pprl.records.cleaning.shape import Shape
from pprl.records.cleaning.version_2 import PLACEHOLDERS, without_html
from pprl.records.splitting.addresses import split_addresses
from pprl.records.splitting.names import NameStyle, name_style, split_names
from pprl.schema.schema import Kind, Lookups


class Split(NamedTuple):
    parts: pl.DataFrame
    """A row for each cell, and a column for each kind of field that such a cell can hold."""
    name_style: NameStyle | None


def split_cells(
    cells: pl.Series, shape: Shape, lookups: Lookups | None = None, name_order: NameOrder | None = None
) -> Split:
    """Split full names or full addresses. A cell such as `not known` stays whole, for cleaning to recognise."""
    cells = without_html(cells)
    markers = [*filter(None, MISSING), *PLACEHOLDERS[Kind.STREET].split(), *(lookups.missing if lookups else ())]
    any_marker = any_of("[ ./_-]*".join(marker) for marker in markers)
    marked = cells.str.contains(rf"(?i-u)^[ (]*{any_marker}[ .)]*$").arg_true()
    lines = cells.clone().scatter(marked, None)
    if shape is Shape.FULL_NAME:
        style = name_style(lines, name_order)
        parts, whole = split_names(lines, style, lookups), Kind.SURNAME
    else:
        style = None
        parts, whole = split_addresses(lines, lookups), Kind.STREET
    return Split(parts.with_columns(parts[whole].scatter(marked, cells.gather(marked))), style)
