"""The owners' secret: agree on it through the unit, which stores it sealed and cannot read it.

A study's date shift follows from the secret under which its terms were signed, and outlasts that. Study IDs last too,
so a second shift would spoil any mix of earlier and later tables, and narrow down the true dates. A new secret is
therefore sealed together with the keys of the shifts so far, which follow it as JSON.
"""

import json
import secrets
from collections.abc import Sequence

from owner_agent.transport import Transport
from pprl.agreement.identity import Identity
from pprl.agreement.manifest import Manifest
from pprl.agreement.shared_secret import SealedSecret
from pprl.agreement.studies.continuity import lasting_name
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.schemes.owner.compatibility import Probes
from pprl.schemes.owner.keys import SECRET_BYTES, Keys


def seal_for_amendment(transport: Transport, dealer: Identity, terms: Manifest) -> SealedSecret:
    """The secret as sealed under amended terms. It is a new one if they call for that."""
    member = transport.member
    keys, sealed = settle_keys(transport)
    if terms.secret_number != member.manifest.secret_number:
        return _draw_secret(dealer, terms, member.fingerprint, _shift_keys(member, keys, sealed))
    content = sealed.open(member.identity, member.manifest, member.fingerprint)
    return SealedSecret.of(content, Probes(terms.encoding).tag(keys), dealer, terms, member.fingerprint)


def date_shift_key(transport: Transport, study: str) -> bytes:
    """The key from which a study's date shift follows. Every owner gets the same."""
    member = transport.member
    return bytes.fromhex(_shift_keys(member, *settle_keys(transport))[_shift_name(study, member.invitation.manifests)])


def _shift_keys(member: Membership, keys: Keys, sealed: SealedSecret) -> dict[str, str]:
    """The key of each date shift that the project's terms have ever had, in hexadecimal and by the shift's name."""
    manifests = member.invitation.manifests
    names = [
        _shift_name(study, manifests[:count])
        for count, manifest in enumerate(manifests, 1)
        for study, terms in manifest.studies.items()
        if terms.date_shift
    ]
    inherited = sealed.open(member.identity, member.manifest, member.fingerprint)[SECRET_BYTES:]
    return {name: keys.derive(name).hex() for name in names} | dict(json.loads(inherited or "{}"))


def _shift_name(study: str, manifests: Sequence[Manifest]) -> str:
    return f"date shift {lasting_name(study, manifests)} {manifests[-1].studies[study].date_shift}"


def _draw_secret(dealer: Identity, manifest: Manifest, fingerprint: bytes, shift_keys: dict[str, str]) -> SealedSecret:
    drawn = Keys(secrets.token_bytes(SECRET_BYTES), fingerprint)
    content = drawn.secret + (json.dumps(shift_keys).encode() if shift_keys else b"")
    return SealedSecret.of(content, Probes(manifest.encoding).tag(drawn), dealer, manifest, fingerprint)


def settle_keys(transport: Transport) -> tuple[Keys, SealedSecret]:
    """The keys that derive from the secret which the unit has stored, and that secret as sealed.

    If none is stored yet, propose one. Another owner may still come first, so only the unit's answer counts.
    """
    member = transport.member
    probes = Probes(member.manifest.encoding)
    stored = transport.settle_secret(b"")
    if not stored:
        proposal = _draw_secret(member.identity, member.manifest, member.fingerprint, shift_keys={})
        stored = transport.settle_secret(proposal.to_json())

    sealed = SealedSecret.from_json(stored, "What the unit sent")
    secret = sealed.open(member.identity, member.manifest, member.fingerprint)[:SECRET_BYTES]
    keys = Keys(secret, member.fingerprint)
    if not secrets.compare_digest(sealed.tag, probes.tag(keys)):
        raise InputError(
            f"This installation cleans or encodes differently from the one with which {sealed.dealer} sealed the "
            "secret, so nothing was sent. Install the same versions of pprl-suite and its libraries."
        )
    return keys, sealed
