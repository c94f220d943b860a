"""An owner's table, understood: local IDs, and a clean value of every field for each."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from pprl.core.arrays import in_parallel
from pprl.core.columns import DictionaryColumn
from pprl.core.wording import Message, counted
from pprl.records.cleaning.cleaning import Conventions, clean, is_unusable
from pprl.records.cleaning.dates import (
    hold_only_years,
    parts_held,
    without_stand_in_days,
    without_stand_in_days_of_month,
)
from pprl.records.cleaning.version_2 import tables_of
from pprl.records.conventions import infer_conventions, missing_markers
from pprl.records.field_cells import FieldCells
from pprl.records.further_rows import with_further_rows
from pprl.records.mapping.account import column_notes
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import Origin
from pprl.records.mapping.resolve import ResolvedColumns, map_columns, read_ids
from pprl.records.mapping.roles import one_person_per_row
from pprl.records.persons import Persons
from pprl.records.placeholders import Placeholder, Record, without_placeholders
from pprl.records.table import Table, row_numbers
from pprl.records.typed_cells import typed_cells
from pprl.schema.schema import DateParts, Field, Kind, Schema

_PARTS_IN_WORDS = {DateParts.YEAR: "the year", DateParts.YEAR_MONTH: "the year and month"}


@dataclass(frozen=True, kw_only=True)
class CleanRecords:
    """Local IDs with their clean values, which are all that a submission is made from."""

    name: str
    """What messages call the table."""
    schema: Schema
    ids: pl.Series = field(repr=False)
    fields: dict[str, DictionaryColumn]
    """The clean values of each field, by its name: one for each distinct cell, so two may be equal."""
    validation: DictionaryColumn | None = None
    """The clean values of the schema's validation identifier. They stand apart, so that nothing is linked on them."""
    ids_may_repeat: bool = False

    def __len__(self) -> int:
        """The number of rows, further ones included."""
        return len(self.ids)

    def persons(self) -> Persons:
        return Persons.by_id(self.ids) if self.ids_may_repeat else Persons.one_per_row(self.ids)

    def frame(self) -> pl.DataFrame:
        """The clean values of every row."""
        return pl.DataFrame({name: column.expanded() for name, column in self.fields.items()})


@dataclass(frozen=True)
class Extract(CleanRecords):
    """An owner's table, cleaned.

    Its rows are the table's records, and after them a further row for each further value, such as a maiden name.
    A further row has the ID and the row number of the record that it was made from.
    """

    mapping: ResolvedColumns
    rows: pl.Series
    """Each row's number, as a spreadsheet would show it."""
    typed: dict[str, pl.Series] = field(repr=False)
    """The distinct cells, or parts of cells, that each field's values were cleaned from, by the field's name."""
    conventions: dict[str, Conventions]
    further_rows: int = 0
    placeholders: list[Placeholder] = field(default_factory=list, repr=False)
    """The values that were made missing."""
    table_notes: list[str] = field(default_factory=list)
    """Notes on how the table was read, and on which of its columns were used."""

    @classmethod
    def of(cls, table: Table, schema: Schema, mapping: ColumnMapping) -> "Extract":
        """Find the schema's fields in the table, and clean each distinct cell once."""
        people, plain_mapping = one_person_per_row(table, mapping, schema.id_column)
        resolved = map_columns(people, schema, plain_mapping)
        ids_repeat = mapping.repeated_ids
        ids = read_ids(people, resolved.id_column, may_repeat=ids_repeat)
        origins = {entry: resolved.origins[entry.name] for entry in schema.fields}
        record, conventions, assumptions = _read(people, schema, origins, mapping)

        validation, validation_notes = _read_validation(people, schema, resolved, mapping)

        rows = people.rows
        placeholders: list[Placeholder] = []
        if schema.encoding_version > 1:
            persons = (Persons.by_id(ids) if ids_repeat else Persons.one_per_row(ids)).of_row
            missing_names = conventions[schema.fields[0]].missing_names
            further = [_read(people, schema, value.origins, mapping, missing_names)[0] for value in resolved.further]
            record, placeholders = without_placeholders(record, persons)
            record, conventions = _without_made_up_days(record, conventions)
            for place, value in enumerate(further):
                further[place], found = without_placeholders(value, persons)
                placeholders += found
            if further:
                record, sources = with_further_rows(record, further)
                ids = pl.concat([ids, ids.gather(sources)], rechunk=True)
                rows = pl.concat([rows, rows.gather(sources)], rechunk=True)
                if validation is not None:
                    validation = replace(validation, codes=np.r_[validation.codes, validation.codes[sources]])

        further_rows = len(ids) - len(people)
        return cls(
            name=table.name,
            schema=schema,
            mapping=resolved,
            ids=ids,
            rows=rows,
            fields={entry.name: cells.column for entry, cells in record.items()},
            typed={entry.name: cells.typed for entry, cells in record.items()},
            conventions={entry.name: convention for entry, convention in conventions.items()},
            validation=validation,
            ids_may_repeat=ids_repeat or further_rows > 0,
            further_rows=further_rows,
            placeholders=placeholders,
            table_notes=[*column_notes(table, mapping, resolved), *assumptions, *validation_notes],
        )

    @property
    def records(self) -> int:
        """The number of rows that are not further ones. They come first."""
        return len(self) - self.further_rows

    def notes(self) -> list[str]:
        """A message for each column whose cells could not all be used in full, and one on placeholders."""
        unusable = {str(self.mapping.origins[entry.name]): self.unusable_rows(entry) for entry in self.schema.fields}
        notes = [
            f"{self.name}: column '{origin}' is invalid or incomplete in "
            f"{row_numbers(rows, 'invalid', self.name, origin)}. What is usable was kept."
            for origin, rows in unusable.items()
            if len(rows)
        ]
        notes += [
            f"{self.name}: column '{self.mapping.origins[name]}' gives only {_PARTS_IN_WORDS[conventions.date_parts]} "
            "of birth, so only that counts."
            for name, conventions in self.conventions.items()
            if conventions.date_parts is not DateParts.WHOLE
        ]
        blanked: Counter[str] = Counter()
        for placeholder in self.placeholders:
            blanked[" and ".join(placeholder.fields)] += placeholder.rows
        if blanked:
            counts = ", ".join(
                f"{fields} in {counted(rows, 'placeholders', self.name, fields)} row(s)"
                for fields, rows in blanked.items()
            )
            where_listed = Message(" `pprl-owner check` lists them.", "")
            notes.append(f"{self.name}: placeholders count as missing: {counts}." + where_listed)
        return notes

    def unusable_rows(self, entry: Field) -> pl.Series:
        """The numbers of the records in which all or a part of this field could not be used."""
        column = self.fields[entry.name]
        unusable = is_unusable(self.typed[entry.name], column.values, entry.kind, self.conventions[entry.name])
        if not unusable.any():
            return self.rows.clear()
        return self.rows.head(self.records).filter(unusable.gather(column.codes[: self.records])).drop_nulls()


def _read(
    table: Table,
    schema: Schema,
    origins: dict[Field, Origin],
    mapping: ColumnMapping,
    missing_names: tuple[str, ...] = (),
) -> tuple[Record, dict[Field, Conventions], list[str]]:
    """These fields' cells, cleaned; how the table writes them; and notes on what was assumed.

    `missing_names` are known from other fields.
    """
    entries = list(origins)
    cells, notes = typed_cells(table, origins, schema.lookups, mapping.name_order)
    typed = {entry: column.values for entry, column in cells.items()}
    tables = tables_of(schema)
    missing_names += missing_markers(typed, tables)
    conventions = infer_conventions(table.name, origins, typed, mapping, tables, missing_names)

    def clean_field(entry: Field) -> FieldCells:
        values = clean(typed[entry], entry.kind, conventions[entry])
        return FieldCells(typed[entry], replace(cells[entry], values=values))

    return dict(zip(entries, in_parallel(clean_field, entries), strict=True)), conventions, notes


def _read_validation(
    table: Table, schema: Schema, resolved: ResolvedColumns, mapping: ColumnMapping
) -> tuple[DictionaryColumn | None, list[str]]:
    """Clean the validation identifier on its own, so that it has no say in what counts as a placeholder."""
    entry = schema.validation
    if entry is None:
        return None, []
    record, _, notes = _read(table, schema, {entry: resolved.origins[entry.name]}, mapping)
    column = record[entry].column
    usable = column.expanded().count()
    note = f"{table.name}: '{entry.name}' is only for judging, and has a value in {usable:,} of {len(table):,} rows."
    return column, [*notes, note]


def _without_made_up_days(
    record: Record, conventions: dict[Field, Conventions]
) -> tuple[Record, dict[Field, Conventions]]:
    """Blank the day that a file gives everyone, where it knows only years or months of birth."""
    record = dict(record)
    conventions = dict(conventions)
    for entry, cells in record.items():
        if entry.kind is not Kind.DATE_OF_BIRTH:
            continue
        dates = cells.column.values
        parts = DateParts.YEAR if hold_only_years(dates) else DateParts.WHOLE
        # The match-keys of a schema of whole dates need a day, so under such a schema a made-up one is kept.
        if parts is DateParts.WHOLE and entry.date_parts is not DateParts.WHOLE:
            parts = parts_held(dates, pl.Series(np.bincount(cells.column.codes, minlength=len(dates))))
        if parts is not DateParts.WHOLE:
            dates = without_stand_in_days(dates) if parts is DateParts.YEAR else without_stand_in_days_of_month(dates)
            record[entry] = FieldCells(cells.typed, replace(cells.column, values=dates))
            conventions[entry] = replace(conventions[entry], date_parts=parts)
    return record, conventions
