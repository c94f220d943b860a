"""Blind is the default, and a real project gets whole filters only if a person names such a profile."""

import json
import re
import tomllib

import pytest

import pprl
from pprl.agreement.disclosure import describe
from pprl.agreement.invitation import Invitation
from pprl.agreement.manifest import Manifest
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schemes.filters.wording import STANDARD_LEAK
from tests.support.parties import read, run


@pytest.fixture
def proposed(people, tmp_path):
    path = tmp_path / "schema.toml"
    run("pprl", "schema", people[0], "--out", path)
    assert "profile" not in tomllib.loads(path.read_text())
    return path


@pytest.mark.parametrize(
    ("options", "profile"),
    [
        ([], "blind"),
        (["--precision", "0.99"], "blind"),
        (["--threshold", "0.8"], "standard"),
        (["--completeness", "1"], "standard"),
        (["--use", "clustering=centre"], "standard"),
    ],
)
def test_a_proposed_schema_serves_every_way_to_link(options, profile, proposed, people, tmp_path):
    summary = tmp_path / "summary.json"
    outputs = ["--out", tmp_path / "links.csv", "--summary", summary]
    said = run("pprl", "link", *people[:2], "--schema", proposed, *outputs, *options)
    assert json.loads(summary.read_text())["profile"] == profile
    assert f"under the {profile} profile" in said.out
    assert (STANDARD_LEAK in said.err) == (profile == "standard")


def test_a_cut_works_under_blind_and_a_threshold_is_refused(people, tmp_path):
    link = ["link", *people[:2], "--profile", "blind", "--out", tmp_path / "links.csv"]
    run("pprl", *link, "--cut", 0.7, "--summary", tmp_path / "summary.json", "--report", tmp_path / "report.html")
    assert json.loads((tmp_path / "summary.json").read_text())["threshold"] == 0.7
    assert "share no unique match-key" in (tmp_path / "report.html").read_text()
    assert "blind profile makes none" in run("pprl", *link, "--threshold", 0.8, status=2).err


def test_the_schema_of_a_blind_linkage_can_encode_filters_unless_blind_was_named(people, tmp_path, caplog):
    frames = {path.stem: read(path) for path in people[:2]}
    path = tmp_path / "schema.toml"
    linkage = pprl.link(frames, seed=1)
    assert linkage.summary["profile"] == "blind"
    path.write_text(linkage.schema)
    assert {len(row) for row in pprl.encode(frames["a"], schema=path, secret=bytes(32))} == {128}
    assert STANDARD_LEAK in caplog.text

    path.write_text(pprl.link(frames, profile="blind", seed=1).schema)
    with pytest.raises(pprl.PprlError, match="blind profile makes none"):
        pprl.encode(frames["a"], schema=path, secret=bytes(32))


@pytest.fixture
def create(proposed, tmp_path):
    """Creates a project from the proposed schema, and returns what the command said and the manifest."""
    run("pprl-unit", "init", "--folder", tmp_path / "unit")
    cards = []
    for owner in ("north", "south"):
        run("pprl-owner", "init", owner, "--folder", tmp_path / owner)
        cards.append(tmp_path / owner / f"{owner}.card.json")

    def create(policy, *options, status=0):
        (tmp_path / "policy.toml").write_text(policy)
        terms = ["--schema", proposed, "--policy", tmp_path / "policy.toml", *options]
        said = run(
            "pprl-unit", "create", "p", *cards, *terms, "--out", tmp_path, "--folder", tmp_path / "unit", status=status
        )
        return said, None if status else Invitation.load(tmp_path / "p.north.invitation.json").manifest

    return create


def test_a_project_gets_whole_filters_only_by_name(create, tmp_path):
    for policy in ("matching.threshold = 0.8", "matching.completeness = 1", 'matching.use.clustering = "centre"'):
        assert STANDARD_LEAK in create(policy, status=2)[0].err
    assert not list(tmp_path.glob("*.invitation.json"))
    assert create("matching.threshold = 0.8", "--profile", "standard")[1].encoding.profile is Profile.STANDARD


def test_a_schema_without_a_version_gives_a_blind_project(create, proposed):
    proposed.write_text(re.sub(r"(?m)^version = .*\n", "", proposed.read_text()))
    assert create("")[1].encoding.profile is Profile.BLIND


def test_the_operator_cannot_weaken_the_schemas_profile(create, proposed, tmp_path):
    proposed.write_text('profile = "blind"\n' + proposed.read_text())
    assert "schema names the blind" in create("", "--profile", "standard", status=2)[0].err
    create("")
    amend = ["amend", "p", "--schema", proposed, "--profile", "standard", "--folder", tmp_path / "unit"]
    assert "schema names the blind" in run("pprl-unit", *amend, status=2).err


def test_an_unrecognised_column_does_not_change_the_profile(people):
    kept = ["id", "date_of_birth", "sex", "street", "postcode"]
    frames = {path.stem: read(path).head(150).select(*kept, qqq="given_name", zzz="surname") for path in people[:2]}
    assert pprl.link(frames, seed=1).summary["profile"] == "blind"


def test_a_demo_of_free_text_is_refused_unless_whole_filters_are_named(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("id,description\n1,a red kettle\n2,a blue toaster\n")
    refusal = run("pprl", "demo", tmp_path / "a.csv", tmp_path / "b.csv", "--out", tmp_path / "demo", status=2).err
    assert "free text" in refusal
    assert STANDARD_LEAK in refusal


def test_a_blind_manifest_says_what_it_shows_and_refuses_what_it_cannot_do(create):
    _, manifest = create("owners.north.duplicates = true")
    terms = describe(manifest)
    assert "under the blind profile" in terms
    assert "no filter" in terms
    assert "an owner with duplicates (north)" in terms
    assert STANDARD_LEAK not in terms

    for change, message in (
        ({"policy": {"matching": {"threshold": 0.8}}}, "needed for a threshold"),
        ({"encoding": manifest.encoding.model_copy(update={"profile": None})}, "names no profile"),
        ({"encoding_version": 0}, "not that of its schema"),
        ({"encoding_version": 99}, "upgrade"),
    ):
        with pytest.raises(InputError, match=message):
            Manifest.checked(dict(manifest) | change, "It")
