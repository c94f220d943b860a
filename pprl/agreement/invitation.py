"""The invitation, which brings a party the manifest, its amendments and the way to the unit."""

import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from pprl.agreement.governance import succession
from pprl.agreement.identity import Card, Name, framed, sha256
from pprl.agreement.manifest import Manifest
from pprl.agreement.unit_keys import unit_digest
from pprl.core.documents import FIRST_VERSION, Document, Part
from pprl.core.errors import InputError

_ADDRESS = re.compile(r"(?:[A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\]):(?P<port>[0-9]{1,5})")
"""A host name, an IPv4 address or an IPv6 address in brackets, and then a port."""

_AMENDABLE = ("cards", "policy", "encoding", "encoding_version")
_MAX_PORT = 65535
_GROUP_BYTES = 4
_REMEMBERED_MANIFESTS = 64
"""One command opens its invitation several times, and a page does so at every request."""


def checked_address(address: str) -> str:
    """Refuse any address but HOST:PORT, since gRPC would read `unix:` and its other schemes as something else."""
    match = _ADDRESS.fullmatch(address)
    if not match or int(match["port"]) > _MAX_PORT:
        raise ValueError("an address looks like unit.example.org:7443")
    return address


@lru_cache(_REMEMBERED_MANIFESTS)
def _manifest_in(text: str, source: str) -> Manifest:
    return Manifest.from_json(text, source)


class Amendment(Part):
    """A whole new manifest, and the signatures of the owners in the one before it."""

    manifest_text: str
    signatures: dict[Name, bytes] = Field(default_factory=dict)

    @cached_property
    def manifest(self) -> Manifest:
        return _manifest_in(self.manifest_text, "The amendment")

    def digest(self, fingerprint: bytes, earlier: Sequence["Amendment"]) -> bytes:
        """What owners compare and sign. It binds the project and every amendment before this one."""
        digest = fingerprint
        for amendment in [*earlier, self]:
            digest = sha256(framed(b"pprl/1 amendment", digest, amendment.manifest_text.encode()))
        return digest

    def check_follows(self, old: Manifest, fingerprint: bytes) -> None:
        """Refuse an amendment that changes the project's name, its unit, or the places of its owners."""
        new = self.manifest
        # Researchers come and go. An owner keeps its place, if perhaps with a new card.
        keeps_owners = new.owners[: len(old.owners)] == old.owners
        amendable = {field: getattr(old, field) for field in (*_AMENDABLE, *succession.FIELDS)}
        if new.model_copy(update=amendable) != old or not keeps_owners:
            raise InputError(
                "An amendment may change the schema, the policy, the parties and their keys, and nothing else."
            )
        succession.check_succession(old, new, fingerprint)

    def has_new_owner_cards(self, old: Manifest) -> bool:
        """Whether the shared secret would be sealed to keys that have not had it."""
        return any(card not in old.cards for card in self.manifest.owner_cards)

    def missing_signers(self, old: Manifest, digest: bytes) -> list[str]:
        """The owners in the old manifest whose signature is missing or wrong."""
        needed = succession.signers(old, self.manifest)
        return [card.name for card in needed if not card.has_signed(self.signatures.get(card.name, b""), digest)]


class Invitation(Document):
    noun: ClassVar[str] = "invitation"

    manifest_text: str
    """The first manifest, exactly as it was hashed."""
    amendments: tuple[Amendment, ...] = ()
    address: Annotated[str, AfterValidator(checked_address)]
    authority: str
    """The certificate of the unit's CA, as PEM."""
    certificate: str
    """The invited party's certificate, as PEM."""
    unit: Card
    """The unit's keys, with which parcels are sealed and checked."""

    @cached_property
    def manifest(self) -> Manifest:
        """The manifest in force, once every amendment and its signatures have been checked."""
        manifest = self.manifests[0]
        for number, amendment in enumerate(self.amendments):
            amendment.check_follows(manifest, self.fingerprint)
            digest = amendment.digest(self.fingerprint, self.amendments[:number])
            missing = amendment.missing_signers(manifest, digest)
            if missing:
                raise InputError(
                    f"The invitation holds an amendment that {', '.join(missing)} did not sign. Tell the other parties."
                )
            manifest = amendment.manifest
        return manifest

    @cached_property
    def manifests(self) -> list[Manifest]:
        """The first manifest, and then the manifest of each amendment."""
        first = _manifest_in(self.manifest_text, "What the invitation holds")
        return [first, *(amendment.manifest for amendment in self.amendments)]

    def has_version_1(self, place: int) -> bool:
        """Whether the manifest at this place among `manifests` was written at version 1, and its policy too."""
        text = self.amendments[place - 1].manifest_text if place else self.manifest_text
        manifest = json.loads(text)
        return all(part.get("version", FIRST_VERSION) == FIRST_VERSION for part in (manifest, manifest["policy"]))

    @property
    def fingerprint(self) -> bytes:
        """The hash of the first manifest. Amendments do not change it."""
        return sha256(self.manifest_text.encode())

    @property
    def terms_digest(self) -> bytes:
        return terms_digest(self.fingerprint, self.amendments)

    @property
    def unit_digest(self) -> bytes:
        return unit_digest(self.authority, self.unit)


def terms_digest(fingerprint: bytes, in_force: Sequence[Amendment]) -> bytes:
    """The digest that names the terms in force: the last amendment's, or with none the project's fingerprint."""
    return in_force[-1].digest(fingerprint, in_force[:-1]) if in_force else fingerprint


def format_fingerprint(fingerprint: bytes) -> str:
    """A fingerprint in groups that can be read aloud, and pasted as one argument."""
    return fingerprint.hex("-", _GROUP_BYTES)


def matches_typed(fingerprint: bytes, typed: str) -> bool:
    """Whether someone typed this fingerprint, in any case and with any grouping."""
    return re.sub(r"[\s:-]", "", typed).lower() == fingerprint.hex()
