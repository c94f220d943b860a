"""`pprl audit`: the privacy audit of one file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, showing_progress, warn
from pprl.commands.options import ProfileName, SchemaFile, Seed, SummaryFile
from pprl.commands.tables import Reading, reads_tables
from pprl.core.options import Profile

if TYPE_CHECKING:
    from pprl.records.extract import Extract

_Sample = Annotated[
    int | None,
    typer.Option(help="Filters to attack. Time grows with the cube of this.", show_default="3000; blind attacks all"),
]
_Overlap = Annotated[
    float | None,
    typer.Option(help="The share of the people whom the adversary's list holds.", show_default="1; 0.5 under blind"),
]
_Errors = Annotated[
    float | None,
    typer.Option(help="The share of the list's values that are mistyped.", show_default="0; 0.1 under blind"),
]


@offers_json
@reads_tables
def audit(
    reading: Reading,
    file: Path,
    schema: SchemaFile = None,
    profile: ProfileName = None,
    sample: _Sample = None,
    overlap: _Overlap = None,
    errors: _Errors = None,
    seed: Seed = None,
    summary: SummaryFile = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page for a privacy officer.")] = None,
) -> None:
    """Attack what a linkage unit would see of your own file. This works offline and sends nothing."""
    from pprl.reports.html import write_page
    from pprl.schemes.audit.findings import Adversary, in_words, run_audit

    refuse_overwrite([file, schema], summary, report)
    options = {"sample": sample, "overlap": overlap, "errors": errors}
    adversary = Adversary.checked({name: value for name, value in options.items() if value is not None}, "Cannot audit")
    with showing_progress() as progress:
        with progress.stage("read"):
            extract = _read(reading, file, schema, profile, is_sampled=sample is not None)
        findings = run_audit(extract, adversary, seed, progress)

    if summary:
        findings.save(summary)
    if report:
        write_page(report, "audit.html", title="Privacy audit", audit=findings)
    add_json(audit=findings)
    say(in_words(findings))
    if report:
        say(f"Next: give {report} to your privacy officer.")
    else:
        say("Next: --report writes this up for a privacy officer.")


def _read(
    reading: Reading, file: Path, schema_file: Path | None, profile: Profile | None, *, is_sampled: bool
) -> "Extract":
    """Only filters can be sampled. So where no profile is named, a file that is too large for blind gets standard."""
    from pprl.schema.schema import Schema
    from pprl.schemes.blind.audit.side import MOST_ROWS
    from pprl.schemes.owner.load import load_extracts

    ((table, mapping),) = reading.tables([file])
    schema = Schema.load_toml(schema_file) if schema_file else None
    is_named = profile or (schema and schema.profile)
    needing_filters = []
    if is_sampled:
        needing_filters = ["a privacy audit of a sample"]
    elif len(table) > MOST_ROWS and not is_named:
        needing_filters = [f"a privacy audit of more than {MOST_ROWS:,} rows"]
    (extract,) = load_extracts([(table, mapping)], schema, profile, warn, needing_filters=needing_filters)
    return extract
