"""What the operator's monitoring sees: a JSON line for each event, and Prometheus metrics. Neither holds a value."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server
from sqlalchemy import func, select

from linkage_unit.storage.models import Run, State
from linkage_unit.storage.store import Store
from pprl.agreement.invitation import checked_address
from pprl.core.errors import InputError

_log = logging.getLogger("linkage_unit")
_RUN_SECONDS_BUCKETS = (1.0, 10.0, 100.0, 1_000.0, 10_000.0, 100_000.0)


def log(event: str, **details: object) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    _log.info("%s", json.dumps({"time": now, "event": event, **details}))


class Metrics:
    def __init__(self, store: Store) -> None:
        registry = CollectorRegistry()
        self._store = store
        self._registry = registry
        self._calls = Counter("pprl_calls", "Calls answered", ["method", "code"], registry=registry)
        self.open_calls = Gauge("pprl_open_calls", "Calls in progress", registry=registry)
        self._runs = Histogram(
            "pprl_run_seconds", "Runs ended", ["state"], buckets=_RUN_SECONDS_BUCKETS, registry=registry
        )
        queued_runs = Gauge("pprl_queued_runs", "Runs that wait", registry=registry)
        queued_runs.set_function(self._count_queued_runs)
        free_bytes = Gauge("pprl_free_bytes", "Free space on the unit's disk", registry=registry)
        free_bytes.set_function(lambda: shutil.disk_usage(store.folder).free)

    def record_call(self, method: str, code: str, **details: object) -> None:
        self._calls.labels(method, code).inc()
        if (method, code) != ("GetStatus", "OK"):  # a waiting party polls this, which would flood the log
            log("call", method=method, code=code, **details)

    def record_run(self, state: str, seconds: float) -> None:
        self._runs.labels(state).observe(seconds)

    def _count_queued_runs(self) -> int:
        with self._store.transaction() as session:
            return session.scalar(select(func.count()).select_from(Run).filter_by(state=State.QUEUED)) or 0

    @contextmanager
    def exposed(self, address: str) -> Iterator[None]:
        """Serve the metrics over HTTP while the block runs."""
        try:
            host, _, port = checked_address(address).rpartition(":")
            server, _ = start_http_server(int(port), host.strip("[]"), self._registry)
        except (ValueError, OSError) as error:
            raise InputError(f"Cannot serve metrics on {address}: {error}.") from None
        with server:
            try:
                yield
            finally:
                server.shutdown()
