"""Which of an owner's columns hold the schema's fields, and how that file spells them."""

import re
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from pprl.encoding.schema import NAMES, Field, Kind, Schema
from pprl.errors import InputError
from pprl.options import DateOrder
from pprl.records.cleaning import Conventions
from pprl.records.dates import possible_orders
from pprl.records.headers import fold, kind_of, names_an_id
from pprl.records.lookups import ALSO_NAMES, SEXES
from pprl.records.table import ROW, Table, column


@dataclass(frozen=True)
class Hints:
    """What an owner said about its file, where the file cannot speak for itself."""

    id_column: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    sex_codes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Mapping:
    id_column: str
    columns: dict[str, str]
    """The column for each field's name."""
    conventions: dict[str, Conventions]


def map_columns(table: Table, schema: Schema, hints: Hints) -> Mapping:
    """Find every field of the schema in the table, or report all that stands in the way."""
    problems = [
        f"--column names the field '{name}', which the schema lacks"
        for name in hints.columns
        if fold(name) not in {fold(entry.name) for entry in schema.fields}
    ]
    kinds = Counter(entry.kind for entry in schema.fields)
    columns = {}
    for entry in schema.fields:
        try:
            columns[entry.name] = _column_for(table, entry, hints, by_kind=kinds[entry.kind] == 1)
        except InputError as error:
            problems.append(str(error))
    id_column = find_id_column(table, hints, schema.id_column)
    if id_column in columns.values():
        problems.append(f"the ID column '{id_column}' cannot also be a field")
    if problems:
        raise InputError.listing(str(table.path), problems)
    return Mapping(id_column, columns, _conventions(table, schema, columns, hints))


def _column_for(table: Table, entry: Field, hints: Hints, *, by_kind: bool) -> str:
    given = next((header for name, header in hints.columns.items() if fold(name) == fold(entry.name)), None)
    if found := table.find(given or entry.name):
        return found
    if given:
        raise InputError(f"there is no column '{given}'")
    alike = [header for header in table.columns if by_kind and kind_of(header) is entry.kind]
    if len(alike) == 1:
        return alike[0]
    cause = f"the columns {' and '.join(map(repr, alike))} could each hold" if alike else "no column holds"
    raise InputError(f"{cause} the field '{entry.name}'; name one with --column {entry.name}=HEADER")


def find_id_column(table: Table, hints: Hints, usual: str | None = None) -> str:
    """The column that the owner named, else the schema's, else the one whose header says that it is an ID."""
    if found := table.find(hints.id_column or usual or "id"):
        return found
    if hints.id_column:
        raise InputError(f"{table.path} has no column '{hints.id_column}'.")
    named = [header for header in table.columns if names_an_id(header)]
    named = named or [header for header in table.columns if re.search(r"(?i:[\W_]id)$|[a-z]I[Dd]$", header)]
    if len(named) == 1:
        return named[0]
    cause = f"{' and '.join(map(repr, named))} could each be the ID column" if named else "found no ID column"
    raise InputError(f"{table.path}: {cause}. Name it with --id-column HEADER.")


def read_ids(table: Table, id_column: str) -> pl.Series:
    """The local IDs as typed, once each row is known to have its own."""
    frame = table.rows.select(ROW, id=column(id_column)).collect()
    ids, rows = frame["id"], frame[ROW]
    problems = []
    empty = ids.str.strip_chars().fill_null("") == ""
    if empty.any():
        problems.append(f"is empty in {_rows(rows.filter(empty))}")
    if ids.n_unique() < len(ids) and (repeats := ~ids.is_first_distinct() & ~empty).any():
        twins = rows.filter(ids == ids.filter(repeats)[0])
        more = f", and {repeats.sum() - len(twins) + 1:,} more rows repeat an ID" * (repeats.sum() >= len(twins))
        problems.append(f"has the same ID in {_rows(twins)}{more}")
    if problems:
        raise InputError.listing(str(table.path), (f"the ID column '{id_column}' {problem}" for problem in problems))
    return ids


def _rows(numbers: pl.Series) -> str:
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"


def _conventions(table: Table, schema: Schema, columns: dict[str, str], hints: Hints) -> dict[str, Conventions]:
    surveys = []
    for entry in schema.fields:
        survey = table.rows.select(value=column(columns[entry.name])).drop_nulls()
        if entry.kind not in (Kind.DATE_OF_BIRTH, Kind.SEX):
            survey = survey.filter(pl.col("value").str.contains(rf"(?i)^\s*(?:{'|'.join(ALSO_NAMES)})\s*$"))
        surveys.append(survey.unique())
    distinct = [frame["value"].str.strip_chars() for frame in pl.collect_all(surveys)]
    elsewhere = [values for entry, values in zip(schema.fields, distinct, strict=True) if entry.kind not in NAMES]
    missing_names = tuple(
        marker for values in elsewhere for marker in values.filter(values.str.to_lowercase().is_in(ALSO_NAMES))
    )
    conventions, problems = {}, []
    for entry, values in zip(schema.fields, distinct, strict=True):
        header, order = columns[entry.name], hints.date_order or DateOrder.DMY
        if entry.kind is Kind.DATE_OF_BIRTH and not hints.date_order:
            order, *others = possible_orders(values)
            if others:
                settings = " or ".join(f"--date-order {option}" for option in (order, *others))
                problems.append(
                    f"the dates in column '{header}' do not show one order of day and month; add {settings}"
                )
        if entry.kind is Kind.SEX and not hints.sex_codes and _is_coded(values):
            problems.append(f"column '{header}' gives sex as numbers; say what they mean, as in --sex-codes 1=m,2=f")
        conventions[entry.name] = Conventions(order, hints.sex_codes, missing_names)
    if problems:
        raise InputError.listing(str(table.path), problems)
    return conventions


def _is_coded(sexes: pl.Series) -> bool:
    return bool(sexes.str.contains(r"^\d+(?:\.0)?$").sum() > sexes.str.to_lowercase().is_in(list(SEXES)).sum())
