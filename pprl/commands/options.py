"""Options that several commands of `pprl` take."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.core.options import Profile

SchemaFile = Annotated[Path | None, typer.Option(help="Without it, one is proposed from the headers and values.")]
ProfileName = Annotated[
    Profile | None,
    typer.Option(
        case_sensitive=False,
        help="In place of the schema's. If neither names one, it is blind.",
    ),
]
Duplicates = Annotated[bool, typer.Option("--duplicates", help="A file may hold a person twice.")]
SummaryFile = Annotated[Path | None, typer.Option(help="Write the run's figures as JSON.")]
Use = Annotated[list[str] | None, typer.Option(metavar="STAGE=NAME", help="A method from `pprl methods`.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]
