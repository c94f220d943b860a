"""Erase releases, and leave the submissions and the links as they are. Each erasure gives its owner a receipt."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from linkage_unit.projects.lifecycle import note_parcel
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project, Submission
from linkage_unit.storage.store import Store, find_project
from pprl.core.errors import NotFoundError


def retract(store: Store, fingerprint: str, owner: str, study: str, parcel_written: int | None = None) -> bool:
    """Erase an owner's release to one study, at that owner's request. Returns False if the unit held none."""
    with store.transaction() as session:
        project = find_project(session, fingerprint)
        if study not in project.manifest.studies:
            raise NotFoundError(f"The project {project.name} has no study {study[:80]!r}.")
        note_parcel(project, owner, parcel_written)
        audit_log.record(session, owner, "retract", project.name, f"from {study}")
        submission = project.submission(owner)
        was_held = submission is not None and study in submission.releases
        if submission and was_held:
            erase_release(session, project, submission, study, "which it retracted")
    store.sweep(fingerprint)
    return was_held


def erase_releases(session: Session, project: Project, cause: str, *, but_for: Collection[str]) -> None:
    """Erase every owner's releases, except those to the studies in `but_for`. The next sweep deletes the files."""
    for submission in project.submissions:
        for study in sorted(submission.releases.keys() - but_for):
            erase_release(session, project, submission, study, cause)


def erase_release(session: Session, project: Project, submission: Submission, study: str, cause: str) -> None:
    submission.releases = {name: held for name, held in submission.releases.items() if name != study}
    audit_log.record_erasure(session, project, [submission.owner], f"its release to {study}, {cause}")
