"""The data check: what was understood of an extract, before anything is sent. It is for the owner's eyes only.

The limits in this module were set by trial.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from pprl.core.arrays import in_parallel
from pprl.core.wording import Control, Message, Need
from pprl.linkage.settings import Settings
from pprl.records.cleaning.shape import Shape
from pprl.records.extract import Extract
from pprl.records.mapping.origins import Origin
from pprl.records.placeholders import Placeholder
from pprl.records.table import row_numbers
from pprl.schema.schema import MARKS, NAMES, SWAPPABLE, Field, Kind, Schema
from pprl.schemes.interface import Fitness, owner_side

_PLACEHOLDERS = [
    "baby",
    "boy",
    "girl",
    "babyboy",
    "babygirl",
    "infant",
    "newborn",
    "twin",
    "test",
    "patient",
    "doe",
    "xxx",
]
_PLACEHOLDER_MIN_ROWS = 3  # fewer may be people who are really called that

# Many people share a value of these kinds, so no frequency is suspicious.
_SHARED_BY_NATURE = (Kind.SEX, Kind.CITY, Kind.POSTCODE, Kind.TEXT, Kind.MIDDLE_NAME, *MARKS)
# A value is suspicious if it is so many times as frequent as the value of this rank. Names are skewed by nature.
_BASELINE_RANK = 20
_SUSPICIOUS_RATIO = 8
_SUSPICIOUS_RATIO_FOR_NAMES = 25
_SUSPICIOUS_MIN_ROWS = 5
_SUSPICIOUS_VALUES_SHOWN = 5
_PLACEHOLDERS_SHOWN = 30

_MIN_ROWS_TO_JUDGE = 50  # a share of fewer rows says little
_MIN_FIELDS_OF_A_PERSON = 3  # with fewer name and birth date fields, a duplicate must agree in every field
_MAX_DUPLICATE_SHARE = 0.2  # unless the project declares duplicates


class FrequentValue(NamedTuple):
    typed: str
    rows: int


@dataclass(frozen=True)
class FieldCheck:
    name: str
    origin: Origin
    missing: int
    invalid: int
    """How many cells could not be used, in whole or in part."""
    invalid_rows: str
    frequent: list[FrequentValue] = field(repr=False)
    """Values so frequent that they are probably placeholders."""


@dataclass(frozen=True)
class DataCheck:
    name: str
    records: int
    id_column: str
    fields: list[FieldCheck]
    placeholders: list[Placeholder] = field(repr=False)
    """The commonest of the values that were made missing."""
    unlisted_placeholders: int
    duplicates: int
    duplicate_rows: str
    empty: int
    """How many records have no usable field."""
    fitness: Fitness
    """How well the records suit the profile."""
    stops: list[str]
    """What would spoil the linkage, and so stops a submission. These hold no value."""

    def facts(self) -> dict[str, object]:
        """The check's figures, for `--json`. Scripts' output ends up in logs, so they quote no cell."""
        return {
            "records": self.records,
            "id_column": self.id_column,
            "fields": [
                {"name": check.name, "origin": str(check.origin), "missing": check.missing, "invalid": check.invalid}
                for check in self.fields
            ],
            "frequent": {check.name: [value.rows for value in check.frequent] for check in self.fields},
            "placeholders": [placeholder.rows for placeholder in self.placeholders],
            "unlisted_placeholders": self.unlisted_placeholders,
            "duplicates": self.duplicates,
            "empty": self.empty,
            "stops": self.stops,
        }


def check_extract(extract: Extract, *, duplicates_declared: bool, measure_keys: bool = True) -> DataCheck:
    """Check an extract.

    `measure_keys` measures the match-keys too, which is slow and which a submission does anyway.
    """
    frame = extract.frame().head(extract.records)  # further rows would count a record twice
    rows = extract.rows.head(extract.records)
    persons = pl.Series(extract.persons().of_row[: extract.records])

    def check_field(schema_field: Field) -> tuple[FieldCheck, str | None]:
        values = frame[schema_field.name]
        field_check = _check_field(extract, schema_field, values, persons)
        return field_check, _reason_to_stop(schema_field, field_check, values)

    checked = in_parallel(check_field, extract.schema.fields)
    field_checks = [field_check for field_check, _ in checked]
    stops = [stop for _, stop in checked if stop]

    duplicate_rows = rows.filter(_repeats_a_person(frame, extract.schema, persons))
    duplicates = len(duplicate_rows)
    if duplicates > _MAX_DUPLICATE_SHARE * max(extract.records, _MIN_ROWS_TO_JUDGE) and not duplicates_declared:
        stops.append(f"{duplicates:,} rows repeat a person, but the project does not declare duplicates for this owner")

    side = owner_side(extract.schema, Settings())
    fitness = side.fitness(extract, duplicates=duplicates_declared, thorough=measure_keys)
    stops += fitness.stops

    placeholders = sorted(extract.placeholders, key=lambda placeholder: -placeholder.rows)
    return DataCheck(
        name=extract.name,
        records=extract.records,
        id_column=extract.mapping.id_column,
        fields=field_checks,
        placeholders=placeholders[:_PLACEHOLDERS_SHOWN],
        unlisted_placeholders=len(placeholders[_PLACEHOLDERS_SHOWN:]),
        duplicates=duplicates,
        duplicate_rows=row_numbers(duplicate_rows),
        empty=frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item(),
        fitness=fitness,
        stops=stops,
    )


def _repeats_a_person(frame: pl.DataFrame, schema: Schema, persons: pl.Series) -> pl.Series:
    """Whether each row has the name and birth date of an earlier ID, with none of them missing."""
    personal = [entry.name for entry in schema.fields if entry.kind in (*SWAPPABLE, Kind.DATE_OF_BIRTH)]
    compared = frame[:, personal] if len(personal) >= _MIN_FIELDS_OF_A_PERSON else frame
    incomplete = compared.select(pl.any_horizontal(pl.all().is_null())).to_series()
    hashes = compared.hash_rows().set(incomplete, None)
    is_first_of_its_id = _is_new_for_its_person(hashes, persons)
    return is_first_of_its_id & ~hashes.is_first_distinct() & hashes.is_not_null()


def _is_new_for_its_person(values: pl.Series, persons: pl.Series) -> pl.Series:
    if persons.is_empty() or persons[-1] == len(persons) - 1:  # each person has one row
        return pl.repeat(True, len(persons), eager=True)
    return pl.DataFrame({"value": values, "person": persons}).to_struct().is_first_distinct()


def _check_field(extract: Extract, schema_field: Field, values: pl.Series, persons: pl.Series) -> FieldCheck:
    invalid_rows = extract.unusable_rows(schema_field)
    rows_without_value = extract.rows.head(extract.records).filter(values.is_null())
    emptied_by_cleaning = int(rows_without_value.is_in(invalid_rows.implode()).sum())
    return FieldCheck(
        name=schema_field.name,
        origin=extract.mapping.origins[schema_field.name],
        missing=len(rows_without_value) - emptied_by_cleaning,
        invalid=len(invalid_rows),
        invalid_rows=row_numbers(invalid_rows),
        frequent=_frequent_values(extract, schema_field, _is_new_for_its_person(values, persons)),
    )


def _frequent_values(extract: Extract, schema_field: Field, is_counted: pl.Series) -> list[FrequentValue]:
    """The values that are too frequent among the records that are counted."""
    if schema_field.kind in _SHARED_BY_NATURE:
        return []
    column = extract.fields[schema_field.name]
    rows_of_cells = np.bincount(column.codes[: extract.records][is_counted.to_numpy()], minlength=len(column.values))
    cells = pl.DataFrame({"value": column.values, "rows": rows_of_cells}).drop_nulls().filter(pl.col("rows") > 0)
    counts = cells.group_by(pl.col("value").hash().alias("hash")).agg(pl.first("value"), pl.sum("rows")).drop("hash")
    commonest = counts.top_k(_BASELINE_RANK, by="rows")
    if commonest.height == _BASELINE_RANK:
        baseline = commonest["rows"].sort()[0]
    else:
        baseline = max(1, int(counts["rows"].sum()) // max(commonest.height, 1))
    ratio = _SUSPICIOUS_RATIO_FOR_NAMES if schema_field.kind in NAMES else _SUSPICIOUS_RATIO
    too_frequent = pl.col("rows") >= max(_SUSPICIOUS_MIN_ROWS, ratio * baseline)
    placeholder = pl.col("value").is_in(_PLACEHOLDERS) & (pl.col("rows") >= _PLACEHOLDER_MIN_ROWS)
    suspicious = counts.filter(too_frequent | placeholder).sort("rows", "value", descending=True)

    typed = extract.typed[schema_field.name]
    return [
        FrequentValue(typed.filter(column.values == value)[0], rows)
        for value, rows in suspicious.head(_SUSPICIOUS_VALUES_SHOWN).rows()
    ]


def _reason_to_stop(schema_field: Field, check: FieldCheck, values: pl.Series) -> str | None:
    if not check.origin.headers or schema_field.kind in MARKS:  # the file lacks the field, or few people have it
        return None
    column = f"column '{check.origin}'"
    enough_rows = len(values) >= _MIN_ROWS_TO_JUDGE
    if not values.count() and (check.invalid or enough_rows):
        name = schema_field.name
        remedy = Message(
            f"map another, or say --column {name}=- if there is none",
            "go back to the columns and choose another, or say there that the file has none",
            Need(Control.COLUMN, about=name),
        )
        return f"{column} gives no usable {name}; " + remedy
    if not enough_rows:
        return None
    half = len(values) / 2
    if check.invalid > half:
        return f"most of {column} is invalid or incomplete as a {schema_field.kind}, as in {check.invalid_rows}"
    if schema_field.kind not in _SHARED_BY_NATURE and _rows_of_median(values) > half:
        return f"one value fills more than half of {column}, which is probably a placeholder"
    return None


def _rows_of_median(values: pl.Series) -> int:
    """How many rows have the value with the median hash. If most rows share a value, it is this one."""
    hashes = values.drop_nulls().hash().to_numpy()
    middle = len(hashes) // 2
    return int(np.count_nonzero(hashes == np.partition(hashes, middle)[middle]))


def describe_check(check: DataCheck) -> str:
    """The check for a terminal. It does not repeat the rows of unusable cells, which extraction has reported."""
    lines = [f"{check.name}: {check.records:,} records, with IDs from '{check.id_column}'", *_field_table(check)]
    for field_check in check.fields:
        for value in field_check.frequent:
            lines.append(f"Suspiciously frequent in '{field_check.origin}': {value.typed!r}, {value.rows:,} times.")
    for placeholder in check.placeholders:
        fields = " and ".join(placeholder.fields)
        lines.append(f"A placeholder in {fields}, taken as missing: {placeholder.typed!r}, {placeholder.rows:,} times.")
    if check.unlisted_placeholders:
        lines.append(f"So were {check.unlisted_placeholders:,} rarer placeholders.")
    where = f", in {check.duplicate_rows}" if check.duplicates else ""
    lines += [
        f"Likely duplicates: {check.duplicates:,}{where}.",
        f"Records with no usable field: {check.empty:,}.",
        *check.fitness.warnings,
        *check.fitness.notes,
    ]
    return "\n".join(lines)


def _field_table(check: DataCheck) -> list[str]:
    width = max(len(field_check.name) for field_check in check.fields) + 2
    lines = [f"{'Field':<{width}}Missing  Invalid  From"]
    for field_check in check.fields:
        missing = field_check.missing / check.records
        invalid = field_check.invalid / check.records
        source = str(field_check.origin)
        if field_check.origin.names:
            source = f"{source}, or within the names" if field_check.origin.headers else "within the names"
        if field_check.origin.shape != Shape.PLAIN:
            source += f" ({field_check.origin.shape.replace('_', ' ')})"
        lines.append(f"{field_check.name:<{width}}{missing:>7.1%}{invalid:>9.1%}  {source}")
    return lines
