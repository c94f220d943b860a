"""The pages that owners and researchers share: make a card, and join a project."""

from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from pprl.agreement.disclosure import describe_invitation, needs_acceptance
from pprl.agreement.invitation import Invitation, format_fingerprint
from pprl.agreement.status import describe_status
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership, check_invitation
from pprl.client.participant import Participant
from pprl.client.party import Party
from pprl.core.errors import NotFoundError, PprlError
from pprl.core.progress import Listener
from pprl.core.wording import Control
from pprl.web.passphrases import chosen_passphrase, required_passphrase
from pprl.web.shown import Drafts, StaleError
from pprl.web.site import Answer, Page, Site
from pprl.web.tasks import FormTask

_Role = TypeVar("_Role", bound=Participant)


class Joining(Generic[_Role]):
    """The party in `folder`, once it exists. Making one of these adds the pages to `site`."""

    def __init__(self, site: Site, folder: Path, kind: type[_Role]) -> None:
        self._site = site
        self._folder = folder
        self._kind = kind
        self._party = Party.open(folder, kind.role) if Party.exists(folder) else None
        self._invitations: Drafts[Invitation] = Drafts()
        site.page("/")(self._home_page)
        site.action("/card")(self._make_card)
        site.page("/card")(self._download_card)
        site.action("/protect")(self._protect)
        site.action("/rekey")(self._rekey)
        site.action("/invitation")(self._open_invitation)
        site.page("/invitation/{key}")(self._invitation_page)
        site.action("/join")(self._join)

    @property
    def party(self) -> Party:
        if not self._party:
            raise NotFoundError("Make your card first.")
        if self._party.is_outdated:
            if Party.is_protected(self._folder):
                raise PprlError("A command has changed the private keys or their passphrase. Start these pages again.")
            self._party = Party.open(self._folder, self._kind.role)
        return self._party

    def member(self, project: str) -> Membership:
        return self.party.membership(project)

    def acting(self, project: str | None, task: FormTask | None = None) -> _Role:
        """The role's public class, under the keys that the pages have opened. Its messages go to the task."""
        participant = self._kind(self._folder, project, listener=task.listener if task else None)
        participant.party = self.party
        return participant

    def _home_page(self) -> Answer:
        if not self._party:
            return Page("card.html", "Make your card", {"folder": self._folder.resolve()})
        identity = self.party.identity
        values = {
            "name": identity.name,
            "digest": format_fingerprint(identity.card().digest),
            "members": self.party.memberships(),
            "is_protected": self.party.passphrase is not None,
        }
        return Page("home.html", "Your projects", values)

    def _make_card(self, task: FormTask) -> str:
        passphrase = chosen_passphrase(task)
        participant = self._kind(self._folder, listener=Listener(warn=lambda _: None))  # the next page says it
        with task.about("name"):
            participant.init(task.text("name"), passphrase=passphrase)
        self._party = participant.party
        protection = "under your passphrase" if self._party.passphrase else "with no passphrase"
        task.messages.append(
            f"Your keys are in {self._folder.resolve()}, {protection}. Keep that folder private, and back it up."
        )
        return "/"

    def _protect(self, task: FormTask) -> None:
        participant = self.acting(None, task)
        participant.protect(required_passphrase(task))
        self._party = participant.party
        task.messages.append("The keys are under your passphrase now. Replace your backups of the folder.")

    def _rekey(self, task: FormTask) -> None:
        task.require_shown(format_fingerprint(self.party.identity.card().digest), "your card")
        participant = self.acting(None, task)
        participant.rekey()
        self._party = participant.party
        task.messages.append("Made new private keys. Back up the folder, and send the new card to the unit's operator.")

    def _download_card(self) -> Answer:
        path = self._site.fresh_path(self.party.card_path.name)
        self.party.identity.card().save(path)
        return path

    def _open_invitation(self, task: FormTask) -> str:
        with task.about("invitation"):
            invitation = Invitation.load(task.required_file("invitation"))
            check_invitation(invitation, self.party.identity)
        return f"/invitation/{self._invitations.add(invitation)}"

    def _invitation_page(self, key: str) -> Answer:
        try:
            invitation = self._invitations[key]
        except StaleError:
            return "/"
        values = {
            "terms": describe_invitation(invitation),
            "fingerprint": format_fingerprint(invitation.fingerprint),
            "needs_acceptance": needs_acceptance(invitation.manifest, self._kind.role),
            "key": key,
        }
        return Page("invitation.html", f"Join {invitation.manifest.name}", values)

    def _join(self, task: FormTask) -> str:
        key = task.text("draft")
        accepted = bool(task.text(Control.ACCEPT_WHOLE_FILTERS))
        with task.about("fingerprint"):
            member = self.party.join(self._invitations[key], task.text("fingerprint"), accept_whole_filters=accepted)
        self._invitations.discard(key)
        task.messages.append(f"You have joined {member.manifest.name}.")
        return f"/projects/{member.folder.name}"


class ProjectStatus(NamedTuple):
    member: Membership
    """The party's membership, under the amendments that are in force."""
    status: wire.GetStatusResponse | None
    """The unit's answer, or None if it could not be asked."""
    description: str
    """The status in words, or why there is none."""


def standing(member: Membership) -> ProjectStatus:
    """Ask the unit for the project's status. A page must still show when that fails."""
    try:
        status = member.status()
        return ProjectStatus(member.up_to_date(status), status, describe_status(status))
    except PprlError as error:
        return ProjectStatus(member, None, str(error))
