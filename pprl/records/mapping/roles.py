"""Rows that hold several people, as a birth register's hold a baby and its mother."""

import polars as pl

from pprl.core.errors import InputError
from pprl.core.wording import Control, Message
from pprl.records.cleaning.addresses import ADDRESS
from pprl.records.header_words import CHILDREN, OTHER_PARTIES, RELATIVES, SUBJECTS, words_of
from pprl.records.headers import Heading, Piece, usual_header
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.ids import with_row_numbers
from pprl.records.mapping.ownership import NAMING, headings_of, own_headings, subject_mark
from pprl.records.mapping.resolve import find_id_column, id_column_of_role, read_ids
from pprl.records.table import Table
from pprl.schema.schema import Kind

_HOME = (*ADDRESS, Piece.FULL_ADDRESS, Piece.UNIT, Piece.NUMBER, Piece.STREET_TYPE, Piece.SECOND_LINE)
_FEWEST_FIELDS = 2
"""The fewest fields that make a role. A lone `mother_maiden_name` describes the row's person, and is no second one."""


def possible_roles(table: Table) -> list[str]:
    """The role of the row's own person, and then the relatives, such as `mother`, whom the rows name and describe."""
    headings = headings_of(table.columns)
    own_mark = subject_mark(headings)
    fields: dict[str, set[Kind | Piece]] = {}
    for heading in headings.values():
        if heading.whose != own_mark and heading.whose and set(heading.whose) <= RELATIVES | CHILDREN:
            fields.setdefault("_".join(heading.whose), set()).add(heading.meant)
    others = [role for role, kinds in fields.items() if len(kinds) >= _FEWEST_FIELDS and kinds & set(NAMING)]
    return ["_".join(own_mark) or "person", *sorted(others)]


def ids_by_role(table: Table, mapping: ColumnMapping, usual: str | None = None) -> list[pl.Series]:
    """The ID of each role's person in every row. Without roles, there are only the rows' own IDs.

    A later role that has no ID column of its own gets IDs such as `17/mother`.
    """
    first_column = find_id_column(table, mapping, usual)
    ids = [table[first_column]]
    for role in mapping.roles[1:]:
        column = id_column_of_role(table, role)
        ids.append(table[column] if column else ids[0].str.strip_chars() + f"/{role}")
    return ids


def one_person_per_row(table: Table, mapping: ColumnMapping, usual: str | None = None) -> tuple[Table, ColumnMapping]:
    """The rows of the first role, then those of the second, under plain headers; and the mapping that reads them."""
    table = with_row_numbers(table, mapping)
    if not mapping.roles:
        return table, mapping
    if mapping.columns and len(mapping.roles) > 1:
        problem = Message(
            "--column cannot say which role it is for. Give one --role, or rename headers.",
            "with several roles, every column must be found by its header. Give one role, or choose no column.",
            Control.ROLES,
        )
        raise InputError(f"{table.name}: " + problem)
    id_column = find_id_column(table, mapping, usual)
    frames = []
    rows = []
    for role, ids in zip(mapping.roles, ids_by_role(table, mapping, usual), strict=True):
        fields = _fields_of(table, role)
        is_there = _mentions(table, role) | (role == mapping.roles[0])
        if mapping.columns:
            fields = table.frame.select(_mapped_columns(table, mapping)).with_columns(fields)
        people = Table(table.name, fields.with_columns(ids.alias(id_column)), table.rows).keeping(is_there)
        read_ids(people, id_column, may_repeat=True)
        frames.append(people.frame)
        rows.append(people.rows)
    _refuse_shared_ids(table.name, [frame[id_column] for frame in frames])
    stacked = Table(table.name, pl.concat(frames, how="diagonal"), pl.concat(rows))
    return stacked, mapping.model_copy(update={"roles": (), "id_column": id_column})


def headers_of_role(table: Table, role: str) -> dict[str, Heading]:
    """A role's columns. A relative without an address of its own shares the row's."""
    mark = tuple(words_of(role))
    marked = {header: heading for header, heading in headings_of(table.columns).items() if heading.whose == mark}
    if not marked and not (mark and set(mark) <= CHILDREN | SUBJECTS):
        raise InputError(f"{table.name} has no columns for the role '{role}', such as '{role}_surname'.")
    unmarked = {header: heading for header, heading in own_headings(table.columns).items() if header not in marked}
    has_own_name = any(heading.meant in NAMING for heading in marked.values())
    is_second_person = has_own_name and any(heading.meant in NAMING for heading in unmarked.values())
    if OTHER_PARTIES.isdisjoint(mark) and not is_second_person:
        return marked | unmarked
    if any(heading.meant in _HOME for heading in marked.values()):
        return marked
    return marked | {header: heading for header, heading in unmarked.items() if heading.meant in _HOME}


def _fields_of(table: Table, role: str) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for header, heading in headers_of_role(table, role).items():
        columns.setdefault(usual_header(heading), table[header])
    if not columns:
        raise InputError(f"{table.name} has no columns for the role '{role}', such as '{role}_surname'.")
    return pl.DataFrame(columns)


def _mentions(table: Table, role: str) -> pl.Series:
    """Whether each row says anything of this role, beyond the address that it shares."""
    headings = headers_of_role(table, role)
    own = [table[header].is_not_null() for header, heading in headings.items() if heading.meant not in _HOME]
    return pl.select(pl.any_horizontal(pl.repeat(False, len(table)), *own)).to_series()


def _mapped_columns(table: Table, mapping: ColumnMapping) -> list[pl.Series]:
    given = [*mapping.columns.values(), *(header for more in mapping.further_columns.values() for header in more)]
    headers = {table.find(part.strip()) for origin in given for part in [origin, *origin.split("+")]}
    return [table[header] for header in table.columns if header in headers]


def _refuse_shared_ids(name: str, ids: list[pl.Series]) -> None:
    """Refuse an ID that stands in two roles. Two numberings may both have a 17, and one ID must be one person."""
    if pl.concat(column.str.strip_chars().unique() for column in ids).is_duplicated().any():
        raise InputError(f"{name}: an ID stands in two roles. Give each role IDs of its own, or read one at a time.")
