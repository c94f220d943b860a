"""Options that several commands of `pprl` take."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.core.options import Profile

SchemaFile = Annotated[
    Path | None,
    typer.Option(help="A TOML file of the fields to link on. Without it, they are proposed from the files."),
]
ProfileName = Annotated[
    Profile | None,
    typer.Option(
        case_sensitive=False,
        help="How records are encoded, which decides what the unit sees. The default is the schema's, or else blind.",
    ),
]
Duplicates = Annotated[bool, typer.Option("--duplicates", help="A file may hold a person twice.")]
SummaryFile = Annotated[Path | None, typer.Option(help="Write the run's figures as JSON.")]
Use = Annotated[
    list[str] | None, typer.Option(metavar="STAGE=NAME", help="Use this method for a stage. `pprl methods` lists them.")
]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]
