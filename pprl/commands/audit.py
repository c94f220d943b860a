"""`pprl audit`: the privacy audit of one file."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands.console import add_json, offers_json, refuse_overwrite, say, showing_progress
from pprl.commands.options import ProfileName, SchemaFile, Seed, SummaryFile
from pprl.commands.tables import Reading, reads_tables

_Sample = Annotated[
    int | None,
    typer.Option(help="Records to attack, as whole households.", show_default="3000; up to 100000 under blind"),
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
        (extract,) = reading.extracts([file], schema, profile, progress).values()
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
