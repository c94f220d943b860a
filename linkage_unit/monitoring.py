"""What the operator's monitoring sees: a JSON line for each event, and Prometheus metrics. Neither holds a value."""

import json
import logging
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from linkage_unit.storage import audit_log
from linkage_unit.storage.models import AuditEntry, Run, State
from linkage_unit.storage.store import Store
from pprl.agreement.invitation import checked_address
from pprl.core.errors import InputError

_log = logging.getLogger("linkage_unit")
_RUN_SECONDS_BUCKETS = (1.0, 10.0, 100.0, 1_000.0, 10_000.0, 100_000.0)


def log(event: str, level: int = logging.INFO, /, **details: object) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    name = logging.getLevelName(level).lower()
    _log.log(level, "%s", json.dumps({"time": now, "level": name, "event": event, **details}))


def _level_of_call(method: str, code: str, details: dict[str, object]) -> int:
    """The log level of a call.

    A call is an error if the operator has a cause to remove, and a warning if it was only refused or cut off.
    """
    if "cause" in details or "where" in details:
        return logging.ERROR
    if code != "OK":
        return logging.WARNING
    return logging.DEBUG if method == "GetStatus" else logging.INFO  # a waiting party polls the status


class _Ages(Collector):
    """How long ago each open project last had a run and each of its owners submitted, read afresh for each scrape."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the ages.

        Before the first run or submission, an age counts from the project's creation, so that an alert on it still
        fires.
        """
        runs = GaugeMetricFamily("pprl_last_run_age_seconds", "Since the last published run", labels=["project"])
        submissions = GaugeMetricFamily(
            "pprl_last_submission_age_seconds", "Since the owner last submitted", labels=["project", "owner"]
        )
        for project in self._store.projects():
            if project.closed:
                continue
            times = self._last_times(project.name)
            created = times.get(audit_log.OPERATOR)
            published = project.last_published
            runs.add_metric([project.name], _age((published and published.linked_at) or created))
            for owner in project.owners:
                submissions.add_metric([project.name, owner], _age(times.get(owner, created)))
        yield runs
        yield submissions

    def _last_times(self, project: str) -> dict[str, str]:
        """When the operator created the project, and when each owner last submitted."""
        actions = ("create", "submit", audit_log.SUBMIT_UNCHANGED)
        entries = select(AuditEntry.actor, func.max(AuditEntry.time).label("time")).filter_by(project=project)
        query = entries.filter(AuditEntry.action.in_(actions)).group_by(AuditEntry.actor)
        with self._store.transaction() as session:
            return {entry.actor: entry.time for entry in session.execute(query)}


def _age(time: str | None) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds() if time else math.inf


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
        registry.register(_Ages(store))

    def record_call(self, method: str, code: str, **details: object) -> None:
        self._calls.labels(method, code).inc()
        log("call", _level_of_call(method, code, details), method=method, code=code, **details)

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
