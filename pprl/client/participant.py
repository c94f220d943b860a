"""What the public classes of the owner and the researcher share. Each step imports what it needs when it runs."""

import math
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pprl.core.errors import InputError, NotReadyError, PprlError
from pprl.core.options import Role
from pprl.core.progress import Listener
from pprl.core.wording import Message

if TYPE_CHECKING:
    from pprl.agreement.wire.linkage_pb2 import GetStatusResponse
    from pprl.client.membership import Membership
    from pprl.client.party import Party

# The pause between polls grows slowly, so that a short wait ends promptly and a long one spares the unit.
_FIRST_PAUSE_SECONDS = 0.1
_PAUSE_GROWTH = 1.02
_LONGEST_PAUSE_SECONDS = 10


class Participant:
    role: ClassVar[Role]

    def __init__(self, folder: str | Path, project: str | None = None, *, listener: Listener | None = None) -> None:
        """`project` is a name or the start of a fingerprint, for a folder that has joined several."""
        self.folder = Path(folder)
        self.project = project
        self.listener = listener or Listener()

    @cached_property
    def party(self) -> "Party":
        from pprl.client.party import Party

        return Party.open(self.folder, self.role)

    @property
    def member(self) -> "Membership":
        """The party's membership of the project. It is read anew each time, since any call may bring an amendment."""
        return self.party.membership(self.project)

    @property
    def has_joined(self) -> bool:
        return any(self.folder.glob("projects/*/invitation.json"))

    def init(self, name: str, *, passphrase: str | None = None) -> Path:
        """Make the private keys, and return the path of the public card for the unit's operator."""
        from pprl.client.keystore import UNPROTECTED, first_passphrase
        from pprl.client.party import Party

        passphrase = first_passphrase() if passphrase is None else passphrase
        self.party = Party.create(self.folder, name, self.role, passphrase)
        if passphrase is None:
            self.listener.warn(UNPROTECTED)
        return self.party.card_path

    def protect(self, passphrase: str | None) -> None:
        """Set or change the passphrase on the keys, or with None remove it."""
        self._change_keys(lambda party: party.protected(passphrase))

    def rekey(self) -> Path:
        """Make new keys, and return the path of their card. A project goes over to them by an amendment."""
        self._change_keys(lambda party: party.rekeyed())
        return self.party.card_path

    def _change_keys(self, change: Callable[["Party"], "Party"]) -> None:
        if self.party.is_outdated:  # saving these keys would lose the newer ones
            del self.party
        self.party = change(self.party)

    def join(
        self, invitation: str | Path, fingerprint: str | None = None, *, accept_whole_filters: bool = False
    ) -> dict[str, Any]:
        """Read an invitation. With the fingerprint, as another party gave it, accept the invitation.

        An owner joins under terms with whole filters only with `accept_whole_filters`.
        """
        from pprl.agreement.disclosure import describe_invitation
        from pprl.agreement.invitation import Invitation, format_fingerprint

        party = self.party
        invited = Invitation.load(Path(invitation))
        if fingerprint is None:
            member = party.invited(invited)
        else:
            member = party.join(invited, fingerprint, accept_whole_filters=accept_whole_filters)
        return {
            "project": member.manifest.name,
            "fingerprint": format_fingerprint(member.fingerprint),
            "joined": fingerprint is not None,
            "manifest": member.manifest,
            "terms": describe_invitation(invited),
        }

    def status(self) -> dict[str, Any]:
        """Ask the unit whom the project is waiting for."""
        from pprl.agreement.status import describe_status, status_facts
        from pprl.client.keystore import UNPROTECTED

        is_protected = self.party.passphrase is not None
        try:
            self._catch_up()
            member = self.member
            status = member.status()
            member.up_to_date(status)  # takes up new amendments, and renews an ageing certificate
            self.listener.say(describe_status(status))
        finally:
            if not is_protected:
                self.listener.say(UNPROTECTED)
        return {"project": member.manifest.name, "protected": is_protected, **status_facts(status)}

    def _catch_up(self) -> None:
        """Do what the unit awaits of this party and needs no decision, so that the status shows what is left."""

    def erase(self) -> None:
        """Erase the project from this folder. Nothing is erased at the unit."""
        self.member.erase()

    def _when_ready(
        self,
        obstacle: Callable[["GetStatusResponse"], str | None],
        *,
        wait: bool,
        timeout: float | None,
        member: "Membership | None" = None,
    ) -> "Membership":
        """Poll the unit until `obstacle` gives no reason to wait, and return the member under the terms of that time.

        A reason is an error once `timeout` seconds have passed, or at once if there is neither that nor `wait`.
        """
        from pprl.agreement.status import EARLIER_RUN, departures
        from pprl.agreement.wire.linkage_pb2 import PHASE_CANCELLED, PHASE_FAILED, PHASE_LINKING
        from pprl.client.connection import LONG_PATIENCE, SHORT_PATIENCE

        if timeout is not None and not timeout >= 0:
            raise InputError("Give the timeout as a number of seconds.")
        wait = wait or timeout is not None
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        member = member or self.member
        last_reason = None
        pause = _FIRST_PAUSE_SECONDS
        while True:
            patience = SHORT_PATIENCE if last_reason is None else LONG_PATIENCE
            status = member.status(min(patience, deadline - time.monotonic()))
            reason = obstacle(status)
            if wait and not reason and status.phase == PHASE_LINKING:
                reason = "Waiting for the linkage unit to finish a rerun."
            if not reason:
                if status.serves_earlier_run:
                    self.listener.say(EARLIER_RUN)
                for departure in departures(status):
                    self.listener.warn(departure)
                return member.up_to_date(status)
            if status.phase in (PHASE_FAILED, PHASE_CANCELLED):
                member.up_to_date(status)  # keeps any withdrawal
                raise PprlError(" ".join([reason, *departures(status)]))
            if not wait:
                raise NotReadyError(f"{reason} Try again later" + Message(", or add --wait.", "."))
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                raise NotReadyError(f"{reason} Gave up after {timeout:g} seconds. Try again later.")
            if reason != last_reason:
                self.listener.say(reason)
                last_reason = reason
            pause = min(_LONGEST_PAUSE_SECONDS, pause * _PAUSE_GROWTH)
            with self.listener.progress.stage(status.stage or "wait") as advance:
                advance(status.progress)
                time.sleep(min(pause, seconds_left))
