"""An owner leaves a project, by its own withdrawal or by an amendment that removes it."""

from sqlalchemy.orm import Session

from linkage_unit.projects.retractions import erase_releases
from linkage_unit.runs.decisions import forget_owners_decisions
from linkage_unit.runs.lifecycle import queue_run
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import History, Project, State
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.governance.receipts import ERASED_ON_LEAVING
from pprl.agreement.governance.withdrawal import check_withdrawal

RESULTS_GO_LATER = "its handles and scores go once the next run is published"


def withdraw_owner(store: Store, fingerprint: str, owner: str, signature: bytes) -> None:
    """Erase the owner's submission and releases, and link the rest again. The others' releases stay good."""
    with store.transaction() as session:
        project = find_project(session, fingerprint)
        check_withdrawal(owner, signature, project.manifest, bytes.fromhex(fingerprint))
        if owner in project.owners:
            audit_log.record(session, owner, "withdraw", project.name)
            take_withdrawal(session, project, owner, signature)
    store.sweep(fingerprint)


def take_withdrawal(session: Session, project: Project, owner: str, signature: bytes) -> None:
    project.party_status(owner).withdrawal = signature
    project.history = History(in_force=project.history.in_force)  # a proposal would seal the secret to this owner
    erase_owner(session, project, owner)
    for_others = [name for name, study in project.manifest.studies.items() if study.recipient != owner]
    erase_releases(session, project, "whose recipient has withdrawn", but_for=for_others)
    queue_run(project)


def erase_owner(session: Session, project: Project, owner: str) -> None:
    """Erase the submission, releases and decisions of an owner who has just left. The next sweep deletes the files."""
    project.submissions = [submission for submission in project.submissions if submission.owner != owner]
    forget_owners_decisions(session, project, owner)
    audit_log.record(session, audit_log.UNIT, audit_log.LEAVE, project.name, owner)
    if project.lacks_owners:
        _keep_only_study_ids(project)
        erased = f"{ERASED_ON_LEAVING}, and its handles and scores"
    else:
        if project.last_published:  # so that no earlier run, which has its handles too, is kept for a study
            project.first_served_run = max(project.first_served_run, project.last_published.number)
        erased = f"{ERASED_ON_LEAVING}; {RESULTS_GO_LATER}"
    audit_log.record_erasure(session, project, [owner], erased)


def _keep_only_study_ids(project: Project) -> None:
    """Give up the results that hold the handles of an owner who has left, when no run will follow to replace them.

    The last published run stays, but not as a finished one. A sweep leaves in it only the records of the owner who
    remains, so that those keep their study IDs when a new partner is added.
    """
    kept = project.last_published if project.owners else None
    project.first_served_run = project.last_run_number + 1
    for run in project.runs:
        run.finished = False
        if run is not kept:
            run.state = State.SUPERSEDED
            run.results = None
