"""`pprl-owner`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from owner_agent.commands import governance as governance_commands
from owner_agent.commands.governance import Offline, next_carry_parcel
from pprl.commands import tables
from pprl.commands.console import (
    HERE,
    Browse,
    Folder,
    Port,
    add_json,
    application,
    offers_json,
    refuse_overwrite,
    run,
    say,
    showing_progress,
    warn,
)
from pprl.commands.parties import Project, Wait, add_party_commands, membership, wait_until_ready
from pprl.core.errors import DeniedError, InputError
from pprl.core.extras import require
from pprl.core.options import OwnersLearn, Role

if TYPE_CHECKING:
    from owner_agent.reading.intake import Intake, OptOutChoice
    from pprl.client.membership import Membership
    from pprl.schema.schema import Schema

app = application("Take part in a linkage as a data owner. Names and local IDs never leave this machine.")
add_party_commands(app, Role.OWNER, "run `pprl-owner submit FILE`.", governance_commands.protect_ledgers)

_OptOut = Annotated[
    Path | None, typer.Option(help="Local IDs to leave out, in all projects, until another list is given.")
]
_ConfirmOptOut = Annotated[
    bool,
    typer.Option("--confirm-opt-out", help="Take a list that matches nobody, or that lets earlier IDs back in."),
]
_LinksFile = Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file.")]


def _announce_opt_outs(folder: Path, file: Path | None, *, confirmed: bool) -> "OptOutChoice":
    from owner_agent.reading.intake import OptOutChoice
    from owner_agent.reading.opt_outs import OptOuts
    from pprl.client.party import Party

    return OptOutChoice.announced(OptOuts(folder) if Party.exists(folder) else None, file, confirmed=confirmed)


def _read_file(
    file: Path,
    reading: tables.Reading,
    member: "Membership | None",
    choice: "OptOutChoice",
    schema: "Schema | None" = None,
) -> "Intake":
    from owner_agent.reading.intake import take_in

    ((table, mapping),) = reading.tables([file])
    return take_in(table, mapping, member, choice, schema)


def _next_after_submitting(member: "Membership") -> str:
    commands = []
    if member.manifest.policy.owners_learn is not OwnersLearn.NOTHING:
        commands.append("`pprl-owner fetch`")
    if member.studies:
        commands.append("`pprl-owner release FILE`")
    advice = "Next: the unit links once every owner has submitted."
    if commands:
        advice += f" Then run {' and '.join(commands)}."
    return advice


def _say_links_written(count: int, out: Path) -> None:
    add_json(links=out, rows=count)
    say(f"Wrote {count:,} link IDs to {out}. Every row has one, matched or not.")


@app.command()
@offers_json
@tables.reads_tables
def check(
    reading: tables.Reading,
    file: Path,
    schema: Annotated[
        Path | None, typer.Option(help="By default the project's, or a proposed one if none was joined.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the check as an HTML page.")] = None,
    save_mapping: Annotated[Path | None, typer.Option(help="Write the mapping, to edit and give as --mapping.")] = None,
    opt_out: _OptOut = None,
    confirm_opt_out: _ConfirmOptOut = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Show what is understood of a file. This works offline and sends nothing."""
    from owner_agent.reading.check import check_extract, describe_check
    from pprl.core.files import write_file
    from pprl.reports.html import write_page
    from pprl.schema.schema import Schema

    choice = _announce_opt_outs(folder, opt_out, confirmed=confirm_opt_out)
    refuse_overwrite([file, schema, opt_out], report, save_mapping)
    member = None
    if project or (folder / "projects").exists():
        member = membership(folder, Role.OWNER, project)
    chosen_schema = member.manifest.encoding if member else None
    if schema:
        chosen_schema = Schema.load_toml(schema)

    intake = _read_file(file, reading, member, choice, chosen_schema)
    extract = intake.extract(chosen_schema, warn)
    # Outside a project, nothing forbids duplicates.
    data_check = check_extract(extract, duplicates_declared=member is None or member.terms.duplicates)
    add_json(**data_check.facts(), messages=intake.opt_out_notes())
    say("\n".join([describe_check(data_check), *intake.opt_out_notes()]))
    if report:
        write_page(report, "check.html", private=True, title=f"Data check of {file.name}", check=data_check)
    if save_mapping:
        write_file(save_mapping, extract.mapping.as_mapping(intake.mapping).to_toml())
    if data_check.stops:
        raise InputError.listing(f"{file} would spoil the linkage", data_check.stops)
    say("Nothing was sent. Next: if this is right, run `pprl-owner submit` with the same options.")


@app.command()
@offers_json
@tables.reads_tables
def submit(
    reading: tables.Reading,
    file: Path,
    opt_out: _OptOut = None,
    confirm_opt_out: _ConfirmOptOut = False,
    despite_check: Annotated[bool, typer.Option("--despite-check", help="Send it although the check objects.")] = False,
    confirm_removals: Annotated[
        bool, typer.Option("--confirm-removals", help="Send it although it lacks many IDs that were submitted.")
    ] = False,
    pad_to: Annotated[
        int | None, typer.Option(min=0, help="Add dummy records up to this count, now and later.")
    ] = None,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Check a file, encode its identifying fields, and send them to the unit."""
    from owner_agent.submitting.submission import check_and_submit

    choice = _announce_opt_outs(folder, opt_out, confirmed=confirm_opt_out)
    member = membership(folder, Role.OWNER, project)
    refuse_overwrite([file, opt_out], offline)
    with showing_progress() as progress:
        with progress.stage("read"):
            intake = _read_file(file, reading, member, choice)
        submitted = check_and_submit(
            member,
            intake,
            progress,
            warn,
            despite_check=despite_check,
            confirm_removals=confirm_removals,
            parcel=offline,
            pad_to=pad_to,
        )
    sent = submitted.sent
    add_json(messages=submitted.messages, parcel=offline, rows_sent=sent.rows, bytes_sent=sent.size)
    say("\n".join(submitted.messages))
    say(next_carry_parcel(offline) if offline else _next_after_submitting(member))


@app.command()
@offers_json
def fetch(
    out: _LinksFile = Path("links.csv"),
    wait: Wait = False,
    verbatim: tables.Verbatim = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Fetch a link ID for every submitted ID."""
    from owner_agent.links import fetch_links
    from pprl.agreement.status import waiting_for

    member = membership(folder, Role.OWNER, project)
    member = member.up_to_date(member.status())
    if member.manifest.policy.owners_learn is OwnersLearn.NOTHING:
        raise DeniedError("Under this project's policy, owners get no link IDs.")
    refuse_overwrite([], out)
    with showing_progress() as progress:
        wait_until_ready(member, waiting_for, progress, wait=wait)
        with progress.stage("fetch"):
            links = fetch_links(member)
            tables.save(links, out, verbatim=verbatim)
    _say_links_written(links.height, out)
    if member.studies:
        say("Next: run `pprl-owner release FILE`, if you have not.")
    else:
        say("Nothing is left to do.")


@app.command()
@offers_json
@tables.reads_tables
def release(
    reading: tables.Reading,
    file: Annotated[Path, typer.Argument(help="The ID column and the payload. An ID may have several rows.")],
    study: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="By default, every study that the file has columns for.")
    ] = None,
    by_hand: Annotated[Path | None, typer.Option(help="Write the sealed file here, and send only the keys.")] = None,
    opt_out: _OptOut = None,
    confirm_opt_out: _ConfirmOptOut = False,
    withhold: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Send this approved one empty.")] = None,
    override: Annotated[
        list[str] | None, typer.Option(help="Accept the guard's finding on a column, or `uniqueness`.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why the override is acceptable, for the record.")] = None,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Release the payload columns that the manifest approves, sealed to each study's researcher."""
    from owner_agent.releasing.release import guard_payloads, release_payloads
    from owner_agent.releasing.study_choice import choose_studies
    from owner_agent.submitting.opted_out import withdraw_opted_out
    from owner_agent.transport import open_transport

    choice = _announce_opt_outs(folder, opt_out, confirmed=confirm_opt_out)
    member = membership(folder, Role.OWNER, project)
    refuse_overwrite([file, opt_out], by_hand, offline)
    with showing_progress() as progress:
        with progress.stage("read"):
            intake = _read_file(file, reading, member, choice)
        transport, withdrawn = withdraw_opted_out(open_transport(member, offline), progress)
        for message in withdrawn:  # now, since the guard may yet refuse the release
            say(message)
        chosen = choose_studies(transport.member, intake, study or [], withhold or [])
        guarded = guard_payloads(transport, intake, chosen.names, withhold or [], progress)
        messages = release_payloads(
            transport, guarded, progress, overrides=override or [], reason=reason, by_hand=by_hand
        )
    messages += chosen.notes
    add_json(studies=chosen.names, messages=[*withdrawn, *messages], sealed=by_hand, parcel=offline)
    say("\n".join(messages))
    who_fetches = f"carry {by_hand} to the researcher, who runs" if by_hand else "the researcher runs"
    last_step = f"{who_fetches} `pprl-researcher fetch` once every owner has released."
    say(f"{next_carry_parcel(offline)} Then {last_step}" if offline else f"Next: {last_step}")


@app.command()
@offers_json
def amend(
    fingerprint: Annotated[str | None, typer.Argument(help="The amendment's, as another owner read it to you.")] = None,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Read the amendment that the operator proposes. With its fingerprint, sign it."""
    from owner_agent.governance.amendments import describe_next_step, proposed_amendment, sign_amendment
    from owner_agent.transport import open_transport
    from pprl.agreement.disclosure import describe_amendment
    from pprl.agreement.invitation import format_fingerprint

    transport = open_transport(membership(folder, Role.OWNER, project), offline)
    member = transport.member
    amendment, digest = proposed_amendment(transport)
    add_json(fingerprint=format_fingerprint(digest), manifest=amendment.manifest, signed=False)
    say(describe_amendment(member.manifest, amendment.manifest))
    if fingerprint is None:
        say(f"Amendment: {format_fingerprint(digest)}")
        say("Not signed yet. Next: compare that with the other owners, and run this again with it as the argument.")
        return
    sign_amendment(transport, fingerprint)
    add_json(signed=True, parcel=offline)
    if offline:
        say(next_carry_parcel(offline))
    else:
        say(f"Signed. {describe_next_step(member.identity.name, member.manifest, amendment.manifest)}")


@app.command()
@offers_json
def receive(
    parcel: Path,
    out: _LinksFile = Path("links.csv"),
    verbatim: tables.Verbatim = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Open a parcel from the unit's operator, and write the link IDs if it holds them."""
    from owner_agent import ledger, transport
    from owner_agent.links import links_by_local_id
    from owner_agent.locking import locked
    from pprl.agreement.status import describe_status, status_facts

    member = membership(folder, Role.OWNER, project)
    refuse_overwrite([parcel], out)
    delivery = transport.receive(member, parcel, warn)
    if delivery.links:
        links = links_by_local_id(member, delivery.links)
        tables.save(links, out, verbatim=verbatim)
        _say_links_written(links.height, out)
    held_digest = delivery.status.submission
    with locked(member):
        if held_digest and held_digest == ledger.latest_digest(member):
            ledger.delete_others(member, held_digest)
    add_json(project=member.manifest.name, **status_facts(delivery.status))
    say(f"{describe_status(delivery.status)}\nNext: take your next step with --offline PARCEL.")


@app.command()
def ui(port: Port = 0, browser: Browse = True, folder: Folder = HERE) -> None:
    """Do all of this in a page in your browser."""
    require("web", "The page")
    from owner_agent.web.pages import add_pages
    from pprl.web.site import site_for

    with site_for("Data owner", "owner_agent.web", port) as site:
        add_pages(site, folder)
        site.run(browse=browser)


app.add_typer(governance_commands.app)


def main() -> None:
    run(app)
