"""The command of an owner who is a study's recipient."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from owner_agent.owner import Owner
from pprl.commands import tables
from pprl.commands.console import HERE, Folder, add_json, offers_json, say, warn
from pprl.commands.parties import Project, Timeout, Wait, in_terminal
from pprl.core.errors import InputError

app = typer.Typer()


@app.command()
@offers_json
def fetch_study(
    study: Annotated[str | None, typer.Argument(help="The study, if you are the recipient of several.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the tables.")] = Path("study"),
    format: Annotated[Literal["csv", "xlsx", "parquet"], typer.Option(case_sensitive=False)] = "csv",
    sealed: Annotated[list[Path] | None, typer.Option(help="A sealed file that came by hand.")] = None,
    wait: Wait = False,
    timeout: Timeout = None,
    verbatim: tables.Verbatim = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Fetch a study whose recipient you are, and write each other owner's payload under your own IDs."""
    from pprl.client.outputs import Outputs, writing
    from pprl.client.receiving.codebook import CODEBOOK_FILE

    with in_terminal(Owner, folder, project) as owner:
        received = owner.fetch_study(study, wait=wait, timeout=timeout, sealed=sealed or [])
    paths = {name: out / f"{received.name}.{name}.{format}" for name in received.tables}
    files = {paths[name]: table for name, table in received.tables.items()}
    if received.codebook.height:
        files[out / f"{received.name}.{CODEBOOK_FILE}"] = received.codebook
    earlier = Outputs.of(owner.member.folder)
    for path in files:
        if path.exists() and path not in earlier:
            raise InputError(f"{path} was not written for this study, and would be lost. Choose another folder.")
    with writing(owner.member.folder, tables=files):
        for path, table in files.items():
            tables.save(table, path, verbatim=verbatim)
            say(f"Wrote {table.height:,} rows to {path}.")
    for path in sorted(set(out.glob(f"{received.name}.*")) - files.keys()):
        if path in earlier:
            warn(f"{path} is from an earlier fetch, and was left as it is.")
    written = {name: {"file": paths[name], "rows": table.height} for name, table in received.tables.items()}
    add_json(
        study=received.name, run=received.run, is_newest=received.is_newest, tables=written, quality=received.quality
    )
    say(f"These tables are of run {received.run}, and IDENTIFY PEOPLE. Next: join them to your own rows on id.")
