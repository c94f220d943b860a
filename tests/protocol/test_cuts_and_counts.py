"""Other cuts for the operator, a study's own cut, and a study of counts only."""

import json
import tomllib

import numpy as np
import pytest
import tomli_w

from linkage_unit.runs.checkpoint import load_edges
from linkage_unit.runs.results import Results
from pprl.agreement.studies.overlap import OverlapCounts
from pprl.agreement.studies.study import Study
from pprl.core.errors import InputError
from pprl.synthetic.generate import SynthConfig, generate
from researcher import Researcher
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, read, save
from tests.support.profiles import LIKE_STANDARD, every_profile

PAYLOAD = {"a": ["diagnosis"], "b": ["diagnosis"]}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return save(tmp_path_factory.mktemp("noisy"), generate(SynthConfig(rows=600, noise=5))[0])


@pytest.fixture(scope="module")
def original(tmp_path_factory, files, profile):
    folder = tmp_path_factory.mktemp("cuts")
    with idle_unit(folder / "unit") as unit, fixed_keys():
        studies = {"researcher": {"counts_only": True}}
        options = {"schema": FEW_FIELDS, "payload": (), "profile": profile}
        project = Project(unit, folder, publish="after-review", studies=studies, **options)
        project.submit(files)
        link(project)
        project.operate("publish")
        return project


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path) as project, fixed_keys():
        yield project


def links_at(project, probability):
    cuts = json.loads(project.operate("cuts", "--probability", probability, "--json").out)["cuts"]
    return next(cut["links"] for cut in cuts if cut["probability"] == probability)


def amend_study(project, **terms):
    path = project.folder / "policy.toml"
    path.write_text(tomli_w.dumps(tomllib.loads(path.read_text()) | {"studies": {"researcher": terms}}))
    fingerprint = json.loads(project.operate("amend", "--policy", path, "--json").out)["fingerprint"]
    for owner in project.owners:
        project.run(owner, "amend", fingerprint)


def run_again(project, *options):
    project.operate("rerun", *options)
    link(project)
    return project.summary()


@every_profile(but=LIKE_STANDARD)
def test_other_cuts_are_read_without_a_run_and_foretell_one(project):
    cuts = json.loads(project.operate("cuts", "--json").out)["cuts"]
    assert [cut["links"] for cut in cuts if cut["is_present"]] == [project.summary().links]
    assert cuts[0]["links"] > cuts[-2]["links"] > 0
    assert cuts[0]["estimated_precision"] < cuts[-2]["estimated_precision"]
    assert cuts[0]["estimated_recall"] > cuts[-2]["estimated_recall"]
    assert project.stored().last_run_number == 1
    for probability, foretold in {cut: links_at(project, cut) for cut in (0.2, 0.9)}.items():
        summary = run_again(project, "--probability", probability)
        assert (summary.probability, summary.links) == (probability, pytest.approx(foretold, abs=1))
    assert "from 0.1 to" in project.operate("rerun", "--probability", 90, status=2).err
    assert run_again(project, "--cut", 0.7).threshold == 0.7
    assert project.stored().probability is None


def test_a_study_of_counts_needs_no_release_and_gets_only_rounded_counts(project, files, pages):
    assert "ONLY COUNTS" in project.said["a"]
    counts = json.loads(project.run("researcher", "counts", "--json").out)
    assert counts["people"] == round(project.summary().links, -1)
    assert counts["held_by"][-1] == {"owners": ["a", "b"], "people": counts["people"]}
    assert "counts only" in project.run("researcher", "fetch", "--out", project.folder / "out", status=2).err
    project.run("a", "release", files[0], status=2)
    tab = pages("researcher", project.folder / "researcher").go(f"/projects/{project.member('researcher').folder.name}")
    assert f"People in the study {counts['people']}" in tab.text
    with pytest.raises(InputError, match="takes no payload"):
        Study.checked({"counts_only": True, "payload": PAYLOAD}, "No")


def test_a_small_overlap_is_suppressed():
    clusters = {"a": np.arange(104), "b": np.r_[0:97, 104:110], "c": np.r_[100:104]}
    counts = OverlapCounts.of(clusters, np.arange(211) < 104)
    assert [counts.people, *(held.people for held in counts.held_by)] == [100, 100, 100, None, 100, None, None]


@pytest.mark.parametrize("probability", [0.2, 0.95])
def test_a_study_at_its_own_cut_has_those_people_under_ids_that_last(project, files, probability):
    expected = links_at(project, probability)
    assert expected != project.summary().links
    amend_study(project, payload=PAYLOAD, probability=probability)
    project.release(files)
    first = project.study()
    assert first["a"].join(first["b"], on="study_id").height == first["a"].height == expected
    assert Researcher(project.folder / "researcher").fetch().quality.links == round(expected, -1)

    run_again(project)
    project.operate("publish")
    assert sorted(project.study()["a"].rows()) == sorted(first["a"].rows())

    results = Results(project.unit.store.results(project.stored().present_run))
    # A record with a second candidate could be linked to that one instead, and so keep its study ID.
    ends = load_edges(results)
    has_rival = np.bincount(np.r_[ends.left, ends.right], minlength=2 * len(results.of("a"))) > 1
    is_alone = ~np.isin(np.arange(len(results.of("a"))), ends.left[has_rival[ends.left] | has_rival[ends.right]])
    surest = results.of("a")[is_alone]["cluster"][np.nanargmax(results.of("a")[is_alone]["probability"])]
    rows = {owner: results.of(owner)[results.of(owner)["cluster"] == surest] for owner in "ab"}
    project.operate("forbid", *(f"{owner}:{row['handle'].tobytes().hex()}" for owner, row in rows.items()))
    run_again(project)
    project.operate("publish")
    gone = set(first["a"]["study_id"]) - set(project.study()["a"]["study_id"])
    changes = read(project.folder / "researcher/study/study_id.changes.csv")
    assert len(gone) == 1
    assert gone <= set(changes["old_study_id"])


def test_the_page_shows_other_cuts_and_links_again_at_one(project, pages):
    tab = (
        pages("unit", project.unit.folder)
        .go(f"/projects/{project.name}/report")
        .follow("See what other cuts would give")
    )
    assert f"0.5 this run {project.summary().links}" in tab.text
    assert "from 0.1 to" in tab.press("Link again at this cut", probability="").error
    tab.press("Link again at this cut", probability="0.9")
    assert project.stored().probability == 0.9
