"""A new epoch erases every submission. The owners then encode under new masks, so no new row compares with an old."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from linkage_unit.runs.lifecycle import stop_present_run
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import AuditEntry, Project
from linkage_unit.storage.store import Store, find_project
from pprl.core.errors import InputError

_ACTION = "epoch"


def start_epoch(store: Store, name: str) -> int:
    """Begin a new epoch, and return its number. The decisions and the last published run's study IDs stay."""
    with store.transaction() as session:
        project = find_project(session, name)
        if revoked := ", ".join(filter(project.is_revoked, project.owners)):
            raise InputError(
                f"Nothing was erased. A new epoch needs every owner to submit again, which {revoked} cannot do while "
                "revoked. First let it in again, or remove it by an amendment."
            )
        submit_afresh(session, project, audit_log.OPERATOR)
    store.sweep(project.fingerprint)
    return project.epoch


def submit_afresh(session: Session, project: Project, actor: str) -> None:
    """Erase every submission and release. That begins an epoch."""
    submitters = [submission.owner for submission in project.submissions]
    audit_log.record_erasure(session, project, submitters, "its submission and its releases, for all to submit afresh")
    project.submissions = []
    stop_present_run(project)
    # A backup can roll the project back but not the audit log, and an epoch's number must not come again.
    started = session.scalar(select(func.count(AuditEntry.number)).filter_by(project=project.name, action=_ACTION))
    project.epoch = max(project.epoch, started or 0) + 1
    audit_log.record(session, actor, _ACTION, project.name, f"epoch {project.epoch}")
