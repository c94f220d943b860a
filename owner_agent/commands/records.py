"""The commands that take an owner's records to the unit, and bring their link IDs back."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from owner_agent.commands.governance import ConfirmOptOut, Offline, next_carry_parcel
from owner_agent.owner import Owner
from pprl.commands import tables
from pprl.commands.console import HERE, Folder, add_json, offers_json, refuse_overwrite, say, warn
from pprl.commands.parties import Project, Timeout, Wait, in_terminal
from pprl.core.errors import InputError
from pprl.core.options import OwnersLearn
from pprl.core.progress import Listener

if TYPE_CHECKING:
    import polars as pl

    from pprl.client.membership import Membership

app = typer.Typer()

_OptOut = Annotated[
    Path | None, typer.Option(help="Local IDs to leave out, in all projects, until another list is given.")
]
_RowKey = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column that tells a person's rows apart, so changes can replace them."),
]
_LinksFile = Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file.")]


def _next_after_submitting(member: "Membership") -> str:
    from pprl.schemes.interface import has_turns

    commands = []
    if member.manifest.policy.owners_learn is not OwnersLearn.NOTHING:
        commands.append("`pprl-owner fetch`")
    if member.studies:
        commands.append("`pprl-owner release FILE`")
    if member.received_studies:
        commands.append("`pprl-owner fetch-study`")
    steps = "submitted and taken its turns" if has_turns(member.manifest.encoding.profile) else "submitted"
    advice = f"Next: the unit links once every owner has {steps}."
    if commands:
        advice += f" Then run {' and '.join(commands)}."
    return advice


def _who_fetches(member: "Membership", studies: list[str], by_hand: Path | None) -> str:
    steps = []
    for recipient in dict.fromkeys(member.manifest.studies[study].recipient for study in studies):
        party = recipient or "the researcher"
        command = "pprl-owner fetch-study" if recipient else "pprl-researcher fetch"
        steps.append(f"carry {by_hand} to {party}, who runs `{command}`" if by_hand else f"{party} runs `{command}`")
    return f"{' and '.join(steps)} once every owner has released."


def _write_links(owner: Owner, links: "pl.DataFrame", out: Path, *, verbatim: bool) -> None:
    from pprl.client.outputs import Outputs, writing

    member = owner.member
    for other in owner.party.memberships():
        if out.exists() and out in Outputs.of(other.folder) and out not in Outputs.of(member.folder):
            raise InputError(f"{out} was written for {other.manifest.name}, and would be lost. Give another --out.")
    with writing(member.folder, tables=[out]):
        tables.save(links, out, verbatim=verbatim)
    add_json(links=out, rows=links.height)
    say(f"Wrote {links.height:,} link IDs to {out}. Every row has one, matched or not.")


@app.command()
@offers_json
@tables.reads_tables
def check(
    reading: tables.Reading,
    file: Path,
    schema: Annotated[
        Path | None, typer.Option(help="The schema to check under. By default the project's, or a proposed one.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the check as an HTML page.")] = None,
    save_mapping: Annotated[Path | None, typer.Option(help="Write the mapping, to edit and give as --mapping.")] = None,
    opt_out: _OptOut = None,
    confirm_opt_out: ConfirmOptOut = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Show what is understood of a file. This works offline and sends nothing."""
    from owner_agent.reading.check import describe_check
    from pprl.client.outputs import writing
    from pprl.core.files import write_file
    from pprl.reports.html import write_page

    owner = Owner(folder, project, listener=Listener(say, warn))
    checked = owner.check(
        file,
        mapping=reading,
        opt_out=opt_out,
        confirm_opt_out=confirm_opt_out,
        schema=schema,
        outputs=[report, save_mapping],
    )
    intake, data_check = checked.intake, checked.check
    add_json(**data_check.facts(), messages=intake.opt_out_notes())
    say("\n".join([describe_check(data_check), *intake.opt_out_notes()]))
    if report:
        with writing(owner.member.folder, reports=[report]) if owner.has_joined else nullcontext():
            write_page(report, "check.html", private=True, title=f"Data check of {file.name}", check=data_check)
    if save_mapping:
        write_file(save_mapping, checked.extract.mapping.as_mapping(intake.mapping).to_toml())
    if data_check.stops:
        raise InputError.listing(f"{file} would spoil the linkage", data_check.stops)
    say("Nothing was sent. Next: if this is right, run `pprl-owner submit` with the same options.")


@app.command()
@offers_json
@tables.reads_tables
def submit(
    reading: tables.Reading,
    file: Annotated[Path | None, typer.Argument(help="The whole extract, or with --changes a part of it.")] = None,
    changes: Annotated[
        bool, typer.Option("--changes", help="Add or replace the file's IDs, and keep the rest.")
    ] = False,
    remove: Annotated[Path | None, typer.Option(metavar="IDS", help="A file that lists local IDs to take out.")] = None,
    release: Annotated[bool, typer.Option("--release", help="Then release the payload of the same file.")] = False,
    row_key: _RowKey = None,
    opt_out: _OptOut = None,
    confirm_opt_out: ConfirmOptOut = False,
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
    if release and (offline or file is None):
        raise InputError("--release needs a file, and a network path. By parcel, submit and release in turn.")
    if row_key and not release:
        raise InputError("--row-key names the rows of a release, so it needs --release.")
    with in_terminal(Owner, folder, project) as owner:
        submitted = owner.submit(
            file,
            changes=changes,
            remove=remove,
            mapping=reading,
            opt_out=opt_out,
            confirm_opt_out=confirm_opt_out,
            despite_check=despite_check,
            confirm_removals=confirm_removals,
            parcel=offline,
            pad_to=pad_to,
        )
        sent = submitted.sent
        add_json(messages=submitted.messages, parcel=offline, rows_sent=sent.rows, bytes_sent=sent.size)
        add_json(**submitted.changes._asdict(), records=sent.submission.records, dummies=sent.submission.dummies)
        say("\n".join(submitted.messages))
        if release:
            released = owner.release(
                file, mapping=reading, changes=changes, row_key=row_key, confirm_removals=confirm_removals
            )
            add_json(messages=[*submitted.messages, *released.messages], studies=released.studies)
    if release:
        say("Next: the unit links the records, and the researcher runs `pprl-researcher fetch`.")
    else:
        say(next_carry_parcel(offline) if offline else _next_after_submitting(owner.member))


@app.command()
@offers_json
def turns(
    wait: Annotated[
        bool, typer.Option("--wait", help="Take turns as they come, until none is left for anyone.")
    ] = False,
    timeout: Timeout = None,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Apply your turn key to the other owners' rows, under a profile in which the owners take turns."""
    with in_terminal(Owner, folder, project) as owner:
        taken = owner.turns(wait=wait, timeout=timeout, parcel=offline)
    add_json(rows=taken, parcel=offline if taken else None)
    if not taken:
        say("No rows wait for your turn" + (" in the last parcel, so none was written." if offline else "."))
    elif offline:
        say(next_carry_parcel(offline))


@app.command()
@offers_json
def fetch(
    out: _LinksFile = Path("links.csv"),
    wait: Wait = False,
    timeout: Timeout = None,
    verbatim: tables.Verbatim = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Fetch a link ID for every submitted ID."""
    refuse_overwrite([], out)
    with in_terminal(Owner, folder, project) as owner:
        links = owner.links(wait=wait, timeout=timeout)
        _write_links(owner, links, out, verbatim=verbatim)
    if owner.member.studies:
        say("Next: run `pprl-owner release FILE`, if you have not.")
    elif owner.member.received_studies:
        say("Next: run `pprl-owner fetch-study`, once the other owners have released.")
    else:
        say("Nothing is left to do.")


@app.command()
@offers_json
@tables.reads_tables
def release(
    reading: tables.Reading,
    file: Annotated[Path, typer.Argument(help="The ID column and the payload. An ID may have several rows.")],
    payload_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME=HEADER", help="Your header for a column that the terms name.")
    ] = None,
    changes: Annotated[bool, typer.Option("--changes", help="Add these rows to the last release.")] = False,
    row_key: _RowKey = None,
    confirm_removals: Annotated[
        bool, typer.Option("--confirm-removals", help="Release it although many people would lose rows.")
    ] = False,
    study: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A study to release to. By default, all that the file has columns for."),
    ] = None,
    by_hand: Annotated[
        Path | None, typer.Option(help="Write the sealed file here, and send only the payload keys.")
    ] = None,
    opt_out: _OptOut = None,
    confirm_opt_out: ConfirmOptOut = False,
    withhold: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Send this approved column empty, now and later.")
    ] = None,
    stop_withholding: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Release a withheld column again, now and later.")
    ] = None,
    override: Annotated[
        list[str] | None, typer.Option(help="Accept the guard's finding on a column, or `uniqueness`.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why the override is acceptable, for the record.")] = None,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Release the payload columns that the terms approve, sealed to each study's researcher."""
    from pprl.records.mapping.typed import typed_payload_columns

    with in_terminal(Owner, folder, project) as owner:
        released = owner.release(
            file,
            mapping=reading,
            opt_out=opt_out,
            confirm_opt_out=confirm_opt_out,
            changes=changes,
            payload_columns=typed_payload_columns(payload_column or []),
            row_key=row_key,
            confirm_removals=confirm_removals,
            studies=study or [],
            withhold=withhold or [],
            stop_withholding=stop_withholding or [],
            override=override or [],
            reason=reason,
            by_hand=by_hand,
            parcel=offline,
        )
    add_json(studies=released.studies, messages=released.messages, sealed=by_hand, parcel=offline)
    last_step = _who_fetches(owner.member, released.studies, by_hand)
    say(f"{next_carry_parcel(offline)} Then {last_step}" if offline else f"Next: {last_step}")


@app.command()
@offers_json
@tables.reads_tables
def look_up(
    reading: tables.Reading,
    request: Annotated[Path, typer.Argument(help="The operator's request for a clerical sample.")],
    file: Annotated[Path, typer.Argument(help="The whole extract.")],
    out: _LinksFile,
    verbatim: tables.Verbatim = False,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Write your own records of a clerical sample, for an approved review. This sends nothing."""
    refuse_overwrite([request, file], out)
    found = Owner(folder, project, listener=Listener(say, warn)).look_up(request, file, mapping=reading)
    tables.save(found, out, verbatim=verbatim)
    add_json(records=out, rows=found.height)
    say(
        f"Wrote {found.height:,} rows to {out}, which NAMES PEOPLE. Many of them were picked at random, so a row's "
        "place in it does not mean that it matched.\nNext: if the review is approved, give the file to the reviewers, "
        "and never to the unit."
    )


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
    from pprl.agreement.status import describe_status, status_facts

    refuse_overwrite([parcel], out)
    owner = Owner(folder, project, listener=Listener(say, warn))
    delivery, links = owner.receive(parcel)
    if links is not None:
        _write_links(owner, links, out, verbatim=verbatim)
    add_json(project=owner.member.manifest.name, **status_facts(delivery.status))
    step = "run `pprl-owner turns`" if delivery.turns else "take your next step"
    say(f"{describe_status(delivery.status)}\nNext: {step} with --offline PARCEL.")
