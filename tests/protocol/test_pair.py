"""Two owners link with no third party. The host is a process, since it serves while its partner works."""

import re
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from unittest.mock import Mock, patch

import polars as pl
import pytest

from owner_agent.pair import commands
from owner_agent.pair.hosted_unit import HostedUnit
from owner_agent.pair.terms import Wishes
from pprl.agreement.disclosure import describe
from pprl.agreement.identity import Card
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support import parties
from tests.support.parties import Project, read, run, save


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("files"), SynthConfig(rows=30, noise=0))


@contextmanager
def hosting(folder, file):
    """Gives the fingerprint, and at the end expects the host to stop by itself."""
    arguments = ["pair", "host", file, folder / "b" / "b.card.json", "--address", "127.0.0.1:0", "--timeout", "300"]
    arguments += ["--out", folder / "a.links.csv", "--folder", folder / "a"]
    with subprocess.Popen([sys.executable, "-m", "pprl", *arguments], stdout=subprocess.PIPE, text=True) as host:
        try:
            yield next(line for line in host.stdout if line.startswith("Fingerprint: ")).split()[1]
            host.communicate(timeout=300)
            assert host.returncode == 0
        finally:
            host.terminate()


def join(folder, file, *arguments, invitation=None, status=0):
    invitation = invitation or folder / "a" / "pair.invitation.json"
    options = ["--out", folder / "b.links.csv", "--folder", folder / "b", "--timeout", 300]
    scripts = {script.name: script for script in parties._SCRIPTS}
    with patch.object(parties, "_SCRIPTS", defaultdict(lambda: Mock(load=lambda: commands.main), scripts)):
        return run("pair", "join", file, invitation, *arguments, *options, status=status)


def shared(folder):
    of_a, of_b = (read(folder / f"{name}.links.csv") for name in "ab")
    assert of_a.columns == of_b.columns == ["id", "link_id"]
    pairs = of_a.join(of_b, on="link_id")
    assert pairs.height == of_a["link_id"].count() == of_b["link_id"].count()
    return set(pairs.rows())


def test_two_owners_get_lasting_link_ids_for_the_people_whom_both_hold(files, tmp_path):
    for name in "ab":
        run("pprl-owner", "init", name, "--folder", tmp_path / name)
    with hosting(tmp_path, files[0]) as fingerprint:
        shown = join(tmp_path, files[1]).out
        assert "a runs the unit" in shown
        assert "Not joined yet" in shown
        assert "not this invitation's" in join(tmp_path, files[1], "0" * 64, status=2).err
        assert "You both hold 15 people" in join(tmp_path, files[1], fingerprint).out
    first = shared(tmp_path)
    entities = dict(read(files[0].with_name("truth.csv")).select("id", "entity").rows())
    assert [entities[one] == entities[other] for one, _, other in first] == [True] * 15

    leaver = min(first)
    (fewer,) = save(tmp_path, {"a": read(files[0]).filter(pl.col("id") != leaver[0])})
    with hosting(tmp_path, fewer) as again:
        assert again == fingerprint
        assert "Sent 0 row(s)" in join(tmp_path, files[1], fingerprint).out
    assert shared(tmp_path) == first - {leaver}


def test_counts_only_gives_no_table_and_says_what_the_host_learns(unit, files, tmp_path):
    with patch.object(Project, "researcher_cards", ()):
        project = Project(unit, tmp_path, payload=(), profile=Profile.MUTUAL, host="a", owners_learn="nothing")
    manifest = project.stored().manifest
    assert re.search("a runs the unit.*CAN STILL", describe(manifest))
    project.run("a", "submit", files[0])
    with patch("owner_agent.pair.meeting.time", Mock(monotonic=time.monotonic, sleep=lambda _: project.take_turns())):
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
