"""A project's runs: queueing, cancelling and publishing them, and saying where the project stands."""

import math
import time

from linkage_unit.runs.failures import present_failure
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project, Run, State
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.governance.succession import signers
from pprl.agreement.invitation import terms_digest
from pprl.agreement.manifest import Policy
from pprl.agreement.status import describe_status, waiting_for, waiting_for_releases
from pprl.agreement.studies.continuity import keeps_linkage
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import InputError, NotReadyError
from pprl.core.options import Publication
from pprl.core.wording import Control, Message, joined
from pprl.linkage.settings import checked_probability

_PHASES = {
    State.QUEUED: wire.PHASE_LINKING,
    State.LINKING: wire.PHASE_LINKING,
    State.IN_REVIEW: wire.PHASE_IN_REVIEW,
    State.PUBLISHED: wire.PHASE_PUBLISHED,
    State.FAILED: wire.PHASE_FAILED,
}
_ENDED = (wire.PHASE_IN_REVIEW, wire.PHASE_PUBLISHED, wire.PHASE_FAILED, wire.PHASE_CANCELLED)
_POLL_SECONDS = 0.2  # soon enough for a person, and little work for the database
_STOPPABLE = (State.QUEUED, State.LINKING, State.IN_REVIEW)


def stop_present_run(project: Project, state: State = State.SUPERSEDED) -> None:
    run = project.present_run
    if run and run.state in _STOPPABLE:
        run.state = state


def queue_run(project: Project, run: Run | None = None) -> None:
    """Link the present submissions, once every owner has one and has taken its turns. `run` has any options."""
    stop_present_run(project)
    if project.can_link:
        run = run or Run()
        project.last_run_number += 1
        run.number = project.last_run_number
        run.amendments = len(project.history.in_force)
        project.runs.append(run)


def restart_rerun(project: Project) -> None:
    """Queue a pending rerun afresh after studies have changed, since it must know all that they could fetch before."""
    run = project.present_run
    # A study with its own cut takes its IDs from the run that it is served. Only a run that knows it carries them on.
    has_own_ids = project.last_published and any(study.probability for study in project.manifest.studies.values())
    if run and run.state in _STOPPABLE and (has_own_ids or _serves_earlier_run(project)):
        queue_run(project, Run(full=run.full, repeats=run.repeats, accepts_loss=run.accepts_loss))


def may_move_threshold(policy: Policy) -> bool:
    return policy.publish is Publication.AFTER_REVIEW and not (
        policy.matching.given_threshold or policy.matching.precision or policy.matching.probability
    )


def rerun(
    store: Store,
    name: str,
    *,
    full: bool = False,
    probability: float | None = None,
    threshold: float | None = None,
    accept_loss: bool = False,
) -> None:
    """Queue another run. A cut, as a probability or a score, holds for later runs too. Zero makes it automatic."""
    if probability is not None and threshold is not None:
        raise InputError("Give the cut as a probability or as a score, and not as both.")
    with store.transaction() as session:
        project = find_project(session, name)
        if not project.can_link:
            raise NotReadyError(waiting_for(_present_status(project)))
        if probability is not None or threshold is not None:
            if not may_move_threshold(project.manifest.policy):
                raise InputError(
                    "The cut can be moved only where the policy asks for review, and sets none itself. "
                    "To move it, propose an amendment of the policy."
                )
            if threshold and not 0 < threshold <= 1:
                raise InputError("A score threshold lies between 0 and 1.")
            project.probability = checked_probability(probability) if probability else None
            project.cut = threshold or None
        queue_run(project, Run(full=full or accept_loss, repeats=True, accepts_loss=accept_loss))
        details = project.moved_cut or "cut as the policy says"
        if accept_loss:
            details += "; accepting the loss of damaged study IDs"
        audit_log.record(session, audit_log.OPERATOR, "rerun", project.name, details)


def cancel(store: Store, name: str) -> None:
    with store.transaction() as session:
        project = find_project(session, name)
        if not project.runs or project.runs[-1].state not in (*_STOPPABLE, State.CANCELLED):
            raise InputError(f"The project {project.name} has no run that is queued, linking or in review.")
        stop_present_run(project, State.CANCELLED)
        audit_log.record(session, audit_log.OPERATOR, "cancel", project.name, f"run {project.runs[-1].number}")


def publish(store: Store, name: str, number: int | None) -> None:
    """Publish the present run. `number`, if given, is the run whose report the operator read."""
    with store.transaction() as session:
        project = find_project(session, name)
        run = finished_run(project)
        if number not in (None, run.number):
            raise InputError(f"The present run is {run.number}, not {number}. Read its report first.")
        if run.state != State.PUBLISHED:
            if run.revision != project.revision:
                remedy = Message(f"Apply them with `pprl-unit rerun {project.name}`.", "Link again.", Control.RERUN)
                raise InputError("Decisions were made after this run. " + remedy)
            run.state = State.PUBLISHED
            audit_log.record(session, audit_log.OPERATOR, "publish", project.name, f"run {run.number}")
    store.sweep(project.fingerprint)


def status(project: Project, caller: str = "") -> wire.GetStatusResponse:
    """What every party may know, and the digest of the caller's own submission."""
    project_status = _present_status(project, caller)
    if _serves_earlier_run(project):
        project_status.serves_earlier_run = True
        if project_status.phase != wire.PHASE_LINKING:
            project_status.phase = wire.PHASE_PUBLISHED
    if caller in project.manifest.studies and waiting_for_releases(project_status):
        project_status.serves_earlier_result = complete_run(project, caller) is not None
    return project_status


def complete_run(project: Project, study: str) -> Run | None:
    """The run that a study is served: the last published one for whose records every owner has released."""
    releases = project.releases_to(study).values()
    if project.unconfirmed_owners or not project.has_all_submissions or not all(releases):
        return None
    incomplete = [release.awaited_from_run for release in releases if release and release.awaited_from_run]
    run = project.published_before(min(incomplete, default=project.last_run_number + 1))
    if run is None:
        return None
    its_terms, *later_terms = project.manifests[run.amendments :]
    return run if all(keeps_linkage(its_terms, later) for later in later_terms) else None


def has_present_records(project: Project, run: Run) -> bool:
    """Whether this published run is of the submissions that the unit holds now."""
    return run is _served_run(project)


def _served_run(project: Project) -> Run | None:
    """The last published run, if only reruns have followed it."""
    for run in reversed(project.runs) if project.can_link else ():
        if run.state == State.PUBLISHED:
            return run
        if not run.repeats:
            break
    return None


def _serves_earlier_run(project: Project) -> bool:
    return _served_run(project) not in (None, project.present_run)


def _present_status(project: Project, caller: str = "") -> wire.GetStatusResponse:
    """The project's status with the phase of the present run, even if an earlier run is served."""
    manifest = project.manifest
    run = project.present_run if project.can_link else None
    awaited = _awaited_releases(project, caller)
    callers_submission = project.submission(caller)
    phase_without_run = wire.PHASE_CANCELLED if project.lacks_owners else wire.PHASE_COLLECTING
    served = list(filter(project.is_served, manifest.owners))
    last_run = project.last_published or project.last_finished
    return wire.GetStatusResponse(
        phase=_PHASES.get(State(run.state), wire.PHASE_CANCELLED) if run else phase_without_run,
        yet_to_submit=[owner for owner in project.owners if not project.submission(owner)],
        rows_awaiting_turn={owner: rows * (owner == caller) for owner, rows in project.awaited_turns.items()},
        yet_to_release=[owner for owner in served if any(owner in entry.owners for entry in awaited)],
        awaited_releases=[] if caller in manifest.studies else awaited,
        stage=run.stage if run else "",
        progress=run.progress if run else 0,
        amendments=len(project.history.in_force),
        yet_to_sign=_yet_to_sign(project),
        submission=bytes.fromhex(callers_submission.digest if callers_submission else ""),
        epoch=project.epoch,
        withdrawals=project.withdrawals,
        shut_out=[owner for owner in manifest.owners if owner not in (*served, *project.withdrawals)],
        lacks_owners=project.lacks_owners,
        amendments_of_last_run=last_run.amendments if last_run else len(project.history.in_force),
        yet_to_confirm=project.unconfirmed_owners,
        releases={
            study: wire.HeldRelease(digest=bytes.fromhex(release.parts[-1].digest), emptied=release.emptied)
            for study, release in (callers_submission.releases if callers_submission else {}).items()
        },
        terms=terms_digest(bytes.fromhex(project.fingerprint), project.history.in_force),
    )


def _awaited_releases(project: Project, caller: str) -> list[wire.AwaitedReleases]:
    """The owners for whose release each study waits. A researcher hears only of its own study."""
    studies = [caller] if caller in project.manifest.studies else project.open_studies
    awaited = {
        study: [owner for owner, held in project.releases_to(study).items() if not held or held.awaited_from_run]
        for study in studies
    }
    return [wire.AwaitedReleases(study=study, owners=owners) for study, owners in awaited.items() if owners]


def _yet_to_sign(project: Project) -> list[str]:
    """The owners whose signatures the proposed amendment needs.

    If all have signed but none could see that it was the last, one must sign again, to pass on the secret.
    """
    proposed = project.history.proposed
    if proposed is None:
        return []
    needed = [card.name for card in signers(project.manifest, proposed.manifest)]
    awaited = [owner for owner in needed if owner not in proposed.signatures]
    return awaited or list(proposed.signatures)[-1:]


def status_in_words(project: Project) -> str:
    """Where the project stands, in words for the operator."""
    if project.closed:
        return "Closed."
    words = describe_status(_present_status(project))
    run = project.present_run
    if run and run.state == State.IN_REVIEW and run.held_because:
        words += f" The run was not published by itself. {run.held_because}"
    if _serves_earlier_run(project):
        words += " Meanwhile the parties are served the last published run."
    return words


def has_finished_run(project: Project) -> bool:
    return not project.closed and _present_status(project).phase in (wire.PHASE_IN_REVIEW, wire.PHASE_PUBLISHED)


def finished_run(project: Project) -> Run:
    """The present run, if it is in review or published."""
    if project.closed:
        raise InputError(f"The project {project.name} is closed, and its runs are erased.")
    if not has_finished_run(project):
        reasons = [waiting_for(_present_status(project)), present_failure(project)]
        raise NotReadyError(joined(" ", filter(None, reasons)))
    return project.runs[-1]


def wait_for_run(store: Store, name: str, timeout: float | None) -> None:
    """Return once a run of the present submissions has ended, however it ended, or the time is up."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while time.monotonic() < deadline:
        project = store.project(name)
        if project.closed or _present_status(project).phase in _ENDED:
            return
        time.sleep(_POLL_SECONDS)


def published_run(project: Project) -> Run:
    """The published run of the present submissions, from which owners get their link IDs."""
    run = _served_run(project)
    if run is None:
        raise NotReadyError(waiting_for(status(project)))
    return run
