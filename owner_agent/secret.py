"""The owners' secret: agree on it through the unit, which stores it sealed and cannot read it."""

import secrets

from owner_agent.transport import Transport
from pprl.agreement.identity import Identity
from pprl.agreement.manifest import Manifest
from pprl.agreement.shared_secret import SealedSecret
from pprl.core.errors import InputError
from pprl.schemes.owner.compatibility import Probes
from pprl.schemes.owner.keys import SECRET_BYTES, Keys


def draw_secret(dealer: Identity, manifest: Manifest, fingerprint: bytes) -> SealedSecret:
    drawn = Keys(secrets.token_bytes(SECRET_BYTES), fingerprint)
    return SealedSecret.of(drawn.secret, Probes(manifest.encoding).tag(drawn), dealer, manifest, fingerprint)


def settle_keys(transport: Transport) -> tuple[Keys, SealedSecret]:
    """The keys that derive from the secret which the unit has stored, and that secret as sealed.

    If none is stored yet, propose one. Another owner may still come first, so only the unit's answer counts.
    """
    member = transport.member
    probes = Probes(member.manifest.encoding)
    stored = transport.settle_secret(b"")
    if not stored:
        proposal = draw_secret(member.identity, member.manifest, member.fingerprint)
        stored = transport.settle_secret(proposal.to_json())

    sealed = SealedSecret.from_json(stored, "What the unit sent")
    secret = sealed.open(member.identity, member.manifest, member.fingerprint)
    keys = Keys(secret, member.fingerprint)
    if not secrets.compare_digest(sealed.tag, probes.tag(keys)):
        raise InputError(
            f"This installation cleans or encodes differently from the one with which {sealed.dealer} sealed the "
            "secret, so nothing was sent. Install the same versions of pprl-suite and its libraries."
        )
    return keys, sealed
