"""A project's life: creation, invitations, the owners' secret, revocation and closing."""

import secrets
import time
from pathlib import Path

from sqlalchemy import delete, select

from linkage_unit.runs.lifecycle import stop_present_run
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Decision, Project, StoredSample
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.governance.receipts import ERASED_ON_CLOSING
from pprl.agreement.identity import Card, sha256
from pprl.agreement.invitation import Invitation, checked_address
from pprl.agreement.manifest import Manifest, Policy
from pprl.agreement.shared_secret import SealedSecret
from pprl.agreement.studies.releasable import check_releasable
from pprl.agreement.unit_keys import NONCE_BYTES, unit_digest
from pprl.core.errors import DeniedError, InputError, LimitError, NotReadyError
from pprl.core.options import Profile
from pprl.core.wording import Message
from pprl.schema.schema import Schema
from pprl.schemes.interface import disclosure_of
from pprl.schemes.profiles import needing_filters, settle_profile

_PARCEL_SEED_BYTES = 32


def create(
    store: Store,
    name: str,
    cards: list[Card],
    schema: Schema,
    policy: Policy,
    address: str,
    *,
    profile: Profile | None,
) -> Project:
    """Create and store a project. `profile` takes the place of the schema's, and is refused if it is weaker."""
    check_end_dates(policy)
    schema = settle_profile(schema, profile, needing_filters(policy.matching))
    parcel_seed = secrets.token_bytes(_PARCEL_SEED_BYTES)
    unit = unit_digest(store.authority.certificate, store.authority.parcel_identity(parcel_seed).card())
    values = {
        "name": name,
        "nonce": secrets.token_bytes(NONCE_BYTES),
        "unit": unit,
        "encoding_version": schema.encoding_version,
        "cards": cards,
        "encoding": schema,
        "policy": policy,
    }
    manifest = Manifest.checked(values, "Cannot create the project")
    check_unit_can_link(store, manifest)
    check_releasable(manifest)
    text = manifest.to_json()
    project = Project(
        fingerprint=sha256(text).hex(),
        name=manifest.name,
        manifest_text=text.decode(),
        address=address,
        parcel_seed=parcel_seed,
    )
    invitation(store, project, cards[0])  # fails on a bad address or passphrase, before anything is stored
    with store.transaction() as session:
        if session.scalar(select(Project).filter_by(name=project.name)):
            raise InputError(f"This unit already has a project '{project.name}'. Choose another name.")
        session.add(project)
        audit_log.record(session, audit_log.OPERATOR, "create", project.name, f"fingerprint {project.fingerprint}")
    return store.project(project.name)


def check_unit_can_link(store: Store, manifest: Manifest) -> None:
    schema = manifest.encoding
    if disclosure_of(schema.profile).shows_whole_filters and schema.length > store.settings.limits.filter_bits:
        raise LimitError(
            f"This unit takes filters of at most {store.settings.limits.filter_bits:,} bits. "
            "Shorten the schema's length, or raise filter_bits in unit.toml."
        )
    manifest.policy.matching.methods.check_installed()


def check_end_dates(policy: Policy, in_force: Policy | None = None) -> None:
    """Refuse a last day that has passed, since a mistyped year would have the unit erase at once.

    A study that has ended already may stay in the terms.
    """
    if policy.has_ended:
        raise InputError(f"The policy's last day, {policy.ends}, has passed. Give a later one.")
    earlier_ends = {name: study.ends for name, study in in_force.studies.items()} if in_force else {}
    for name, study in policy.studies.items():
        if study.has_ended and study.ends != earlier_ends.get(name):
            raise InputError(f"The last day of the study {name}, {study.ends}, has passed. Give a later one.")


def invitation(store: Store, project: Project, card: Card) -> Invitation:
    values = {
        "manifest_text": project.manifest_text,
        "amendments": project.history.in_force,
        "address": project.address,
        "authority": store.authority.certificate,
        "certificate": store.authority.admit(card, bytes.fromhex(project.fingerprint)),
        "unit": store.authority.parcel_identity(project.parcel_seed).card(),
    }
    return Invitation.checked(values, "Cannot write the invitations")


def invitation_name(project: Project, card: Card) -> str:
    return f"{project.name}.{card.name}.invitation.json"


def invite(store: Store, name: str, address: str | None, folder: Path) -> dict[str, Path]:
    """Write an invitation for each party that is not revoked and has not left, and return the paths."""
    store.authority  # noqa: B018 (a passphrase is asked for outside the transaction)
    with store.transaction() as session:
        project = find_project(session, name)
        project.address = address or project.address
        left = set(project.manifest.owners) - set(project.owners)
        cards = [card for card in project.manifest.cards if card.name not in left and not project.is_revoked(card.name)]
        for card in cards:
            invitation(store, project, card).save(folder / invitation_name(project, card))
        audit_log.record(session, audit_log.OPERATOR, "invite", project.name, f"at {project.address}")
    return {card.name: folder / invitation_name(project, card) for card in cards}


def usable_address(address: str) -> str:
    try:
        return checked_address(address)
    except ValueError as error:
        raise InputError(f"That address cannot be used: {error}.") from None


def change_address(store: Store, name: str, address: str) -> None:
    """Set the address that later invitations name."""
    with store.transaction() as session:
        project = find_project(session, name)
        project.address = usable_address(address)
        audit_log.record(session, audit_log.OPERATOR, "change address", project.name, address)


def settle_secret(store: Store, fingerprint: str, owner: str, proposal: bytes) -> bytes:
    """Return the project's sealed secret, or nothing if none was proposed. The first proposal wins for good."""
    with store.transaction() as session:
        project = find_project(session, fingerprint)
        if project.deal is None and proposal:
            project.deal = checked_proposal(proposal, owner, project.manifest, fingerprint).to_json()
            audit_log.record(session, owner, "deal", project.name)
        return project.deal or b""


def checked_proposal(text: bytes, owner: str, manifest: Manifest, fingerprint: str) -> SealedSecret:
    """Parse a sealed secret, and check that this owner signed it for this manifest."""
    sealed_secret = SealedSecret.from_json(text, "The proposal")
    sealed_secret.verify(manifest, bytes.fromhex(fingerprint))
    if sealed_secret.dealer != owner:
        raise DeniedError("An owner may propose only a secret that it sealed itself.")
    return sealed_secret


def secret_tag(project: Project) -> bytes | None:
    """The compatibility tag of the project's secret, once there is one."""
    if project.deal is None:
        return None
    return SealedSecret.from_json(project.deal, "The stored secret").tag


def check_access(project: Project, party: str) -> None:
    """Refuse a revoked party, an owner who has left, a study that has ended, and every party of a closed project."""
    project.manifest.policy.check_not_ended(f"The project {project.name}")
    if project.closed:
        raise DeniedError(f"The project {project.name} is closed.")
    if study := project.manifest.studies.get(party):
        study.check_not_ended(f"The study {party}")
    if party in project.withdrawals:
        raise DeniedError(f"{party} has withdrawn from this project.")
    if party in project.manifest.departed:
        raise DeniedError(f"The other owners have removed {party} from this project.")
    if project.is_revoked(party):
        raise DeniedError(f"The unit's operator has revoked {party}'s access to this project.")
    if awaits_operator(project):
        raise NotReadyError(f"The unit was restored from a backup, and its operator has yet to resume {project.name}.")


def awaits_operator(project: Project) -> bool:
    """Whether the project came from a backup into a new folder, and the operator has not resumed it."""
    statuses = project.party_statuses
    return not project.closed and any(one.party == audit_log.OPERATOR and one.unconfirmed for one in statuses)


def how_to_resume(project: Project) -> str:
    return (
        f"{project.name} answers no party, since its backup cannot know of a later revocation or closure. Repeat any, "
        + Message(f"and then run `pprl-unit resume {project.name}`.", "and then resume the project.")
    )


def outdate_parcels(store: Store, fingerprint: str, owner: str, owners_clock: int) -> None:
    """Note that the owner is calling to change something, so that no parcel which it wrote before can undo that."""
    with store.transaction() as session:
        status = find_project(session, fingerprint).party_status(owner)
        status.last_parcel = max(status.last_parcel + 1, owners_clock, time.time_ns())


def note_parcel(project: Project, owner: str, written: int | None) -> None:
    """Refuse a parcel that something newer has outdated, or make it the newest. `written` is None for a call."""
    if written is None:
        return
    status = project.party_status(owner)
    if written < status.last_parcel:
        raise InputError(
            f"That parcel is older than something that {owner} has sent since, or than a restore, so it could undo an "
            f"opt-out. Ask {owner} for a new one. If it is new, {owner}'s clock is behind."
        )
    status.last_parcel = written


def revoke(store: Store, name: str, party: str, *, revoked: bool = True) -> None:
    party = party.lower()
    with store.transaction() as session:
        project = find_project(session, name)
        if party not in (card.name for card in project.manifest.cards):
            raise InputError(f"The project {project.name} has no party {party[:80]!r}.")
        project.party_status(party).revoked = revoked
        audit_log.record(session, audit_log.OPERATOR, "revoke" if revoked else "reinstate", project.name, party)


def close(store: Store, name: str, actor: str = audit_log.OPERATOR) -> None:
    with store.transaction() as session:
        project = find_project(session, name, closed_too=True)
        if not project.closed:
            stop_present_run(project)
            project.closed = True
            project.deal = None
            project.parcel_seed = None
            project.submissions = []
            for table in (Decision, StoredSample):
                session.execute(delete(table).filter_by(project=project.fingerprint))
            audit_log.record(session, actor, "close", project.name)
            audit_log.record_erasure(session, project, project.manifest.owners, ERASED_ON_CLOSING)
    store.sweep(project.fingerprint)


def left_after_closing(project: Project) -> str:
    """The step that is left to the operator after closing a project, as the end of a sentence."""
    if project.manifest.covers_the_unit:  # such a project had keys of its own for parcels
        return "delete the backups that hold it."
    return "delete the backups that hold it, and its parcels, which this unit's private key can still open."
