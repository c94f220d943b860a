"""Run the real commands, and whole projects, inside the test's process."""

import io
import os
import re
import secrets
import socket
import sys
import threading
import time
import tomllib
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from itertools import count
from unittest.mock import patch

import numpy as np
import polars as pl
import psycopg
import tomli_w
import typer
from sqlalchemy import event

from linkage_unit.jobs import queue
from linkage_unit.jobs.worker import work
from linkage_unit.projects.lifecycle import awaits_operator
from linkage_unit.projects.restoring import resume as resume_project
from linkage_unit.rpc.server import serving
from linkage_unit.runs.results import Results
from linkage_unit.storage.models import Run
from linkage_unit.storage.store import Store
from owner_agent.secret import settle_keys
from owner_agent.transport import open_transport
from pprl.client.party import Party
from pprl.core.options import Profile, Role
from pprl.schema.schema import DEFAULT_BITS, LATEST_ENCODING_VERSION, Field, Schema
from pprl.schemes.owner.keys import Keys
from tests.support.remembering import remembering

OPEN_SCHEMA = Schema(
    profile=None,
    encoding_version=LATEST_ENCODING_VERSION,
    id_column="id",
    fields=[Field(name=kind, kind=kind, bits=bits) for kind, bits in list(DEFAULT_BITS.items())[:7]],
)
"""It gets the users' default profile, and has the encoding that `pprl schema` proposes."""
SCHEMA = OPEN_SCHEMA.under(Profile.STANDARD)
"""The same fields under the standard profile, for tests that are about whole filters."""
FEW_FIELDS = OPEN_SCHEMA.model_copy(update={"fields": OPEN_SCHEMA.fields[:3]})
"""For tests of many commands, since each field costs time in every command."""


_TICKS_PER_SECOND = 40


@dataclass
class Result:
    status: int
    out: str
    err: str


# The suite runs thousands of commands, so what each process would work out once is worked out once for all.
_SCRIPTS = entry_points(group="console_scripts")
_parser_of = cache(typer.main.get_command)


def run(program, *arguments, status=0):
    out, err, found = io.StringIO(), io.StringIO(), 0
    main = _SCRIPTS[program].load()
    with (
        patch.object(sys, "argv", [program, *map(str, arguments)]),
        patch.object(typer.main, "get_command", _parser_of),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            found = stop.code
    assert found in (status if isinstance(status, tuple) else [status]), out.getvalue() + err.getvalue()
    return Result(found, out.getvalue(), err.getvalue())


def read(path):
    return pl.read_csv(path, infer_schema=False)


def save(folder, tables):
    """Write each table to a CSV file of its name, and return the paths."""
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def snapshot(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def database_options():
    """SQLite, or a schema of its own on the PostgreSQL server that PPRL_TEST_POSTGRES names."""
    if not (url := os.environ.get("PPRL_TEST_POSTGRES")):
        return []
    schema = f"unit_{os.urandom(6).hex()}"  # not seeded, since all workers share the server
    with psycopg.connect(url) as connection:
        connection.execute(f"create schema {schema}")
    return ["--database", f"{url}?options=-csearch_path%3D{schema}"]


def fixed_keys():
    """Owners encode under one test key, so that the links of a small project are the same in every run."""
    return patch("owner_agent.secret.Keys", lambda *_: Keys(bytes(32), b"test"))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Unit:
    def __init__(self, folder, backup=None, limits=None, restoring=(), resume=True, **serving_options):
        self.folder, self.address, self._stack, self._options = folder, "127.0.0.1:0", ExitStack(), serving_options
        self.run(*["restore", backup, *restoring] if backup else ["init"], *database_options())
        settings = tomllib.loads((folder / "unit.toml").read_text())
        (folder / "unit.toml").write_text(tomli_w.dumps(settings | {"limits": limits or {}}))
        self.store = Store(self.folder)
        for project in filter(awaits_operator, self.store.projects() if resume else ()):
            resume_project(self.store, project.name)

    def __enter__(self):
        self.address = self._stack.enter_context(serving(self.store, self.address, **self._options))
        return self

    def __exit__(self, *_):
        self._stack.close()
        self.store.engine.dispose()

    def run(self, *arguments, status=0):
        return run("pprl-unit", *arguments, "--folder", self.folder, status=status)


class QuickUnit(Unit):
    """Links on a thread, which saves the seconds that a worker process takes to start. A run cannot be killed."""

    def __enter__(self):
        with patch("linkage_unit.rpc.server.process_queue", self._process_queue):
            return super().__enter__()

    @staticmethod
    def _process_queue(store, resources, _metrics, stop):
        """Asking the database is dear, so an idle queue asks only when a run was added, and otherwise every second."""
        was_added = threading.Event()

        def wake(*_):
            was_added.set()

        event.listen(Run, "after_insert", wake)
        for tick in count():
            if stop.wait(1 / _TICKS_PER_SECOND):
                break
            if was_added.is_set() or tick % _TICKS_PER_SECOND == 0:
                was_added.clear()
                while run := queue._claim(store):
                    work(store, run.id, resources)
                    store.sweep(run.project)
        event.remove(Run, "after_insert", wake)


class Project:
    researchers = frozenset({"researcher"})
    researcher_cards = ("researcher",)
    accepts_whole_filters = True

    def __init__(
        self, unit, folder, owners="ab", schema=OPEN_SCHEMA, payload=("diagnosis",), join=True, profile=None, **policy
    ):
        self.unit, self.folder, self.owners, self.name = unit, folder, list(owners), f"p{secrets.token_hex(4)}"
        self.parties, self.said = [*owners, *self.researcher_cards], {}
        for party in self.parties:
            self.run(party, "init", party)
        terms = policy.pop("terms", {})
        policy["owners"] = {owner: {"payload": list(payload), **terms.get(owner, {})} for owner in owners}
        (folder / "policy.toml").write_text(tomli_w.dumps(policy))
        (folder / "schema.toml").write_text((schema.under(profile) if profile else schema).to_toml())
        self.creation = [
            *(folder / party / f"{party}.card.json" for party in self.parties),
            *["--schema", folder / "schema.toml", "--policy", folder / "policy.toml"],
            *["--address", unit.address, "--out", folder / "invitations"],
        ]
        self.fingerprint = re.search(r"Fingerprint: (\S+)", unit.run("create", self.name, *self.creation).out)[1]
        for party in self.parties if join else ():
            self.run(party, "join", self.invitation(party), self.fingerprint)

    def invitation(self, party):
        return self.folder / "invitations" / f"{self.name}.{party}.invitation.json"

    def run(self, party, *arguments, status=0):
        program = "pprl-researcher" if party in self.researchers else "pprl-owner"
        if self.accepts_whole_filters and party not in self.researchers and arguments[0] in ("join", "amend"):
            arguments = (*arguments, "--accept-whole-filters")
        if party in self.researchers and arguments[0] == "fetch" and "--out" not in arguments:
            arguments = (*arguments, "--out", self.folder / party / "study")
        with remembering():
            result = run(program, *arguments, "--folder", self.folder / party, status=status)
        self.said[party] = self.said.get(party, "") + result.out + result.err
        return result

    def member(self, party):
        role = Role.RESEARCHER if party in self.researchers else Role.OWNER
        return Party.open(self.folder / party, role).membership(None)

    def stored(self):
        return self.unit.store.project(self.name)

    def submission(self, owner="a"):
        """The owner's rows and small files, as the unit stores them."""
        project = self.stored()
        return self.unit.store.stored(project, project.submission(owner))

    def rows_at_unit(self, owner="a"):
        """Each row's handle and bytes, in ascending order."""
        stored = self.submission(owner)
        rows = np.arange(len(stored.persons))
        handles = stored.handles().tolist()
        parts = zip(stored.persons, stored.heads(rows), stored.bodies(rows), strict=True)
        return sorted((handles[person], head.tobytes() + body.tobytes()) for person, head, body in parts)

    @remembering()
    def keys(self, owner="a"):
        return settle_keys(open_transport(self.member(owner)))

    def operate(self, command, *arguments, status=0):
        return self.unit.run(command, self.name, *arguments, status=status)

    def take_turns(self):
        """Under a profile with turns, every owner takes those that wait, until none does."""
        while awaited := self.stored().awaited_turns:
            self.run(next(iter(awaited)), "turns")

    def summary(self):
        self.take_turns()
        until(lambda: self.stored().runs[-1].state not in ("queued", "linking"))
        assert self.stored().runs[-1].failure is None
        return Results(self.unit.store.results(self.stored().runs[-1])).summary()

    def submit(self, files):
        for owner, path in zip(self.owners, files, strict=False):
            self.run(owner, "submit", path)

    def release(self, files):
        for owner, path in zip(self.owners, files, strict=False):
            self.run(owner, "release", path)

    def links(self):
        self.take_turns()
        frames = []
        for owner in self.owners:
            self.run(owner, "fetch", "--wait", "--out", self.folder / owner / "links.csv")
            frames.append(read(self.folder / owner / "links.csv").select(pl.lit(owner).alias("source"), pl.all()))
        return pl.concat(frames)

    def study(self, *options):
        self.take_turns()
        out = self.folder / "researcher" / "study"
        self.run("researcher", "fetch", "--wait", "--out", out, *options)
        return {owner: read(out / f"{owner}.csv") for owner in self.owners}

    def complete(self, files):
        self.submit(files)
        self.release(files)
        return self.study()


def clusters(links):
    return {frozenset(group.select("source", "id").rows()) for group in links.partition_by("link_id")}
