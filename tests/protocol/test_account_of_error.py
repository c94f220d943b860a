"""Three owners serve a cohort study. Each releases the true entity, so that the account can be held to the truth."""

import json

import polars as pl
import pytest

from pprl.synthetic.generate import SynthConfig, generate
from tests.support.idle_unit import idle_unit, link
from tests.support.parties import Project, fixed_keys, read
from tests.support.profiles import LIKE_STANDARD, every_profile

pytestmark = every_profile(but=LIKE_STANDARD)
CONFIG = SynthConfig(rows=600, owners=3, noise=5)
HOUSEHOLDS = {owner: {"home": "household"} for owner in "ab"}
STUDY = {
    "admit": "cohort",
    "cohort": "a",
    "flag_possible_matches": True,
    "payload": {"a": ["truth", "diagnosis", "home"], "b": ["truth", "home"], "c": ["truth"]},
    "columns": HOUSEHOLDS,
    "rows": {"c": {"diagnosis": {"prefixes": ["a"]}}},
}


def write_files(folder, config):
    """Returns each owner's table. Three people share a home, which each owner names in its own way."""
    tables, truth = generate(config)
    for owner, table in tables.items():
        entity = pl.col("entity")
        tables[owner] = table.join(truth.filter(source=owner), on="id").with_columns(
            truth="person " + entity.cast(pl.String), home=f"{owner}-home-" + (entity // 3).cast(pl.String)
        )
        tables[owner].drop("source", "entity").write_csv(folder / f"{owner}.csv")
    return tables


def carry_out(unit, folder, profile, config=CONFIG):
    """The owner c releases by parcel."""
    project = Project(unit, folder, "abc", profile=profile, payload=(), studies={"researcher": STUDY})
    project.files = write_files(folder, config)
    project.submit([folder / f"{owner}.csv" for owner in "abc"])
    link(project)
    project.release([folder / f"{owner}.csv" for owner in "ab"])
    project.operate("export", "c", "--out", folder / "back.parcel")
    project.run("c", "receive", folder / "back.parcel", "--out", folder / "links.csv")
    project.run("c", "release", folder / "c.csv", "--offline", folder / "out.parcel")
    unit.run("import", folder / "out.parcel")
    project.facts = json.loads(project.run("researcher", "fetch", "--out", folder / "study", "--json").out)
    project.tables = {owner: read(folder / "study" / f"{owner}.csv") for owner in "abc"}
    return project


def false_links(project, one, other):
    links = project.tables[one].join(project.tables[other], on="study_id")
    return links.filter(pl.col("truth") != pl.col("truth_right"))["study_id"].n_unique()


@pytest.fixture(scope="module")
def served(profile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("account")
    with idle_unit(folder / "unit") as unit, fixed_keys():
        yield carry_out(unit, folder, profile)


def test_each_pair_is_near_the_truth_whatever_rows_were_filtered(served):
    pairs = {(pair["owner"], pair["other"]): pair for pair in served.facts["pairs"]}
    assert len(pairs) == 6
    links = served.tables["a"].join(served.tables["b"], on="study_id")
    assert pairs["a", "b"]["linkage"] == {
        "people": 600,
        "linked": round(links.height, -1),
        "rate": round(links.height / 600, 2),
    }
    expected = pairs["a", "b"]["expected_false_links"]
    deviation = expected**0.5  # of a count of independent rare events
    assert false_links(served, "a", "b") == pytest.approx(expected, abs=2 * deviation)
    assert served.tables["c"].height < 150
    assert pairs["a", "c"]["linkage"]["rate"] == pytest.approx(CONFIG.overlap, abs=0.06)

    said = served.run("researcher", "report", "--by", "diagnosis", "--out", served.folder / "report").out
    assert said.count("c releases only some of its rows") == 1
    assert "linked to a's" not in said
    report = (served.folder / "report" / "report.html").read_text()
    assert "a to b" in report
    assert "b to a" not in report
    assert "%, 95% interval " in served.facts["methods"]


def test_the_flag_marks_the_cohort_members_who_are_in_the_review_queue(served):
    queue = json.loads(served.operate("review", "--limit", "5000", "--json").out)["possible_matches"]
    in_queue = {name for pair in queue for name in (pair["one"], pair["other"]) if name.startswith("a:")}
    flagged = served.tables["a"].filter(possible_match="true")
    assert flagged.height == len(in_queue) > 0
    assert "possible_match" not in served.tables["b"].columns


def test_households_are_linked_across_owners(served):
    homes = pl.concat(
        served.tables[owner].select("household_id", home=pl.col("truth").str.extract(r"(\d+)").cast(int) // 3)
        for owner in "ab"
    )
    mixed_up = homes.n_unique() - homes["household_id"].n_unique()
    left_apart = homes.n_unique() - homes["home"].n_unique()
    assert mixed_up <= false_links(served, "a", "b")
    assert left_apart <= 2
    assert "household_id" not in served.tables["c"].columns
