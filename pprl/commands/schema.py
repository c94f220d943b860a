"""`pprl schema`: propose a schema for some files."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, warn
from pprl.commands.options import ProfileName
from pprl.commands.tables import Reading, reads_tables


@offers_json
@reads_tables
def schema(
    reading: Reading,
    files: list[Path],
    out: Annotated[Path, typer.Option(help="The TOML file to write.")] = Path("schema.toml"),
    profile: ProfileName = None,
) -> None:
    """Propose a schema from headers and values. It holds no cell value."""
    from pprl.core.files import write_file
    from pprl.records.mapping.proposal import propose_schema
    from pprl.schemes.owner.load import report_columns
    from pprl.schemes.profiles import settle_for_trial

    refuse_overwrite([*files], out)
    tables = reading.tables(files)
    proposed = propose_schema(tables)
    settled = settle_for_trial(proposed, profile, [], warn)
    for table, mapping in tables:
        report_columns(table, mapping, settled, warn)
    write_file(out, (settled if profile else proposed).to_toml())
    field_names = ", ".join(field.name for field in proposed.fields)
    add_json(file=out, schema=settled if profile else proposed)
    say(f"Wrote {out}, with the fields {field_names}.")
    if not profile:
        say("Its profile is left open, so a project will not send whole filters unless such a profile is named.")
    say("Next: agree on it with the other owners, and send it to the unit's operator.")
