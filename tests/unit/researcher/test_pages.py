"""The researcher's pages, beneath the browser. The fixture fails any page that shows a command or a flag."""

import io
from datetime import date
from unittest.mock import patch

import polars as pl
import pyreadstat
import pytest
import tomli_w

from linkage_unit.runs.results import Results
from pprl.agreement.quality import Quality
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import Project, fixed_keys

STUDY = {
    "admit": "cohort",
    "cohort": "a",
    "ends": date(2999, 1, 1),
    "payload": {"a": ["diagnosis", "days_in_care"], "b": ["diagnosis"], "c": []},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, people):
    """A study that all have released to."""
    folder = tmp_path_factory.mktemp("pages")
    with idle_unit(folder / "unit") as unit, fixed_keys():
        project = Project(unit, folder, "abc", payload=(), studies={"researcher": STUDY})
        project.submit(people)
        link(project)
        project.release(people)
        return project


@pytest.fixture
def served(original, tmp_path):
    with copy_of(original, tmp_path / "copy") as project, fixed_keys():
        yield project


@pytest.fixture
def tab(served, pages):
    """The pages start after the study was fetched, as they would after a restart."""
    served.study()
    return pages("researcher", served.folder / "researcher").follow(served.name)


def amend(project, *options, **study):
    (project.folder / "amended.toml").write_text(tomli_w.dumps({"studies": {"researcher": STUDY | study}}))
    proposal = project.operate("amend", *options, "--policy", project.folder / "amended.toml", "--get", "fingerprint")
    for owner in project.stored().owners:
        project.run(owner, "amend", proposal.out.strip())


def test_the_account_opens_once_the_study_is_fetched(served, pages):
    tab = pages("researcher", served.folder / "researcher").follow(served.name)
    assert tab.steps == ["Tables", "Terms", "Erase"]
    assert "Present tables" in tab.press("Fetch the study").text
    assert "Linkage error" in tab.steps
    assert "date shift" not in tab.text


def test_a_restart_keeps_the_study_and_every_format_names_its_run(tab, tmp_path):
    assert "Present tables" in tab.text
    assert tab.follow("a as CSV").content.startswith(b"study_id,link_probability,diagnosis,days_in_care")
    assert pl.read_parquet(tab.follow("a as Parquet").content)["days_in_care"].dtype == pl.Int64
    assert pl.read_excel(io.BytesIO(tab.follow("a as Excel").content), engine="openpyxl").height == 600
    for name, read in (("Stata", pyreadstat.read_dta), ("SPSS", pyreadstat.read_sav)):
        (tmp_path / name).write_bytes(tab.follow(f"a as {name}").content)
        table, about = read(tmp_path / name, output_format="polars")
        assert table.height == 600
        assert about.file_label.startswith("run 1 of 2")


def test_the_account_gives_pairs_and_rates_by_a_column(tab):
    assert "a to b 300 of 600 50% (46.0% to 54.0%)" in tab.follow("Linkage error").text
    assert "b to a" not in tab.text
    assert "From a to c, by diagnosis" in tab.press("Show the rates", by="0").text
    assert "asthma" in tab.text
    assert "by days_in_care" not in tab.text
    assert b"From a to c, by diagnosis" in tab.follow("Download this report").content
    assert b"run 1 of" in tab.follow("note on quality").content
    assert "by days_in_care" in tab.press("Show the rates", by="all").text


def test_a_rough_estimate_is_called_so_on_both_pages(served, tab):
    summary = Results(served.unit.store.results(served.stored().last_published)).summary()
    rough = Quality.of(summary).model_copy(update={"bases": ("a guess",)})
    with patch("linkage_unit.studies.serving.quality_of", return_value=rough):
        assert "rougher than usual" in tab.press("Fetch again").text
    assert "They rest on: a guess" in tab.follow("Linkage error").text


def test_a_new_release_outdates_the_tables_and_the_other_tab(served, tab, people):
    sealed = served.folder / "b.sealed"
    served.run("b", "release", people[1], "--by-hand", sealed)
    stale_tables, stale_account = tab.another(), tab.another().follow("Linkage error")
    for text in (stale_tables.text, stale_account.text):
        assert "b has made a new release" in text
        assert "Present tables" not in text

    assert "travels by hand: choose it" in tab.reload().press("Fetch again").error
    refusal = tab.press("Fetch again", sealed=[sealed, people[1]]).error
    assert "b.csv is a table of records, and no sealed file: untick it" in refusal
    served.unit.__exit__()
    assert "Cannot reach the linkage unit" in tab.press("Fetch again").error
    served.unit.__enter__()
    right_file, _ = tab.values("kept-sealed")
    assert "Present tables" in tab.press("Fetch again", {"kept-sealed": right_file}).text
    assert "Nothing was downloaded" in stale_tables.follow("b as CSV").text
    assert "the study changed" in stale_account.press("Show the rates", by="0").error


def test_an_amendment_shows_in_the_terms_and_beside_the_tables(served, tab, people):
    assert "Purpose" not in tab.follow("Terms").text
    amend(served, purpose="To count stays.", date_shift=30)
    assert "To count stays." in tab.reload().text
    assert "terms have been amended" in tab.follow("Tables").text
    assert "does not serve these tables" in tab.text

    served.release(people)
    assert "changed this study's date shift" in served.run("researcher", "fetch", "--out", served.folder / "study").err
    assert "Present tables" in tab.reload().text
    assert "changed this study's date shift" in tab.press("Fetch again").text


def test_a_withdrawal_is_told_on_the_page_and_by_the_commands(served, tab):
    served.run("c", "withdraw", "--yes")
    link(served)
    assert "c withdrawn" in tab.reload().text
    assert "c has left the project since" in tab.text
    assert "the unit serves run 2" in tab.text
    assert "c has left" in served.run("researcher", "export", "--out", served.folder / "study").err

    assert "c as CSV" not in tab.press("Fetch again").content.decode()
    said = served.run("researcher", "export", "--out", served.folder / "study").err
    assert "c.csv is from an earlier fetch" in said
    assert "a.csv" not in said


def test_a_damaged_study_is_fetched_again(served, tab):
    (served.member("researcher").folder / "study.sealed").write_bytes(b"lost")
    assert "is damaged" in tab.reload().text
    assert "Present tables" in tab.press("Fetch the study").text


def test_the_saved_study_opens_after_the_card_is_replaced(served):
    served.study()
    card = served.run("researcher", "rekey", "--get", "card").out.strip()
    amend(served, "--replace", card)
    served.run("researcher", "status")
    assert "Wrote 600 rows" in served.run("researcher", "export", "--out", served.folder / "study").out


def test_a_study_past_its_end_says_so(served, tab):
    with patch("pprl.agreement.governance.mandate.today", return_value=date(2999, 1, 2)):
        assert "The study ended on 2999-01-01. Erase these tables" in tab.reload().text
        assert "Fetch again" not in tab.text


def test_erasing_needs_a_tick_and_leaves_no_study(served, tab):
    served.run("c", "withdraw", "--yes")
    served.run("researcher", "status")
    folder = served.member("researcher").folder
    other = tab.another()
    assert "Nothing was erased" in tab.follow("Erase").press("Erase it").error
    assert (folder / "study.sealed").exists()
    assert f"Erased {served.name}" in tab.press("Erase it", understood="yes").text
    assert {path.name for path in folder.iterdir()} == {"withdrawals.json"}
    assert other.follow("a as CSV").status == 404
