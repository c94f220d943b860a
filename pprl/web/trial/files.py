"""The files and options that the next trial run will use."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pprl.core.errors import NotFoundError
from pprl.core.options import DateOrder, Profile
from pprl.records.io.reading import source_names
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import DEFAULT_BITS, Field, Kind, Schema
from pprl.web.mapped_file import MappedFile
from pprl.web.shown import new_stamp
from pprl.web.trial.extraction import Extraction

_FIRST_IN_A_DATE = {DateOrder.DMY: "day", DateOrder.MDY: "month", DateOrder.YMD: "year"}


@dataclass(frozen=True, repr=False)
class TrialFile:
    mapped: MappedFile
    source: str
    """What result tables call the file."""
    digest: str
    """The digest of the file's content."""
    key: str = field(default_factory=new_stamp)

    @classmethod
    def open(cls, path: Path) -> "TrialFile":
        mapped = MappedFile.open(path)
        return cls(mapped, source_names([path])[0], hashlib.sha256(mapped.source.content).hexdigest())

    def under(self, mapping: ColumnMapping) -> "TrialFile":
        return replace(self, mapped=self.mapped.remapped(mapping))

    @property
    def name(self) -> str:
        return self.mapped.name

    @property
    def mapping(self) -> ColumnMapping:
        return self.mapped.mapping

    @property
    def options(self) -> Iterator[str]:
        """The options that the user set, in words. The notes on the file name its columns."""
        mapping = self.mapping
        if mapping.sheet:
            yield f"{self.name} is read from the sheet '{mapping.sheet}'"
        if mapping.encoding:
            yield f"{self.name} is read as {mapping.encoding}"
        if mapping.layout:
            yield f"{self.name} has fixed widths"
        if mapping.date_order:
            yield f"{self.name} has its dates {_FIRST_IN_A_DATE[mapping.date_order]} first"
        if mapping.name_order:
            yield f"{self.name} has its full names in the order {mapping.name_order}"
        if mapping.sex_codes:
            yield f"{self.name} has the sex codes {', '.join(map('='.join, mapping.sex_codes.items()))}"
        if mapping.roles:
            yield f"{self.name} has the roles {', '.join(mapping.roles)}"
        if mapping.repeated_ids:
            yield f"rows with one ID are one person in {self.name}"


@dataclass(frozen=True, repr=False)
class TrialInput:
    files: tuple[TrialFile, ...] = ()
    schema_file: Path | None = None
    schema: Schema | None = None
    profile: Profile | None = None
    duplicates: bool = False

    @property
    def shown(self) -> object:
        """All that decides a run, as `require_shown` takes it."""
        files = [(file.key, file.mapping) for file in self.files]
        schema_name = self.schema_file.name if self.schema_file else None
        return files, schema_name, self.schema, self.profile, self.duplicates

    def file(self, key: str) -> TrialFile:
        for file in self.files:
            if file.key == key:
                return file
        raise NotFoundError("That file is no longer on the list.")

    def with_file(self, new: TrialFile) -> "TrialInput":
        """The input with this file in place of the one that has its `key`, or else at the end."""
        files = {file.key: file for file in (*self.files, new)}
        return replace(self, files=tuple(files.values()))

    @cached_property
    def extraction(self) -> Extraction:
        return Extraction.of({file.source: file.mapped for file in self.files}, self.schema, self.profile)

    @property
    def fields_to_map(self) -> list[Field]:
        """The fields that the form offers, which are the schema's.

        Without one, every kind of field, since a column chosen for it can add it to the proposal.
        """
        if self.schema:
            return list(self.schema.fields_read)
        proposed = self.extraction.schema.fields if self.extraction.schema else ()
        of_kind = {kind: Field(name=kind.value, kind=kind, bits=bits) for kind, bits in DEFAULT_BITS.items()}
        of_kind |= {entry.kind: entry for entry in proposed if entry.kind is not Kind.TEXT and not entry.relative}
        free_text = {entry.name: entry for entry in proposed if entry.kind is Kind.TEXT}
        own = [entry for entry in of_kind.values() if entry.name not in free_text]
        return [*free_text.values(), *own, *(entry for entry in proposed if entry.relative)]
