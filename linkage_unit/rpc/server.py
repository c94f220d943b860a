"""The gRPC server, with mutual TLS."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import grpc
from filelock import FileLock, Timeout
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from linkage_unit.jobs.queue import process_queue, requeue
from linkage_unit.monitoring import Metrics, log
from linkage_unit.projects.expiry import erase_all_expired
from linkage_unit.rpc.access import SERVICE, AuthorisingHandler
from linkage_unit.rpc.health import announced
from linkage_unit.rpc.refusals import Refusals
from linkage_unit.rpc.service import Service
from linkage_unit.rpc.throttle import Throttle
from linkage_unit.rpc.uploads import clear_stale
from linkage_unit.storage.store import LOCK_FILE, Store
from pprl.agreement.invitation import checked_address
from pprl.agreement.transfer.constants import KEEPALIVE_OPTIONS
from pprl.core.diagnostics import locate_fault
from pprl.core.errors import InputError, PprlError
from pprl.linkage.resources import LOCAL, Resources

_MAX_OPEN_CALLS = 512
"""The most calls that all parties together may have open. Each open call holds a thread."""
_GRACE_SECONDS = 25
"""How long open calls may take to finish when the unit stops."""
_TIDYING_SECONDS = 3600
"""How often expired projects, stale uploads and what killed commands left, are erased."""
_OPTIONS = {
    "grpc.so_reuseport": 0,  # or a second process could bind the same port, and take some of the calls
    "grpc.http2.min_ping_interval_without_data_ms": 30_000,
    **KEEPALIVE_OPTIONS,
}


@contextmanager
def serving(
    store: Store, listen: str, resources: Resources = LOCAL, jobs: int = 1, metrics: str | None = None
) -> Iterator[str]:
    """Serve and link while the block runs. It is given the address, with the port that was bound.

    `jobs` runs may link at once. `metrics` is an address on which to serve Prometheus metrics.
    """
    unit_metrics = Metrics(store)
    throttle = Throttle(store.settings.limits)
    metrics_server = unit_metrics.exposed(metrics) if metrics else nullcontext()
    with _serving_lock(store), metrics_server:
        server = grpc.server(
            ThreadPoolExecutor(_MAX_OPEN_CALLS),
            [AuthorisingHandler(store, throttle, unit_metrics, Refusals(store)).wrap(Service(store))],
            options=list(_OPTIONS.items()),
            maximum_concurrent_rpcs=_MAX_OPEN_CALLS,
        )
        health_service = _add_health_service(server)
        port = _bind(server, store, listen)
        _recover(store)

        stop = threading.Event()
        threads = [
            threading.Thread(target=process_queue, args=(store, resources, unit_metrics, stop)) for _ in range(jobs)
        ]
        threads.append(threading.Thread(target=throttle.end_stalled_calls, args=(stop,)))
        threads.append(threading.Thread(target=_keep_tidy, args=(store, stop)))
        server.start()
        for thread in threads:
            thread.start()
        try:
            log("serving", port=port)
            host = listen.rpartition(":")[0]
            with announced(store.folder, host, port):
                yield f"{host}:{port}"
        finally:
            log("draining")
            stop.set()
            health_service.enter_graceful_shutdown()
            server.stop(_GRACE_SECONDS).wait()
            for thread in threads:
                thread.join()


def _add_health_service(server: grpc.Server) -> health.HealthServicer:
    service = health.HealthServicer()
    service.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(service, server)
    return service


def _bind(server: grpc.Server, store: Store, listen: str) -> int:
    """Listen for callers who hold a certificate from the unit's authority, and return the port."""
    authority = store.authority
    tls = grpc.ssl_server_credentials(
        [authority.server_pair()], authority.certificate.encode(), require_client_auth=True
    )
    try:
        return server.add_secure_port(checked_address(listen), tls)
    except ValueError as error:
        raise InputError(f"Cannot listen on {listen}: {error}.") from None
    except RuntimeError:
        raise InputError(f"Cannot listen on {listen}: the port is taken, or the host is not this machine.") from None


def _recover(store: Store) -> None:
    """Clear up after the process that served before, however it ended."""
    _tidy(store)
    requeue(store)


def _tidy(store: Store) -> None:
    erase_all_expired(store)
    store.clear_leftovers()
    clear_stale(store)


def _keep_tidy(store: Store, stop: threading.Event) -> None:
    while not stop.wait(_TIDYING_SECONDS):
        try:
            _tidy(store)
        except (PprlError, OSError) as error:
            log("tidying met a fault", logging.ERROR, where=locate_fault(error))


def is_served(store: Store) -> bool:
    try:
        with _serving_lock(store):
            return False
    except InputError:
        return True


@contextmanager
def _serving_lock(store: Store) -> Iterator[None]:
    try:
        with FileLock(store.folder / LOCK_FILE, blocking=False):
            yield
    except Timeout:
        raise InputError(f"Another process already serves {store.folder.resolve()}. Stop that one first.") from None
