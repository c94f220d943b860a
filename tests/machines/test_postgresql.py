"""PostgreSQL servers as they are found: with other defaults, and sometimes down."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from unittest.mock import Mock

import psycopg
import pytest

from linkage_unit.storage import audit_log
from linkage_unit.storage.store import Store
from pprl.core.errors import BusyError
from tests.support.parties import Project, Unit

SERVER = os.environ.get("PPRL_TEST_POSTGRES", "")
pytestmark = pytest.mark.skipif(not SERVER, reason="needs .ci/on-postgres")


def administer(statement):
    with psycopg.connect(SERVER, autocommit=True) as connection:
        connection.execute(statement)


def new_database(options=""):
    """Its name and its URL."""
    name = f"unit_{os.urandom(6).hex()}"  # not seeded, since the server may outlast the tests
    administer(f"create database {name} {options}")
    return name, f"{SERVER.rpartition('/')[0]}/{name}"


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_concurrent_writers_keep_one_audit_log_under_any_default_isolation(tmp_path, level):
    name, url = new_database()
    administer(f"alter database {name} set default_transaction_isolation = '{level}'")
    stores = [Store.create(tmp_path, url), *(Store(tmp_path, migrated=True) for _ in range(3))]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda store: audit_log.note(store, "a", "test"), stores * 20))
    assert audit_log.verify(stores[0])[0] == 80


def test_a_database_without_an_encoding_keeps_any_text(tmp_path):
    store = Store.create(tmp_path, new_database("encoding 'SQL_ASCII' template template0")[1])
    audit_log.note(store, "a", "test", details="Łódź")
    assert audit_log.entries(Store(tmp_path))[-1].details == "Łódź"


def test_an_owner_waits_for_the_database_and_is_told_nothing_of_it(tmp_path, monkeypatch):
    name, url = new_database()
    monkeypatch.setenv("PPRL_TEST_POSTGRES", url)
    with Unit(tmp_path / "unit") as unit:
        member = Project(unit, tmp_path).member("a")
        administer(f"alter database {name} allow_connections false")
        administer(f"select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '{name}'")
        clock = Mock(time_ns=lambda: 0, monotonic=count(step=10).__next__)  # the patience is spent in a few attempts
        monkeypatch.setattr("pprl.client.connection.time", clock)
        with pytest.raises(BusyError) as refusal:
            member.status()
        assert str(refusal.value) == "The unit cannot use its database at present. Tell its operator, who can see why."
        clock.sleep = lambda _: administer(f"alter database {name} allow_connections true")
        assert member.status().ByteSize() > 0
