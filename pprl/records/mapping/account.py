"""Tell an owner which of its columns were used, and which were not. Headers are named, and never a value."""

import re

from pprl.core.wording import Control, Message, Need
from pprl.records.header_words import OTHER_PARTIES, words_of
from pprl.records.headers import fold, meaning, read_heading, usual_header
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.ids import with_row_numbers
from pprl.records.mapping.ownership import headings_of
from pprl.records.mapping.recognition import bears_out
from pprl.records.mapping.resolve import FURTHER_VALUES_NEED, ResolvedColumns
from pprl.records.mapping.roles import headers_of_role, ids_by_role, possible_roles
from pprl.records.table import Table

_MOST_NAMED = 30
"""A note names so many columns that were left out, and counts the rest."""
_SAMPLE_ROWS = 200
_OTHER_NUMBER = re.compile("passport|driv(?:ers?|ing)licen|(?:medicaid|insurance|tax|licen[cs]e)(?:id|no|num)")
_IDENTIFYING_VALUE = r"^\s*(?:[^\s@]+@[^\s@]+\.\w+|\d{3}-\d\d-\d{4})\s*$"
"""An e-mail address or a US social security number."""


def column_notes(table: Table, mapping: ColumnMapping, resolved: ResolvedColumns) -> list[str]:
    """The columns used and left out, the fields that the table lacks, and a warning if more could have been used.

    There is nothing to say of a table whose columns are just an ID and the fields, under the fields' own names.
    """
    table = with_row_numbers(table, mapping)
    uses = _uses_in(table, mapping, resolved)
    used = [header for header in table.columns if header in uses]
    left_out = [header for header in table.columns if header not in uses]

    notes = []
    if left_out or any(uses[header] not in (header, "ID") for header in used):
        listed = [repr(header) if uses[header] == header else f"{header!r} ({uses[header]})" for header in used]
        notes.append(
            f"{table.name}: used the columns {', '.join(listed)}. Left out: {listed_headers(left_out) or 'none'}."
        )
    own_role, *others = possible_roles(table)
    headings = headings_of(left_out).values()
    others = [role for role in others if any("_".join(heading.whose) == role for heading in headings)]
    if others and not mapping.roles:
        roles = (own_role, *others)
        flags = " ".join(f"--role {role}" for role in roles)
        remedy = Message(
            f"Then add {flags}. To link just one of them, give only that --role.",
            f"Then give the roles {', '.join(roles)}. To link just one of them, give only that role.",
            Need(Control.ROLES, choices=roles),
        )
        notes.append(
            f"{table.name}: a row seems to hold more than one person, and the {' and '.join(others)} is not linked "
            "as a person. Should all be linked, as separate people? " + remedy
        )
    if resolved.lacking:
        notes.append(
            f"{table.name}: no column holds {listed_headers(resolved.lacking)}, "
            "so this file is linked on the other fields. "
            + Message("If one does, name it with --column FIELD=HEADER.", "If one does, choose it.", Control.COLUMN)
        )
    if resolved.unread_further:
        notes.append(
            f"{table.name}: the further values in {listed_headers(resolved.unread_further)} are left out, "
            f"since they need {FURTHER_VALUES_NEED}."
        )
    unexplained = [header for header in left_out if header not in resolved.unread_further]
    if identifying := [header for header in unexplained if _looks_identifying(table, header)]:
        notes.append(
            f"{table.name}: left out {listed_headers(identifying)}, which may identify people. "
            "To link on such a column, the schema needs its field, and "
            + Message("--column FIELD=HEADER names it.", "you choose the column for it.", Control.COLUMN)
        )
    return notes


def used_headers(table: Table, mapping: ColumnMapping, resolved: ResolvedColumns) -> list[str]:
    """The table's columns that the IDs and the fields were read from."""
    uses = _uses_in(table, mapping, resolved)
    named = {header for origin in resolved.origins.values() for header in origin.names}
    return [header for header in table.columns if header in uses or header in named]


def _uses_in(table: Table, mapping: ColumnMapping, resolved: ResolvedColumns) -> dict[str, str]:
    uses = _uses(resolved)
    if mapping.roles:
        uses = _uses_by_roles(table, mapping, uses)
        uses |= {ids.name: "ID" for ids in ids_by_role(table, mapping, resolved.id_column)}
    return uses


def _uses(resolved: ResolvedColumns) -> dict[str, str]:
    """What each column is read as, by header."""
    fields: dict[str, list[str]] = {resolved.id_column: ["ID"]}
    for name, origin in resolved.origins.items():
        for header in origin.headers:
            fields.setdefault(header, []).append(name)
    for value in resolved.further:
        for entry, origin in value.origins.items():
            for header in origin.headers:
                fields.setdefault(header, []).append(f"further {entry.name}")
    return {header: ", ".join(names) for header, names in fields.items()}


def _uses_by_roles(table: Table, mapping: ColumnMapping, plain_uses: dict[str, str]) -> dict[str, str]:
    """What the table's own columns are read as, given the uses of the plain headers that the roles were read under."""
    uses = {header: use for header, use in plain_uses.items() if not meaning(header)}
    for role in mapping.roles:
        for header, heading in headers_of_role(table, role).items():
            if use := plain_uses.get(usual_header(heading)):
                uses[header] = use if header in uses else f"{role}'s {use}"
    return uses


def _looks_identifying(table: Table, header: str) -> bool:
    heading = read_heading(header)
    if heading and not heading.whose and not heading.is_doubtful:
        return True
    if not OTHER_PARTIES.isdisjoint(words_of(header)):
        return False
    if _OTHER_NUMBER.search(fold(header)):
        return True
    cells = table[header].drop_nulls().head(_SAMPLE_ROWS)
    if heading and bears_out(cells, heading):
        return True
    return bool(cells.str.contains(_IDENTIFYING_VALUE).sum() > len(cells) / 2)


def listed_headers(headers: list[str]) -> str:
    named = ", ".join(map(repr, headers[:_MOST_NAMED]))
    return f"{named} and {len(headers) - _MOST_NAMED:,} more" if len(headers) > _MOST_NAMED else named
