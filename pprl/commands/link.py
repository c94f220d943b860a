"""`pprl link`: a trial run in one process."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import (
    Memory,
    Scheduler,
    SchedulerTls,
    add_json,
    offers_json,
    refuse_overwrite,
    say,
    showing_progress,
    warn,
)
from pprl.commands.options import Duplicates, ProfileName, SchemaFile, Seed, SummaryFile, Use
from pprl.commands.tables import Reading, Verbatim, reads_tables, save
from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.core.options import Profile
from pprl.core.progress import Progress

if TYPE_CHECKING:
    from pprl.records.extract import Extract
    from pprl.schema.schema import Schema
    from pprl.schemes.trial import TrialFile
    from pprl.trial.choices import Choices

_COLUMNS_WITHOUT_SCORES = ("source", "id", "link_id")


@offers_json
@reads_tables
def link(
    reading: Reading,
    files: Annotated[list[Path], typer.Argument(help="Tables, or the clks.json of filters made elsewhere.")],
    out: Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file, with a row for each record.")],
    schema: SchemaFile = None,
    duplicates: Duplicates = False,
    profile: ProfileName = None,
    threshold: Annotated[
        float | None, typer.Option(help="Link pairs whose filters have at least this Dice similarity.")
    ] = None,
    precision: Annotated[float | None, typer.Option(help="Ask for this precision, in place of the best F1.")] = None,
    probability: Annotated[float | None, typer.Option(help="Link from this probability of a match.")] = None,
    cut: Annotated[float | None, typer.Option(help="Link from this score, as a run report shows it.")] = None,
    completeness: Annotated[float, typer.Option(help="The share of matches that blocking must keep.")] = 0.99,
    use: Use = None,
    model: Annotated[Path | None, typer.Option(help="The model file that `pprl learn` wrote.")] = None,
    seed: Seed = None,
    summary: SummaryFile = None,
    report: Annotated[Path | None, typer.Option(help="Write the run report as an HTML page.")] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add each link's probability and Dice value.")] = False,
    possible: Annotated[Path | None, typer.Option(help="Write the possible matches, which were left unlinked.")] = None,
    candidates: Annotated[Path | None, typer.Option(help="Write the candidate pairs, for `pprl evaluate`.")] = None,
    blended: Annotated[Path | None, typer.Option(help="Write a row for each person, with the best values.")] = None,
    scheduler: Scheduler = None,
    scheduler_tls: SchedulerTls = None,
    memory: Memory = None,
    verbatim: Verbatim = False,
) -> None:
    """Link files in one process, as a trial by someone who may see them all."""
    from pprl.linkage.resources import Resources
    from pprl.records.blending import blend, check_blendable
    from pprl.records.io.output import check_rows_fit
    from pprl.records.io.reading import source_names
    from pprl.reports.text import in_words
    from pprl.trial.choices import Choices, parse_use
    from pprl.trial.run import encode_for_trial, run_trial, tags_for_trial

    refuse_overwrite([*files, schema, model], out, summary, report, possible, candidates, blended)
    if out.suffix.lower() == ".xlsx":  # before the run, which may be long
        require("excel", f"Writing {out}")
    names = source_names(files)
    methods = parse_use(use or [])
    choices = Choices.of(
        methods,
        model,
        threshold=threshold,
        precision=precision,
        probability=probability,
        cut=cut,
        completeness=completeness,
    )
    resources = Resources(
        scheduler=scheduler, scheduler_tls=scheduler_tls, memory_gib=memory, candidates=bool(candidates)
    )

    with showing_progress() as progress:
        extracts: list[Extract] = []
        tags = None
        if any(map(_holds_filters, files)):
            if blended:
                raise InputError("Filters made elsewhere hold no values, so --blended cannot be used with them.")
            chosen_schema, encoded = _import_filters(files, schema, profile, choices, progress)
        else:
            extracts = _read_tables(files, reading, schema, profile, choices, progress)
            chosen_schema = extracts[0].schema
            if blended:
                check_blendable(chosen_schema)
            encoded = encode_for_trial(extracts, seed, progress, choices)
            tags = tags_for_trial(extracts, duplicates=duplicates)
            if not blended:
                extracts.clear()  # the matcher needs the memory
        check_rows_fit(out, sum(len(file.ids) for file in encoded))
        sources = dict(zip(names, encoded, strict=True))
        trial = run_trial(
            sources, chosen_schema, choices, progress, duplicates=duplicates, resources=resources, tags=tags
        )
        with progress.stage("write"):
            links = trial.links()
            save(links if scores else links.select(_COLUMNS_WITHOUT_SCORES), out, verbatim=verbatim)
            if blended:
                save(blend(extracts, links["link_id"]), blended, verbatim=verbatim)
            if possible:
                save(trial.possible(), possible, verbatim=verbatim)
            if candidates:
                save(trial.named(trial.linkage.candidates), candidates, verbatim=verbatim)

    # The matcher made its summary before the last stages were timed.
    run_summary = trial.linkage.summary.model_copy(update={"seconds": progress.seconds})
    if summary:
        run_summary.save(summary)
    if report:
        from pprl.reports.run_report import write_run_report
        from pprl.reports.run_setup import RunSetup

        file_names = {name: file.name for name, file in zip(names, files, strict=True)}
        write_run_report(report, "Trial run", run_summary, RunSetup(chosen_schema, choices.settings, file_names))
    add_json(links=out, summary=run_summary)
    say(in_words(run_summary))
    if blended:
        add_json(blended=blended)
        say(f"Wrote {blended}, which names people: keep it as you keep the files themselves.")
    say(f"Wrote {out}. Next: `pprl demo` runs the same files through the whole protocol.")


def _holds_filters(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _import_filters(
    files: list[Path], schema_file: Path | None, profile: Profile | None, choices: "Choices", progress: Progress
) -> tuple["Schema", Sequence["TrialFile"]]:
    from pprl.interchange.clks import import_clks
    from pprl.schemes.profiles import settle_for_trial

    if schema_file or profile or choices.plaintext or not all(map(_holds_filters, files)):
        raise InputError("Filters made elsewhere link only with each other, and take no schema, profile or baseline.")
    with progress.stage("read"):
        stand_in, encoded = import_clks(files)
    return settle_for_trial(stand_in, None, ["filters made elsewhere"], warn), encoded


def _read_tables(
    files: list[Path],
    reading: Reading,
    schema_file: Path | None,
    profile: Profile | None,
    choices: "Choices",
    progress: Progress,
) -> list["Extract"]:
    """Read the files, and print the schema if one had to be proposed."""
    from pprl.schemes.profiles import left_open

    by_name = reading.extracts(files, schema_file, profile, progress, needing_filters=choices.needing_filters)
    extracts = list(by_name.values())
    schema = extracts[0].schema
    if not schema_file:
        proposed = left_open(schema, None, profile)
        say(f"# The proposed schema. Save it, edit it and give it as --schema.\n{proposed.to_toml()}")
    return extracts
