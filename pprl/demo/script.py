"""The protocol step by step, as the commands that each party runs."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pprl.agreement.manifest import OwnerTerms, Policy
from pprl.core.files import write_file
from pprl.demo.folder import RESEARCHER, UNIT
from pprl.demo.processes import Command, Processes
from pprl.demo.scenario import Owner, Scenario
from pprl.linkage.summary import Summary
from pprl.schemes.interface import disclosure_of, has_turns

_PROJECT = "demo"
_MAPPING_FILE = "mapping.toml"
_OWNER_LINKS_FILE = "links.parquet"
_SUMMARY_FILE = "summary.json"


@dataclass(frozen=True)
class _Party:
    name: str
    folder: str
    program: str

    def command(self, *arguments: str) -> Command:
        return Command(self.folder, self.program, list(arguments))


_UNIT = _Party("unit", UNIT, "pprl-unit")
_RESEARCHER = _Party("researcher", RESEARCHER, "pprl-researcher")


def run_protocol(folder: Path, scenario: Scenario, say: Callable[[str], None]) -> tuple[pl.DataFrame, Summary]:
    """Run the protocol in `folder`, and return the link IDs that the owners fetched and the unit's summary."""
    owners = scenario.owners
    members = [*map(_as_party, owners), _RESEARCHER]
    with closing(Processes(folder, say)) as processes:
        say("\n1. Each party makes its keys.")
        processes.run(_UNIT.command("init"), *(member.command("init", member.name) for member in members), quiet=True)
        address = processes.start_unit()

        say("\n2. The operator creates the project, and the parties compare its fingerprint and join.")
        _write_terms(folder, scenario)
        fingerprint = _create_project(processes, members, address)
        processes.run(*(_join(member, fingerprint, scenario) for member in members), quiet=True)

        say("\n3. The owners share a secret through the unit, and send their encoded records.")
        for owner in owners:
            write_file(folder / owner.folder / _MAPPING_FILE, owner.mapping.to_toml())
        processes.environment["PPRL_DATABASE"] = scenario.database or ""
        processes.run(*map(_submit, owners))
        if has_turns(scenario.schema.profile):
            processes.run(*map(_take_turns, owners), together=True)

        say("\n4. The unit links the records, while the owners seal their payload.")
        report = _UNIT.command("report", _PROJECT, "--wait", "--summary", _SUMMARY_FILE, "--out", "report.html")
        processes.run(*map(_release, owners), report)
        summary = Summary.load(folder / UNIT / _SUMMARY_FILE)
        if summary.doubts:
            say("The unit holds back a doubtful run. A demo harms nobody, so its operator publishes it all the same.")
            processes.run(_UNIT.command("publish", _PROJECT))

        say("\n5. The researcher opens what the policy includes, and each owner fetches a link ID for every row.")
        processes.run(_RESEARCHER.command("fetch"), *map(_fetch_links, owners))

    return pl.concat(_read_links(folder, owner) for owner in owners), summary


def count_links(links: pl.DataFrame) -> int:
    """The pairs of IDs that share a link ID."""
    sizes = links.unique(["source", "id"]).group_by("link_id").len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


def _as_party(owner: Owner) -> _Party:
    return _Party(owner.name, owner.folder, "pprl-owner")


def _write_terms(folder: Path, scenario: Scenario) -> None:
    terms = OwnerTerms.checked({"payload": scenario.payload, "duplicates": scenario.duplicates}, "--payload")
    policy = Policy(owners={owner.name: terms for owner in scenario.owners})
    write_file(folder / UNIT / "policy.toml", policy.to_toml())
    write_file(folder / UNIT / "schema.toml", scenario.schema.to_toml())


def _create_project(processes: Processes, members: list[_Party], address: str) -> str:
    """Create the project, and return its fingerprint."""
    cards = [f"../{member.folder}/{member.name}.card.json" for member in members]
    options = ["--schema", "schema.toml", "--policy", "policy.toml", "--address", address]
    (output,) = processes.run(_UNIT.command("create", _PROJECT, *cards, *options))
    fingerprints: list[str] = re.findall(r"^Fingerprint: (\S+)$", output, re.MULTILINE)
    return fingerprints[-1]


def _join(member: _Party, fingerprint: str, scenario: Scenario) -> Command:
    up_to_demo_folder = "../" * len(Path(member.folder).parts)
    invitation = f"{up_to_demo_folder}{UNIT}/invitations/{_PROJECT}.{member.name}.invitation.json"
    # The demo's user plays every owner, and has named any profile with whole filters.
    accepts = member is not _RESEARCHER and disclosure_of(scenario.schema.profile).shows_whole_filters
    return member.command("join", invitation, fingerprint, *(["--accept-whole-filters"] if accepts else []))


def _submit(owner: Owner) -> Command:
    return _as_party(owner).command("submit", "--mapping", _MAPPING_FILE, str(owner.file))


def _take_turns(owner: Owner) -> Command:
    return _as_party(owner).command("turns", "--wait")


def _fetch_links(owner: Owner) -> Command:
    return _as_party(owner).command("fetch", "--out", _OWNER_LINKS_FILE)


def _release(owner: Owner) -> Command:
    return _as_party(owner).command("release", str(owner.file))


def _read_links(folder: Path, owner: Owner) -> pl.DataFrame:
    links = pl.read_parquet(folder / owner.folder / _OWNER_LINKS_FILE, glob=False)
    return links.select(pl.lit(owner.source).alias("source"), "id", "link_id")
