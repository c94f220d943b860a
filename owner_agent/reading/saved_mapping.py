"""The column mapping of the last submission, kept so that an owner need not give it again."""

from pathlib import Path

from pprl.core.files import write_file
from pprl.records.mapping.config import ColumnMapping
from pprl.records.table import Table

_FILE_NAME = "mapping.toml"
_NO_COLUMN = "-"


def save_mapping(folder: Path, mapping: ColumnMapping) -> None:
    """Save the mapping for later submissions.

    The sheet, the encoding, the layout and the payload's headers are left out, since they belong to one file.
    """
    lasting = mapping.model_copy(update={"sheet": None, "encoding": None, "layout": {}, "payload": {}})
    write_file(folder / _FILE_NAME, lasting.to_toml())


def saved_mapping_for(table: Table, folder: Path | None) -> ColumnMapping:
    """The mapping saved in a project's folder, without the headers that this table lacks."""
    saved = ColumnMapping()
    if folder and (folder / _FILE_NAME).exists():
        saved = ColumnMapping.load_toml(folder / _FILE_NAME)
    columns = {field: source for field, source in saved.columns.items() if _applies_to(table, source)}
    further = {
        field: sources
        for field, sources in saved.further_columns.items()
        if all(_applies_to(table, source) for source in sources)
    }
    id_column = table.find(saved.id_column or "")
    return saved.model_copy(update={"columns": columns, "further_columns": further, "id_column": id_column})


def _applies_to(table: Table, source: str) -> bool:
    """Whether the table has the columns of a field's source.

    A field's source is a header, several headers joined by `+`, or the sign that there is no column.
    """
    if source == _NO_COLUMN or table.find(source):
        return True
    return all(table.find(header) for header in source.split("+"))
