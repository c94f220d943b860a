"""The steps that owners and researchers take alike."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.shell import HERE, Folder, say
from pprl.errors import NotReadyError, PprlError
from pprl.options import Role
from pprl.progress import Progress

if TYPE_CHECKING:
    from pprl.protocol.party import Membership
    from pprl.protocol.wire.linkage_pb2 import GetStatusResponse

Project = Annotated[str | None, typer.Option(help="The project's name or fingerprint, if you joined several.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the other parties, where it would otherwise stop.")]


def add_party_commands(app: typer.Typer, role: Role, after_joining: str) -> None:
    @app.command()
    def init(
        name: Annotated[str, typer.Argument(help="How the others will know you.")],
        card: Annotated[Path | None, typer.Option(help="Also write the card here.")] = None,
        folder: Folder = HERE,
    ) -> None:
        """Make your private keys, and a public card for the unit's operator."""
        from pprl.protocol.party import Party

        party = Party.create(folder, name, role)
        if card:
            party.identity.card().save(card)
        say(f"Made the keys of {party.identity.name}. Keep {folder.resolve()} private, and back it up.")
        say(f"Next: send {card or party.card_path} to the unit's operator, who answers with an invitation.")

    @app.command()
    def join(
        invitation: Path,
        fingerprint: Annotated[str | None, typer.Argument(help="As another party read it to you.")] = None,
        folder: Folder = HERE,
    ) -> None:
        """Read an invitation. With the fingerprint, accept it."""
        from pprl.protocol.disclosure import describe
        from pprl.protocol.manifest import Invitation, spaced
        from pprl.protocol.party import Party

        party, invited = Party.open(folder, role), Invitation.load(invitation)
        if fingerprint is None:
            party.check(invited)
            say(f"{describe(invited.manifest)}\nFingerprint: {spaced(invited.fingerprint)}")
            say(
                "Not joined yet. Next: compare the fingerprint with every other party, directly and not through the "
                "unit. Then run this command again with the fingerprint after it."
            )
        else:
            party.join(invited, fingerprint)
            say(f"{describe(invited.manifest)}\nJoined. Next: {after_joining}")

    @app.command()
    def status(project: Project = None, folder: Folder = HERE) -> None:
        """Say whom the project is waiting for."""
        from pprl.protocol.status import describe_status

        say(describe_status(_status(membership(folder, role, project))))


def membership(folder: Path, role: Role, project: str | None) -> "Membership":
    from pprl.protocol.party import Party

    return Party.open(folder, role).membership(project)


def _status(member: "Membership") -> "GetStatusResponse":
    from pprl.protocol.wire.linkage_pb2 import GetStatusRequest

    with member.unit() as unit:
        return unit.GetStatus(GetStatusRequest(), timeout=60)


def wait_until_ready(
    member: "Membership", obstacle: Callable[["GetStatusResponse"], str | None], progress: Progress, *, wait: bool
) -> None:
    from pprl.protocol.wire.linkage_pb2 import PHASE_FAILED

    said, pause = None, 0.1
    while reason := obstacle(status := _status(member)):
        if status.phase == PHASE_FAILED:
            raise PprlError(reason)
        if not wait:
            raise NotReadyError(f"{reason} Try again later, or add --wait.")
        if reason != said:
            say(said := reason)
        with progress.stage(status.stage or "wait") as advance:
            advance(status.progress)
            time.sleep(pause := min(10, pause * 1.06))
