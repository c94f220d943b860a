"""A party's private keys, and the public card that stands for them."""

import secrets
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, ClassVar, Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mlkem, x25519
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from pydantic import AfterValidator, Field, model_validator

from pprl.core.documents import Document, Part
from pprl.core.errors import InputError
from pprl.core.options import Role

_SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)

_SECRET_BYTES = 32
_MLKEM_SEED_BYTES = 64
_MAX_NAME_LENGTH = 60
_WINDOWS_DEVICES = ("con", "prn", "aux", "nul", "com", "lpt")
_REMEMBERED_CARDS = 256
"""Every amendment repeats a project's cards, and checking a card's keys takes longer than reading its manifest."""


def _usable_as_file_name(name: str) -> str:
    letters_and_digits = name.replace("-", "").replace("_", "")
    is_plain = name.isascii() and letters_and_digits.isalnum() and name[0].isalnum()
    if not is_plain or len(name) > _MAX_NAME_LENGTH:
        raise ValueError(
            f"use up to {_MAX_NAME_LENGTH} letters, digits, hyphens and underscores, and start with a letter or digit"
        )
    if name.lower().rstrip("0123456789") in _WINDOWS_DEVICES:
        raise ValueError("Windows reserves this name")
    return name.lower()


Name = Annotated[str, AfterValidator(_usable_as_file_name)]
"""The name of a party or a project. Files and folders are named after it."""


def framed(*parts: bytes) -> bytes:
    """Join parts so that no other parts give the same bytes."""
    return b"".join(len(part).to_bytes(4) + part for part in parts)


def sha256(content: bytes) -> bytes:
    digest = hashes.Hash(hashes.SHA256())
    digest.update(content)
    return digest.finalize()


def private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


class Card(Document):
    """A party's public keys: one to check its signatures, a hybrid pair to seal to it, and one for TLS."""

    noun: ClassVar[str] = "card"

    name: Name
    role: Role
    signing_key: bytes
    mlkem_key: bytes
    x25519_key: bytes
    certificate_request: str

    @model_validator(mode="after")
    def _usable_keys(self) -> Self:
        if not _has_usable_keys(self):
            raise ValueError("one of its public keys is damaged; ask the party to send its card again")
        return self

    @property
    def tls_key(self) -> ec.EllipticCurvePublicKey:
        return _requested_key(self.certificate_request)

    @property
    def keys(self) -> list[bytes]:
        tls = self.tls_key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint)
        return [self.signing_key, self.mlkem_key, self.x25519_key, tls]

    @property
    def digest(self) -> bytes:
        """What people compare to be sure that they hold the same card."""
        return sha256(framed(*self.keys))

    def has_signed(self, signature: bytes, message: bytes) -> bool:
        """Whether this party made the signature on the message."""
        try:
            ed25519.Ed25519PublicKey.from_public_bytes(self.signing_key).verify(signature, message)
        except InvalidSignature:
            return False
        return True

    def seal(self, content: bytes, context: bytes) -> bytes:
        """Encrypt to this party. It opens only under the same context."""
        key = hpke.MLKEM768X25519PublicKey(
            mlkem.MLKEM768PublicKey.from_public_bytes(self.mlkem_key),
            x25519.X25519PublicKey.from_public_bytes(self.x25519_key),
        )
        return _SUITE.encrypt(content, key, info=context)


@lru_cache(_REMEMBERED_CARDS)
def _has_usable_keys(card: Card) -> bool:
    try:
        ed25519.Ed25519PublicKey.from_public_bytes(card.signing_key)
        card.seal(b"", b"")
        return card.tls_key.curve.name == ec.SECP256R1.name
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return False


@lru_cache(_REMEMBERED_CARDS)
def _requested_key(certificate_request: str) -> ec.EllipticCurvePublicKey:
    request = x509.load_pem_x509_csr(certificate_request.encode())
    key = request.public_key()
    if not (request.is_signature_valid and isinstance(key, ec.EllipticCurvePublicKey)):
        raise ValueError("not a signed request for an elliptic-curve key")
    return key


_SecretBytes = Annotated[bytes, Field(min_length=_SECRET_BYTES, max_length=_SECRET_BYTES)]
_Secret = Annotated[_SecretBytes, Field(repr=False)]
_MlkemSeed = Annotated[bytes, Field(min_length=_MLKEM_SEED_BYTES, max_length=_MLKEM_SEED_BYTES, repr=False)]


class _CardKeys(Part):
    """The private halves of one card."""

    signing_key: _Secret
    mlkem_seed: _MlkemSeed
    x25519_key: _Secret
    tls_key: _Secret
    handle_key: _SecretBytes | None = Field(default=None, repr=False)
    """The card's own handle key. It is None in an identity file of version 2, whose cards all share one."""


class Identity(Document):
    """A party's private keys, which never leave its folder."""

    noun: ClassVar[str] = "identity file"
    current_version: ClassVar[int] = 3

    name: Name
    role: Role
    signing_key: _Secret
    mlkem_seed: _MlkemSeed
    x25519_key: _Secret
    tls_key: _Secret
    handle_key: _Secret
    """The root of an owner's handles under this card. Nobody else has it."""
    other_cards: tuple[_CardKeys, ...] = ()
    """The private keys of the party's other cards.

    Each project goes on with the card that it has until an amendment replaces it.
    """
    handle_key_history: tuple[_SecretBytes, ...] = Field(default=(), repr=False)
    """Every handle key, oldest first, once there is more than one."""

    @classmethod
    def generate(cls, name: str, role: Role) -> "Identity":
        tls_key = ec.generate_private_key(ec.SECP256R1())
        keys = {
            "signing_key": ed25519.Ed25519PrivateKey.generate().private_bytes_raw(),
            "mlkem_seed": mlkem.MLKEM768PrivateKey.generate().private_bytes_raw(),
            "x25519_key": x25519.X25519PrivateKey.generate().private_bytes_raw(),
            "tls_key": tls_key.private_numbers().private_value.to_bytes(_SECRET_BYTES),
            "handle_key": secrets.token_bytes(_SECRET_BYTES),
        }
        return cls.checked({"name": name, "role": role, **keys}, f"Cannot make this {role}")

    @classmethod
    def derive(cls, name: str, role: Role, seed: bytes) -> "Identity":
        """The identity that follows from a secret seed, the same every time."""

        def key(purpose: str, length: int = _SECRET_BYTES) -> bytes:
            return HKDF(hashes.SHA256(), length, None, f"pprl/1 identity {purpose}".encode()).derive(seed)

        keys = {
            "signing_key": key("signing_key"),
            "mlkem_seed": key("mlkem_seed", _MLKEM_SEED_BYTES),
            "x25519_key": key("x25519_key"),
            "tls_key": b"\1" + key("tls_key", _SECRET_BYTES - 1),  # above zero and under the curve's order
            "handle_key": key("handle_key"),
        }
        return cls.checked({"name": name, "role": role, **keys}, f"Cannot make this {role}")

    def rekeyed(self) -> "Identity":
        """This party with a new card, which has a handle key of its own."""
        fresh = Identity.generate(self.name, self.role)
        history = (*self.handle_keys, fresh.handle_key)
        return fresh.model_copy(update={"other_cards": self._all_card_keys, "handle_key_history": history})

    @property
    def handle_keys(self) -> tuple[bytes, ...]:
        """The handle keys of all cards, oldest first."""
        return self.handle_key_history or (self.handle_key,)

    def under_each_card(self) -> list["Identity"]:
        """This identity once for each of its cards, with the card in use first."""
        every = self._all_card_keys
        return [
            self.model_copy(update={**dict(keys), "other_cards": tuple(other for other in every if other != keys)})
            for keys in every
        ]

    def as_listed(self, cards: Iterable[Card]) -> "Identity":
        """This party under whichever of its cards is among these, or as it is if none is."""
        listed = {card.signing_key for card in cards}
        fitting = (one for one in self.under_each_card() if one._signer.public_key().public_bytes_raw() in listed)
        return next(fitting, self)

    @property
    def _all_card_keys(self) -> tuple[_CardKeys, ...]:
        in_use = _CardKeys(**{name: getattr(self, name) for name in _CardKeys.model_fields})
        others = (
            keys.model_copy(update={"handle_key": keys.handle_key or self.handle_key}) for keys in self.other_cards
        )
        return (in_use, *others)

    def card(self) -> Card:
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, self.name)])
        request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(self.tls, hashes.SHA256())
        return Card(
            name=self.name,
            role=self.role,
            signing_key=self._signer.public_key().public_bytes_raw(),
            mlkem_key=self._mlkem.public_key().public_bytes_raw(),
            x25519_key=self._x25519.public_key().public_bytes_raw(),
            certificate_request=request.public_bytes(Encoding.PEM).decode(),
        )

    def sign(self, message: bytes) -> bytes:
        return self._signer.sign(message)

    def sign_all(self, messages: Iterable[bytes]) -> list[bytes]:
        """Sign each message. Loading the signing key takes as long as a signature does, so it is loaded once."""
        return list(map(self._signer.sign, messages))

    def unseal(self, sealed: bytes, context: bytes, subject: str) -> bytes:
        """Open what `Card.seal` sealed. `subject` names it in an error."""
        try:
            return _SUITE.decrypt(sealed, hpke.MLKEM768X25519PrivateKey(self._mlkem, self._x25519), info=context)
        except (InvalidTag, ValueError):
            raise InputError(f"{subject} was not sealed to {self.name} for this project.") from None

    @property
    def tls(self) -> ec.EllipticCurvePrivateKey:
        return ec.derive_private_key(int.from_bytes(self.tls_key), ec.SECP256R1())

    @property
    def _signer(self) -> ed25519.Ed25519PrivateKey:
        return ed25519.Ed25519PrivateKey.from_private_bytes(self.signing_key)

    @property
    def _mlkem(self) -> mlkem.MLKEM768PrivateKey:
        return mlkem.MLKEM768PrivateKey.from_seed_bytes(self.mlkem_seed)

    @property
    def _x25519(self) -> x25519.X25519PrivateKey:
        return x25519.X25519PrivateKey.from_private_bytes(self.x25519_key)
