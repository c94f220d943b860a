"""`pprl clean`: show what was understood of a file."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, warn
from pprl.commands.options import SchemaFile
from pprl.commands.tables import Reading, Verbatim, reads_tables, save


@offers_json
@reads_tables
def clean(
    reading: Reading,
    file: Path,
    out: Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file, with a row for each record.")],
    schema: SchemaFile = None,
    verbatim: Verbatim = False,
) -> None:
    """Write each record's fields as they were split and cleaned."""
    from pprl.records.extract import Extract
    from pprl.records.mapping.proposal import propose_schema
    from pprl.records.understood import understood
    from pprl.schema.schema import Schema

    refuse_overwrite([file, schema, *(reading.mapping or [])], out)
    ((table, mapping),) = reading.tables([file])
    chosen = Schema.load_toml(schema) if schema else propose_schema([(table, mapping)])
    extract = Extract.of(table, chosen, mapping)
    notes = [*extract.table_notes, *extract.notes()]
    if extract.further_rows:
        notes.append(f"{table.name}: {extract.further_rows:,} further value(s) are linked on too, and are not shown.")
    for note in notes:
        warn(note)
    save(understood(extract), out, verbatim=verbatim)
    field_names = [entry.name for entry in chosen.fields]
    add_json(file=out, rows=extract.records, fields=field_names, messages=notes)
    say(f"Wrote {out}, with {extract.records:,} row(s) and the fields {', '.join(field_names)}.")
    say("It identifies people, so keep it as you keep the file itself.")
