"""`pprl-owner`."""

from pathlib import Path
from typing import Annotated

import typer

from pprl.commands import tables
from pprl.commands.parties import Project, Wait, add_party_commands, membership, wait_until_ready
from pprl.commands.shell import HERE, Folder, application, run, say, showing_progress, warn
from pprl.errors import DeniedError
from pprl.options import OwnersLearn, Role

app = application("Take part in a linkage as a data owner. Names and local IDs never leave this machine.")
add_party_commands(app, Role.OWNER, "run `pprl-owner submit FILE`.")


@app.command()
def submit(
    file: Path,
    id_column: tables.IdColumn = None,
    column: tables.Columns = None,
    date_order: tables.Dates = None,
    sex_codes: tables.SexCodes = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Encode a file's identifying fields, and send the filters to the unit."""
    from owner_agent import submission
    from pprl.encoding.extract import Extract
    from pprl.records.table import read_table

    member, hints = membership(folder, Role.OWNER, project), tables.hints(id_column, column, date_order, sex_codes)
    with showing_progress() as progress:
        with progress.stage("read"):
            extract = Extract.of(read_table(file), member.manifest.encoding, hints)
        submission.submit(member, extract, progress)
    say(f"Sent the filters of {len(extract.ids):,} records, made from: {', '.join(extract.mapping.columns.values())}.")
    steps = ["`pprl-owner fetch`"] * (member.manifest.policy.owners_learn is not OwnersLearn.NOTHING)
    steps += ["`pprl-owner release FILE`"] * bool(member.manifest.researcher)
    then = f" Then run {' and '.join(steps)}." if steps else ""
    say(f"Next: the unit links once every owner has submitted.{then}")


@app.command()
def fetch(
    out: Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file.")] = Path("links.csv"),
    wait: Wait = False,
    verbatim: tables.Verbatim = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Fetch a link ID for every submitted row."""
    from owner_agent.links import fetch_links
    from pprl.protocol.status import waiting_for

    member = membership(folder, Role.OWNER, project)
    if member.manifest.policy.owners_learn is OwnersLearn.NOTHING:
        raise DeniedError("Under this project's policy, owners get no link IDs.")
    tables.spare([], out)
    with showing_progress() as progress:
        wait_until_ready(member, waiting_for, progress, wait=wait)
        with progress.stage("fetch"):
            links = fetch_links(member)
            tables.save(links, out, verbatim=verbatim)
    say(f"Wrote {links.height:,} link IDs to {out}. Every row has one, matched or not.")
    say(
        "Next: run `pprl-owner release FILE`, if you have not."
        if member.manifest.researcher
        else "Nothing is left to do."
    )


@app.command()
def release(
    file: Annotated[Path, typer.Argument(help="The ID column and the payload. An ID may have several rows.")],
    by_hand: Annotated[Path | None, typer.Option(help="Write the sealed file here, and send only the keys.")] = None,
    id_column: tables.IdColumn = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Release the payload columns that the manifest approves, sealed to the researcher."""
    from owner_agent.release import release as release_payload
    from pprl.records.mapping import Hints
    from pprl.records.table import read_table

    member = membership(folder, Role.OWNER, project)
    tables.spare([file], by_hand)
    with showing_progress() as progress:
        released = release_payload(member, read_table(file), Hints(id_column), by_hand, progress)
    if released.strangers:
        warn(f"{released.strangers:,} row(s) were left out, because their IDs were not submitted.")
    columns = ", ".join(member.manifest.policy.terms(member.identity.name).payload) or "no column"
    say(f"Sealed {released.rows:,} rows with {columns}. The researcher can open only those that the policy admits.")
    carry = f"carry {by_hand} to the researcher, who runs" if by_hand else "the researcher runs"
    say(f"Next: {carry} `pprl-researcher fetch` once every owner has released.")


def main() -> None:
    run(app)
