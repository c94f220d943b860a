"""Read and sign the amendment that the unit's operator proposes."""

from collections.abc import Sequence
from dataclasses import dataclass

from owner_agent.secret import seal_for_amendment, settle_keys
from owner_agent.transport import Transport
from pprl.agreement.disclosure import check_acceptance, describe_amendment
from pprl.agreement.governance.succession import outsiders_to_secret
from pprl.agreement.identity import Identity
from pprl.agreement.invitation import Amendment, format_fingerprint, matches_typed
from pprl.agreement.manifest import Manifest
from pprl.agreement.studies.continuity import needing_releases
from pprl.agreement.studies.releasable import check_releasable
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError, NotFoundError


@dataclass(frozen=True, repr=False)
class Proposal:
    """The amendment that awaits signatures."""

    transport: Transport
    amendment: Amendment
    digest: bytes

    @classmethod
    def of(cls, transport: Transport) -> "Proposal":
        member = transport.member
        amendment = _as_amendment(transport.proposal())
        if not amendment.manifest_text:
            raise NotFoundError("No amendment is proposed.")
        amendment.check_follows(member.manifest, member.fingerprint)
        _check_own_place(member.identity, amendment.manifest)
        _check_secret_stays_inside(member.invitation.manifests, amendment.manifest)
        return cls(transport, amendment, amendment.digest(member.fingerprint, member.invitation.amendments))

    @property
    def fingerprint(self) -> str:
        return format_fingerprint(self.digest)

    @property
    def terms(self) -> str:
        return describe_amendment(self.transport.member.manifest, self.amendment.manifest)

    @property
    def next_step(self) -> str:
        """What an owner who has signed must do under the new terms."""
        member = self.transport.member
        if not self.amendment.manifest.encodes_as(member.manifest):
            return "Next: once every owner has, submit and release again."
        if studies := needing_releases(member.manifest, self.amendment.manifest, member.identity.name):
            return f"Next: once every owner has, release to {', '.join(studies)} under the new terms."
        return "What you have released stays good. Nothing is left to do."

    def sign(self, typed_fingerprint: str, *, accept_whole_filters: bool = False) -> None:
        """Sign the amendment, and send the secret with it, sealed anew.

        A new card gets the secret only once all have signed.
        """
        transport, amendment, digest = self.transport, self.amendment, self.digest
        member = transport.member
        if not matches_typed(digest, typed_fingerprint):
            raise InputError(
                "That is not this amendment's fingerprint, so nothing was signed. Compare it with the others."
            )
        check_acceptance(amendment.manifest, member.identity.role, accepted=accept_whole_filters)
        check_releasable(amendment.manifest, member.manifest)
        settle_keys(transport)  # the project must have a secret before anyone signs, so that the last can pass it on
        request = wire.SignAmendmentRequest(digest=digest, signature=member.identity.sign(digest))

        def others_have_signed(proposal: Amendment) -> bool:
            return set(proposal.missing_signers(member.manifest, digest)) <= {member.identity.name}

        if amendment.has_new_owner_cards(member.manifest) and not others_have_signed(amendment):
            transport.sign(request)
            # The others may have signed in the meantime, and each taken this owner for the last.
            if not (transport.is_live and others_have_signed(_as_amendment(transport.proposal()))):
                return
        dealer = member.identity.as_listed(amendment.manifest.cards)
        request.deal = seal_for_amendment(transport, dealer, amendment.manifest).to_json()
        transport.sign(request)


def _check_own_place(owner: Identity, new: Manifest) -> None:
    if owner.name in (*new.departed, *new.lost_keys):
        raise InputError(
            f"This amendment removes {owner.name} or replaces its card as revoked, without its signature. "
            "Tell the other owners."
        )
    listed = new.card(owner.name, owner.role)
    if not listed or listed.keys != owner.as_listed(new.cards).card().keys:
        raise InputError(
            f"This amendment gives {owner.name} a card that this folder did not make, so it cannot be signed here. "
            "Tell the other owners."
        )


def _check_secret_stays_inside(manifests: Sequence[Manifest], new: Manifest) -> None:
    outsiders = outsiders_to_secret(manifests, new.remaining_owner_cards)
    if outsiders and new.secret_number == manifests[-1].secret_number:
        raise InputError(
            f"This amendment keeps the owners' secret, which the former private keys of {', '.join(outsiders)} open, "
            "so it cannot be signed. Ask the operator to propose it again."
        )


def _as_amendment(proposal: wire.GetAmendmentResponse) -> Amendment:
    values = {"manifest_text": proposal.manifest, "signatures": dict(proposal.signatures)}
    return Amendment.checked(values, "The unit sent no valid amendment")
