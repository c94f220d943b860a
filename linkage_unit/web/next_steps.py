"""What the operator must still do for a project. It follows from what is stored, so it is shown until it is done."""

from sqlalchemy import select

from linkage_unit.projects.amendments import needing_invitations
from linkage_unit.projects.lifecycle import awaits_operator, how_to_resume, left_after_closing
from linkage_unit.storage.models import AuditEntry, Project
from linkage_unit.storage.store import Store
from pprl.agreement.invitation import terms_digest
from pprl.core.wording import on_page


def next_steps(store: Store, project: Project) -> list[str]:
    if project.closed:
        return [f"If you have not done so, {left_after_closing(project)}"]
    parties = [*project.owners, *project.open_studies]
    steps = [_step_for_revoked(project, party) for party in parties if project.is_revoked(party)]
    if awaits_operator(project):
        steps.insert(0, on_page(how_to_resume(project)))
    uninvited = _lacking_invitations(store, project)
    if names := ", ".join(party for party in parties if party in uninvited and not project.is_revoked(party)):
        steps.append(f"Download the present invitation for {names}, and send it.")
    if project.history.proposed:
        steps.append("Ask the owners to read and sign the proposed amendment.")
    return steps


def _step_for_revoked(project: Project, party: str) -> str:
    if party in project.manifest.lost_keys:
        return f"{party} has its new card. Let it in again, and then send it a new invitation."
    way_out = "removes it" if party in project.owners else "ends its study"
    return f"{party} is revoked. Let it in again, or propose an amendment that replaces its card or {way_out}."


def _lacking_invitations(store: Store, project: Project) -> set[str]:
    """The parties for whom no invitation was written since they came to need one, as the audit log shows."""
    everyone = {card.name for card in project.manifest.cards}
    needing_after = _needing_invitations_by_terms(project)
    query = select(AuditEntry.action, AuditEntry.details).filter_by(project=project.name).order_by(AuditEntry.number)
    with store.transaction() as session:
        entries = session.execute(query.where(AuditEntry.action.in_(["change address", "amend", "invite"]))).all()
    lacking = {card.name for card in project.manifests[0].cards}
    for action, details in entries:
        if action == "change address":
            lacking = set(everyone)
        elif action == "amend":
            lacking.update(needing_after.get(details.partition(";")[0], ()))
        else:  # a page's entry names one party, and the command writes the invitations of all
            lacking -= everyone if details.startswith("at ") else {details}
    return lacking


def _needing_invitations_by_terms(project: Project) -> dict[str, list[str]]:
    """The parties who need an invitation after each amendment, by the digest under which the audit log records it."""
    in_force = project.history.in_force
    needing = {}
    for number, (old, amendment) in enumerate(zip(project.manifests, in_force, strict=False), 1):
        digest = terms_digest(bytes.fromhex(project.fingerprint), in_force[:number])
        needing[digest.hex()] = [*needing_invitations(old, amendment.manifest), *amendment.manifest.lost_keys]
    return needing
