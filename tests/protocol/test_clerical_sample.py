"""A sample goes out to the owners and the reviewers, and comes back as decisions and a measured precision."""

import json

import polars as pl
import pytest

from linkage_unit.review.sample import present_sample
from linkage_unit.runs.review import queue
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import Project, fixed_keys, read, save
from tests.support.profiles import LIKE_STANDARD, every_profile


@pytest.fixture(scope="module")
def original(tmp_path_factory, few_people, profile):
    folder = tmp_path_factory.mktemp("sample")
    with idle_unit(folder / "unit") as unit, fixed_keys():
        project = Project(unit, folder, profile=profile)
        project.submit(few_people)
        link(project)
        return project


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path) as project, fixed_keys():
        yield project


def answer(project, *arguments):
    return json.loads(project.operate(*arguments, "--json").out)


def filled(sheet, verdict, **options):
    path = sheet.with_name("filled.csv")
    read(sheet).with_columns(verdict=verdict).write_csv(path, **options)
    return path


@every_profile(but=LIKE_STANDARD)
def test_reviewers_who_know_the_truth_measure_the_real_precision(project, few_people, tmp_path):
    out = tmp_path / "sample"
    project.operate("sample", "--out", out)
    truth = read(few_people[0].with_name("truth.csv"))
    entities = {}
    for owner, path in zip("ab", few_people, strict=True):
        project.run(owner, "look-up", out / f"{owner}.request.json", path, "--out", tmp_path / "found.csv")
        found = read(tmp_path / "found.csv")
        assert {"id", "diagnosis"}.isdisjoint(found.columns)
        people = read(path).join(truth.filter(source=owner), on="id")
        known = found.join(people, on=found.columns[1:], nulls_equal=True)
        entities |= dict(known.select("review_item", "entity").rows())
    same = pl.col("one").replace_strict(entities) == pl.col("other").replace_strict(entities)
    sheet = filled(out / "verdicts.csv", pl.when(same).then(pl.lit("Same")).otherwise(pl.lit("no")), separator=";")
    taken = answer(project, "verdicts", sheet)

    links = project.links().join(truth, on=["source", "id"]).group_by("link_id").agg(pl.len(), pl.n_unique("entity"))
    assert taken["precision"]["value"] == pytest.approx((links.filter(len=2)["entity"] == 1).mean(), abs=1e-4)
    assert taken["decided"] == taken["pairs"] > 30
    assert answer(project, "verdicts", sheet)["decided"] == 0
    assert "measured precision of" in project.operate("report").out


def test_a_request_has_a_fixed_length_and_names_only_its_owners_records(project, few_people, tmp_path):
    project.operate("sample", "--out", tmp_path / "s", "--size", 10)
    request = json.loads((tmp_path / "s/a.request.json").read_text())
    assert set(request) == {"version", "project", "owner", "items"}
    handles = list(request["items"].values())
    assert len(handles) == 20
    assert handles == sorted(handles)
    looking_up = ["look-up", tmp_path / "s/a.request.json", few_people[1], "--out", tmp_path / "x.csv"]
    assert "is for a" in project.run("b", *looking_up, status=2).err


def test_verdicts_can_be_corrected_and_decide_nothing_about_a_changed_record(project, few_people, tmp_path):
    sheet = tmp_path / "s/verdicts.csv"
    project.operate("sample", "--out", sheet.parent, "--size", 10)
    assert "no verdict yet" in project.operate("verdicts", sheet, status=2).err
    assert "row 2 is not same" in project.operate("verdicts", filled(sheet, pl.lit("maybe")), status=2).err
    assert answer(project, "verdicts", filled(sheet, pl.lit("same")))["precision"]["value"] == 1
    assert answer(project, "verdicts", filled(sheet, pl.lit("different")))["precision"]["value"] == 0
    assert [made.linked for made in queue(project.unit.store, project.name)[0]] == [False] * 10

    project.submit(
        save(
            tmp_path,
            {"a": read(few_people[0]).with_columns(pl.col("street") + " rear", postcode=pl.col("postcode").reverse())},
        )
    )
    assert answer(project, "verdicts", filled(sheet, pl.lit("same")))["outdated"] > 5
    link(project)
    assert "not overwritten" in project.operate("sample", "--out", sheet.parent, "--replace", status=2).err
    project.operate("sample", "--out", tmp_path / "t", "--replace")
    assert "no pair of the present" in project.operate("verdicts", filled(sheet, pl.lit("same")), status=2).err


def test_the_pages_draw_a_sample_take_its_verdicts_and_list_the_weakest_links(project, pages, few_people, tmp_path):
    tab = pages("unit", project.unit.folder).go(f"/projects/{project.name}/sample")
    stale = tab.another()
    tab.press("Draw from run 1", size="10")
    assert "Nothing was done" in stale.press("Draw from run 1").error
    assert len(present_sample(project.unit.store, project.name).pairs) == 10
    assert tab.another().follow("a.request.json").status == 200
    project.operate("sample", "--out", tmp_path / "s")
    owner = pages("owner", project.folder / "a").follow(project.name).follow("Clerical sample")
    assert owner.press("Look up", request=tmp_path / "s/b.request.json", file=few_people[0]).error
    owner.press("Look up", request=tmp_path / "s/a.request.json")
    project.run("a", "look-up", tmp_path / "s/a.request.json", few_people[0], "--out", tmp_path / "found.csv")
    assert owner.follow("The records as CSV").content == (tmp_path / "found.csv").read_bytes()
    tab.press("Take the verdicts", sheet=filled(tmp_path / "s/verdicts.csv", pl.lit("same")))
    assert "measured precision of 1.000" in tab.go(f"/projects/{project.name}/report").text
    assert "linked Dice" in tab.go(f"/projects/{project.name}/review").follow("the weakest links").text
    weakest = [pair["probability"] for pair in answer(project, "review")["weakest_links"]]
    assert len(weakest) > 20
    assert weakest == sorted(weakest)
