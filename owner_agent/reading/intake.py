"""An owner's table under the owner's settings: its column mapping, and without those who opted out."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from owner_agent import ledger
from owner_agent.reading.opt_out_file import is_among, read_opt_outs
from owner_agent.reading.opt_outs import OptOuts, describe_unmatched, refuse_doubtful
from pprl.client.membership import Membership
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.wording import Message, counted
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.resolve import find_id_column
from pprl.records.mapping.roles import ids_by_role
from pprl.records.table import Table
from pprl.schema.schema import Schema


@dataclass(frozen=True)
class OptOutChoice:
    """What the owner has said of the opt-out list in this step."""

    kept: OptOuts | None
    """The stored list, or None if there is no owner's folder to keep one in."""
    file: Path | None = None
    confirmed: bool = False

    @classmethod
    def announced(cls, kept: OptOuts | None, file: Path | None, *, confirmed: bool) -> "OptOutChoice":
        """Note that a list was named.

        Call this before any other work, so that no failure can make the owner's folder forget a list.
        """
        if kept and file:
            kept.announce()
        elif kept and confirmed:
            kept.keep_earlier()
        return cls(kept, file, confirmed)

    def settle(
        self, id_column: str, mapping: ColumnMapping, row_ids: list[pl.Series], member: Membership | None
    ) -> tuple[pl.Series, list[str]]:
        """The IDs to leave out, and what to tell the owner. A new list is compared with the known IDs, and saved."""
        nobody = pl.Series(dtype=pl.String)
        if not self.file:
            return self.kept.ids() if self.kept else nobody, []
        known_ids = pl.concat([*row_ids, submitted_ids(member)]).drop_nulls()
        listed = read_opt_outs(self.file, id_column, mapping, known_ids)
        notes = [*listed.notes, *describe_unmatched(listed, self.file.name, known_ids)]
        if self.kept:
            notes += self.kept.replace(listed, self.file.name, known_ids, confirmed=self.confirmed)
            return self.kept.ids(), notes
        if not self.confirmed:
            refuse_doubtful(listed, self.file.name, known_ids, earlier=nobody)
        notes.append("This is no owner's folder, so the opt-out list was not saved. Give it again when you submit.")
        return listed.ids, notes


@dataclass(frozen=True)
class Intake:
    table: Table
    mapping: ColumnMapping
    """The mapping that the owner gave now, with the saved one filling its gaps."""
    opt_outs: pl.Series = field(repr=False)
    left_out: Table
    """The rows of the people on the opt-out list."""
    notes_on_list: list[str]

    @property
    def rows_left_out(self) -> int:
        return len(self.left_out)

    def opt_out_notes(self) -> list[str]:
        """What to tell the owner about the opt-out list, which is nothing if there is none."""
        if self.opt_outs.is_empty():
            return self.notes_on_list
        rows, listed = counted(self.rows_left_out, "rows_opted_out"), counted(len(self.opt_outs), "opt_outs")
        left_out = f"Left out {rows} row(s), for an opt-out list of {listed} ID(s)."
        return [*self.notes_on_list, left_out]


def take_in(
    table: Table,
    mapping: ColumnMapping,
    member: Membership | None,
    choice: OptOutChoice,
    schema: Schema | None = None,
) -> Intake:
    """Leave out those who opted out. A new opt-out list is saved here. `schema` replaces the project's."""
    if schema is None and member:
        schema = member.manifest.encoding
    id_column = find_id_column(table, mapping, schema.id_column if schema else None)
    row_ids = ids_by_role(table, mapping, id_column)

    opt_outs, notes = choice.settle(id_column, mapping, row_ids, member)
    if choice.file and choice.kept:
        notes.append(Message("`pprl-owner opt-out`", "Its page") + " takes the list to all your projects at once.")
    if opt_outs.is_empty():
        return Intake(table, mapping, opt_outs, table.keeping(pl.repeat(False, len(table), eager=True)), notes)
    # A row with several people's IDs goes if any of them opted out.
    opted_out = pl.select(pl.any_horizontal(is_among(ids, opt_outs) for ids in row_ids)).to_series()
    if opted_out.all():
        raise InputError(f"Everyone in {table.name} has opted out. Check the file and the opt-out list.")
    return Intake(table.keeping(~opted_out), mapping, opt_outs, table.keeping(opted_out), notes)


def submitted_ids(member: Membership | None) -> pl.Series:
    if member:
        with suppress(NotReadyError, DamagedError):
            return ledger.load(member, ledger.latest_digest(member), ["id"])["id"]
    return pl.Series(dtype=pl.String)
