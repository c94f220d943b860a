"""The commands that `pprl-owner` and `pprl-researcher` have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from pprl.client.participant import Participant
from pprl.commands.console import HERE, Folder, add_json, confirm, offers_json, say, showing_progress, warn
from pprl.core.progress import Listener

_Role = TypeVar("_Role", bound=Participant)

Project = Annotated[str | None, typer.Option(help="The project's name or fingerprint, if you joined several.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the other parties, and do not stop if they are behind.")]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0, help="Wait this long at most, then exit with 3.")
]
AcceptWholeFilters = Annotated[
    bool,
    typer.Option("--accept-whole-filters", help="As an owner, accept terms under which the unit gets whole filters."),
]
Protect = Annotated[bool, typer.Option("--protect", help="Refuse to make private keys without a passphrase.")]
Unprotect = Annotated[bool, typer.Option("--remove", help="Store the private keys without a passphrase.")]


def add_party_commands(app: typer.Typer, kind: type[Participant], after_joining: str) -> None:
    """Add the commands that owners and researchers share.

    `after_joining` tells the user what to do once they have joined.
    """

    @app.command()
    @offers_json
    def init(
        name: Annotated[str, typer.Argument(help="Your organisation's short name, such as north-hospital.")],
        card: Annotated[Path | None, typer.Option(help="Also write the card here.")] = None,
        protect: Protect = False,
        folder: Folder = HERE,
    ) -> None:
        """Make your private keys, and a public card for the unit's operator."""
        from pprl.client.keystore import first_passphrase

        participant = kind(folder, listener=Listener(say, warn))
        participant.init(name, passphrase=first_passphrase(ask=True, required=protect))
        party = participant.party
        public_card = party.identity.card()
        if card:
            public_card.save(card)
        add_json(name=party.identity.name, card=card or party.card_path, digest=public_card.digest.hex("-", 4))
        add_json(protected=party.passphrase is not None)
        say(f"Made the private keys of {party.identity.name}. Keep {folder.resolve()} private, and back it up.")
        say(f"The card's digest is {public_card.digest.hex('-', 4)}, in case another party asks.")
        say(f"Next: send {card or party.card_path} to the unit's operator, who answers with an invitation.")

    @app.command()
    @offers_json
    def join(
        invitation: Path,
        fingerprint: Annotated[
            str | None, typer.Argument(help="The project's fingerprint, as another party read it to you.")
        ] = None,
        accept_whole_filters: AcceptWholeFilters = False,
        folder: Folder = HERE,
    ) -> None:
        """Read an invitation. With the fingerprint, accept it."""
        facts = kind(folder).join(invitation, fingerprint, accept_whole_filters=accept_whole_filters)
        say(facts.pop("terms"))
        add_json(**facts)
        if facts["joined"]:
            say(f"Joined. Next: {after_joining}")
            return
        say(f"Fingerprint: {facts['fingerprint']}")
        say(
            "Not joined yet. Next: compare the fingerprint with every other party, directly and not through the "
            "unit. Then run this command again with the fingerprint after it."
        )

    @app.command()
    @offers_json
    def status(project: Project = None, folder: Folder = HERE) -> None:
        """Say whom the project is waiting for."""
        add_json(**kind(folder, project, listener=Listener(say)).status())

    @app.command()
    @offers_json
    def renew(project: Project = None, folder: Folder = HERE) -> None:
        """Fetch a fresh certificate. Any command does that by itself in the second half of a certificate's life."""
        member = kind(folder, project).member.renewed()
        add_json(project=member.manifest.name)
        say("Renewed the certificate for two years. Nothing is left to do.")

    @app.command()
    @offers_json
    def rekey(
        card: Annotated[Path | None, typer.Option(help="Also write the card here.")] = None, folder: Folder = HERE
    ) -> None:
        """Make new private keys and a new card. Each project keeps your old card until an amendment replaces it."""
        from pprl.agreement.identity import Card
        from pprl.agreement.invitation import format_fingerprint

        participant = kind(folder)
        public_card = Card.load(participant.rekey())
        party = participant.party
        if card:
            public_card.save(card)
        digest = format_fingerprint(public_card.digest)
        add_json(name=party.identity.name, card=card or party.card_path, digest=digest)
        say(f"Made new keys. Back up {folder.resolve()} again. The owners will ask for the card's digest: {digest}.")
        say(f"Next: send {card or party.card_path} to the unit's operator, for `pprl-unit amend --replace`.")

    @app.command("protect")
    @offers_json
    def set_passphrase(remove: Unprotect = False, folder: Folder = HERE) -> None:
        """Set or change the passphrase on your private keys. A script gives the new one in PPRL_NEW_PASSPHRASE."""
        from pprl.client.keystore import new_passphrase

        participant = kind(folder, listener=Listener(say))
        participant.party  # noqa: B018 (the present passphrase is asked for before the new one)
        participant.protect(None if remove else new_passphrase())
        add_json(protected=not remove)
        say(protected(remove=remove))


def protected(*, remove: bool) -> str:
    """What to tell the user after a passphrase was set or removed."""
    if remove:
        outcome = "The keys have no passphrase now."
    else:
        outcome = "Commands ask for the passphrase, or use PPRL_PASSPHRASE or PPRL_PASSPHRASE_COMMAND."
        outcome += " Nobody can recover it."
    return f"{outcome} Next: replace your backups of the private keys."


def erase_own_side(participant: Participant, lost: str, *, yes: bool) -> None:
    """Ask first, and then erase the project from the party's folder. `lost` says what the party will no longer have."""
    from pprl.client.outputs import Outputs

    member = participant.member
    name = member.manifest.name
    staying = Outputs.of(member.folder).staying(member.party_folder)
    erased = f"This erases {name} from your folder, with its tables there, its reports anywhere, and {lost}."
    confirm(f"{erased} It erases nothing at the unit.", yes=yes)
    participant.erase()
    add_json(project=name, staying=staying)
    say(f"Erased {name} from this folder. Next: delete your backups, and the tables that are elsewhere or were edited.")
    for path in staying:
        say(f"  {path}")


@contextmanager
def in_terminal(kind: type[_Role], folder: Path, project: str | None) -> Iterator[_Role]:
    """The party in this folder, which prints its messages and shows its progress."""
    with showing_progress() as progress:
        yield kind(folder, project, listener=Listener(say, warn, progress))
