"""What a worker process does with one run: link it, report its progress, and store how it ended."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from linkage_unit.runs.decisions import decisions
from linkage_unit.runs.execute import execute_run
from linkage_unit.runs.failures import explain_failure
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project, Run, State
from linkage_unit.storage.store import PostgresError, Store
from pprl.core.options import Publication
from pprl.core.progress import Progress
from pprl.linkage.resources import Resources

# Each report of progress is a transaction, so they are spaced. A new stage may follow sooner than a step within one.
_SECONDS_BETWEEN_STEPS = 1
_SECONDS_BEFORE_NEW_STAGE = 0.2


def work(store: Store, run_id: int, resources: Resources) -> None:
    """Link the run with this ID, and store how it ended."""
    with store.transaction() as session:
        run = session.get_one(Run, run_id)
        project = session.get_one(Project, run.project)
        taken = decisions(session, project)

    def update_run(**values: object) -> None:
        """Set these columns of the run, unless this attempt has been cancelled or replaced."""
        with store.transaction() as session:
            present = session.get_one(Run, run_id)
            if (present.state, present.results) == (State.LINKING, run.results):
                for name, value in values.items():
                    setattr(present, name, value)
                if "state" in values:
                    outcome = f"run {run.number}: {present.state}"
                    audit_log.record(session, audit_log.UNIT, "link", project.name, outcome)

    try:
        held_because = execute_run(store, project, run, taken, resources, Progress(_progress_listener(update_run)))
    except Exception as error:
        update_run(state=State.FAILED, failure=explain_failure(error))
    else:
        is_due = project.manifest.policy.publish is Publication.AT_ONCE and not held_because
        now = datetime.now(UTC).isoformat(timespec="seconds")
        update_run(
            state=State.PUBLISHED if is_due else State.IN_REVIEW,
            held_because=held_because,
            finished=True,
            linked_at=now,
            revision=project.revision,
            stage="",
            progress=1.0,
        )


def _progress_listener(update_run: Callable[..., None]) -> Callable[[str, float], None]:
    last_report = 0.0

    def listener(stage: str, done: float) -> None:
        nonlocal last_report
        pause = _SECONDS_BETWEEN_STEPS if done else _SECONDS_BEFORE_NEW_STAGE
        if time.monotonic() > last_report + pause:
            last_report = time.monotonic()
            with suppress(PostgresError):  # it may be back before the run needs it
                update_run(stage=stage, progress=done)

    return listener
