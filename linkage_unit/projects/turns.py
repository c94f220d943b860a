"""Hand an owner the batches that wait for its turn, and take them back. The last turn of all queues the run."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from linkage_unit.projects.lifecycle import check_access
from linkage_unit.runs.lifecycle import queue_run
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.errors import BusyError, DamagedError, InputError


def waiting_turns(store: Store, project: Project, owner: str, most: int) -> Iterator[wire.Turn]:
    """The first batches that wait for this owner."""
    return islice(_waiting_turns(store, project, owner), most)


def _waiting_turns(store: Store, project: Project, owner: str) -> Iterator[wire.Turn]:
    for submission in project.submissions:
        route = project.route(submission.owner)
        batches = [batch for batch in project.batches(submission) if batch.waits_for(route) == owner]
        if not batches:
            continue
        stored = store.turned(project, submission)
        for batch in batches:
            try:
                places = stored.places_in(batch)
                rows = stored.read(batch, places)
            except DamagedError as error:
                now = store.project(project.fingerprint).submission(submission.owner)
                if now is None or (now.digest, now.turns) != (submission.digest, submission.turns):
                    raise BusyError("The rows changed while they were handed over. Try again.") from None
                raise DamagedError(f"{error} Ask {submission.owner} to submit again.") from None
            yield wire.Turn(
                route=route,
                epoch=project.epoch,
                segment=batch.segment,
                batch=batch.number,
                places=places.tolist(),
                rows=rows.tobytes(),
            )


def accept_turn(store: Store, fingerprint: str, owner: str, turn: wire.Turn) -> None:
    """Store a batch after this owner's turn. One that no longer waits for it, as after a repeat, changes nothing."""
    with store.transaction() as session:
        project = find_project(session, fingerprint)
        check_access(project, owner)
        submission = project.submission(turn.route[0]) if turn.route else None
        if submission is None or turn.epoch != project.epoch or list(turn.route) != project.route(submission.owner):
            return
        batches = project.batches(submission)
        named = (batch for batch in batches if (batch.segment, batch.number) == (turn.segment, turn.batch))
        before = next((batch for batch in named if batch.waits_for(turn.route) == owner), None)
        if before is None:
            return
        stored = store.turned(project, submission)
        after = before._replace(taken=before.taken + 1)
        places = np.array(turn.places, np.int64)
        row_bytes = stored.shape_of(after).head_bytes
        if len(turn.rows) != len(places) * row_bytes or (places >= before.rows).any():
            raise InputError("A turn gives back as many rows as it was handed, in the same places.")
        if not np.isin(stored.places_in(before), places).all():
            return  # a restore has brought rows back, so the batch is handed out again
        stored.write(after, places, np.frombuffer(turn.rows, np.uint8).reshape(len(places), row_bytes))
        batches[batches.index(before)] = after
        submission.note_turns(turn.route, batches)

        if all(batch.waits_for(turn.route) != owner for batch in batches):
            audit_log.record(session, owner, "take turn", project.name, f"on the rows of {submission.owner}")
        if not project.awaited_turns:
            queue_run(project)
    if before.taken:
        with suppress(OSError):  # Windows keeps a file that is being read, and a later sweep erases it
            stored.path_of(before).unlink()
