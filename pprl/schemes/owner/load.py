"""From tables to extracts: choose a schema, extract its fields, and report the cells that could not be used."""

from collections.abc import Callable, Sequence

from pprl.core.arrays import in_parallel
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.records.extract import Extract
from pprl.records.mapping.account import column_notes
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.proposal import propose_schema
from pprl.records.mapping.resolve import map_columns
from pprl.records.mapping.roles import one_person_per_row
from pprl.records.table import Table
from pprl.schema.schema import Schema
from pprl.schemes.profiles import settle_for_trial


def load_extracts(
    tables: Sequence[tuple[Table, ColumnMapping]],
    schema: Schema | None,
    profile: Profile | None,
    report: Callable[[str], None],
    progress: Progress | None = None,
    *,
    needing_filters: Sequence[str] = (),
) -> list[Extract]:
    """An extract of each table, all under one schema. Without a schema, one is proposed from the tables.

    `report` is given notes on the columns used and left out, and on unusable cells. No note holds a value.
    The profile is settled as `settle_for_trial` says.
    """
    progress = progress or Progress()

    def extract(table_and_mapping: tuple[Table, ColumnMapping]) -> Extract:
        table, mapping = table_and_mapping
        return Extract.of(table, chosen, mapping)

    with progress.stage("read"):
        chosen = settle_for_trial(schema or propose_schema(list(tables)), profile, needing_filters, report)
        extracts = in_parallel(extract, tables)
    with progress.stage("check"):
        for loaded, notes in zip(extracts, in_parallel(Extract.notes, extracts), strict=True):
            for note in (*loaded.table_notes, *notes):
                report(note)
    return extracts


def report_columns(table: Table, mapping: ColumnMapping, schema: Schema, report: Callable[[str], None]) -> None:
    """Say which columns the schema would use and leave out, or what its owner will be asked, without cleaning any."""
    people, plain_mapping = one_person_per_row(table, mapping, schema.id_column)
    try:
        notes = column_notes(table, mapping, map_columns(people, schema, plain_mapping))
    except InputError as question:
        notes = [str(question)]
    for note in notes:
        report(note)
