"""Connect to a Dask cluster, and feed it tasks that carry their data with them."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, Security
from distributed.comm import CommClosedError

from pprl.core.errors import InputError, PprlError

_PATIENCE_SECONDS = 20
"""How long to wait for the scheduler to answer, and again for a worker to appear when it has none."""
_CHECK_SECONDS = 1
"""How often the workers are counted while no result comes."""

_Result = TypeVar("_Result")


def connect(address: str, tls: Path | None) -> Client:
    """Connect to a scheduler. `tls` is a folder with ca.pem, cert.pem and key.pem."""
    if tls and not address.startswith("tls://"):
        raise InputError("With --scheduler-tls, the scheduler's address starts with tls://.")
    security = _security(tls) if tls else None
    try:
        return Client(address, security=security, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check the address and the TLS settings."
        ) from None


def _security(folder: Path) -> Security:
    ca, cert, key = (str((folder / f"{name}.pem").resolve(strict=True)) for name in ("ca", "cert", "key"))
    return Security(require_encryption=True, tls_ca_file=ca, tls_client_cert=cert, tls_client_key=key)


def worker_threads(client: Client) -> int:
    """The number of the workers' threads. It waits a while for a worker, since a lost one may be starting again."""
    with _explaining_losses(client):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (threads := sum(_threads_by_worker(client).values())):
            if time.monotonic() > deadline:
                raise PprlError("The Dask scheduler has no workers. Start some, and link again.")
            time.sleep(_CHECK_SECONDS)
    return threads


def _threads_by_worker(client: Client) -> dict[str, int]:
    """The threads of each worker. Unlike `Client.nthreads`, it does not wait for ever on a silent scheduler."""
    return dict(client.sync(client.scheduler.ncores, callback_timeout=_PATIENCE_SECONDS))


def as_finished(client: Client, tasks: Iterable[Callable[[], _Result]], threads: int) -> Iterator[tuple[int, _Result]]:
    """Each task's number with its result. Only a few are under way at a time, since each carries its data."""
    waiting = enumerate(tasks)
    running: dict[Future, int] = {}
    ended: SimpleQueue[Future] = SimpleQueue()

    def submit_next(count: int) -> None:
        for number, task in islice(waiting, count):
            # Dask warns because it would rather have large inputs scattered.
            with _explaining_losses(client), warnings.catch_warnings(action="ignore"):
                future = client.submit(task, key=None, pure=False)
                future.add_done_callback(ended.put)
            running[future] = number

    submit_next(threads + 1)  # the spare one is ready when a thread comes free
    while running:
        future = _next_ended(client, ended)
        yield running.pop(future), _result(client, future)
        submit_next(1)


def _next_ended(client: Client, ended: SimpleQueue[Future]) -> Future:
    """Wait for the next task to end. Once the last worker has gone, Dask alone would wait for ever."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=_CHECK_SECONDS)
        worker_threads(client)


def _result(client: Client, future: Future) -> Any:
    """Fetch a task's result.

    It may have gone with its worker, or be large and slow to come. So each try waits longer than the last.
    """
    seconds = _PATIENCE_SECONDS
    while True:
        with _explaining_losses(client), suppress(TimeoutError):
            return future.result(seconds)
        worker_threads(client)
        seconds *= 2


@contextmanager
def _explaining_losses(client: Client) -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise PprlError("A part of the search ended several Dask workers. They may need more memory.") from None
    except Exception as error:  # Dask has no one error for a lost scheduler
        if isinstance(error, CancelledError | CommClosedError | TimeoutError) or client.status != "running":
            raise PprlError("The connection to the Dask scheduler was lost. Start it, and link again.") from None
        raise
