"""The names of people who opted out. They leave the ledger, but the payload guard must still find them in notes."""

import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from owner_agent.ledger import field_column
from owner_agent.ledger_files import read_ledger_file, write_ledger_file
from owner_agent.reading.checked import Checked
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from pprl.client.membership import Membership
from pprl.core.errors import DamagedError
from pprl.records.extract import Extract
from pprl.schema.schema import Kind, Schema

_FORMAT = {"pprl-opted-out": "1"}
_COLUMNS = dict.fromkeys(["id", "kind", "value"], pl.String)
_ROWS_FOR_CONVENTIONS = 1000
"""A few rows alone may not show how a file writes its names and dates, so this many others are read with them."""


def opted_out_names(member: Membership) -> pl.DataFrame:
    """Each `id` with the `kind` and clean `value` of each of its names."""
    path = _path(member)
    if not path.exists():
        return pl.DataFrame(schema=_COLUMNS)
    try:
        return pl.read_parquet(read_ledger_file(member, path))
    except (pl.exceptions.PolarsError, DamagedError):
        raise DamagedError(f"{path} is damaged. Delete it, and submit an extract that has everyone again.") from None


def remember_names(member: Membership, ledgers: Iterable[pl.DataFrame]) -> None:
    """Keep the names that these rows of a ledger have of the people on the list, and of nobody else."""
    opted_out = OptOuts.of(member).ids()
    known = opted_out_names(member)
    if opted_out.is_empty() and known.is_empty():
        return
    found = [_names_in(rows.filter(is_among(rows["id"], opted_out)), member.manifest.encoding) for rows in ledgers]
    names = pl.concat([known.filter(is_among(known["id"], opted_out)), *found]).unique(maintain_order=True)
    if not names.equals(known):
        content = io.BytesIO()
        names.write_parquet(content, metadata=_FORMAT)
        write_ledger_file(member, _path(member), content.getvalue())


def remember_left_out(member: Membership, checked: Checked) -> None:
    """Keep the names in the rows that were left out of an extract, whose people may never have been submitted."""
    intake = checked.intake
    if not intake.rows_left_out:
        return
    table = intake.left_out.followed_by(intake.table, _ROWS_FOR_CONVENTIONS)
    extract = Extract.of(table, checked.extract.schema, checked.extract.mapping.as_mapping(intake.mapping))
    remember_names(member, [extract.frame().rename(field_column).with_columns(id=extract.ids.str.strip_chars())])


def _names_in(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    fields = [field for field in schema.fields if field.kind in (Kind.GIVEN_NAME, Kind.SURNAME)]
    names = [
        rows.select(pl.col("id").str.strip_chars(), kind=pl.lit(field.kind.value), value=field_column(field.name))
        for field in fields
        if field_column(field.name) in rows.columns
    ]
    return pl.concat([pl.DataFrame(schema=_COLUMNS), *names]).drop_nulls()


def _path(member: Membership) -> Path:
    return member.folder / "opted-out" / "names.parquet"
