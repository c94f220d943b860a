"""One run, in a process of its own, so that the service stays quick and the memory goes back afterwards."""

import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import update

from linkage_unit.models import Project, Run, State, Submission
from linkage_unit.outcome import outcome
from linkage_unit.results import read_results, write_results
from linkage_unit.store import Store
from pprl.arrays import words_for
from pprl.assessment.run_report import write_run_report
from pprl.commands.shell import fault
from pprl.errors import PprlError
from pprl.matching.linker import link
from pprl.matching.means import Means
from pprl.matching.pool import Source
from pprl.options import Publication
from pprl.progress import Progress
from pprl.protocol.identity import sha256
from pprl.protocol.sealed import file_digest
from pprl.protocol.sizes import HANDLE_BYTES


def work(store: Store, number: int, means: Means) -> None:
    def record(**values: object) -> None:
        with store.transaction() as session:
            session.execute(update(Run).filter_by(id=number, state=State.LINKING).values(values))

    with store.transaction() as session:
        run = session.get_one(Run, number)
        project = session.get_one(Project, run.project)
    try:
        record(**_link(store, project, run, means, Progress(_now_and_then(record))))
    except Exception as error:
        failure = str(error) if isinstance(error, PprlError | OSError) else f"An internal fault.\n{fault(error)}"
        record(state=State.FAILED, failure="The unit ran out of memory." if isinstance(error, MemoryError) else failure)


def _now_and_then(record: Callable[..., None]) -> Callable[[str, float], None]:
    last = 0.0

    def listener(stage: str, done: float) -> None:
        nonlocal last
        if not done or time.monotonic() > last + 1:
            last = time.monotonic()
            record(stage=stage, progress=done)

    return listener


def _link(store: Store, project: Project, run: Run, means: Means, progress: Progress) -> dict[str, object]:
    manifest, policy, sources, handles = project.manifest, project.manifest.policy, [], {}
    with progress.stage("load"):
        for submission in project.submissions:
            _verify(store, submission)
            shape = submission.records, words_for(manifest.encoding.length)
            filters = np.memmap(store.submitted(submission, "filters"), np.uint64, "r", shape=shape)
            sources.append(Source(submission.owner, filters, policy.terms(submission.owner).duplicates))
            handles[submission.owner] = np.memmap(store.submitted(submission, "handles"), f"S{HANDLE_BYTES}", "r")
    linkage = link(sources, manifest.encoding, policy.matching, progress, means)
    name = secrets.token_hex(8)
    folder = store.results(project.fingerprint, name)
    with progress.stage("link IDs"):
        last = project.last_published
        earlier = (
            {owner: read_results(store.results(last.project, last.results), owner) for owner in handles} if last else {}
        )
        for owner, results in outcome(dict(zip(handles, linkage.assignments, strict=True)), handles, earlier, policy):
            write_results(folder, owner, results)
    summary = linkage.summary.model_copy(update={"seconds": progress.seconds})
    write_run_report(store.report(run), f"Project {project.name}, run {run.id}", summary)
    state = State.PUBLISHED if policy.publish is Publication.AT_ONCE else State.IN_REVIEW
    return {"state": state, "results": name, "summary": summary.to_json().decode(), "stage": "", "progress": 1.0}


def _verify(store: Store, submission: Submission) -> None:
    handles, filters = (store.submitted(submission, part) for part in ("handles", "filters"))
    if sha256(file_digest(handles) + file_digest(filters)).hex() != submission.digest:
        raise PprlError(f"{filters} or its handles are damaged. Have {submission.owner} submit again, and rerun.")


def _end_with_the_service() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    work(Store(Path(sys.argv[1])), int(sys.argv[2]), TypeAdapter(Means).validate_json(sys.argv[3]))
