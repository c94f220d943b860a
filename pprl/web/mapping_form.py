"""The form in which a file's columns are mapped: what `mapping.html` shows, and the mapping that comes back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from pprl.core.errors import InputError
from pprl.core.options import DateOrder
from pprl.core.wording import Control, needs_of
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.cleaning.shape import SEVERAL_FIELDS, Shape
from pprl.records.extract import Extract
from pprl.records.header_words import words_of
from pprl.records.headers import Piece, fold
from pprl.records.mapping.config import ABSENT, ColumnMapping
from pprl.records.mapping.origins import Origin, candidates, mapped_origin
from pprl.records.mapping.typed import typed_mapping
from pprl.records.table import Table
from pprl.schema.schema import NAMES, Field, Kind
from pprl.web.mapped_file import MappedFile
from pprl.web.tasks import FormTask

_SAMPLE_VALUES = 3
_SAMPLE_ROWS = 200
"""Samples come from the first rows, so that a page of a large file is quick."""
_WHOLE_LINES = {Piece.FULL_NAME: NAMES, Piece.FULL_ADDRESS: ADDRESS}
_CALENDAR_PARTS = ("year", "month", "day")
_AGE_PARTS = ("age", "on")
"""The two ways to join columns into a birth date, each in the order that a mapping has."""


@dataclass(frozen=True, repr=False)
class MappingRow:
    """A field, or a full name or address."""

    name: str
    is_date: bool
    is_whole_line: bool
    chosen: list[str]
    """The headers that the mapping joins for it, or the sign for none. Empty if it is left to be found."""
    further: tuple[str, ...]
    found: str | None
    samples: list[tuple[str, str | None]]
    """Sample values, each as typed and as understood. The second is None while the file cannot be cleaned."""

    @property
    def date_parts(self) -> dict[str, str]:
        """The header that is chosen for each part, if this is a date in several columns."""
        return _date_parts(self.chosen) if self.is_date else {}


@dataclass(frozen=True, repr=False)
class MappingView:
    file: MappedFile
    extract: Extract | None
    problem: str | None
    rows: list[MappingRow]
    samples: dict[str, list[str]]
    """Sample values from each of the file's columns, by header."""

    @classmethod
    def of(
        cls, file: MappedFile, fields: Sequence[Field], extract: Extract | None = None, problem: str | None = None
    ) -> "MappingView":
        """The form for a file.

        `extract` is the file's under its present mapping. Without one, `problem` says what stands in the way.
        """
        problem = file.unreadable or problem
        if file.table is None:
            return cls(file, None, problem, [], {})
        head = file.table.keeping(pl.int_range(len(file.table), eager=True) < _SAMPLE_ROWS)
        rows = [_row(name, entry, head, file.mapping, extract) for name, entry in _entries(fields)]
        return cls(file, extract, problem, rows, {header: _samples(head[header]) for header in head.columns})

    @property
    def notes(self) -> list[str]:
        reading = self.file.table.notes if self.file.table else ()
        return [*reading, *(self.extract.table_notes if self.extract else ())]

    @property
    def found_date_order(self) -> DateOrder | None:
        if self.extract is None:
            return None
        dates = [entry for entry in self.extract.schema.fields if entry.kind is Kind.DATE_OF_BIRTH]
        return self.extract.conventions[dates[0].name].date_order if dates else None

    def is_needed(self, control: str, about: str = "") -> bool:
        """Whether the problem asks for this control."""
        return any((need.control, need.about) == (control, about) for need in needs_of(self.problem or ""))

    def is_mentioned(self, *controls: str) -> bool:
        """Whether the problem or a note speaks of any of these controls."""
        return any(need.control in controls for text in [self.problem or "", *self.notes] for need in needs_of(text))


def mapping_from_form(task: FormTask, file: MappedFile, fields: Sequence[Field]) -> ColumnMapping:
    """The mapping that the form states. It is refused if it was made for another file, or under an earlier mapping."""
    task.require_shown(file.stamp, "the file or the choice of its columns")
    with task.about(Control.SEX_CODES):
        sex_codes = typed_mapping(sex_codes=task.text(Control.SEX_CODES)).sex_codes
    with task.about(Control.LAYOUT):
        layout = typed_mapping(layout=task.text(Control.LAYOUT)).layout
    with task.about(Control.ROLES):
        roles = typed_mapping(roles=task.text(Control.ROLES).replace(",", " ").split()).roles
    sheet = task.as_typed(Control.SHEET)  # a sheet's name may end in a space
    reading = {"sheet": sheet or None, "encoding": task.text(Control.ENCODING) or None, "layout": layout}
    if file.table is None:  # the form had only the controls for reading
        return file.mapping.model_copy(update=reading)

    names = [name for name, _ in _entries(fields)]
    dates = {entry.name for entry in fields if entry.kind is Kind.DATE_OF_BIRTH}
    columns = {name: _date_headers(task, name) if name in dates else _joined_headers(task, name) for name in names}
    further = {name: tuple(filter(None, task.values.get(f"further-{name}", []))) for name in names}
    settings = {
        "id_column": task.text(Control.ID_COLUMN) or None,
        "date_order": task.text(Control.DATE_ORDER) or None,
        "name_order": task.text(Control.NAME_ORDER) or None,
        "sex_codes": sex_codes,
        "repeated_ids": bool(task.text(Control.REPEATED_IDS)),
        "roles": roles,
        "payload": file.mapping.payload,
        "columns": {name: headers for name, headers in columns.items() if headers},
        "further_columns": {name: headers for name, headers in further.items() if headers},
    }
    return ColumnMapping.checked(settings | reading, "Cannot use that")


def _entries(fields: Sequence[Field]) -> list[tuple[str, Field | None]]:
    """The name and the field of each row. A full name or address has no field, and comes last."""
    kinds = {entry.kind for entry in fields}
    names = {fold(entry.name) for entry in fields}
    lines = [piece for piece, parts in _WHOLE_LINES.items() if kinds & set(parts) and fold(piece) not in names]
    return [*((entry.name, entry) for entry in fields), *((piece.value, None) for piece in lines)]


def _joined_headers(task: FormTask, name: str) -> str:
    headers = [task.text(f"column-{name}"), *task.values.get(f"joined-{name}", [])]
    while headers and not headers[-1]:
        headers.pop()
    with task.about(f"column-{name}"):
        if len(headers) > 1 and ("" in headers or ABSENT in headers):
            raise InputError("To join several columns, choose each of them in turn, from the first.")
    return "+".join(headers)


def _date_headers(task: FormTask, name: str) -> str:
    whole = task.text(f"column-{name}")
    parts = {part: header for part in (*_CALENDAR_PARTS, *_AGE_PARTS) if (header := task.text(f"{part}-{name}"))}
    with task.about(f"column-{name}"):
        if whole and parts:
            raise InputError("Choose either one column with the whole date, or the columns of its parts, not both.")
        if parts and parts != _date_parts(list(parts.values())):
            raise InputError(
                "Choose the columns of the year, the month and, if there is one, the day. Or choose a column with "
                "'age' in its header, and the date of that age."
            )
    return whole or "+".join(parts.values())


def _date_parts(headers: Sequence[str]) -> dict[str, str]:
    """What a mapping takes each of a date's several columns for. One column is a whole date, and has no parts."""
    if len(headers) <= 1:
        return {}
    is_age = len(headers) == len(_AGE_PARTS) and "age" in words_of(headers[0])
    return dict(zip(_AGE_PARTS if is_age else _CALENDAR_PARTS, headers, strict=False))


def _row(name: str, entry: Field | None, head: Table, mapping: ColumnMapping, extract: Extract | None) -> MappingRow:
    given = next((headers for key, headers in mapping.columns.items() if fold(key) == fold(name)), "")
    chosen = [given] if given in head.columns else [part.strip() for part in given.split("+") if part]
    further = next((headers for key, headers in mapping.further_columns.items() if fold(key) == fold(name)), ())
    is_date = entry is not None and entry.kind is Kind.DATE_OF_BIRTH
    samples: list[tuple[str, str | None]]
    if entry and extract and name in extract.fields:
        origin: Origin | None = extract.mapping.origins[name]
        is_split = extract.mapping.origins[name].shape in SEVERAL_FIELDS and not mapping.roles
        samples = list(_split_lines(extract, entry, head) if is_split else _understood(extract, entry))
    else:
        origin = _likely_origin(name, entry, head, mapping)
        verdict = "(not linked on)" if entry and extract else None
        samples = [(typed, verdict) for typed in _samples(origin.read(head))] if origin else []
    found = " + ".join(origin.headers) if origin and not chosen else None
    if found and origin and is_date:
        found = ", ".join(f"{part}: {header}" for part, header in _date_parts(origin.headers).items()) or found
    return MappingRow(name, is_date, entry is None, chosen, further, found, samples)


def _likely_origin(name: str, entry: Field | None, head: Table, mapping: ColumnMapping) -> Origin | None:
    """What can be told of one field while a problem, perhaps with another, stops the whole mapping."""
    shape = Shape.DATE_PARTS if entry and entry.kind is Kind.DATE_OF_BIRTH else Shape.PLAIN
    with suppress(InputError):  # the problem says why
        if chosen := mapped_origin(head, mapping, name, shape):
            return chosen
        suggested = candidates(head, mapping)[entry.kind] if entry and not entry.relative and not mapping.roles else []
        if len(suggested) == 1:
            return suggested[0]
    return None


def _samples(cells: pl.Series) -> list[str]:
    return cells.drop_nulls().unique(maintain_order=True).head(_SAMPLE_VALUES).to_list()


def _understood(extract: Extract, entry: Field) -> list[tuple[str, str]]:
    typed = extract.typed[entry.name].head(_SAMPLE_VALUES + 1)  # one of them may be the empty cell
    clean = extract.fields[entry.name].values.head(len(typed))
    pairs = [(cell, _in_words(value, entry.kind)) for cell, value in zip(typed, clean, strict=True) if cell]
    return pairs[:_SAMPLE_VALUES]


def _split_lines(extract: Extract, entry: Field, head: Table) -> list[tuple[str, str]]:
    """The first full names or addresses, each with what it gave for this field."""
    lines = dict(zip(head.rows, extract.mapping.origins[entry.name].read(head), strict=True))
    column = extract.fields[entry.name]
    rows = extract.rows.head(min(len(head), extract.records))
    values = zip(rows, column.values.gather(column.codes[: len(rows)]), strict=True)
    pairs = {lines[row]: _in_words(value, entry.kind) for row, value in values if lines.get(row)}
    return list(pairs.items())[:_SAMPLE_VALUES]


def _in_words(value: str | None, kind: Kind) -> str:
    if not value:
        return "(missing)"
    if kind is Kind.DATE_OF_BIRTH:  # cleaned to YYMMDD
        return f"year {value[:2]}, month {value[2:4]}, day {value[4:]}"
    return value
