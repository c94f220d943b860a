"""How a file writes its fields down. What neither the cells nor the owner have said is asked for, and never guessed."""

import polars as pl

from pprl.core.errors import InputError
from pprl.core.options import DateOrder
from pprl.core.wording import Control, Message, Need
from pprl.records.cleaning.cleaning import Conventions
from pprl.records.cleaning.dates import may_count_from_1960, possible_orders, start_with_year
from pprl.records.cleaning.tables import CleaningTables
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.origins import Origin
from pprl.schema.schema import NAMES, Field, Kind


def infer_conventions(
    table_name: str,
    origins: dict[Field, Origin],
    typed: dict[Field, pl.Series],
    mapping: ColumnMapping,
    tables: CleaningTables,
    missing_names: tuple[str, ...],
) -> dict[Field, Conventions]:
    """Work out how the file writes each field, from the field's distinct cells."""
    conventions = {}
    problems = []
    for entry, origin in origins.items():
        cells = typed[entry]
        date_order = mapping.date_order or DateOrder.DMY
        if entry.kind is Kind.DATE_OF_BIRTH and not mapping.date_order:
            orders = _date_orders(cells, tables.version)
            date_order = orders[0]
            if len(orders) > 1:
                remedy = ask_for_date_order("add", "choose", orders)
                problems.append(f"the dates in column '{origin}' do not show one order of day and month; " + remedy)
        if entry.kind is Kind.DATE_OF_BIRTH and may_count_from_1960(cells):
            problems.append(f"column '{origin}' counts days, and does not show from which year; export it as dates")
        if entry.kind is Kind.SEX and not mapping.sex_codes and _gives_sex_as_numbers(cells, tables):
            example = Message("as in --sex-codes 1=m,2=f", "as in 1=m,2=f", Control.SEX_CODES)
            problems.append(f"column '{origin}' gives sex as numbers; say what they mean, " + example)
        conventions[entry] = Conventions(origin.shape, date_order, mapping.sex_codes, missing_names, tables)
    if problems:
        raise InputError.listing(table_name, problems)
    return conventions


def ask_for_date_order(add: str, choose: str, orders: list[DateOrder]) -> str:
    """Ask the user for a date order.

    `add` and `choose` are the verbs for a command and for a page, which may begin a sentence.
    """
    flags = " or ".join(f"--date-order {order}" for order in orders)
    return Message(f"{add} {flags}", f"{choose} the date order", Need(Control.DATE_ORDER, choices=tuple(orders)))


def missing_markers(typed: dict[Field, pl.Series], tables: CleaningTables) -> tuple[str, ...]:
    """The spellings such as `NA` that stand in fields other than names, where they can only mean "no value"."""
    could_be_name = rf"(?i)^\s*(?:{'|'.join(tables.also_names)})\s*$"
    markers: list[str] = []
    for entry, cells in typed.items():
        if entry.kind not in NAMES:
            markers += (cell.strip() for cell in cells.filter(cells.str.contains(could_be_name)))
    return tuple(markers)


def _date_orders(cells: pl.Series, encoding_version: int) -> list[DateOrder]:
    """The date orders that fit a column.

    A few slips among dates that start with the year do not decide. Version 1 keeps any order that it found.
    """
    orders = possible_orders(cells)
    may_overrule = len(orders) > 1 or encoding_version > 1
    return [DateOrder.YMD] if may_overrule and start_with_year(cells) else orders


def _gives_sex_as_numbers(cells: pl.Series, tables: CleaningTables) -> bool:
    cells = cells.str.strip_chars()
    numbers = cells.str.contains(r"^\d+(?:\.0)?$").sum()
    words = cells.str.to_lowercase().is_in(list(tables.sexes)).sum()
    return bool(numbers > words)
