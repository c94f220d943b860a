"""The queue of runs, and the worker processes that it feeds."""

import logging
import multiprocessing
import os
import secrets
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from sqlalchemy import select, update

from linkage_unit.monitoring import Metrics, log
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project, Run, State
from linkage_unit.storage.store import Store
from pprl.core.diagnostics import locate_fault
from pprl.core.errors import PprlError
from pprl.linkage.resources import Resources

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 120
"""A worker that has been idle this long is ended, which gives its memory back."""
_PAUSE_AFTER_FAULT_SECONDS = 5
_DATABASE_RETRY_SECONDS = 1
_ATTEMPTS = 2
"""A worker may be killed by chance once. A second time suggests that the run itself is the cause."""
_RESULTS_NAME_BYTES = 8
_SWITCH_INTERVAL_SECONDS = 1e-4
"""The matcher's threads hold the GIL for moments between compiled calls, and must not queue for it."""


class _Worker:
    """A process that links runs, so that the service stays quick and can end a run at any moment."""

    def __init__(self, store: Store, resources: Resources) -> None:
        os.environ["PYTHONSAFEPATH"] = "1"  # or the new process would import from whatever folder the unit started in
        context = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork
        self._connection, workers_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(store.folder, resources, workers_end), daemon=True)
        with workers_end:
            self.process.start()
        self._last_used = time.monotonic()

    def is_dead_or_idle(self) -> bool:
        return not self.process.is_alive() or time.monotonic() > self._last_used + _IDLE_SECONDS

    def link(self, run: Run) -> None:
        """Hand the worker a run, and wait until the run is over or the worker has died."""
        with suppress(OSError, EOFError):
            self._connection.send(run.id)
            self._connection.recv()
        self._last_used = time.monotonic()

    def end(self) -> None:
        self.process.kill()
        self.process.join()


def _serve(folder: Path, resources: Resources, service: Connection) -> None:
    """The life of a worker process. It takes a run's ID from the service, and answers when that run is over."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the service, which then ends its worker
    threading.Thread(target=_exit_with_service, daemon=True).start()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    from linkage_unit.jobs.worker import work  # here, so that the service need not load the matcher

    store = Store(folder, migrated=True)
    with suppress(EOFError, ConnectionError):
        while True:
            run_id = service.recv()
            work(store, run_id, resources)
            service.send(run_id)


def _exit_with_service() -> None:
    """End this worker when the service ends.

    A service that is killed cannot end its worker, which may be in the middle of a run.
    """
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(0)


def requeue(store: Store) -> None:
    """Queue again each run that a restart cut off."""
    with store.transaction() as session:
        session.execute(update(Run).filter_by(state=State.LINKING).values(state=State.QUEUED, attempts=0))


def process_queue(store: Store, resources: Resources, metrics: Metrics, stop: threading.Event) -> None:
    """Link queued runs, one at a time, until `stop` is set."""
    worker = None
    while not stop.wait(_POLL_SECONDS):
        try:
            run = _claim(store)
            if worker and worker.is_dead_or_idle():
                worker.end()
                worker = None
            if run:
                worker = worker or _Worker(store, resources)
                start = time.monotonic()
                log("run started", run=run.number, project=run.project[:8], worker=worker.process.pid)
                state = _supervise(store, run, worker, stop)
                metrics.record_run(state, time.monotonic() - start)
                level = logging.ERROR if state == State.FAILED else logging.INFO
                log("run ended", level, run=run.number, project=run.project[:8], state=state)
                store.sweep(run.project)
        except Exception as error:  # a full disk, say, must not end the queue
            log("the queue met a fault", logging.ERROR, where=locate_fault(error))
            stop.wait(_PAUSE_AFTER_FAULT_SECONDS)
    if worker:
        worker.end()


def _claim(store: Store) -> Run | None:
    """Take the oldest queued run. Each attempt gets a results folder of its own, whose name identifies it."""
    with store.transaction() as session:
        run = session.scalar(select(Run).filter_by(state=State.QUEUED).order_by(Run.id).limit(1))
        if run:
            run.state = State.LINKING
            run.attempts += 1
            run.results = secrets.token_hex(_RESULTS_NAME_BYTES)
        return run


def _supervise(store: Store, run: Run, worker: _Worker, stop: threading.Event) -> str:
    """Have the worker link the run, killing it if the run is no longer wanted. Returns the run's state."""
    waiting = threading.Thread(target=worker.link, args=(run,))
    waiting.start()
    while waiting.is_alive():
        waiting.join(_POLL_SECONDS)
        with suppress(PprlError):  # the database may be away for a while
            if stop.is_set() or not _is_wanted(store, run):
                worker.end()
    while not stop.is_set():
        with suppress(PprlError):
            return _settle(store, run)
        stop.wait(_DATABASE_RETRY_SECONDS)
    return "interrupted"


def _is_wanted(store: Store, run: Run) -> bool:
    with store.transaction() as session:
        present = session.get(Run, run.id)
        wanted = (State.LINKING, State.IN_REVIEW, State.PUBLISHED, State.FAILED)
        return bool(present and present.results == run.results and present.state in wanted)


def _settle(store: Store, run: Run) -> str:
    """The run's state after an attempt. One that is still linking has lost its worker, and is retried or fails."""
    with store.transaction() as session:
        present = session.get(Run, run.id)
        if present is None:
            return State.SUPERSEDED
        if present.state != State.LINKING or present.results != run.results:
            return present.state
        if present.attempts < _ATTEMPTS:
            present.state = State.QUEUED
        else:
            present.state = State.FAILED
            present.failure = "The worker was killed twice. The machine may have run out of memory."
            project = session.get_one(Project, run.project)
            audit_log.record(session, audit_log.UNIT, "link", project.name, f"run {run.number}: failed")
        return present.state
