"""The two commands of `pprl pair`."""

import math
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from owner_agent.owner import Owner
from pprl.commands import tables
from pprl.commands.console import HERE, Folder, add_json, application, offers_json, refuse_overwrite, run, say, warn
from pprl.commands.options import Duplicates, SchemaFile
from pprl.commands.parties import Timeout, in_terminal
from pprl.core.errors import InputError, NotReadyError, PprlError
from pprl.core.extras import require

if TYPE_CHECKING:
    from owner_agent.pair.hosted_unit import HostedUnit
    from owner_agent.pair.meeting import Meeting, Outcome

app = application("Link with one other owner, and no third party. Each needs a folder from `pprl-owner init`.")

_INVITATION_FILE = "pair.invitation.json"

_Out = Annotated[Path, typer.Option(help="A .csv, .xlsx or .parquet file.")]
_DespiteCheck = Annotated[bool, typer.Option("--despite-check", help="Send the file although the check objects.")]
_ConfirmRemovals = Annotated[
    bool, typer.Option("--confirm-removals", help="Send it although it lacks many IDs of the last run.")
]


@app.command()
@offers_json
@tables.reads_tables
def host(
    reading: tables.Reading,
    file: Path,
    partner: Annotated[Path, typer.Argument(help="The other owner's card.")],
    address: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where your partner reaches this machine.")],
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where to listen, if not at --address.")
    ] = None,
    out: _Out = Path("links.csv"),
    schema: SchemaFile = None,
    counts_only: Annotated[bool, typer.Option("--counts-only", help="Give only the number of shared people.")] = False,
    duplicates: Duplicates = False,
    max_rows: Annotated[
        int | None, typer.Option(min=1, help="The most rows that either may send, in all runs.")
    ] = None,
    despite_check: _DespiteCheck = False,
    confirm_removals: _ConfirmRemovals = False,
    despite_doubts: Annotated[
        bool, typer.Option("--despite-doubts", help="Accept a run that the unit doubts.")
    ] = False,
    timeout: Timeout = None,
    verbatim: tables.Verbatim = False,
    folder: Folder = HERE,
) -> None:
    """Invite the other owner, run the unit, and wait until both have their result."""
    require("unit", "Hosting a pair")
    from owner_agent.pair.hosted_unit import HostedUnit
    from owner_agent.pair.terms import Wishes, invite_both
    from pprl.agreement.disclosure import describe_invitation
    from pprl.agreement.identity import Card
    from pprl.agreement.invitation import format_fingerprint
    from pprl.schema.schema import Schema

    invitation_path = folder / _INVITATION_FILE
    refuse_overwrite([file, partner, schema], out, invitation_path)
    wishes = Wishes(Card.load(partner), Schema.load_toml(schema) if schema else None, counts_only, duplicates, max_rows)
    with in_terminal(Owner, folder, None) as owner:
        unit = HostedUnit(folder / "unit", owner.party.passphrase)
        meeting = _meeting(owner, timeout)
        with unit.serving(listen or address) as served:
            if address.endswith(":0"):
                address = f"{address.removesuffix(':0')}:{served.rpartition(':')[2]}"
            invitation = invite_both(owner, unit, wishes, lambda: reading.tables([file])[0], address, served)
            invitation.save(invitation_path)
            fingerprint = format_fingerprint(invitation.fingerprint)
            add_json(invitation=invitation_path, fingerprint=fingerprint)
            say(f"{describe_invitation(invitation)}\nFingerprint: {fingerprint}")
            say(
                f"Next: send {invitation_path} to {wishes.partner.name}, who runs `pprl pair join`, and read the "
                "fingerprint to them directly. Keep this running."
            )
            sent = owner.submit(file, mapping=reading, despite_check=despite_check, confirm_removals=confirm_removals)
            say("\n".join(sent.messages))
            outcome = meeting.outcome(partial(_settle_run, unit, wishes.project, despite_doubts=despite_doubts))
            _write(owner, outcome, out, verbatim=verbatim)
            meeting.finish(as_host=True)


@app.command()
@offers_json
@tables.reads_tables
def join(
    reading: tables.Reading,
    file: Path,
    invitation: Path,
    fingerprint: Annotated[str | None, typer.Argument(help="The fingerprint that the host read to you.")] = None,
    out: _Out = Path("links.csv"),
    despite_check: _DespiteCheck = False,
    confirm_removals: _ConfirmRemovals = False,
    timeout: Timeout = None,
    verbatim: tables.Verbatim = False,
    folder: Folder = HERE,
) -> None:
    """Read the host's invitation. With the fingerprint, accept it and link."""
    from pprl.agreement.invitation import Invitation
    from pprl.client.membership import INVITATION

    refuse_overwrite([file, invitation], out)
    invited = Invitation.load(invitation)
    if not invited.manifest.policy.host:
        raise InputError(f"{invitation} is for a project with a linkage unit of its own. Use `pprl-owner join`.")
    with in_terminal(Owner, folder, invited.fingerprint.hex()) as owner:
        kept = owner.party.invited(invited).folder / INVITATION
        if kept.exists() and len(Invitation.load(kept).amendments) > len(invited.amendments):
            say(f"The terms were amended after {invitation} was written, so the invitation in your folder is used.")
            invitation = kept
        facts = owner.join(invitation, fingerprint)
        say(f"{facts['terms']}\nFingerprint: {facts['fingerprint']}")
        add_json(fingerprint=facts["fingerprint"], joined=facts["joined"])
        if not facts["joined"]:
            say(
                "Not joined yet, and nothing was sent. Next: compare the fingerprint with the host directly. Then run "
                "this command again with the fingerprint after the invitation."
            )
            return
        meeting = _meeting(owner, timeout)
        meeting.await_unit()
        sent = owner.submit(file, mapping=reading, despite_check=despite_check, confirm_removals=confirm_removals)
        say("\n".join(sent.messages))
        _write(owner, meeting.outcome(), out, verbatim=verbatim)
        meeting.finish(as_host=False)


def _meeting(owner: Owner, timeout: float | None) -> "Meeting":
    from owner_agent.pair.meeting import Meeting

    return Meeting(owner, time.monotonic() + (math.inf if timeout is None else timeout))


def _settle_run(unit: "HostedUnit", project: str, *, despite_doubts: bool) -> None:
    """Tell the host why its unit has published no result, unless that is a doubt which the host accepts."""
    (standing,) = unit.run("status", project)["projects"]
    if standing["phase"] != "in_review":
        cause = standing["run"]["failure"] or "It was cancelled."
        raise PprlError(f"The run stopped with no result. {cause} Remove the cause, and host again.")
    doubts = standing["run"]["held_because"]
    if not despite_doubts:
        raise NotReadyError(f"Neither of you got a result. {doubts} To have it all the same, add --despite-doubts.")
    warn(f"{doubts} Tell your partner.")
    unit.run("publish", project)


def _write(owner: Owner, outcome: "Outcome", out: Path, *, verbatim: bool) -> None:
    from pprl.client.outputs import writing

    add_json(shared_people=outcome.shared_people)
    say(f"You both hold {outcome.shared_people:,} people.")
    if outcome.links is None:
        say("The terms give only this number, so no table was written.")
        return
    with writing(owner.member.folder, tables=[out]):
        tables.save(outcome.links, out, verbatim=verbatim)
    add_json(links=out, rows=outcome.links.height)
    say(
        f"Wrote your {outcome.links.height:,} IDs to {out}. "
        "The people whom you both hold have a link_id, which lasts from run to run."
    )


def main() -> None:
    run(partial(app, prog_name="pprl pair"))
