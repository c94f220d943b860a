"""What a restore must not bring back: a release that was replaced, earlier terms, access, owners, and spent parcels.

A backup cannot know who has opted out since. So a restored project serves no study, and no end date erases it, until
each owner has confirmed what it holds. A unit in a new folder cannot know either who was revoked or what was closed
since, so there a project answers no party until the operator has resumed it.
"""

import time
from pathlib import Path

from sqlalchemy.orm import Session

from linkage_unit.projects.amendments import adopt_terms
from linkage_unit.projects.departures import take_withdrawal
from linkage_unit.projects.lifecycle import awaits_operator
from linkage_unit.projects.retractions import erase_release
from linkage_unit.storage import audit_log, backup
from linkage_unit.storage.models import History, Project
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.invitation import terms_digest
from pprl.agreement.wire import linkage_pb2 as wire


def restore_as_new_unit(source: Path, folder: Path, database: str | None, *, keep_releases: bool) -> None:
    """Make a unit from a backup. With `keep_releases`, the releases that their owners confirm stay."""

    def forget_what_may_be_outdated(project: Project) -> None:
        project.await_confirmations()
        project.party_status(audit_log.OPERATOR).unconfirmed = True
        for owner in project.manifest.owners:
            status = project.party_status(owner)
            status.last_parcel = max(status.last_parcel, time.time_ns())
        if not keep_releases:
            project.void_releases()
            project.history = History(in_force=project.history.in_force)  # a proposal may have been withdrawn

    backup.restore(source, folder, database, forget_what_may_be_outdated)


def resume(store: Store, name: str) -> bool:
    """Take the operator's word that the project is open and lacks no revocation. Returns False if none was awaited."""
    with store.transaction() as session:
        project = find_project(session, name)
        if not awaits_operator(project):
            return False
        project.party_status(audit_log.OPERATOR).unconfirmed = False
        audit_log.record(session, audit_log.OPERATOR, "resume", project.name)
    return True


def confirm(store: Store, fingerprint: str, owner: str, confirmation: wire.Confirmation) -> None:
    """Take an owner's word on what the unit holds. A release that it has replaced or retracted is erased.

    An owner who vouches for no submission is awaited as after a restore, since that may hold someone who opted out.
    """
    with store.transaction() as session:
        project = find_project(session, fingerprint)
        has_same_terms = confirmation.terms == terms_digest(bytes.fromhex(fingerprint), project.history.in_force)
        if owner not in project.unconfirmed_owners or project.is_revoked(owner):
            if confirmation.terms and not confirmation.submission:
                status = project.party_status(owner)
                status.unconfirmed = True
                status.last_parcel = max(status.last_parcel, time.time_ns())  # an earlier parcel would confirm again
                audit_log.record(session, owner, "suspend", project.name)
            return
        if not has_same_terms:
            return
        submission = project.submission(owner)
        if submission and not project.manifest.policy.has_ended:  # after the last day, only the terms matter
            if submission.digest != confirmation.submission.hex():
                return
            for study, release in submission.releases.items():
                if study in confirmation.releases and confirmation.releases[study].hex() != release.parts[-1].digest:
                    erase_release(session, project, submission, study, "which a backup had brought back")
        project.party_status(owner).unconfirmed = False
        audit_log.record(session, owner, "confirm", project.name)
    store.sweep(fingerprint)


def roll_back(source: Path, store: Store) -> None:
    """Take submissions, runs and decisions from the backup, in the unit that it came from."""
    backup.restore_over(source, store, _keep_what_came_later)


def _keep_what_came_later(session: Session, restored: Project, present: Project | None) -> None:
    restored.void_releases()
    restored.await_confirmations()
    restored.party_status(audit_log.OPERATOR).unconfirmed = present is None or awaits_operator(present)
    if present is None or restored.closed:
        return
    restored.address = present.address
    restored.last_run_number = max(restored.last_run_number, present.last_run_number)
    restored.deal = restored.deal or present.deal
    for status in present.party_statuses:
        kept = restored.party_status(status.party)
        kept.revoked |= status.revoked
        kept.last_parcel = max(kept.last_parcel, status.last_parcel)

    later_amendments = len(present.history.in_force) - len(restored.history.in_force)
    if later_amendments > 0:
        restored.deal = present.deal
        adopt_terms(session, restored, present.history)
        restored.await_confirmations()  # also from the owners whom those amendments added
    elif later_amendments == 0:
        restored.history = present.history  # its proposal, and not one that was withdrawn

    for owner, signature in present.withdrawals.items():
        if owner in restored.owners:
            take_withdrawal(session, restored, owner, signature)
