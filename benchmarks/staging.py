"""A unit and its projects as real processes, on loopback."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from benchmarks.running import Measured, measure
from pprl.agreement.invitation import Invitation
from pprl.agreement.manifest import Policy
from pprl.agreement.studies.study import Study
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.client.party import Party
from pprl.core.options import Role

_OWNERS = ("a", "b")
_RESEARCHER = "study"
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Unit:
    folder: Path
    """The folder that holds the unit's own folder, and one for each project's parties."""
    address: str

    def run(self, *arguments: object) -> Measured:
        return measure(*_unit_command(self.folder, *arguments))


def _unit_command(folder: Path, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "linkage_unit", *map(str, arguments), "--folder", str(folder / "unit")]


@contextmanager
def serving() -> Iterator[Unit]:
    """A new unit in a temporary folder, on a free port."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        measure(*_unit_command(folder, "init"))
        serve = _unit_command(folder, "serve", "--listen", "127.0.0.1:0")
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                announcement = process.stdout.readline() if process.stdout else ""
                yield Unit(folder, address=announcement.split()[-1])
            finally:
                process.terminate()


@dataclass(frozen=True)
class Project:
    """A project of the owners `a` and `b` and the researcher `study`."""

    unit: Unit
    name: str
    members: dict[str, Membership]

    @classmethod
    def create(
        cls,
        unit: Unit,
        name: str,
        schema: Path,
        payload: Sequence[str] = (),
        studies: Mapping[str, Sequence[str]] | None = None,
    ) -> "Project":
        """Make the parties and the project, and let all join. Each owner may release the `payload` columns.

        `studies` gives the columns of several studies instead.
        """
        studies = studies or {_RESEARCHER: payload}
        folder = unit.folder / name
        roles = dict.fromkeys(_OWNERS, Role.OWNER) | dict.fromkeys(studies, Role.RESEARCHER)
        parties = {party: Party.create(folder / party, party, role) for party, role in roles.items()}
        policy = folder / "policy.toml"
        terms = {study: Study(payload=dict.fromkeys(_OWNERS, tuple(columns))) for study, columns in studies.items()}
        policy.write_text(Policy(studies=terms).to_toml())
        cards = [party.card_path for party in parties.values()]
        unit.run(
            "create", name, *cards, "--schema", schema, "--policy", policy, "--address", unit.address, "--out", folder
        )
        members = {}
        for party_name, party in parties.items():
            invitation = Invitation.load(folder / f"{name}.{party_name}.invitation.json")
            members[party_name] = party.join(invitation, invitation.fingerprint.hex(), accept_whole_filters=True)
        return cls(unit, name, members)

    @property
    def folder(self) -> Path:
        return self.unit.folder / self.name

    def run(self, party: str, *arguments: object) -> Measured:
        module = "researcher" if party == _RESEARCHER else "owner_agent"
        return measure(sys.executable, "-m", module, *arguments, "--folder", self.folder / party)

    def links(self) -> pl.DataFrame:
        """The pairs of local IDs that share a link ID."""
        fetched = []
        for owner in _OWNERS:
            path = self.folder / f"{owner}.parquet"
            self.run(owner, "fetch", "--wait", "--out", path)
            fetched.append(pl.read_parquet(path))
        left, right = fetched
        return left.join(right, on="link_id").drop("link_id")

    def await_run(self) -> float:
        """Wait until the unit is not linking. Returns the seconds that the slowest status call took meanwhile."""
        slowest = 0.0
        while True:
            start = time.perf_counter()
            status = self.members["a"].status()
            slowest = max(slowest, time.perf_counter() - start)
            if status.phase != wire.PHASE_LINKING:
                return slowest
            time.sleep(_POLL_SECONDS)

    def summary(self) -> Any:
        """The latest run's summary, once the run has ended."""
        self.await_run()
        path = self.folder / "summary.json"
        self.unit.run("report", self.name, "--summary", path)
        return json.loads(path.read_text())
