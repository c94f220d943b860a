"""Options that several of the commands for labelled data take."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_SEED = 1
DEFAULT_ERRORS = 0.15
LABELS_HELP = "A table with the columns source, id, other_source, other_id, and match as yes or no."

TruthFile = Annotated[
    Path | None,
    typer.Option(help="A table of the true links, with the columns source, id and entity. Without it, give one file."),
]
Errors = Annotated[float, typer.Option(min=0, max=0.5, help="The share of values to damage, if no --truth is given.")]
FixedSeed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
