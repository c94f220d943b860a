"""`pprl compare`: measure several pipelines on the same labelled data."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, showing_progress
from pprl.commands.evaluation.options import DEFAULT_ERRORS, DEFAULT_SEED, Errors, FixedSeed, TruthFile
from pprl.commands.options import Duplicates, ProfileName, SchemaFile
from pprl.commands.tables import Reading, reads_tables, save


@offers_json
@reads_tables
def compare(
    reading: Reading,
    files: list[Path],
    truth: TruthFile = None,
    pipeline: Annotated[
        list[str] | None, typer.Option(help='Methods to try together, as in "blocking=canopy clustering=centre".')
    ] = None,
    stage: Annotated[list[str] | None, typer.Option(help="Try every method of this stage.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the table as .csv, .xlsx or .parquet.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write the table and plots as an HTML page.")] = None,
    schema: SchemaFile = None,
    profile: ProfileName = None,
    duplicates: Duplicates = False,
    errors: Errors = DEFAULT_ERRORS,
    seed: FixedSeed = DEFAULT_SEED,
) -> None:
    """Run several pipelines on labelled files, or on labelled data made from your own file."""
    import polars as pl

    from pprl.evaluation import comparison
    from pprl.evaluation.labelled import LabelledCase

    refuse_overwrite([*files, truth, schema], out, report)
    pipelines = comparison.pipelines(pipeline or [], stage or [])
    with showing_progress() as progress:
        extracts = reading.extracts(files, schema, profile, needing_filters=["comparing methods"])
        truth_table = reading.other_table(truth) if truth else None
        labelled = LabelledCase.of(extracts, truth_table, errors, seed, duplicates=duplicates)
        rows = comparison.compare(labelled, pipelines, seed, progress)
        results = pl.DataFrame(rows, infer_schema_length=None)

    if out:
        save(results, out, verbatim=False)
    if report:
        comparison.write_report(report, results)
    add_json(pipelines=results.to_dicts())
    say(comparison.in_words(results))
    say("Next: give one to `pprl link --use`, or a policy's [matching.use].")
