"""The owners' shared secret, sealed to each of them and signed by the one who drew it."""

from typing import ClassVar

from pprl.agreement.identity import Identity, Name, framed
from pprl.agreement.manifest import Manifest
from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.core.options import Role


class SealedSecret(Document):
    """The unit stores and relays this, and cannot open it."""

    noun: ClassVar[str] = "sealed secret"

    dealer: Name
    """The owner who sealed and signed it."""
    sealed: dict[Name, bytes]
    """The secret as it was sealed to each owner's card, by owner."""
    tag: bytes
    """The dealer's compatibility tag. An owner whose own tag differs would not encode as the dealer does."""
    signature: bytes = b""

    @classmethod
    def of(cls, secret: bytes, tag: bytes, dealer: Identity, manifest: Manifest, fingerprint: bytes) -> "SealedSecret":
        owners = manifest.remaining_owner_cards
        sealed = {card.name: card.seal(secret, _context(fingerprint, card.name)) for card in owners}
        unsigned = cls(dealer=dealer.name, sealed=sealed, tag=tag)
        signature = dealer.sign(unsigned._message(manifest, fingerprint))
        return unsigned.model_copy(update={"signature": signature})

    def verify(self, manifest: Manifest, fingerprint: bytes) -> None:
        dealer = manifest.card(self.dealer, Role.OWNER)
        is_signed = dealer and dealer.has_signed(self.signature, self._message(manifest, fingerprint))
        if not is_signed or self.dealer in manifest.departed:
            raise InputError("The secret is not signed by an owner of this project. Stop, and tell the other owners.")
        if set(self.sealed) != set(manifest.remaining_owners):
            raise InputError("The secret is not sealed to exactly the owners of this project. Stop, and tell them.")

    def open(self, owner: Identity, manifest: Manifest, fingerprint: bytes) -> bytes:
        """Verify the deal, and return the secret."""
        self.verify(manifest, fingerprint)
        return owner.unseal(self.sealed[owner.name], _context(fingerprint, owner.name), "The secret")

    def _message(self, manifest: Manifest, fingerprint: bytes) -> bytes:
        """What the dealer signs. It names a replacement, so that the unit cannot pass off an earlier secret as one."""
        label = b"pprl/2 deal %d" % manifest.secret_number if manifest.secret_number else b"pprl/1 deal"
        shares = (framed(name.encode(), sealed) for name, sealed in sorted(self.sealed.items()))
        return framed(label, fingerprint, self.dealer.encode(), self.tag, *shares)


def _context(fingerprint: bytes, owner: str) -> bytes:
    return framed(b"pprl/1 secret", fingerprint, owner.encode())
