"""Values that stand for "unknown", such as John Doe or 1900-01-01. They would link strangers, so they become missing.

Nothing here depends on the order of the rows. The limits were set by trial.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from pprl.core.arrays import Flags, Integers
from pprl.core.columns import DictionaryColumn
from pprl.records.cleaning.names import any_of
from pprl.records.cleaning.version_2 import PLACEHOLDER_DATES, PLACEHOLDERS, STAND_IN_NAMES
from pprl.records.field_cells import FieldCells
from pprl.records.spread import spread_stand_ins
from pprl.schema.schema import SWAPPABLE, Field, Kind


class _Limit(NamedTuple):
    """A value is too frequent if this many people have it, and this many times as many as have a common value."""

    people: int
    ratio: int


_LIMITS = {
    Kind.IDENTIFIER: _Limit(people=5, ratio=5),
    Kind.DATE_OF_BIRTH: _Limit(people=15, ratio=10),
    Kind.PHONE: _Limit(people=20, ratio=10),
    Kind.EMAIL: _Limit(people=20, ratio=10),
    Kind.STREET: _Limit(people=1000, ratio=25),  # more than a care home holds
}
"""The limit for each kind of field.

Names, towns and postcodes are not here, since any number of people may really share one.
"""
_COMMON_RANK = 20
"""The value of this rank in frequency is the common one."""
_SPELLINGS = 3
"""Values are counted only if some cell, spelt in so many ways, would reach the limit."""
_MOST_DATE_SHARE = 1 / 3
_MOST_STAND_IN_DATES = 2
"""Where more dates are very frequent, and fill more than that share, the file is of people born at one time."""
_FEWEST_NAMESAKES = 3
_MOST_DUPLICATES = 15
"""More namesakes than this are not one person who was entered several times."""
_MOST_REPEATED_SHARE = 0.25
_MOST_UNDATED_SHARE = 0.1
"""Where more rows have a placeholder for a date, real namesakes would all have it by chance."""
_SELDOM_SHARED = (Kind.STREET, Kind.POSTCODE, Kind.IDENTIFIER)
_WHEREABOUTS = (*_SELDOM_SHARED, Kind.CITY)
_SPREAD_OVER = (*_WHEREABOUTS, Kind.PHONE, Kind.EMAIL)
_STAND_IN_SURNAMES = " ".join(STAND_IN_NAMES).split()
_STAND_IN_FULL_NAMES = [
    f"{given_name} {surname}"
    for surnames, given_names in STAND_IN_NAMES.items()
    for given_name, surname in product(given_names.split(), surnames.split())
]

Record = dict[Field, FieldCells]


@dataclass(frozen=True)
class Placeholder:
    """A value that was taken for "unknown". It is for the owner's eyes only."""

    fields: tuple[str, ...]
    """One field's name, or those of given name and surname."""
    typed: str = field(repr=False)
    """One of the ways in which it was typed."""
    rows: int


def without_placeholders(record: Record, persons: Integers) -> tuple[Record, list[Placeholder]]:
    """The fields with their placeholders missing, and those placeholders. `persons` has a number for each row."""
    listed = {entry: _is_listed(cells, entry.kind) for entry, cells in record.items()}
    blanks = {entry: cells.rows_with(listed[entry]) for entry, cells in record.items()}
    names = [entry for kind in SWAPPABLE if (entry := _first_of(record, kind))]
    has_full_name = len(names) == len(SWAPPABLE)
    suspects = np.zeros(len(persons), bool)
    if has_full_name:
        suspects = _has_stand_in_name(record[names[0]], record[names[1]], listed[names[0]])

    name_columns = [record[entry].blanked(blanks[entry]).column for entry in names]
    spread = undated = np.zeros_like(suspects)
    birth = _first_of(record, Kind.DATE_OF_BIRTH)
    if has_full_name:
        dates = record[birth].blanked(blanks[birth]).column if birth else None
        places = [cells.blanked(blanks[entry]).column for entry, cells in record.items() if entry.kind in _SPREAD_OVER]
        spread, undated = spread_stand_ins(name_columns[0], name_columns[1], dates, places, persons)
    if birth:
        blanks[birth] |= undated
    for entry, cells in record.items():
        for rows in _too_frequent((cells.blanked(undated) if entry is birth else cells).column, entry.kind):
            if _are_strangers(rows, entry.kind, persons, name_columns, suspects | spread):
                blanks[entry][rows] = True
    found = [placeholder for entry in record for placeholder in _listing(record, [entry], blanks[entry])]

    if has_full_name:
        unnamed = spread | _unnamed(record, blanks, suspects, name_columns, persons)
        found += _listing(record, names, unnamed)
        for entry in names:
            blanks[entry] |= unnamed
    return {entry: cells.blanked(blanks[entry]) for entry, cells in record.items()}, found


def _first_of(record: Record, kind: Kind) -> Field | None:
    return next((entry for entry in record if entry.kind is kind and not entry.relative), None)


def _is_listed(cells: FieldCells, kind: Kind) -> pl.Series:
    """Whether the tables call each distinct cell a placeholder."""
    values = cells.column.values
    listed = pl.repeat(False, len(values), eager=True)
    if kind is Kind.DATE_OF_BIRTH:
        for date, years in PLACEHOLDER_DATES.items():  # a clean date has lost its century
            places = (values == date).arg_true()
            listed.scatter(places, cells.typed.gather(places).str.contains(years))
    elif kind in PLACEHOLDERS:
        pattern = any_of(" ?".join(word) if word.isalpha() else word for word in PLACEHOLDERS[kind].split())
        listed = values.str.contains(f"^{pattern}$")
        emptied = (values.is_null() & cells.typed.is_not_null()).arg_true()  # as cleaning empties `No fixed abode`
        if len(emptied):
            listed.scatter(emptied, cells.typed.gather(emptied).str.contains(f"(?i)^{pattern}$"))
    return listed.fill_null(False)


def _has_stand_in_name(given_names: FieldCells, surnames: FieldCells, is_no_given_name: pl.Series) -> Flags:
    """Whether each row has a name such as John Doe.

    `is_no_given_name` tells of each distinct cell whether it is a placeholder.
    """
    suspects = np.zeros(len(surnames.column.codes), bool)
    rows = np.flatnonzero(surnames.rows_with(surnames.column.values.is_in(_STAND_IN_SURNAMES)))
    if len(rows):
        full_names = given_names.in_rows(rows).column.expanded() + " " + surnames.in_rows(rows).column.expanded()
        has_no_given_name = is_no_given_name.gather(given_names.column.codes[rows])
        suspects[rows] = (full_names.is_in(_STAND_IN_FULL_NAMES).fill_null(True) | has_no_given_name).to_numpy()
    return suspects


def _too_frequent(column: DictionaryColumn, kind: Kind) -> Iterator[Integers]:
    """The rows of each value that is far more frequent than the others."""
    if kind not in _LIMITS:
        return
    limit = _LIMITS[kind]
    cells = pl.DataFrame({"value": column.values, "rows": np.bincount(column.codes, minlength=len(column.values))})
    cells = cells.drop_nulls()
    if kind is Kind.DATE_OF_BIRTH:
        cells = cells.filter(~pl.col("value").str.contains("-", literal=True))  # many share a year
    if not (cells["rows"] * _SPELLINGS >= limit.people).any():
        return
    counts = cells.group_by("value").sum()
    commonest = counts["rows"].top_k(_COMMON_RANK).sort()
    frequent = counts.filter(pl.col("rows") >= max(limit.people, limit.ratio * commonest[0]))
    are_many = frequent.height > _MOST_STAND_IN_DATES and frequent["rows"].sum() > _MOST_DATE_SHARE * int(
        counts["rows"].sum()
    )
    if kind is Kind.DATE_OF_BIRTH and are_many:
        return
    for value in frequent["value"]:
        has_value = (column.values == value).fill_null(False).to_numpy()
        yield np.flatnonzero(has_value[column.codes])


def _are_strangers(
    rows: Integers, kind: Kind, persons: Integers, names: list[DictionaryColumn], suspects: Flags
) -> bool:
    """Whether these rows are of many people, and not of one family or of one person who came often."""
    if len(np.unique(persons[rows])) < _LIMITS[kind].people:
        return False
    named = rows[~suspects[rows]]
    for column in names:
        namesakes = column.values.gather(column.codes[named]).drop_nulls().unique_counts()
        if (namesakes > len(rows) / 2).any():
            return False
    return bool(names) or kind is Kind.IDENTIFIER


def _unnamed(
    record: Record, blanks: dict[Field, Flags], suspects: Flags, names: list[DictionaryColumn], persons: Integers
) -> Flags:
    """The rows whose name is a stand-in. A John Doe with a real birth date and real whereabouts keeps his."""
    birth = _first_of(record, Kind.DATE_OF_BIRTH)
    unnamed = np.zeros_like(suspects)
    if birth and 0 < blanks[birth].mean() <= _MOST_UNDATED_SHARE:
        whereabouts = [cells.blanked(blanks[entry]) for entry, cells in record.items() if entry.kind in _SELDOM_SHARED]
        unnamed = _named_for_want_of_a_date(blanks[birth], names, whereabouts, persons)
    if not suspects.any():
        return unnamed

    def is_real(entry: Field) -> Flags:
        return record[entry].rows_with(record[entry].column.values.is_not_null()) & ~blanks[entry]

    is_somebody = np.ones_like(suspects)
    for kinds in ((Kind.DATE_OF_BIRTH,), _WHEREABOUTS):
        real = [is_real(entry) for entry in record if entry.kind in kinds]
        if np.any(real):  # else the file has no such field
            is_somebody &= np.any(real, axis=0)
    return unnamed | (suspects & ~is_somebody)


def _named_for_want_of_a_date(
    undated: Flags, names: list[DictionaryColumn], whereabouts: list[FieldCells], persons: Integers
) -> Flags:
    """A hospital's own stand-in name shows itself: several people bear it, and most have a placeholder for a date.

    A few bearers who share their whereabouts are more likely one person, who was entered several times.
    """
    given_names, surnames = names
    undated_surnames = surnames.values.gather(surnames.codes[undated]).drop_nulls()
    has_surname = surnames.values.is_in(undated_surnames.implode()).fill_null(False).to_numpy()
    rows = np.flatnonzero(has_surname[surnames.codes])
    bearers = pl.DataFrame(
        {
            "given_name": given_names.values.gather(given_names.codes[rows]),
            "surname": surnames.values.gather(surnames.codes[rows]),
            "person": persons[rows],
            "undated": undated[rows],
            **{f"place {number}": cells.in_rows(rows).column.expanded() for number, cells in enumerate(whereabouts)},
        }
    )
    is_undated = pl.col("undated")
    people = pl.col("person").filter(is_undated).n_unique()
    places = [pl.col(f"place {number}").drop_nulls() for number in range(len(whereabouts))]
    seldom_repeated = [place.len() - place.n_unique() <= _MOST_REPEATED_SHARE * place.len() for place in places]
    are_apart = pl.all_horizontal(True, *seldom_repeated)
    several = ((people >= _FEWEST_NAMESAKES) & are_apart) | (people > _MOST_DUPLICATES)
    most = 2 * is_undated.sum() > pl.len()
    is_stand_in = (several & most).over("given_name", "surname") & is_undated & pl.col("given_name").is_not_null()
    unnamed = np.zeros_like(undated)
    unnamed[rows] = bearers.select(is_stand_in).to_series().to_numpy()
    return unnamed


def _listing(record: Record, entries: list[Field], blank: Flags) -> list[Placeholder]:
    """The distinct values of these fields in the blanked rows, the commonest first."""
    rows = np.flatnonzero(blank)
    if not len(rows):
        return []
    parts = [record[entry].typed.gather(record[entry].column.codes[rows]) for entry in entries]
    is_one_cell = len(parts) > 1 and parts[0].equals(parts[1])  # a full name
    spelt = pl.concat_str(map(pl.lit, parts[:1] if is_one_cell else parts), separator=" ", ignore_nulls=True)
    counts = pl.select(typed=spelt).group_by("typed").len().sort("len", "typed", descending=[True, False])
    return [Placeholder(tuple(entry.name for entry in entries), typed, count) for typed, count in counts.rows()]
