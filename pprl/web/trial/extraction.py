"""Extract a trial's files under one schema, and keep each problem with the file on whose page it can be mended."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pprl.core.arrays import in_parallel
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.records.extract import Extract
from pprl.records.headers import Piece, fold
from pprl.records.mapping.config import ABSENT, ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.records.mapping.recognition import identifying_origins
from pprl.records.mapping.resolve import find_id_column
from pprl.records.mapping.roles import one_person_per_row
from pprl.records.table import Table
from pprl.schema.schema import Schema
from pprl.schemes.profiles import settle_for_trial
from pprl.web.mapped_file import MappedFile


@dataclass(frozen=True, repr=False)
class FileExtraction:
    extract: Extract | None = None
    problem: str | None = None
    """What stands in the way in this very file."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Extraction:
    by_source: dict[str, FileExtraction]
    schema: Schema | None = None
    problem: str | None = None
    """Why there is no schema, if no single file is the cause."""
    profile_notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, files: Mapping[str, MappedFile], schema: Schema | None, profile: Profile | None) -> "Extraction":
        """Extract the files. Without a schema, one is proposed from those files that are ready for it."""
        by_source = {}
        tables = {}
        for source, file in files.items():
            problem = file.unreadable
            if file.table is not None and not schema:
                problem = _obstacle_to_a_proposal(file.table, file.mapping)
            by_source[source] = FileExtraction(problem=problem)
            if file.table is not None and not problem:
                tables[source] = (file.table, file.mapping)
        if not tables:
            return cls(by_source)

        notes: list[str] = []
        try:
            settled = settle_for_trial(schema or propose_schema(list(tables.values())), profile, (), notes.append)
        except InputError as error:
            return cls(by_source, problem=str(error))
        extracted = in_parallel(lambda source: _extracted(*tables[source], settled), list(tables))
        return cls(by_source | dict(zip(tables, extracted, strict=True)), settled, profile_notes=notes)

    @property
    def notes(self) -> list[str]:
        return [*self.profile_notes, *(note for file in self.by_source.values() for note in file.notes)]

    def required_extracts(self) -> dict[str, Extract]:
        extracts = {}
        for source, file in self.by_source.items():
            if file.extract is None:
                raise InputError(file.problem or self.problem)
            extracts[source] = file.extract
        return extracts


def _obstacle_to_a_proposal(table: Table, mapping: ColumnMapping) -> str | None:
    try:
        people, plain_mapping = one_person_per_row(table, mapping)
        identifying_origins(people, find_id_column(people, plain_mapping), plain_mapping)
    except InputError as error:
        return str(error)
    return None


def _extracted(table: Table, mapping: ColumnMapping, schema: Schema) -> FileExtraction:
    """Extract one file.

    A column may be chosen for a field that the schema lacks, as long as the other files' columns are not.
    """
    known = {
        fold(name) for name in (Piece.FULL_NAME, Piece.FULL_ADDRESS, *(entry.name for entry in schema.fields_read))
    }
    columns = {name: headers for name, headers in mapping.columns.items() if fold(name) in known}
    further = {name: headers for name, headers in mapping.further_columns.items() if fold(name) in known}
    unused = [
        f"{table.name}: a column is chosen for '{name}', but that is not among the fields that are linked on."
        for name, headers in (mapping.columns | mapping.further_columns).items()
        if fold(name) not in known and headers != ABSENT
    ]
    try:
        extract = Extract.of(table, schema, mapping.model_copy(update={"columns": columns, "further_columns": further}))
    except InputError as error:
        return FileExtraction(problem=str(error), notes=tuple(unused))
    return FileExtraction(extract, notes=(*table.notes, *extract.table_notes, *unused, *extract.notes()))
