"""`pprl evaluate`: measure a linkage against the truth."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say
from pprl.commands.options import SummaryFile
from pprl.commands.tables import Encoding, Layout, Reading

_SUMMARY_VERSION = 1


@offers_json
def evaluate(
    links: Annotated[Path, typer.Argument(help="A table with the columns source, id and link_id.")],
    truth: Annotated[Path, typer.Argument(help="A table with the columns source, id and entity.")],
    candidates: Annotated[
        Path | None, typer.Option(help="The pairs that `pprl link --candidates` wrote, to judge blocking.")
    ] = None,
    summary: SummaryFile = None,
    encoding: Encoding = None,
    layout: Layout = None,
) -> None:
    """Judge a linkage against the truth."""
    from pprl.core.files import write_file
    from pprl.evaluation.metrics import evaluate_tables

    refuse_overwrite([links, truth, candidates], summary)
    read = Reading(encoding=encoding, layout=layout).other_table
    measures = evaluate_tables(read(links), read(truth), read(candidates) if candidates else None)
    add_json(measures=measures)
    for name, value in measures.items():
        label = name.replace("_", " ")
        figure = f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
        say(f"{label:<22}{figure:>14}")
    if summary:
        write_file(summary, json.dumps({"version": _SUMMARY_VERSION, **measures}, indent=1) + "\n")
