"""How commands read and write tables of people, and the options that govern it."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pprl.commands.console import warn
from pprl.core.errors import InputError, LimitError
from pprl.core.machine.memory import GIB, usable_bytes
from pprl.core.options import DateOrder, NameOrder, Profile, check_owner_count
from pprl.core.progress import Progress
from pprl.core.wording import counted

if TYPE_CHECKING:
    import polars as pl

    from pprl.records.extract import Extract
    from pprl.records.mapping.config import ColumnMapping
    from pprl.records.table import Table

Verbatim = Annotated[bool, typer.Option("--verbatim", help="Put no apostrophe before text that looks like a formula.")]

_IdColumn = Annotated[
    str | None, typer.Option(metavar="HEADER", help="The column of local IDs. A trial also takes row-number.")
]
_Columns = Annotated[
    list[str] | None, typer.Option(metavar="FIELD=HEADER", help="The column that holds a field. Join several with +.")
]
_DateOrder = Annotated[
    DateOrder | None,
    typer.Option(case_sensitive=False, help="The order of day, month and year, if the dates do not show it."),
]
_NameOrder = Annotated[
    NameOrder | None, typer.Option(case_sensitive=False, help="The order of the parts of a full name in one column.")
]
_SexCodes = Annotated[str | None, typer.Option(metavar="1=m,2=f", help="What numbers in the sex column mean.")]
_Sheet = Annotated[str | None, typer.Option(help="The sheet to read, if the file is a workbook.")]
_RepeatedIds = Annotated[bool, typer.Option("--repeated-ids", help="Rows with one ID are one person.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The encoding of a text file, such as cp1250.")]
Layout = Annotated[
    str | None, typer.Option(metavar="id=1-8,surname=9-28", help="The columns of fixed-width text, by character.")
]
_Roles = Annotated[
    list[str] | None,
    typer.Option(metavar="WORD", help="Whose columns to read, such as mother, if a row holds several people."),
]
_MappingFiles = Annotated[
    list[Path] | None,
    typer.Option(help="A TOML file of the options for reading. Give one for all files, or one for each."),
]
_Database = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="PPRL_DATABASE", help="The database in which the query of a FILE.sql is run."),
]


@dataclass(frozen=True)
class Reading:
    """The options that say how to read a table. Each field's name is that of its flag."""

    id_column: _IdColumn = None
    column: _Columns = None
    date_order: _DateOrder = None
    name_order: _NameOrder = None
    sex_codes: _SexCodes = None
    sheet: _Sheet = None
    repeated_ids: _RepeatedIds = False
    encoding: Encoding = None
    layout: Layout = None
    role: _Roles = None
    mapping: _MappingFiles = None
    database: _Database = None

    def mappings(self, files: int = 1) -> list["ColumnMapping"]:
        """A column mapping for each of so many files. The other options take precedence over --mapping."""
        from pprl.records.mapping.config import ColumnMapping
        from pprl.records.mapping.typed import typed_mapping

        typed = typed_mapping(
            id_column=self.id_column,
            date_order=self.date_order,
            name_order=self.name_order,
            sheet=self.sheet,
            columns=self.column or [],
            sex_codes=self.sex_codes,
            repeated_ids=self.repeated_ids,
            encoding=self.encoding,
            layout=self.layout,
            roles=self.role or [],
        )
        saved = [ColumnMapping.load_toml(path) for path in self.mapping or []] or [ColumnMapping()]
        if len(saved) == 1:
            saved *= files
        elif len(saved) != files:
            raise InputError("Give one --mapping for all files, or one for each.")
        return [typed.over(mapping) for mapping in saved]

    def tables(self, files: list[Path]) -> list[tuple["Table", "ColumnMapping"]]:
        """Read the files in parallel, say what was left out, and return each table with its column mapping."""
        from pprl.core.arrays import in_parallel
        from pprl.records.io.reading import read_table

        def read(path_and_mapping: tuple[Path, "ColumnMapping"]) -> tuple["Table", "ColumnMapping"]:
            path, mapping = path_and_mapping
            return read_table(path, mapping, self.database), mapping

        _check_files_fit(files)
        tables = in_parallel(read, zip(files, self.mappings(len(files)), strict=True))
        for table, _ in tables:
            for note in table.notes:
                warn(note)
        return tables

    def other_table(self, path: Path) -> "Table":
        """A table beside the records, such as labels or the truth. It shares only their encoding and layout."""
        ((table, _),) = Reading(encoding=self.encoding, layout=self.layout).tables([path])
        return table

    def extracts(
        self,
        files: list[Path],
        schema_file: Path | None,
        profile: Profile | None,
        progress: Progress | None = None,
        *,
        needing_filters: Sequence[str] = (),
    ) -> dict[str, "Extract"]:
        """Each file's extract by source name, with unusable cells reported. The tables are freed on return."""
        from pprl.records.io.reading import source_names
        from pprl.schema.schema import Schema
        from pprl.schemes.owner.load import load_extracts

        names = source_names(files)
        progress = progress or Progress()
        with progress.stage("read"):
            tables = self.tables(files)
        schema = Schema.load_toml(schema_file) if schema_file else None
        extracts = load_extracts(tables, schema, profile, warn, progress, needing_filters=needing_filters)
        return dict(zip(names, extracts, strict=True))


def _check_files_fit(files: list[Path]) -> None:
    """Refuse files that cannot fit in memory, where each is held whole beside the table that is made of it."""
    check_owner_count(len(files))
    needed = 2 * sum(path.stat().st_size for path in files if path.is_file())
    usable = usable_bytes()
    if usable is not None and needed > usable:
        raise LimitError(
            f"Reading this needs at least {needed / GIB:.1f} GiB of memory, but may use {usable / GIB:.1f}. "
            "Export fewer columns, or use a machine with more memory."
        )


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of `Reading` as an option, and gather them into the command's `reading` parameter."""
    reading_options = inspect.signature(Reading).parameters
    signature = inspect.signature(command)

    @wraps(command)
    def with_reading(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in reading_options})
        command(reading=reading, **arguments)

    # Typer learns a command's options from its signature and annotations.
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "reading"]
    parameters += reading_options.values()
    with_reading.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_reading.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_reading


def save(frame: "pl.DataFrame", path: Path, *, verbatim: bool) -> None:
    """Write a table that only this user can read, and say how many cells were marked as text for a spreadsheet."""
    from pprl.records.io.output import write_table

    marked_cells = write_table(frame, path, verbatim=verbatim, private=True)
    if marked_cells:
        warn(marked_cells_in_words(marked_cells, path))


def marked_cells_in_words(count: int, path: Path) -> str:
    cells = counted(count, "marked_cells", str(path))
    return (
        f"{cells} cell(s) of {path} got a leading apostrophe, because a spreadsheet would run them as formulas. "
        "--verbatim turns that off."
    )
