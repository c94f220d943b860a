"""What the unit holds of this owner, as far as the unit and the owner's ledger can tell."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from owner_agent import ledger
from owner_agent.reading.extract_copy import SUBMIT_THE_WHOLE
from owner_agent.transport import Transport
from pprl.agreement.transfer.listing import Marks
from pprl.core.errors import DamagedError, NotReadyError
from pprl.core.handles import HANDLE, Handles
from pprl.core.row_blocks import WORD
from pprl.schemes.owner.keys import Keys


@dataclass(frozen=True, repr=False)
class Held:
    transport: Transport
    marks: Marks
    """The handles and marks that the unit says it holds. There are none for an owner who works by parcel."""
    base: bytes
    """The digest of the submission, if an upload may change it."""

    @classmethod
    def of(cls, transport: Transport) -> "Held":
        responses = transport.marks()
        handles = np.frombuffer(b"".join(response.handles for response in responses), HANDLE)
        marks = np.frombuffer(b"".join(response.marks for response in responses), WORD)
        return cls(transport, Marks(Handles(handles), marks), responses[0].base if responses else b"")

    @property
    def owner_keys(self) -> Keys:
        member = self.transport.member
        return Keys(member.identity.handle_key, member.fingerprint)

    @property
    def earlier_owner_keys(self) -> Keys:
        """The owner's keys behind the handles that the unit knows.

        After a new card they are the old ones, until it submits.
        """
        member, status = self.transport.member, self.transport.status
        if status.submission:
            return self.owner_keys
        manifest = member.invitation.manifests[: status.amendments_of_last_run + 1][-1]
        return Keys(member.identity.as_listed(manifest.cards).handle_key, member.fingerprint)

    @property
    def has_submitted(self) -> bool:
        return bool(self.transport.status.submission) or ledger.has_submitted(self.transport.member)

    def check_folder_is_current(self) -> None:
        """Refuse changes if the unit holds a submission that this folder did not make.

        Changes to an outdated copy of the extract would silently undo all that was submitted since.
        """
        digest = self.transport.status.submission
        if digest and not ledger.has_issued(self.transport.member, digest):
            raise DamagedError(f"The unit holds a later submission than this folder knows of, {SUBMIT_THE_WHOLE}")

    @cached_property
    def latest_ledger(self) -> pl.DataFrame | None:
        """The ledger of what this folder last sent or packed, unless that is lost."""
        with suppress(NotReadyError, DamagedError):
            return ledger.load(self.transport.member, ledger.latest_digest(self.transport.member))
        return None

    @cached_property
    def ledger(self) -> pl.DataFrame | None:
        """The ledger of the unit's submission, unless that is lost. If the unit names none, the latest stands in."""
        member = self.transport.member
        digest = self.transport.status.submission
        with suppress(NotReadyError, DamagedError):
            if not digest or digest == ledger.latest_digest(member):
                return self.latest_ledger
        with suppress(DamagedError):
            return ledger.load(member, digest)
        return None if self.transport.is_live else self.latest_ledger
