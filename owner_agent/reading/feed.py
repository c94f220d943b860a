"""Make the whole extract from the ledger's copy, a file of changes, and a list of local IDs to remove."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from owner_agent.reading.extract_copy import SUBMIT_THE_WHOLE, ExtractCopy
from owner_agent.reading.opt_out_file import Listed, is_among, read_opt_outs
from owner_agent.reading.saved_mapping import saved_mapping_for
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.records.mapping.account import listed_headers
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.roles import ids_by_role
from pprl.records.table import Table, row_numbers
from pprl.schema.schema import Schema


@dataclass(frozen=True)
class Feed:
    """How one submission's records are to be understood."""

    member: Membership
    report: Callable[[str], None]
    are_changes: bool
    """Whether the records change the last extract, and do not replace it."""
    remove: Path | Sequence[str] | None
    """The local IDs to take out, or a file that lists them."""

    def whole_extract(self, table: Table | None, given: ColumnMapping) -> tuple[Table, ColumnMapping]:
        """The whole extract and its mapping.

        `table` is None if there are no records but those to remove. The saved mapping fills in `given`.
        """
        schema = self.member.manifest.encoding
        if table is not None and not self.are_changes:
            whole = table
        else:
            whole = _as_table(ExtractCopy.latest(self.member), schema, "Your last extract")
        mapping = given.over(saved_mapping_for(whole, self.member.folder))
        if table is not None and self.are_changes:
            whole = _with_changes(whole, table, mapping, schema, self.report)
        if self.remove is not None:
            whole = _without_listed(whole, self._listed(self.remove, whole, mapping), mapping, schema, self.report)
        return whole, mapping

    def _listed(self, remove: Path | Sequence[str], whole: Table, mapping: ColumnMapping) -> Listed:
        if not isinstance(remove, Path):
            ids = pl.Series(list(map(str, remove)), dtype=pl.String)
            return Listed(ids, pl.int_range(1, len(ids) + 1, eager=True))
        row_ids = _ids_of(whole, mapping, self.member.manifest.encoding)
        listed = read_opt_outs(remove, row_ids[0].name, mapping, pl.concat(row_ids).drop_nulls())
        for note in listed.notes:
            self.report(note)
        return listed


def _as_table(copy: ExtractCopy, schema: Schema, name: str) -> Table:
    """The copy as a table.

    The copy's rows have no numbers, since no message should point into a file that the owner does not have open.
    """
    if copy.fields != [field.name for field in schema.fields_read]:
        raise InputError(f"The project's fields have changed since your last submission, {SUBMIT_THE_WHOLE}")
    return Table(name, copy.cells, pl.Series(dtype=pl.UInt32).clear(copy.cells.height))


def _with_changes(
    earlier: Table, changes: Table, mapping: ColumnMapping, schema: Schema, report: Callable[[str], None]
) -> Table:
    """The earlier table, in which the rows of `changes` take the place of all rows with their local IDs."""
    headers = {header: changes.find(header) for header in earlier.columns}
    if lacking := [header for header, found in headers.items() if found is None]:
        raise InputError(
            f"{changes.name} lacks the column(s) {listed_headers(lacking)} of your last extract. A file of changes "
            "has whole rows, under the same headers."
        )
    if others := [header for header in changes.columns if header not in headers.values()]:
        report(f"{changes.name}: the column(s) {listed_headers(others)} are not linked on, as in your last extract.")
    cells = pl.DataFrame({header: changes[found] for header, found in headers.items() if found})
    changes = Table(changes.name, cells, changes.rows)

    earlier_ids = _ids_of(earlier, mapping, schema)[0]
    changed_ids = _ids_of(changes, mapping, schema)[0]
    is_replaced = earlier_ids.is_in(changed_ids.implode())
    is_new = ~changed_ids.is_in(earlier_ids.filter(is_replaced).implode()).fill_null(True)
    if (is_misspelt := is_new & is_among(changed_ids, earlier_ids)).any():
        raise InputError(
            f"{changes.name}: the ID in {row_numbers(changes.rows.filter(is_misspelt))} differs from a submitted one "
            "only in leading zeros, spaces or letter case, so nothing was sent. Mend it, or submit the whole extract."
        )
    kept = earlier.keeping(~is_replaced)
    return replace(changes, frame=pl.concat([kept.frame, cells]), rows=pl.concat([kept.rows, changes.rows]))


def _without_listed(
    table: Table, listed: Listed, mapping: ColumnMapping, schema: Schema, report: Callable[[str], None]
) -> Table:
    """The table without the listed IDs.

    A listed ID that no row has as it stands also matches those that differ in zeros, spaces or letter case.
    """
    row_ids = _ids_of(table, mapping, schema)
    present = pl.concat(row_ids)
    wanted = listed.ids.str.strip_chars()
    is_exact = wanted.is_in(present.filter(present.is_in(wanted.implode())).implode())  # sets of a few are quick
    inexact = wanted.filter(~is_exact)
    leaving = pl.concat([wanted, present.filter(is_among(present, inexact))]) if len(inexact) else wanted
    goes = pl.select(pl.any_horizontal(ids.is_in(leaving.implode()) for ids in row_ids)).to_series().fill_null(False)

    are_changes = table.rows.has_nulls()
    if are_changes and len(contradicted := table.rows.filter(goes).drop_nulls()):
        raise InputError(
            f"{table.name}: the ID in {row_numbers(contradicted)} is also on the list of IDs to remove, so nothing "
            "was sent. Take it out of one of the two."
        )
    if goes.all():
        raise InputError("That would remove everyone, so nothing was sent. To leave the project, withdraw from it.")
    if len(inexact) and len(unknown := listed.rows.filter(~is_exact).filter(~is_among(inexact, present))):
        report(f"{len(unknown):,} ID(s) to remove are not in your extract, in {row_numbers(unknown)} of their list.")
    return table.keeping(~goes)


def _ids_of(table: Table, mapping: ColumnMapping, schema: Schema) -> list[pl.Series]:
    return [ids.str.strip_chars() for ids in ids_by_role(table, mapping, schema.id_column)]
