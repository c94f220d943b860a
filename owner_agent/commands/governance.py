"""The commands with which an owner signs amendments, accounts for what it gave, and takes it back."""

from pathlib import Path
from typing import Annotated

import typer

from owner_agent.owner import Owner
from pprl.commands.console import HERE, Folder, Yes, add_json, confirm, offers_json, refuse_overwrite, say, warn
from pprl.commands.parties import AcceptWholeFilters, Project, erase_own_side, in_terminal
from pprl.core.progress import Listener
from pprl.core.wording import counted

app = typer.Typer()

Offline = Annotated[
    Path | None, typer.Option(metavar="PARCEL", help="Write this file for the operator, and call nobody.")
]
ConfirmOptOut = Annotated[
    bool,
    typer.Option("--confirm-opt-out", help="Take a list that matches nobody, or that lets earlier IDs back in."),
]


def next_carry_parcel(parcel: Path) -> str:
    return f"Next: carry {parcel} to the unit's operator, who runs `pprl-unit import`."


@app.command()
@offers_json
def amend(
    fingerprint: Annotated[str | None, typer.Argument(help="The amendment's fingerprint, from another owner.")] = None,
    accept_whole_filters: AcceptWholeFilters = False,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Read the amendment that the operator proposes. With its fingerprint, sign it."""
    proposal = Owner(folder, project).amendment(parcel=offline)
    add_json(fingerprint=proposal.fingerprint, manifest=proposal.amendment.manifest, signed=False)
    say(proposal.terms)
    if fingerprint is None:
        say(f"Amendment: {proposal.fingerprint}")
        say("Not signed yet. Next: compare that with the other owners, and run this again with it as the argument.")
        return
    proposal.sign(fingerprint, accept_whole_filters=accept_whole_filters)
    add_json(signed=True, parcel=offline)
    say(next_carry_parcel(offline) if offline else f"Signed. {proposal.next_step}")


@app.command()
@offers_json
def agreement(
    invitation: Annotated[Path | None, typer.Argument(help="Your invitation, if you have not joined yet.")] = None,
    out: Annotated[Path, typer.Option(help="An HTML page, to print.")] = Path("agreement.html"),
    audit: Annotated[
        Path | None, typer.Option(metavar="SUMMARY", help="The privacy audit, from `pprl audit FILE --summary`.")
    ] = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Write the parties, the terms, your privacy audit and your overrides on one page to sign. It calls nobody."""
    owner = Owner(folder, project, listener=Listener(say, warn))
    add_json(project=owner.agreement(out, invitation=invitation, audit=audit), agreement=out)
    say(f"Next: give {out} to your privacy officer.")


@app.command()
@offers_json
def receipts(
    file: Annotated[Path | None, typer.Argument(help="The operator's file, if you have no network path.")] = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Show when your data was linked, which study fetched it and what was erased, as the unit has signed it."""
    from owner_agent.governance.receipts import RECEIPTS_FILE, describe_receipt

    owner = Owner(folder, project)
    member, kept = owner.member, owner.receipts(file)
    add_json(project=member.manifest.name, receipts=kept, file=member.folder / RECEIPTS_FILE)
    for receipt in kept:
        say(describe_receipt(receipt))
    if not kept:
        say("There is no receipt yet, since the unit has done nothing with your data.")
        return
    count = counted(len(kept), "receipts")
    say(f"Checked the unit's signature on {count} receipt(s), which are in {member.folder / RECEIPTS_FILE}.")


@app.command()
@offers_json
def erase(yes: Yes = False, project: Project = None, folder: Folder = HERE) -> None:
    """Erase a project from your own folder, with its ledger, once you have withdrawn or it has closed."""
    from owner_agent.governance.leaving import check_may_erase

    owner = Owner(folder, project)
    check_may_erase(owner.member)
    erase_own_side(owner, "your ledger, so that you can no longer match link IDs to your own IDs", yes=yes)


@app.command("opt-out")
@offers_json
def opt_out(
    file: Annotated[
        Path | None, typer.Argument(metavar="[LIST]", help="Every ID to keep out. By default, the stored list.")
    ] = None,
    confirm_opt_out: ConfirmOptOut = False,
    offline: Offline = None,
    project: Annotated[str | None, typer.Option(help="With --offline, the project that the parcel is for.")] = None,
    folder: Folder = HERE,
) -> None:
    """Take the people on a list out of all your projects at once. The other people's payload stays."""
    with in_terminal(Owner, folder, project) as owner:
        outcome = owner.opt_out(file, confirm_opt_out=confirm_opt_out, parcel=offline)
    add_json(withdrawn=outcome.withdrawn, suspended=outcome.suspended, parcel=offline)
    if offline and offline.exists():
        say(f"They are served until the unit has the parcel. {next_carry_parcel(offline)}")
    elif not offline:
        say("No fetch has these people from now on. What a researcher has already fetched cannot be called back.")


@app.command()
@offers_json
def retract(
    study: Annotated[str | None, typer.Argument(help="The study, if you release to several.")] = None,
    offline: Offline = None,
    project: Project = None,
    folder: Folder = HERE,
) -> None:
    """Have the unit erase your release to one study. Your submission and your other releases stay."""
    refuse_overwrite([], offline)
    facts = Owner(folder, project, listener=Listener(say)).retract(study, parcel=offline)
    add_json(**facts, parcel=offline)
    if offline:
        say(f"Nothing is erased until the unit has the parcel. {next_carry_parcel(offline)}")
    say(
        "What the study has already fetched cannot be called back. "
        "`pprl-owner receipts` shows its fetches, and the erasure."
    )


@app.command()
@offers_json
def withdraw(yes: Yes = False, offline: Offline = None, project: Project = None, folder: Folder = HERE) -> None:
    """Leave a project for good. The unit erases your submission and releases, and links the rest again."""
    from owner_agent.governance.receipts import RECEIPTS_FILE

    owner = Owner(folder, project)
    refuse_overwrite([], offline)
    name = owner.member.manifest.name
    confirm(f"Withdrawing from {name} erases all that you sent the unit, and cannot be undone.", yes=yes)
    owner.withdraw(parcel=offline)
    add_json(project=name, parcel=offline)
    if offline:
        say(f"Nothing is erased until the unit has the parcel. {next_carry_parcel(offline)}")
    else:
        say(f"Withdrew from {name}. The other parties are told when they next call the unit.")
        owner.receipts()
        say(f"The unit's signed receipt is in {owner.member.folder / RECEIPTS_FILE}.")
    say("What a researcher has already fetched cannot be called back. `pprl-owner erase` erases your own side.")
