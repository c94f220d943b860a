"""Receipts: what the unit has done with one owner's data, in the unit's own signed words."""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from pprl.agreement.identity import Name, framed
from pprl.agreement.invitation import Invitation
from pprl.core.documents import Document
from pprl.core.errors import InputError

ERASED_ON_LEAVING = "its submission, its releases and the review decisions on its records"
ERASED_ON_CLOSING = "every submission, release and result of the project, and the sealed shared secret"


class Event(StrEnum):
    SUBMITTED = "submitted"
    LINKED = "linked"
    RELEASED = "released"
    FETCHED = "fetched"
    ERASED = "erased"


class Receipt(Document):
    """One thing that the unit did with an owner's data.

    The unit's CA signs it, since that outlasts a closed project.
    """

    noun: ClassVar[str] = "receipt"

    project: bytes
    """The project's fingerprint."""
    owner: Name
    entry: int
    """The number of the event in the unit's audit log."""
    time: datetime
    event: Event
    details: str
    signature: bytes = b""

    def signed(self, sign: Callable[[bytes], bytes]) -> "Receipt":
        return self.model_copy(update={"signature": sign(self._message)})

    def verify(self, invitation: Invitation, owner: str) -> None:
        key = x509.load_pem_x509_certificate(invitation.authority.encode()).public_key()
        is_meant = (self.project, self.owner) == (invitation.fingerprint, owner) and self.details.isprintable()
        if not is_meant or not isinstance(key, ec.EllipticCurvePublicKey):
            raise InputError(f"That is no receipt for {owner} in this project.")
        try:
            key.verify(self.signature, self._message, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            raise InputError("A receipt was altered, or is not signed by this project's unit.") from None

    @property
    def is_final(self) -> bool:
        """Whether it shows that the owner has left, or that the project has closed."""
        return self.event is Event.ERASED and self.details.startswith((ERASED_ON_LEAVING, ERASED_ON_CLOSING))

    def to_line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"

    @property
    def _message(self) -> bytes:
        facts = (self.owner, str(self.entry), self.time.isoformat(), self.event, self.details)
        return framed(b"pprl/2 receipt", self.project, *(fact.encode() for fact in facts))
