import gc
import os
import sqlite3
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import Engine, event

from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.pages import serving_pages
from tests.support.parties import SCHEMA, Project, QuickUnit, fixed_keys
from tests.support.remembering import never_remembering
from tests.support.seeded_secrets import drawing_for, seeded_secrets

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Where the workers fill all cores evenly, each keeps to one.

    A project's threads hand work to each other thousands of times, which is dearer from one core to another.
    The product is still told of all cores, so that it divides its work as it does for users.
    """
    if sys.platform != "linux" or not hasattr(config, "workerinput"):
        return
    cores = sorted(os.sched_getaffinity(0))
    if config.workerinput["workercount"] % len(cores):
        return
    worker = int(config.workerinput["workerid"].removeprefix("gw"))
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), [cores[worker % len(cores)]])
    patch("os.sched_getaffinity", lambda _: set(cores)).start()


def pytest_collection_finish():
    """The modules and the tests last as long as the process, so no garbage collection needs to look at them."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    with seeded_secrets():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with drawing_for(item.nodeid):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef, request):
    """A shared fixture gets the same secrets whichever test asks for it first."""
    with drawing_for((request.node.nodeid, fixturedef.baseid, fixturedef.argname, request.param_index)):
        return (yield)


@event.listens_for(Engine, "connect")
def _commit_without_waiting(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut could show the difference. The processes that tests start, and kill, do wait."""
    with patch("os.fsync", lambda _: None):
        yield


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Three owners' files of 600 records, and the truth beside them."""
    return write_case(tmp_path_factory.mktemp("people"), SynthConfig(rows=600, owners=3))


@pytest.fixture(scope="session")
def few_people(tmp_path_factory):
    """Two owners' files of 100 records, half of them on the same people."""
    return write_case(tmp_path_factory.mktemp("few_people"), SynthConfig(rows=100))


@pytest.fixture(autouse=True)
def fresh_answers_for_changed_code(request):
    with never_remembering() if "monkeypatch" in request.fixturenames else nullcontext():
        yield


@pytest.fixture(scope="session")
def unit(tmp_path_factory):
    with QuickUnit(tmp_path_factory.mktemp("unit")) as serving:
        yield serving


@pytest.fixture(scope="session")
def finished(unit, people, tmp_path_factory):
    """A project in which everyone has submitted and released. Tests must not change it."""
    project = Project(unit, tmp_path_factory.mktemp("finished"))
    with fixed_keys():
        project.complete(people)
    return project


@pytest.fixture(scope="session")
def profile():
    """No profile is named, so a project gets the users' default. `every_profile` names each in turn."""


@pytest.fixture
def project(unit, tmp_path, profile):
    """A project that everyone has joined."""
    return Project(unit, tmp_path, profile=profile)


@pytest.fixture
def standard_project(unit, tmp_path):
    """The same, under the standard profile."""
    return Project(unit, tmp_path, schema=SCHEMA)


@pytest.fixture
def pages():
    """Starts a site and gives a tab on it: `pages("owner", folder)`, or "researcher", "unit" or "trial"."""
    with serving_pages() as start:
        yield start
