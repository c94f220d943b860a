"""An owner's or researcher's folder: its identity, and the projects that it has joined."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pprl.agreement.disclosure import check_acceptance
from pprl.agreement.identity import Identity
from pprl.agreement.invitation import Invitation, matches_typed
from pprl.agreement.studies.releasable import check_releasable
from pprl.client.keystore import check_passphrase, has_passphrase, open_keys, passphrase_of, save_keys
from pprl.client.membership import INVITATION, Membership, check_follows, check_invitation
from pprl.client.outputs import Outputs
from pprl.core.errors import InputError, NotFoundError
from pprl.core.files import make_private, remove_leftovers
from pprl.core.options import Role
from pprl.core.wording import Message

_IDENTITY = "identity.json"

_FOLDER_DIGITS = 16
"""A project's folder is named by the start of its fingerprint."""

_SHOWN_DIGITS = 8
_PRIVATE_FOLDER = 0o700


@dataclass(frozen=True)
class Party:
    folder: Path
    identity: Identity
    passphrase: str | None = field(repr=False)
    key_file: bytes = field(default=b"", repr=False)
    """The key file as it was when these keys were read from it or saved to it."""

    @classmethod
    def create(cls, folder: Path, name: str, role: Role, passphrase: str | None = None) -> "Party":
        """Make a new party's keys and card. Existing keys are never replaced."""
        if cls.exists(folder):
            remedy = Message("Give each party its own --folder.", "Each party needs a folder of its own.")
            raise InputError(f"{folder / _IDENTITY} already holds a party's private keys. " + remedy)
        party = cls(folder, Identity.generate(name, role), passphrase)
        check_passphrase(passphrase)
        folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
        if not any(folder.iterdir()):  # one that holds other things is not ours to close
            make_private(folder)
        party.identity.card().save(party.card_path)
        return party.protected(passphrase)

    @classmethod
    def open(cls, folder: Path, role: Role) -> "Party":
        if not cls.exists(folder):
            remedy = Message(f"Run `pprl-{role} init`, or name the right --folder.", "Make your card first.")
            raise InputError(f"{folder.resolve()} holds no private keys. " + remedy)
        key_file = (folder / _IDENTITY).read_bytes()
        passphrase = passphrase_of(folder / _IDENTITY)
        identity = open_keys(Identity, folder / _IDENTITY, passphrase)
        if identity.role is not role:
            raise InputError(f"{folder.resolve()} belongs to the {identity.role} {identity.name}. Use your own folder.")
        make_private(folder / "projects")
        _remove_leftovers(folder)
        return cls(folder, identity, passphrase, key_file)

    @property
    def card_path(self) -> Path:
        return self.folder / f"{self.identity.name}.card.json"

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / _IDENTITY).exists()

    @staticmethod
    def is_protected(folder: Path) -> bool:
        return has_passphrase(folder / _IDENTITY)

    @property
    def is_outdated(self) -> bool:
        """Whether another process has since replaced the keys or their passphrase."""
        return self.key_file != (self.folder / _IDENTITY).read_bytes()

    def protected(self, passphrase: str | None) -> "Party":
        """Save the keys under this passphrase, or under none."""
        save_keys(self.identity, self.folder / _IDENTITY, passphrase)
        return replace(self, passphrase=passphrase, key_file=(self.folder / _IDENTITY).read_bytes())

    def rekeyed(self) -> "Party":
        """Make and save a new card, under the passphrase that the keys have."""
        party = replace(self, identity=self.identity.rekeyed()).protected(self.passphrase)
        party.identity.card().save(party.card_path)
        return party

    def invited(self, invitation: Invitation) -> Membership:
        """The membership that joining would give. Nothing is saved."""
        check_invitation(invitation, self.identity)
        return self._membership(invitation, self.folder / "projects" / invitation.fingerprint.hex()[:_FOLDER_DIGITS])

    def join(self, invitation: Invitation, fingerprint: str, *, accept_whole_filters: bool = False) -> Membership:
        """Join, or take a newer invitation. `fingerprint` is what the user typed, as agreed with the other parties."""
        member = self.invited(invitation)
        if not matches_typed(invitation.fingerprint, fingerprint):
            raise InputError(
                "That is not this invitation's fingerprint, so nothing was joined. If you typed it correctly, the "
                "parties were sent different projects: stop, and tell the others."
            )
        check_acceptance(member.manifest, self.identity.role, accepted=accept_whole_filters)
        folder = member.folder
        if (folder / INVITATION).exists():
            check_follows(invitation, Invitation.load(folder / INVITATION))
        elif not folder.exists():
            check_releasable(invitation.manifest)
        folder.parent.mkdir(_PRIVATE_FOLDER, exist_ok=True)
        folder.mkdir(_PRIVATE_FOLDER, exist_ok=True)
        invitation.save(folder / INVITATION)
        return member

    def memberships(self) -> list[Membership]:
        paths = sorted(self.folder.glob(f"projects/*/{INVITATION}"))
        return [self._membership(Invitation.load(path), path.parent) for path in paths]

    def _membership(self, invitation: Invitation, folder: Path) -> Membership:
        return Membership(self.identity.as_listed(invitation.manifest.cards), invitation, folder)

    def membership(self, project: str | None) -> Membership:
        """The project with this name or this start of a fingerprint, or the only one."""
        joined = self.memberships()
        if not joined:
            remedy = Message(f"Run `pprl-{self.identity.role} join INVITATION`.", "Open an invitation first.")
            raise NotFoundError("No project was joined yet. " + remedy)
        wanted = (project or "").lower()
        fitting = [member for member in joined if member.manifest.name == wanted]
        if not fitting:
            digits = wanted.replace("-", "")
            fitting = [member for member in joined if member.fingerprint.hex().startswith(digits)]
        if len(fitting) == 1:
            return fitting[0]
        choices = ", ".join(f"{member.manifest.name} ({member.fingerprint.hex()[:_SHOWN_DIGITS]})" for member in joined)
        cause = "Several projects fit" if fitting else f"There is no project '{project}' here"
        raise NotFoundError(f"{cause}. " + Message("Choose with --project", "Choose") + f" from: {choices}.")


def _remove_leftovers(folder: Path) -> None:
    """Remove what killed commands left, in this folder and wherever they were writing."""
    for place in [folder, *folder.glob("projects/*/"), *folder.glob("projects/*/*/")]:
        remove_leftovers(place)
    for project_folder in folder.glob("projects/*/"):
        Outputs.of(project_folder).remove_leftovers()
