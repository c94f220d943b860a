"""An owner's receipts, which are drawn from the audit log. They tell nothing of another owner, or of what matched."""

from collections.abc import Iterator

from linkage_unit.projects.departures import RESULTS_GO_LATER
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import AuditEntry, Project, State
from linkage_unit.storage.store import Store
from pprl.agreement.governance.receipts import Event, Receipt
from pprl.core.errors import NotFoundError


def receipts_of(store: Store, project: Project, owner: str) -> Iterator[Receipt]:
    """Sign and yield the owner's receipts, oldest first."""
    if owner not in project.manifest.owners:
        raise NotFoundError(f"The project {project.name} has no owner {owner[:80]!r}.")
    entries = audit_log.entries(store, project.name)
    store.sweep(project.fingerprint)  # a crash may have left files of which a receipt says that they are erased
    for entry, event, details in _events(entries, owner):
        values = {"project": bytes.fromhex(project.fingerprint), "owner": owner, "event": event, "details": details}
        receipt = Receipt.checked(values | {"entry": entry.number, "time": entry.time}, "The audit log is damaged")
        yield receipt.signed(store.authority.sign)


def _events(entries: list[AuditEntry], owner: str) -> Iterator[tuple[AuditEntry, Event, str]]:
    takes_part_in_runs = False
    awaits_erasure = False
    for entry in entries:
        subject, _, predicate = entry.details.partition(": ")
        is_publication = entry.action == "publish" or (entry.action, predicate) == ("link", State.PUBLISHED)
        if awaits_erasure and is_publication:
            awaits_erasure = False
            yield entry, Event.ERASED, "its handles and scores, with the results of earlier runs"
        match entry.action:
            case "submit" if entry.actor == owner:
                takes_part_in_runs = True
                yield entry, Event.SUBMITTED, entry.details
            case audit_log.LEAVE if entry.details == owner:
                takes_part_in_runs = False
            case "link" if takes_part_in_runs and predicate != State.FAILED:
                yield entry, Event.LINKED, subject
            case "release" if entry.actor == owner:
                yield entry, Event.RELEASED, entry.details
            case "fetch keys" if entry.details.endswith(f", of {owner}"):
                yield entry, Event.FETCHED, f"by the study {entry.actor}, in {entry.details.partition(',')[0]}"
            case audit_log.ERASE if subject == owner:
                awaits_erasure = predicate.endswith(RESULTS_GO_LATER)
                yield entry, Event.ERASED, predicate
