"""The Polars and pandas frames that a Python program gives in place of files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from pprl.core.errors import InputError
from pprl.core.text import codec_name
from pprl.records.io.formats import from_frame, from_pandas
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table


def _checked_mapping(settings: Mapping[str, Any] | None) -> ColumnMapping:
    return ColumnMapping.checked(dict(settings or {}), "The mapping is not valid")


def read_records(
    records: Any, settings: Mapping[str, Any] | None, report: Callable[[str], None]
) -> tuple[Table, ColumnMapping]:
    """Read `records`, which is a frame or the path of a file, as a table with its column mapping."""
    if not isinstance(records, str | Path):
        return read_frame("the frame", records, settings, report)
    mapping = _checked_mapping(settings)
    table = read_table(Path(records), mapping)
    for note in table.notes:
        report(note)
    return table, mapping


def read_frame(
    name: str, frame: Any, settings: Mapping[str, Any] | None, report: Callable[[str], None]
) -> tuple[Table, ColumnMapping]:
    """The frame as a table, and the column mapping that `settings` give."""
    mapping = _checked_mapping(settings)
    if mapping.sheet or mapping.layout:
        report(f"{name}: a frame has its columns already, so the mapping's sheet and layout are not used.")
    table = as_table(name, frame, codec_name(mapping.encoding) if mapping.encoding else None)
    for note in table.notes:
        report(note)
    return table, mapping


def as_table(name: str, frame: Any, encoding: str | None = None) -> Table:
    """A frame as a table of text. `encoding` is that of any column of bytes."""
    if isinstance(frame, pl.DataFrame):
        return from_frame(name, frame, encoding)
    if hasattr(frame, "notna"):  # pandas is no dependency, so its class cannot be asked for
        return from_pandas(name, frame, encoding)
    raise InputError(f"{name} is neither a Polars nor a pandas DataFrame.")
