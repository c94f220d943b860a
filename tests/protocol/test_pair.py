"""Two owners link with no third party. The unit runs in the test's process, and the partner while the host waits."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import Mock, patch

import polars as pl
import pytest

from owner_agent.pair import commands
from owner_agent.pair.hosted_unit import HostedUnit
from owner_agent.pair.terms import Wishes
from pprl.agreement.disclosure import describe
from pprl.agreement.identity import Card
from pprl.agreement.invitation import Invitation, format_fingerprint
from pprl.core.errors import InputError, LimitError, PprlError
from pprl.core.options import Profile
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support import parties
from tests.support.parties import Project, QuickUnit, read, run, save
from tests.support.remembering import remembering

SCRIPTS = {script.name: script for script in parties._SCRIPTS} | {"pair": Mock(load=lambda: commands.main)}
"""`pprl pair` would start a process for these commands."""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("files"), SynthConfig(rows=30, noise=0))


def pair(folder, owner, *arguments, status=0):
    options = ["--out", folder / f"{owner}.links.csv", "--folder", folder / owner, "--timeout", 300]
    with patch.object(parties, "_SCRIPTS", SCRIPTS), remembering():
        return run("pair", *arguments, *options, status=status)


def while_waiting(action):
    return patch("owner_agent.pair.meeting.time", Mock(monotonic=time.monotonic, sleep=lambda _: action()))


def host(unit, file, partner, status=0):
    """Run the host's command. `partner` is called with the fingerprint once the host waits."""
    folder = unit.folder.parents[1]

    @contextmanager
    def serving(*_):
        with unit:
            yield unit.address

    def take_turns():
        run("pprl-owner", "turns", "--folder", folder / "a")
        time.sleep(0.1)

    def meet():
        with while_waiting(take_turns):
            partner(format_fingerprint(Invitation.load(folder / "a" / "pair.invitation.json").fingerprint))

    def command(_, *arguments):
        return json.loads(unit.run(*arguments, "--json").out)

    with patch.multiple(HostedUnit, run=command, serving=serving), while_waiting(meet):
        return pair(folder, "a", "host", file, folder / "b" / "b.card.json", "--address", unit.address, status=status)


def join(folder, file, *arguments, invitation=None, status=0):
    invitation = invitation or folder / "a" / "pair.invitation.json"
    return pair(folder, "b", "join", file, invitation, *arguments, status=status)


def shared(folder):
    of_a, of_b = (read(folder / f"{name}.links.csv") for name in "ab")
    assert of_a.columns == of_b.columns == ["id", "link_id"]
    pairs = of_a.join(of_b, on="link_id")
    assert pairs.height == of_a["link_id"].count() == of_b["link_id"].count()
    return set(pairs.rows())


def test_two_owners_get_lasting_link_ids_for_the_people_whom_both_hold(files, tmp_path):
    for name in "ab":
        run("pprl-owner", "init", name, "--folder", tmp_path / name)
    unit = QuickUnit(tmp_path / "a" / "unit")

    def read_the_terms_and_meet_a_failure(fingerprint):
        shown = join(tmp_path, files[1]).out
        assert "a runs the unit" in shown
        assert "Not joined yet" in shown
        assert "not this invitation's" in join(tmp_path, files[1], "0" * 64, status=2).err
        assert "stopped at the host" in join(tmp_path, files[1], fingerprint, status=2).err

    with patch("pprl.schemes.mutual.unit.side.check_memory", side_effect=LimitError("Too little memory.")):
        assert "Too little memory" in host(unit, files[0], read_the_terms_and_meet_a_failure, status=2).err
    assert "You both hold 15 people" in host(unit, files[0], lambda said: join(tmp_path, files[1], said)).out
    first = shared(tmp_path)
    entities = dict(read(files[0].with_name("truth.csv")).select("id", "entity").rows())
    assert [entities[one] == entities[other] for one, _, other in first] == [True] * 15

    leaver = min(first)
    (fewer,) = save(tmp_path, {"a": read(files[0]).filter(pl.col("id") != leaver[0])})
    old_invitation = (tmp_path / "a" / "pair.invitation.json").rename(tmp_path / "old.json")
    policy = tmp_path / "policy.toml"
    policy.write_text('owners_learn = "matches"\nowners.a.max_rows = 500\n')
    assert "who runs the unit" in unit.run("amend", "pair-b", "--policy", policy, status=2).err
    policy.write_text('host = "a"\n' + policy.read_text())
    digest = unit.run("amend", "pair-b", "--policy", policy, "--get", "fingerprint").out.strip()
    with unit:
        for name in "ab":
            run("pprl-owner", "amend", digest, "--folder", tmp_path / name)

    def join_as_before(fingerprint):
        assert "Sent 0 row(s)" in join(tmp_path, files[1], fingerprint, invitation=old_invitation).out

    host(unit, fewer, join_as_before)
    assert shared(tmp_path) == first - {leaver}


def test_the_hosts_unit_is_a_process_that_serves_until_the_host_is_done(tmp_path):
    hosted = HostedUnit(QuickUnit(tmp_path / "unit").folder, None)
    with hosted.serving("127.0.0.1:0") as address:
        machine, port = address.split(":")
        socket.create_connection((machine, int(port))).close()
        with pytest.raises(PprlError, match="pair-b"):
            hosted.run("status", "pair-b")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((machine, int(port)))


def test_pprl_hands_on_the_arguments_and_the_status():
    ended = subprocess.run([sys.executable, "-m", "pprl", "pair", "join", "a.csv"], capture_output=True, check=False)
    assert ended.returncode == 2
    assert b"invitation" in ended.stderr.lower()


def test_counts_only_gives_no_table_and_says_what_the_host_learns(unit, files, tmp_path):
    with patch.object(Project, "researcher_cards", ()):
        project = Project(unit, tmp_path, payload=(), profile=Profile.MUTUAL, host="a", owners_learn="nothing")
    manifest = project.stored().manifest
    assert re.search("a runs the unit.*CAN STILL", describe(manifest))
    project.run("a", "submit", files[0])
    with while_waiting(project.take_turns):
        said = join(tmp_path, files[1], project.fingerprint, invitation=project.invitation("b")).out
    assert "You both hold 15 people" in said
    assert not (tmp_path / "b.links.csv").exists()
    project.run("b", "fetch", status=2)

    from_options = Wishes(
        Card.load(tmp_path / "b" / "b.card.json"), None, counts_only=False, duplicates=False, max_rows=None
    )
    with pytest.raises(InputError, match="differs in --counts-only"):
        from_options.check_fit(manifest, HostedUnit(tmp_path, None))


def test_only_a_profile_without_a_shared_key_lets_an_owner_run_the_unit(unit, tmp_path):
    with pytest.raises(AssertionError, match="only under a profile with turns"):
        Project(unit, tmp_path, host="a")
