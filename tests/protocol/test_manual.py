"""The manual's commands run as written, on a free loopback port in place of 7443."""

import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import Mock, patch

import pytest
import typer
import yaml

from linkage_unit import cli as unit_cli
from linkage_unit.rpc.server import _GRACE_SECONDS
from linkage_unit.storage.store import ADDRESS_FILE
from owner_agent import cli as owner_cli
from owner_agent.pair import commands as pair_cli
from pprl.agreement.manifest import Policy
from pprl.commands import main as trial_cli
from pprl.records.mapping.config import ColumnMapping
from pprl.schema.schema import Schema
from pprl.schemes.owner.keys import Keys
from pprl.synthetic.registries import deaths_in_cohort
from researcher import cli as researcher_cli
from tests.support.parties import free_port, read, run, until
from tests.support.remembering import remembering

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
# A shell function in place of `docker compose`, which runs each service as a process in a folder of its own.
DOCKER = """
docker() {
  shift; local verb=$1 entry=; shift
  if [ $verb = down ]; then kill $(cat unit.pid); return; fi
  while [[ $1 = -* ]]; do if [ $1 = --entrypoint ]; then entry=$2; shift; fi; shift; done
  local service=$1; shift
  if [ $verb = up ]; then (cd $service; . ./service.sh; exec $ENTRY $COMMAND 3>&- 4<&-) > unit.log & echo $! > unit.pid
  else (cd $service; . ./service.sh; ${entry:-$ENTRY} "$@"); fi
}
"""
# Shell functions that hand each command to the test, with its folders, and print its answer.
RELAY = """
exec 3>&1 4<&0 1>&2
ANSWER=$PWD/answer
relay() { set -- "$PWD" "$PPRL_FOLDER" "$@"; echo "${@@Q}" >&3; read <&4; cat "$ANSWER"; }
pprl() { relay pprl "$@"; }
pprl-owner() { relay pprl-owner "$@"; }
pprl-researcher() { relay pprl-researcher "$@"; }
pprl-unit() { if [ $1 = serve ]; then exec pprl-unit "$@" 3>&- 4<&-; fi; relay pprl-unit "$@"; }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def on_loopback(text, port):
    return re.sub(r"(?:127\.0\.0\.1|0\.0\.0\.0|unit):7443", f"127.0.0.1:{port}", text)


@contextmanager
def shell_following(page, folder, port, preamble, **pipes):
    """Run all the shell blocks of a page of the manual as one script."""
    script = on_loopback("".join(blocks(ROOT / "docs" / page, "sh")), port)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-e", "-c", preamble + script]
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **pipes) as shell:
        try:
            yield shell
            assert shell.wait(240) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)


def follow(page, folder, port, preamble=""):
    """Only the unit is a process, or most of the time would go on starting Python. The demo's test has processes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with shell_following(page, folder, port, RELAY + preamble, **pipes) as shell:
        for line in shell.stdout:
            working_folder, party_folder, *command = shlex.split(line)
            if "submit" in command:  # these commands take no time to start, so they could overtake the unit
                until(lambda: any(folder.rglob(ADDRESS_FILE)))
            variables = {"PPRL_FOLDER": party_folder} if party_folder else {}
            with chdir(working_folder), patch.dict(os.environ, variables), remembering():
                (folder / "answer").write_text(run(*command).out)
            print(file=shell.stdin, flush=True)


def test_the_walkthrough_ends_with_tables_that_join(tmp_path):
    follow("walkthrough.md", tmp_path, free_port())
    north, south = (read(tmp_path / "study" / "tables" / f"{name}.csv") for name in ("north", "south"))
    assert 470 < north.join(south, on="study_id").height == north.height < 530
    assert south.columns == ["study_id", "link_probability", "diagnosis", "days_in_care"]


def test_the_compose_services_complete_a_study_as_plain_processes(tmp_path):
    compose, port = yaml.safe_load((ROOT / "docker-compose.yml").read_text()), free_port()
    for name in ("unit", "north", "south", "researcher"):
        service = compose["services"][name]
        (tmp_path / name).mkdir()
        for volume, target in (mount.split(":") for mount in service["volumes"]):
            assert volume in (name, "exchange") or (name, volume) == ("unit", "cluster")
            (tmp_path / "volumes" / volume).mkdir(parents=True, exist_ok=True)
            (tmp_path / name / Path(target).relative_to("/home/pprl")).symlink_to(tmp_path / "volumes" / volume)
        (tmp_path / "volumes" / name / ".kernels").mkdir()  # as the image leaves it
        values = {
            "ENTRY": " ".join(service["entrypoint"]),
            "COMMAND": " ".join(service["command"]),
            "PPRL_FOLDER": service["environment"]["PPRL_FOLDER"],
        }
        exports = "".join(f"export {key}='{value}'\n" for key, value in values.items())
        (tmp_path / name / "service.sh").write_text(on_loopback(exports, port))
    follow("compose.md", tmp_path, port, DOCKER)
    assert 470 < read(tmp_path / "volumes/researcher/study/south.csv").height < 530
    assert re.search(r"^USER (?!root)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def test_compose_waits_for_the_unit_and_keeps_each_party_its_own_kernels():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert int(services["unit"]["stop_grace_period"].removesuffix("s")) > _GRACE_SECONDS
    kernels = Path(re.search(r"NUMBA_CACHE_DIR=(\S+)", (ROOT / "Dockerfile").read_text())[1])
    for name in ("unit", "north", "south", "researcher"):
        assert f"{name}:{kernels.parent}" in services[name]["volumes"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading_and_every_page_is_reached():
    reached = set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
            reached.add(target)
    assert set(PAGES) <= reached


def options_by_command():
    programs = {
        "pprl": trial_cli,
        "pprl pair": pair_cli,
        "pprl-owner": owner_cli,
        "pprl-researcher": researcher_cli,
        "pprl-unit": unit_cli,
    }
    return {
        f"{program} {name}": {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        for program, module in programs.items()
        for name, command in typer.main.get_command(module.app).commands.items()
    }


def test_every_command_and_option_that_the_manual_shows_exists():
    options = options_by_command()
    known = {"--help", "--version"}.union(*options.values())
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
        for shown in [*re.findall(r"`([^`]+)`", prose), *lines]:
            flags = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", shown))
            if re.search(r"docker|dask |python -m|systemctl", shown):  # other programs have options of their own
                continue
            if command := re.search(r"\bpprl(-owner|-researcher|-unit| pair)? [a-z][a-z-]*", shown):
                assert flags <= options[command[0]], (page.name, shown)
            assert flags <= known, (page.name, shown)


@pytest.mark.parametrize(
    ("page", "documents"), [("terms.md", [Policy] * 4), ("unit.md", [Policy]), ("files.md", [ColumnMapping, Schema])]
)
def test_the_examples_of_settings_load(page, documents, tmp_path):
    for document, example in zip(documents, blocks(ROOT / "docs" / page, "toml"), strict=True):
        (tmp_path / "example.toml").write_text(example)
        assert document.load_toml(tmp_path / "example.toml").model_fields_set


@contextmanager
def fixed_secrets():
    """The keys are the same in every run, as under `fixed_keys`, but a new secret differs from the one before."""
    numbers = count()
    drawing = Mock(wraps=secrets, token_bytes=lambda size: bytes([next(numbers)]) * size)
    with (
        patch("owner_agent.secret.secrets", drawing),
        patch("owner_agent.secret.Keys", lambda secret, _: Keys(secret, b"test")),
    ):
        yield


def test_a_branch_serves_two_studies_through_a_refresh_a_new_key_and_a_withdrawal(tmp_path):
    with fixed_secrets():
        follow("branch.md", tmp_path, free_port())

    def ids(tables, owner):
        return set(read(tmp_path / tables / f"{owner}.csv")["study_id"])

    true_deaths = deaths_in_cohort(read(tmp_path / "people" / "truth.csv"))
    deaths = ids("survival/last", "register")
    assert abs(len(deaths) - true_deaths) <= 2
    assert len(ids("survival/first", "register")) < len(deaths)
    assert deaths < ids("survival/last", "cohort") == ids("survival/first", "cohort")
    assert len(ids("stays/first", "register")) < len(ids("stays/refreshed", "register"))
    assert ids("stays/refreshed", "hospital").isdisjoint(ids("survival/last", "cohort"))
    assert not (tmp_path / "survival" / "first" / "hospital.csv").exists()
