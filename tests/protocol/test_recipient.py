"""An owner is a study's recipient. A payload value names its person by a number, which the local IDs share."""

from dataclasses import replace
from unittest.mock import patch

import polars as pl
import pytest
import tomli_w

from owner_agent import Owner, ledger
from owner_agent.reading.opt_outs import OptOuts
from pprl.agreement.studies.study import Study
from pprl.client.receiving import opening
from pprl.client.receiving.fetching import fetch_listing
from pprl.core.errors import DeniedError, InputError
from pprl.core.options import Profile
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.pages import serving_pages
from tests.support.parties import FEW_FIELDS, Project, fixed_keys, read
from tests.support.profiles import LIKE_STANDARD, every_profile

PEOPLE = {"a": range(40), "b": range(10, 50), "c": [*range(5), *range(30, 50)]}
SHARED = range(10, 40)
OUTCOMES = {"recipient": "a", "payload": {"b": ["pulse", "mother"]}, "columns": {"b": {"mother": "person"}}}


def amend(project, studies, *options):
    (project.folder / "amended.toml").write_text(tomli_w.dumps({"studies": studies}))
    digest = project.operate("amend", *options, "--policy", project.folder / "amended.toml", "--get", "fingerprint")
    return [project.run(owner, "amend", digest.out.strip()).out for owner in project.owners][-1]


def linked_project(unit, folder, people, profile):
    table = read(people[0]).unique("street", maintain_order=True).drop_nulls()
    project = Project(unit, folder, owners="abc", schema=FEW_FIELDS, profile=profile)
    for owner, numbers in PEOPLE.items():
        patterns = {"id": (f"{owner}-", 0), "pulse": ("pulse-", 0), "mother": (f"{owner}-", 1)}
        marked = {
            name: pl.Series([f"{start}{number + step}" for number in numbers])
            for name, (start, step) in patterns.items()
        }
        table[list(numbers)].with_columns(**marked).write_csv(folder / f"{owner}.csv")
    project.submit([folder / f"{owner}.csv" for owner in PEOPLE])
    link(project)
    project.shown = amend(project, {"outcomes": OUTCOMES}, "--end", "researcher")
    project.run("b", "release", folder / "b.csv")
    return project


@pytest.fixture(scope="module")
def original(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("recipient")
    with idle_unit(folder / "unit") as unit, fixed_keys():
        yield linked_project(unit, folder, people, None)


@pytest.fixture
def project(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        yield copy


def numbers_received(project):
    """The people in the table. The unit must have sent a key for each of them, and for nobody else."""
    with patch.object(opening, "_as_keys", wraps=opening._as_keys) as keys:
        table = Owner(project.folder / "a").fetch_study().tables["b"]
    assert keys.call_args.args[1] == table.height
    assert table["id"].str.slice(2).equals(table["pulse"].str.slice(6))
    return table["id"].str.slice(2).cast(int).to_list()


@every_profile(but=[Profile.BLIND, *LIKE_STANDARD])
def test_the_other_schemes_serve_a_recipient_too(tmp_path, people, profile):
    with idle_unit(tmp_path / "unit") as unit, fixed_keys():
        assert numbers_received(linked_project(unit, tmp_path, people, profile)) == list(SHARED)


def test_the_recipient_gets_the_payload_of_its_own_people_under_its_own_ids(original, tmp_path):
    original.run("a", "fetch-study", "--out", tmp_path / "out", "--json")
    table = read(tmp_path / "out" / "outcomes.b.csv")
    assert table.columns == ["id", "link_probability", "pulse", "mother"]
    mothers = {number: f"a-{number + 1}" for number in SHARED[:-1]}
    assert table.drop("link_probability").rows() == [(f"a-{n}", f"pulse-{n}", mothers.get(n)) for n in SHARED]
    assert numbers_received(original) == list(SHARED)
    assert "by the study outcomes" in original.run("b", "receipts").out


def test_every_owner_is_told_that_the_recipient_knows_the_people(original, tmp_path):
    assert "a KNOWS WHO THESE PEOPLE ARE" in original.shown
    original.run("b", "agreement", "--out", tmp_path / "agreement.html")
    assert "discloses data on identified people" in (tmp_path / "agreement.html").read_text()


def test_no_other_owner_is_served(original):
    assert "as its recipient" in original.run("c", "fetch-study", status=2).err
    for member in (original.member("a"), replace(original.member("c"), recipient_of="outcomes")):
        with pytest.raises(DeniedError):
            fetch_listing(member)


def test_no_key_comes_for_a_dummy_that_matched_or_an_opt_out_on_its_way(original):
    load = ledger.load

    def with_a_dummy(*arguments):
        return load(*arguments).with_columns(pl.col("id").replace("a-10", None))

    with patch.object(ledger, "load", with_a_dummy), patch.object(OptOuts, "ids", lambda _: pl.Series(["a-11"])):
        assert numbers_received(original) == list(SHARED[2:])


def test_opt_outs_at_either_owner_count_before_the_next_run_and_an_ended_study_gets_nothing(project):
    assert numbers_received(project) == list(SHARED)
    for owner, number in (("a", 10), ("b", 11)):
        (project.folder / "list.txt").write_text(f"{owner}-{number}\n")
        project.run(owner, "opt-out", project.folder / "list.txt")
    assert numbers_received(project) == list(SHARED[2:])
    amend(project, {}, "--end", "outcomes")
    assert "as its recipient" in project.run("a", "fetch-study", status=2).err


def test_a_study_takes_no_release_once_its_recipient_has_withdrawn(project):
    Owner(project.folder / "a").withdraw()
    assert project.stored().submission("b").releases == {}
    assert "recipient has left" in project.run("b", "release", project.folder / "b.csv", status=2).err
    assert Owner(project.folder / "b").status()["yet_to_release"] == []


def test_the_page_takes_a_file_that_came_by_hand_and_gives_the_table(project):
    project.run("b", "release", project.folder / "b.csv", "--by-hand", project.folder / "b.sealed")
    with serving_pages() as start:
        tab = start("owner", project.folder / "a").follow(project.name).follow("Receive outcomes")
        tab.press("Open them", sealed=project.folder / "b.sealed").follow("The payload of b as CSV")
        assert read(tab.content)["id"].to_list() == [f"a-{number}" for number in SHARED]


def test_the_units_form_adds_such_a_study_and_keeps_the_other(project):
    with serving_pages() as start:
        tab = start("unit", project.unit.folder).follow(project.name).follow("Amendment").follow("Propose")
        tab.press("Continue")
        assert "plain name" in tab.another().press("Add this study", new_study="b").error
        tab.press("Add this study", new_study="Lung", new_recipient="b")
        tab.press("Propose", {"study:lung:a:payload": "pulse"})
    studies = project.stored().history.proposed.manifest.studies
    assert studies == project.stored().manifest.studies | {"lung": Study(recipient="b", payload={"a": ("pulse",)})}


def test_rows_that_are_added_later_reach_the_recipient_but_for_those_it_declines(project):
    read(project.folder / "b.csv").with_columns(pulse=pl.lit("later")).write_csv(project.folder / "later.csv")
    project.run("b", "release", project.folder / "later.csv", "--changes")
    with patch.object(OptOuts, "ids", lambda _: pl.Series(["a-10"])):
        table = Owner(project.folder / "a").fetch_study("Outcomes").tables["b"]
    assert table.select("id", "pulse").rows() == [
        (f"a-{n}", cell) for n in SHARED[1:] for cell in (f"pulse-{n}", "later")
    ]


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"admit": "all"}, "only people whom it holds"),
        ({"admit": "cohort", "cohort": "b"}, "only people whom it holds"),
        ({"payload": {"a": ["pulse"]}}, "its own rows"),
        ({"payload": {"b": ["ID"]}}, "two columns"),
        ({"date_shift": 30}, "knows the date shift"),
    ],
)
def test_terms_that_could_not_hold_are_refused(terms, cause):
    with pytest.raises(InputError, match=cause):
        Study.checked({"recipient": "a", "payload": {"b": ["pulse"]}} | terms, "No")
