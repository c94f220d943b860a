"""A file whose columns are being mapped on a page. Its bytes stay in memory, so that it can be read another way."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pprl.core.errors import InputError
from pprl.core.wording import Control, needs_of
from pprl.records.io.reading import read_source
from pprl.records.io.source import Source, load_source
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table
from pprl.web.shown import new_stamp


@dataclass(frozen=True, repr=False)
class MappedFile:
    source: Source
    mapping: ColumnMapping
    table: Table | None = None
    unreadable: str | None = None
    """Why there is no table."""
    sheets: tuple[str, ...] = ()
    """The names of the sheets, if the file is a workbook that has several."""
    stamp: str = field(default_factory=new_stamp)
    """A value that changes with the file and with its mapping."""

    @classmethod
    def open(cls, path: Path) -> "MappedFile":
        """Read an upload. It is refused, unless it reads or a sheet, an encoding or a layout could make it read."""
        file = cls(replace(load_source(path), name=path.name), ColumnMapping())._read()
        if file.unreadable and not needs_of(file.unreadable):
            raise InputError(file.unreadable)
        return file

    @property
    def name(self) -> str:
        return self.source.name

    def remapped(self, mapping: ColumnMapping) -> "MappedFile":
        """The file under another mapping, read again if that says another way to read it."""
        file = replace(self, mapping=mapping, stamp=new_stamp())
        return file if _way_to_read(mapping) == _way_to_read(self.mapping) else file._read()

    def _read(self) -> "MappedFile":
        try:
            table = read_source(self.source, self.mapping)
        except InputError as error:
            return replace(self, table=None, unreadable=str(error), sheets=self._sheets_named_in(str(error)))
        return replace(self, table=table, unreadable=None, sheets=self._sheets_named_in(*table.notes))

    def _sheets_named_in(self, *messages: str) -> tuple[str, ...]:
        needs = (need for message in messages for need in needs_of(message))
        return next((need.choices for need in needs if need.control is Control.SHEET), self.sheets)


def _way_to_read(mapping: ColumnMapping) -> tuple[object, ...]:
    return mapping.sheet, mapping.encoding, mapping.layout
