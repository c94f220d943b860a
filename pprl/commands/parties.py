"""The commands that `pprl-owner` and `pprl-researcher` have in common."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pprl.commands.console import HERE, Folder, add_json, confirm, offers_json, say, warn
from pprl.core.errors import NotReadyError, PprlError
from pprl.core.options import Role
from pprl.core.progress import Progress

if TYPE_CHECKING:
    from pprl.agreement.wire.linkage_pb2 import GetStatusResponse
    from pprl.client.membership import Membership
    from pprl.client.party import Party

Project = Annotated[str | None, typer.Option(help="The project's name or fingerprint, if you joined several.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the other parties, where it would otherwise stop.")]
Protect = Annotated[bool, typer.Option("--protect", help="Ask for a passphrase, or read PPRL_NEW_PASSPHRASE.")]
Unprotect = Annotated[bool, typer.Option("--remove", help="Store the keys without a passphrase.")]

# The pause between polls grows slowly, so that a short wait ends promptly and a long one spares the unit.
_FIRST_PAUSE_SECONDS = 0.1
_PAUSE_GROWTH = 1.02
_LONGEST_PAUSE_SECONDS = 10


def add_party_commands(
    app: typer.Typer, role: Role, after_joining: str, after_protecting: Callable[["Party"], None] | None = None
) -> None:
    """`after_joining` tells the user what to do once they have joined."""

    @app.command()
    @offers_json
    def init(
        name: Annotated[str, typer.Argument(help="How the others will know you.")],
        card: Annotated[Path | None, typer.Option(help="Also write the card here.")] = None,
        protect: Protect = False,
        folder: Folder = HERE,
    ) -> None:
        """Make your private keys, and a public card for the unit's operator."""
        from pprl.client.keystore import new_passphrase
        from pprl.client.party import Party

        passphrase = new_passphrase() if protect else None
        party = Party.create(folder, name, role, passphrase)
        public_card = party.identity.card()
        if card:
            public_card.save(card)
        add_json(name=party.identity.name, card=card or party.card_path, digest=public_card.digest.hex("-", 4))
        say(f"Made the keys of {party.identity.name}. Keep {folder.resolve()} private, and back it up.")
        say(f"The card's digest is {public_card.digest.hex('-', 4)}, in case another party asks.")
        say(f"Next: send {card or party.card_path} to the unit's operator, who answers with an invitation.")

    @app.command()
    @offers_json
    def join(
        invitation: Path,
        fingerprint: Annotated[str | None, typer.Argument(help="As another party read it to you.")] = None,
        folder: Folder = HERE,
    ) -> None:
        """Read an invitation. With the fingerprint, accept it."""
        from pprl.agreement.disclosure import describe_invitation
        from pprl.agreement.invitation import Invitation, format_fingerprint
        from pprl.client.membership import check_invitation
        from pprl.client.party import Party

        party = Party.open(folder, role)
        invited = Invitation.load(invitation)
        if fingerprint is None:
            check_invitation(invited, party.identity)
            say(f"{describe_invitation(invited)}\nFingerprint: {format_fingerprint(invited.fingerprint)}")
            say(
                "Not joined yet. Next: compare the fingerprint with every other party, directly and not through the "
                "unit. Then run this command again with the fingerprint after it."
            )
        else:
            party.join(invited, fingerprint)
            say(f"{describe_invitation(invited)}\nJoined. Next: {after_joining}")
        add_json(
            project=invited.manifest.name,
            fingerprint=format_fingerprint(invited.fingerprint),
            joined=fingerprint is not None,
            manifest=invited.manifest,
        )

    @app.command()
    @offers_json
    def status(project: Project = None, folder: Folder = HERE) -> None:
        """Say whom the project is waiting for."""
        from pprl.agreement.status import describe_status, status_facts

        member = membership(folder, role, project)
        project_status = member.status()
        member.up_to_date(project_status)  # takes up new amendments, and renews an ageing certificate
        add_json(project=member.manifest.name, **status_facts(project_status))
        say(describe_status(project_status))

    @app.command()
    @offers_json
    def renew(project: Project = None, folder: Folder = HERE) -> None:
        """Fetch a fresh certificate. Any command does that by itself in the second half of a certificate's life."""
        member = membership(folder, role, project).renewed()
        add_json(project=member.manifest.name)
        say("Renewed the certificate for two years. Nothing is left to do.")

    @app.command()
    @offers_json
    def rekey(
        card: Annotated[Path | None, typer.Option(help="Also write the card here.")] = None, folder: Folder = HERE
    ) -> None:
        """Make new keys and a new card. Each project keeps your old card until an amendment replaces it."""
        from pprl.agreement.identity import Card
        from pprl.agreement.invitation import format_fingerprint
        from pprl.client.party import Party

        party = Party.open(folder, role).rekeyed()
        public_card = Card.load(party.card_path)
        if card:
            public_card.save(card)
        digest = format_fingerprint(public_card.digest)
        add_json(name=party.identity.name, card=card or party.card_path, digest=digest)
        say(f"Made new keys. Back up {folder.resolve()} again. The owners will ask for the card's digest: {digest}.")
        say(f"Next: send {card or party.card_path} to the unit's operator, for `pprl-unit amend --replace`.")

    @app.command("protect")
    @offers_json
    def set_passphrase(remove: Unprotect = False, folder: Folder = HERE) -> None:
        """Set or change the passphrase on your private keys."""
        from pprl.client.keystore import new_passphrase
        from pprl.client.party import Party

        party = Party.open(folder, role)
        party.protect(None if remove else new_passphrase())
        if after_protecting:
            after_protecting(party)
        add_json(protected=not remove)
        say(protected(remove=remove))


def protected(*, remove: bool) -> str:
    """What to tell the user after a passphrase was set or removed."""
    if remove:
        outcome = "The keys have no passphrase now."
    else:
        outcome = "Commands ask for the passphrase, or read PPRL_PASSPHRASE. Nobody can recover it."
    return f"{outcome} Next: replace your backups of the keys."


def erase_own_side(member: "Membership", lost: str, erase: Callable[["Membership"], None], *, yes: bool) -> None:
    """`lost` says what the party will no longer have."""
    name = member.manifest.name
    confirm(f"This erases {name} from your folder, with {lost}. It erases nothing at the unit.", yes=yes)
    erase(member)
    add_json(project=name)
    say(f"Erased {name} from this folder. Next: delete the tables that you wrote elsewhere, and your backups.")


def membership(folder: Path, role: Role, project: str | None) -> "Membership":
    """Open the party in `folder`, and return its membership of the named project, or of its only one."""
    from pprl.client.party import Party

    return Party.open(folder, role).membership(project)


def wait_until_ready(
    member: "Membership", obstacle: Callable[["GetStatusResponse"], str | None], progress: Progress, *, wait: bool
) -> "Membership":
    """Poll the unit until `obstacle` gives no reason to wait. Without `wait`, a reason is an error.

    Returns the member under the amendments that are in force by then.
    """
    from pprl.agreement.status import EARLIER_RUN, departures
    from pprl.agreement.wire.linkage_pb2 import PHASE_CANCELLED, PHASE_FAILED, PHASE_LINKING

    last_reason = None
    pause = _FIRST_PAUSE_SECONDS
    while True:
        status = member.status(first=last_reason is None)
        reason = obstacle(status)
        if wait and not reason and status.phase == PHASE_LINKING:
            reason = "Waiting for the linkage unit to finish a rerun."
        if not reason:
            if status.serves_earlier_run:
                say(EARLIER_RUN)
            for departure in departures(status):
                warn(departure)
            return member.up_to_date(status)
        if status.phase in (PHASE_FAILED, PHASE_CANCELLED):
            member.up_to_date(status)  # keeps any withdrawal
            raise PprlError(" ".join([reason, *departures(status)]))
        if not wait:
            raise NotReadyError(f"{reason} Try again later, or add --wait.")
        if reason != last_reason:
            say(reason)
            last_reason = reason
        pause = min(_LONGEST_PAUSE_SECONDS, pause * _PAUSE_GROWTH)
        with progress.stage(status.stage or "wait") as advance:
            advance(status.progress)
            time.sleep(pause)
