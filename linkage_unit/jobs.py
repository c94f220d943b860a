"""The queue of runs, which are worked off one at a time."""

import logging
import subprocess
import sys
import threading

from pydantic import TypeAdapter
from sqlalchemy import select, update

from linkage_unit.models import Run, State
from linkage_unit.store import Store
from pprl.commands.shell import fault
from pprl.matching.means import Means

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25


def work_off_runs(store: Store, means: Means, stop: threading.Event) -> None:
    with store.transaction() as session:  # a run that a restart cut off starts again
        session.execute(update(Run).filter_by(state=State.LINKING).values(state=State.QUEUED))
    while not stop.wait(_POLL_SECONDS):
        try:
            with store.transaction() as session:
                if run := session.scalar(select(Run).filter_by(state=State.QUEUED).order_by(Run.id).limit(1)):
                    run.state = State.LINKING
            if run:
                _supervise(store, run, means, stop)
                store.sweep(run.project, runs=True)
        except Exception as error:  # a full disk, say, must not end the queue
            _log.error("the queue met a fault\n%s", fault(error))
            stop.wait(5)


def _supervise(store: Store, run: Run, means: Means, stop: threading.Event) -> None:
    _log.info("run %d of project %s started", run.id, run.project[:8])
    command = [
        sys.executable,
        "-P",
        "-m",
        "linkage_unit.worker",
        str(store.folder),
        str(run.id),
        TypeAdapter(Means).dump_json(means).decode(),
    ]
    # The worker ends when its input closes, so it cannot outlive the service.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
        while worker.poll() is None and _state(store, run) == State.LINKING and not stop.wait(_POLL_SECONDS):
            pass
    if not stop.is_set():
        failure = f"The worker ended with status {worker.returncode}. The machine may have run out of memory."
        with store.transaction() as session:
            session.execute(
                update(Run).filter_by(id=run.id, state=State.LINKING).values(state=State.FAILED, failure=failure)
            )
        _log.info("run %d of project %s: %s", run.id, run.project[:8], _state(store, run))


def _state(store: Store, run: Run) -> str:
    with store.transaction() as session:
        return session.get_one(Run, run.id).state
