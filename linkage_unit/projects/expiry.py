"""Erase what has outlived the end date in its terms. Calls are refused by the date, even before this has run."""

from linkage_unit.projects.lifecycle import close
from linkage_unit.projects.retractions import erase_releases
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store, find_project


def erase_all_expired(store: Store) -> None:
    for project in store.projects():
        erase_expired(store, project)


def erase_expired(store: Store, project: Project) -> None:
    if project.closed or project.unconfirmed_owners:  # an amendment after the backup may have put the date off
        return
    if project.manifest.policy.has_ended:
        close(store, project.fingerprint, audit_log.UNIT)
    elif _holds_releases_to_ended_studies(project):
        with store.transaction() as session:
            present = find_project(session, project.fingerprint, closed_too=True)
            erase_releases(session, present, "whose last day has passed", but_for=present.manifest.open_studies)
        store.sweep(project.fingerprint)


def _holds_releases_to_ended_studies(project: Project) -> bool:
    open_studies = project.manifest.open_studies
    return any(study not in open_studies for submission in project.submissions for study in submission.releases)
