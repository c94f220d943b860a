"""`pprl link` and `pprl schema`."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands import tables
from pprl.commands.shell import say, showing_progress
from pprl.options import Profile

SchemaFile = Annotated[Path | None, typer.Option(help="Without it, one is proposed from the headers and values.")]
Profiled = Annotated[Profile | None, typer.Option(case_sensitive=False, help="In place of the schema's profile.")]
Duplicates = Annotated[bool, typer.Option("--duplicates", help="A file may hold a person twice.")]
SummaryFile = Annotated[Path | None, typer.Option(help="Write the run's figures as JSON.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]


def link(
    files: list[Path],
    out: Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file, with a row for each record.")],
    schema: SchemaFile = None,
    duplicates: Duplicates = False,
    profile: Profiled = None,
    threshold: Annotated[float | None, typer.Option(help="Link on plain Dice at this value.")] = None,
    precision: Annotated[float | None, typer.Option(help="Ask for this precision, in place of the best F1.")] = None,
    completeness: Annotated[float, typer.Option(help="The share of matches that blocking must keep.")] = 0.99,
    seed: Seed = None,
    summary: SummaryFile = None,
    report: Annotated[Path | None, typer.Option(help="Write the run report as an HTML page.")] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add each link's probability and Dice value.")] = False,
    possible: Annotated[Path | None, typer.Option(help="Write the possible matches.")] = None,
    candidates: Annotated[Path | None, typer.Option(help="Write the candidate pairs, for `pprl evaluate`.")] = None,
    id_column: tables.IdColumn = None,
    column: tables.Columns = None,
    date_order: tables.Dates = None,
    sex_codes: tables.SexCodes = None,
    verbatim: tables.Verbatim = False,
) -> None:
    """Link files in one process, as a trial by someone who may see them all."""
    from pprl import trial
    from pprl.arrays import in_parallel
    from pprl.assessment.wording import in_words
    from pprl.encoding.extract import Extract
    from pprl.encoding.schema import Schema
    from pprl.matching.settings import Settings
    from pprl.records.proposal import choose_schema
    from pprl.records.table import read_table, source_names

    tables.spare([*files, schema], out, summary, report, possible, candidates)
    names, hints = source_names(files), tables.hints(id_column, column, date_order, sex_codes)
    asked = {"threshold": threshold, "precision": precision, "completeness": completeness}
    settings = Settings.checked(asked, "Cannot link")
    with showing_progress() as progress:
        with progress.stage("read"):
            read = in_parallel(read_table, files)
            chosen = choose_schema(read, hints, Schema.load_toml(schema) if schema else None, profile)
            extracts = dict(zip(names, in_parallel(lambda table: Extract.of(table, chosen, hints), read), strict=True))
        if not schema:
            say(f"# The proposed schema. Save it, edit it and give it as --schema.\n{chosen.to_toml()}")
        result = trial.run_trial(
            extracts, settings, progress, duplicates=duplicates, seed=seed, candidates=bool(candidates)
        )
        with progress.stage("write"):
            tables.save(result.links()[:, : None if scores else 3], out, verbatim=verbatim)
            if possible:
                tables.save(result.possible(), possible, verbatim=verbatim)
            if candidates:
                tables.save(result.named(result.linkage.candidates), candidates, verbatim=verbatim)
    figures = result.linkage.summary.model_copy(update={"seconds": progress.seconds})
    if summary:
        figures.save(summary)
    if report:
        from pprl.assessment.run_report import write_run_report

        write_run_report(report, "Trial run", figures)
    say(f"{in_words(figures)}\nWrote {out}. Next: `pprl demo` runs the same files through the whole protocol.")


def schema(
    files: list[Path],
    out: Annotated[Path, typer.Option(help="The TOML file to write.")] = Path("schema.toml"),
    profile: Profiled = None,
    id_column: tables.IdColumn = None,
    column: tables.Columns = None,
) -> None:
    """Propose a schema from headers and values. It holds no cell value."""
    from pprl.files import write_file
    from pprl.records.proposal import propose_schema
    from pprl.records.table import read_table

    tables.spare([*files], out)
    proposed = propose_schema([read_table(path) for path in files], tables.hints(id_column, column, None, None))
    proposed = proposed.under(profile or Profile.STANDARD)
    write_file(out, proposed.to_toml())
    say(f"Wrote {out}, with the fields {', '.join(field.name for field in proposed.fields)}.")
    say("Next: agree on it with the other owners, and send it to the unit's operator.")
