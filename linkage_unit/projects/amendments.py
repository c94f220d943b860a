"""The operator proposes an amendment, and it is in force once every owner has signed."""

import secrets
from collections.abc import Sequence

from sqlalchemy.orm import Session

from linkage_unit.projects.departures import erase_owner
from linkage_unit.projects.epochs import submit_afresh
from linkage_unit.projects.lifecycle import check_end_dates, check_unit_can_link, checked_proposal, secret_tag
from linkage_unit.projects.proposals import Succession
from linkage_unit.projects.retractions import erase_releases
from linkage_unit.runs.decisions import check_consistent, decisions
from linkage_unit.runs.lifecycle import may_move_threshold, queue_run, restart_rerun
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import History, Project
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.governance.succession import replaced_cards
from pprl.agreement.identity import Card
from pprl.agreement.invitation import Amendment, Invitation, terms_digest
from pprl.agreement.manifest import Manifest, Policy
from pprl.agreement.shared_secret import SealedSecret
from pprl.agreement.studies.continuity import keeps_linkage, unchanged_since
from pprl.agreement.studies.releasable import check_releasable
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError, NotFoundError
from pprl.core.options import Profile
from pprl.core.wording import Message
from pprl.schema.schema import Schema
from pprl.schemes.profiles import needing_filters, settle_profile, under_profile

_PROPOSAL_BITS = 64


def propose(
    store: Store,
    name: str,
    cards: list[Card],
    policy: Policy | None,
    succession: Succession | None = None,
    schema: Schema | None = None,
) -> tuple[Manifest, bytes]:
    """Propose an amendment in place of any earlier one. Returns the new manifest and the amendment's digest.

    A `schema` comes from `amended_schema`.
    """
    with store.transaction() as session:
        project = find_project(session, name)
        history = project.history
        old = project.manifest
        succession = succession or Succession()
        values = dict(old) | succession.applied_to(project)
        policy = policy or succession.without_ended(old.policy)
        succession.check_names_ended(old, policy)
        values |= {"cards": [*values["cards"], *cards], "policy": policy}
        if schema:
            values |= {"encoding": schema, "encoding_version": schema.encoding_version}
        new = Manifest.checked(values, "Cannot amend")
        check_unit_can_link(store, new)
        check_releasable(new, old)
        _check_cohorts_remain(old, new)
        if new == old.model_copy(update={"lost_keys": ()}):
            remedy = Message(
                "Give a new --policy, --schema or --profile, or --add or --replace a card.",
                "Change a term, or give a card.",
            )
            raise InputError("That changes nothing. " + remedy)
        check_end_dates(new.policy, old.policy)
        amendment = Amendment(manifest_text=new.to_json().decode() + _random_blanks())
        amendment.check_follows(old, bytes.fromhex(project.fingerprint))
        check_consistent(decisions(session, project), new)
        if history.proposed and history.proposed.manifest == new:
            amendment = history.proposed
        digest = amendment.digest(bytes.fromhex(project.fingerprint), history.in_force)
        if amendment is not history.proposed:
            project.history = History(in_force=history.in_force, proposed=amendment)
            audit_log.record(session, audit_log.OPERATOR, "propose amendment", project.name, digest.hex())
    return new, digest


def _check_cohorts_remain(old: Manifest, new: Manifest) -> None:
    """Refuse a new cohort whose owner has left.

    A study may keep a cohort whose owner leaves, so that the departure need not wait for new terms.
    """
    for name, study in new.studies.items():
        had_it = name in old.studies and old.studies[name].cohort == study.cohort
        if study.cohort in new.departed and not had_it:
            raise InputError(f"{study.cohort} has left the project, so its people cannot be the cohort of {name}.")


def amended_schema(old: Manifest, given: Schema | None, profile: Profile | None, policy: Policy) -> Schema | None:
    """The schema to propose, or None if it stays. One that names no profile keeps the project's."""
    needs = needing_filters(policy.matching)
    if given:
        return settle_profile(given, profile or given.profile or old.encoding.profile, needs)
    # Only the owners' signatures can change the project's own profile, and they confirm any with whole filters.
    return under_profile(old.encoding, profile, needs) if profile else None


def needing_invitations(old: Manifest, new: Manifest) -> list[str]:
    """The parties whom an amendment adds, and the researchers whose cards it replaces."""
    known = {card.name for card in old.cards}
    new_researchers = [card for card in replaced_cards(old, new) if card.name in new.researcher_cards]
    return [card.name for card in new.cards if card.name not in known or card in new_researchers]


def _random_blanks() -> str:
    """Random blanks, which give each proposal a digest of its own, so that a signature on an earlier one never counts.

    Every version of the program accepts blanks after the JSON, whereas the first version would refuse a further member.
    """
    return "".join(secrets.choice(" \t") for _ in range(_PROPOSAL_BITS))


def withdraw(store: Store, name: str) -> None:
    with store.transaction() as session:
        project = find_project(session, name)
        project.history = History(in_force=project.history.in_force)
        audit_log.record(session, audit_log.OPERATOR, "withdraw amendment", project.name)


def sign(store: Store, name: str, owner: str, request: wire.SignAmendmentRequest) -> None:
    """Add an owner's signature. The last one, with the resealed secret, puts the amendment in force."""
    with store.transaction() as session:
        project = find_project(session, name)
        fingerprint = bytes.fromhex(project.fingerprint)
        in_force = project.history.in_force
        proposed = project.history.proposed
        if request.digest in _digests(in_force, fingerprint):
            return
        if not proposed or request.digest != proposed.digest(fingerprint, in_force):
            raise NotFoundError("That amendment is not the one that is proposed now. Read it again.")

        if owner in (*proposed.manifest.departed, *proposed.manifest.lost_keys):
            raise InputError(f"That amendment removes {owner} or replaces its revoked card, so {owner} cannot sign it.")

        signatures = proposed.signatures | {owner: request.signature}
        signed = Amendment(manifest_text=proposed.manifest_text, signatures=signatures)
        yet_to_sign = signed.missing_signers(project.manifest, request.digest)
        if owner in yet_to_sign:
            raise InputError(f"That is not {owner}'s signature on the amendment.")
        resealed_secret = _checked_resealing(project, signed, owner, request.deal)

        audit_log.record(session, owner, "sign amendment", project.name, request.digest.hex())
        if yet_to_sign or resealed_secret is None:
            project.history = History(in_force=in_force, proposed=signed)
            return
        project.deal = resealed_secret.to_json()
        _put_in_force(session, project, (*in_force, signed))
    store.sweep(project.fingerprint)


def _checked_resealing(project: Project, amendment: Amendment, owner: str, deal: bytes) -> SealedSecret | None:
    """The secret as this owner sealed it anew, or None if the owner keeps it from a new card until all have signed."""
    if not deal and amendment.has_new_owner_cards(project.manifest):
        return None
    resealed_secret = checked_proposal(deal, owner, amendment.manifest, project.fingerprint)
    if amendment.manifest.encoding != project.manifest.encoding:
        return resealed_secret  # the tag covers the schema too, so it does not show whether the secret is the same
    is_fresh = resealed_secret.tag != secret_tag(project)
    must_be_fresh = amendment.manifest.secret_number != project.manifest.secret_number
    if is_fresh != must_be_fresh:
        wanted = "a new" if must_be_fresh else "the project's own"
        raise InputError(f"This amendment must carry {wanted} secret. Read it again, and sign it again.")
    return resealed_secret


def recover(store: Store, name: str, invitation: Invitation) -> int:
    """Take from a party's invitation the signed amendments that a restore has lost. Returns how many."""
    with store.transaction() as session:
        project = find_project(session, name)
        in_force = project.history.in_force
        if invitation.fingerprint.hex() != project.fingerprint or invitation.amendments[: len(in_force)] != in_force:
            raise InputError(
                "That invitation is for another project, or lacks amendments that are in force here. "
                "Ask a party of this project for its newest one."
            )
        later, present = invitation.manifest, project.manifest  # reading its manifest checks every signature
        if later.remaining_owner_cards != present.remaining_owner_cards or not later.encodes_as(present):
            raise InputError(
                "A lost amendment changed the owners, their cards, their secret or the schema, so the sealed secret is "
                "lost too. Restore a later backup, or create a new project."
            )
        if len(invitation.amendments) > len(in_force):
            _put_in_force(session, project, invitation.amendments)
            if present.policy.has_ended:  # the owners who were heard so far have confirmed only the terms
                project.await_confirmations()
    store.sweep(project.fingerprint)
    return len(invitation.amendments) - len(in_force)


def _digests(amendments: Sequence[Amendment], fingerprint: bytes) -> list[bytes]:
    """Each amendment's digest, which covers the amendments before it."""
    return [amendment.digest(fingerprint, amendments[:position]) for position, amendment in enumerate(amendments)]


def _put_in_force(session: Session, project: Project, amendments: tuple[Amendment, ...]) -> None:
    moved_cut = project.moved_cut
    adopt_terms(session, project, History(in_force=amendments))
    details = terms_digest(bytes.fromhex(project.fingerprint), amendments).hex()
    if project.moved_cut != moved_cut:
        details += f"; the operator's {moved_cut} no longer applies"
    audit_log.record(session, audit_log.UNIT, "amend", project.name, details)


def adopt_terms(session: Session, project: Project, history: History) -> None:
    """Put later terms in force, perhaps several amendments at once.

    Keep the run and the releases where they allow it.
    """
    old = project.manifest
    earlier_owners = project.owners
    old_place = len(project.history.in_force)
    project.history = history
    manifests = project.manifests
    if not keeps_threshold(old, project.manifest):
        project.cut = None
        project.probability = None
    for owner in earlier_owners:
        if owner not in project.owners:
            erase_owner(session, project, owner)
    if not all(later.encodes_as(old) for later in manifests[old_place:]):
        submit_afresh(session, project, audit_log.UNIT)
    kept = [study for study in project.manifest.studies if unchanged_since(study, manifests) <= old_place]
    erase_releases(session, project, "after an amendment", but_for=kept)
    if project.owners == earlier_owners and all(keeps_linkage(old, later) for later in manifests[old_place:]):
        restart_rerun(project)
    else:
        queue_run(project)


def keeps_threshold(old: Manifest, new: Manifest) -> bool:
    """Whether a score threshold that the operator chose is still allowed, and still means the same."""
    means_the_same = (new.policy.matching, new.encoding) == (old.policy.matching, old.encoding)
    return may_move_threshold(new.policy) and means_the_same
