"""Spread the curve's arithmetic over all cores.

It holds Python's global lock, so it runs in processes. They are plain children on pipes: `multiprocessing` would run
the main module of a user's program again in each.
"""

import subprocess
import sys
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Semaphore

from pprl.core.arrays import cores, in_parallel, spans
from pprl.core.errors import InputError, PprlError
from pprl.schemes.mutual.owner import curve
from pprl.schemes.mutual.owner.curve import ANSWER, JOB, SEED_BYTES, Steps
from pprl.schemes.mutual.wire import POINT_BYTES

_POINTS_PER_JOB = 8192
"""The points in one job, which is a third of a second's work. For no more, it does not pay to start a process."""

_Worker = subprocess.Popen[bytes]


class Workers:
    """A pool of processes, which start when they are needed and end with this object.

    Several threads may use it at once.
    """

    def __init__(self) -> None:
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._started: list[_Worker] = []
        self._free_cores = Semaphore(cores())
        weakref.finalize(self, _stop, self._started)

    def apply_key(self, steps: Steps, key: bytes, content: bytes) -> bytes:
        """What `curve.apply_key` gives, but a point of small order is an error."""
        job_bytes = _POINTS_PER_JOB * (SEED_BYTES if Steps.FROM_SEEDS in steps else POINT_BYTES)
        jobs = [content[span] for span in spans(len(content), job_bytes)]
        if len(jobs) > 1:
            results = in_parallel(lambda job: self._in_worker(steps, key, job), jobs)
        else:
            results = [curve.apply_key(steps, key, job) for job in jobs]
        if not all(results):
            raise InputError(
                "The rows hold a point that no owner's program makes, so no turn was taken on them. "
                "Tell the other owners and the unit's operator."
            )
        return b"".join(results)

    def _in_worker(self, steps: Steps, key: bytes, job: bytes) -> bytes:
        with self._free_cores:
            try:
                worker = self._idle.get_nowait()
            except Empty:
                worker = self._start()
            if worker.stdin and worker.stdout:
                with suppress(OSError):  # the pipe breaks if the worker was killed
                    worker.stdin.write(JOB.pack(steps, key, len(job)) + job)
                    worker.stdin.flush()
                    heading = worker.stdout.read(ANSWER.size)
                    length = ANSWER.unpack(heading)[0] if len(heading) == ANSWER.size else None
                    if length is not None and len(result := worker.stdout.read(length)) == length:
                        self._idle.put(worker)
                        return result
        raise PprlError("A process that was encrypting rows has ended. Nothing is lost, so try again.")

    def _start(self) -> _Worker:
        # -P keeps the module's own folder off the import path. An interrupt is for the parent to report.
        worker = subprocess.Popen(
            [sys.executable, "-P", curve.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._started.append(worker)
        return worker


def _stop(workers: list[_Worker]) -> None:
    for worker in workers:
        with suppress(OSError), worker:  # leaving the block closes the pipes, and waits
            worker.kill()
