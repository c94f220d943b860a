"""The unit's small CA. It admits callers and vouches for nothing else."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, ClassVar

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from pydantic import Field

from pprl.agreement.identity import Card, Identity, framed, private_pem, sha256
from pprl.agreement.transfer.constants import KEY_BYTES, SERVER_NAME
from pprl.client.keystore import load_keys
from pprl.core.documents import Document
from pprl.core.options import Role

FILE_NAME = "authority.json"
PARTY_URI_PREFIX = "pprl://project/"
_AUTHORITY_LIFE = timedelta(days=30 * 365)
"""Every invitation pins the authority, so it must outlast the projects."""
_CERTIFICATE_LIFE = timedelta(days=2 * 365)
_CLOCK_SKEW = timedelta(days=1)
"""A certificate is backdated by this much, since the parties' clocks differ."""
_P256_BYTES = 32


class Authority(Document):
    noun: ClassVar[str] = "authority file"

    key: Annotated[bytes, Field(min_length=_P256_BYTES, max_length=_P256_BYTES, repr=False)]
    certificate: str

    @classmethod
    def generate(cls) -> "Authority":
        key = ec.generate_private_key(ec.SECP256R1())
        key_digest = sha256(key.public_key().public_numbers().x.to_bytes(_P256_BYTES))
        name = _named(f"linkage unit {key_digest.hex()[:16]}")
        draft = _draft(name, name, key.public_key(), _AUTHORITY_LIFE)
        draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        certificate = draft.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
        return cls(key=key.private_numbers().private_value.to_bytes(_P256_BYTES), certificate=certificate)

    @classmethod
    def of_unit(cls, folder: Path) -> "Authority":
        return load_keys(cls, folder / FILE_NAME)

    def parcel_identity(self, seed: bytes | None) -> Identity:
        """The unit's private keys for one project's parcels.

        Nobody can open those once the project's seed is erased.
        """
        return Identity.derive("unit", Role.UNIT, self.key + (seed or b""))

    def study_key(self, terms: bytes, study: str) -> bytes:
        """The AES key that makes a study's IDs.

        `terms` is the digest of the terms that added the study, so no restore can change the result.
        """
        info = framed(b"pprl/1 study IDs", terms, study.encode())
        return HKDF(hashes.SHA256(), KEY_BYTES, None, info).derive(self.key)

    def admit(self, card: Card, fingerprint: bytes) -> str:
        """A party's certificate, good for one project."""
        uri = x509.UniformResourceIdentifier(party_uri(fingerprint.hex(), card))
        return self.issue(card.name, card.tls_key, uri, [ExtendedKeyUsageOID.CLIENT_AUTH])

    def sign(self, message: bytes) -> bytes:
        """Sign a message, which must be `framed`. It then starts with a zero, and cannot be taken for a certificate."""
        return self._private_key.sign(message, ec.ECDSA(hashes.SHA256()))

    @property
    def _private_key(self) -> ec.EllipticCurvePrivateKey:
        return ec.derive_private_key(int.from_bytes(self.key), ec.SECP256R1())

    def server_pair(self) -> tuple[bytes, bytes]:
        """A private TLS key and its certificate, which live only in the serving process."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.DNSName(SERVER_NAME)
        certificate = self.issue(
            SERVER_NAME, key.public_key(), name, [ExtendedKeyUsageOID.SERVER_AUTH], _AUTHORITY_LIFE
        )
        return private_pem(key), certificate.encode()

    def issue(
        self,
        name: str,
        key: ec.EllipticCurvePublicKey,
        alias: x509.GeneralName,
        uses: Iterable[x509.ObjectIdentifier],
        life: timedelta = _CERTIFICATE_LIFE,
    ) -> str:
        issuer = x509.load_pem_x509_certificate(self.certificate.encode()).subject
        draft = (
            _draft(_named(name), issuer, key, life)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([alias]), critical=False)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        )
        return draft.sign(self._private_key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()


def party_uri(fingerprint: str, card: Card) -> str:
    """What a party's certificate says of its holder."""
    return f"{PARTY_URI_PREFIX}{fingerprint}/{card.role}/{card.name}"


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePublicKey, life: timedelta
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - _CLOCK_SKEW
    return x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number(), start, start + life)
