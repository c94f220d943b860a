"""Nobody who has opted out is sent, linked or released, whatever goes wrong on the way."""

import shutil

import polars as pl
import pytest

from owner_agent import ledger
from owner_agent.reading.intake import OptOutChoice, take_in
from owner_agent.reading.opt_outs import OptOuts
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from tests.support.parties import FEW_FIELDS, Project, read
from tests.support.profiles import LIKE_STANDARD, every_profile


@pytest.fixture
def listing(tmp_path):
    def write(*ids):
        path = tmp_path / "list.txt"
        path.write_text("\n".join(ids))
        return path

    return write


@pytest.fixture
def extract(people, tmp_path):
    read(people[0]).head(120).write_csv(tmp_path / "a.csv")
    return tmp_path / "a.csv"


@pytest.fixture
def project(unit, tmp_path):
    return Project(unit, tmp_path, schema=FEW_FIELDS)


@pytest.fixture
def take(project, extract):
    def take(file=None, confirmed=False):
        member = project.member("a")
        choice = OptOutChoice.announced(OptOuts.of(member), file, confirmed=confirmed)
        return take_in(read_table(extract), ColumnMapping(), member, choice)

    return take


def submitted(project):
    member = project.member("a")
    return ledger.load(member, member.status().submission)


@every_profile(but=LIKE_STANDARD)
def test_a_list_given_at_release_ends_the_linking_too(unit, tmp_path, extract, listing, profile):
    project = Project(unit, tmp_path, schema=FEW_FIELDS, profile=profile)
    before = project.complete([extract, extract])
    first, second = read(extract)["id"][:2]
    opt_out = ["--opt-out", listing(first, second.upper())]
    assert "Submit again" in project.run("a", "release", extract, *opt_out, "--offline", tmp_path / "p", status=3).err
    assert "Took out 2 record(s)" in project.run("a", "release", extract).out
    assert set(read(extract)["id"]) - set(submitted(project)["id"]) == {first, second}
    after = project.study()
    assert after["a"].height == after["b"].height == before["a"].height - 2


def test_a_list_outlasts_a_check_a_failed_submit_and_the_project(project, extract, listing, tmp_path):
    first, second = read(extract)["id"][:2]
    assert "match nobody in your file or last submission, in row 2" in (
        project.run("a", "check", extract, "--opt-out", listing(first, "gone")).out
    )
    project.run("a", "submit", tmp_path / "missing.csv", "--opt-out", listing(first, "gone", second), status=2)
    assert "has not been accepted" in project.run("a", "submit", extract, status=2).err
    project.run("a", "submit", extract, "--opt-out", tmp_path / "list.txt", "--pad-to", 5, status=2)

    fingerprint = project.unit.run("create", "later" + project.name, *project.creation).out.split("Fingerprint: ")[1]
    invitation = tmp_path / "invitations" / f"later{project.name}.a.invitation.json"
    project.run("a", "join", invitation, fingerprint.split()[0])
    assert "Left out 2 row(s)" in project.run("a", "submit", extract, "--project", "later" + project.name).out


def test_a_list_that_matches_nobody_or_lets_people_back_in_needs_confirming(take, extract, listing):
    first, second = read(extract)["id"][:2]
    with pytest.raises(InputError, match="none of its 1 ID"):
        take(listing("gone"))
    assert take(confirmed=True).rows_left_out == 0
    take(listing(first))
    with pytest.raises(InputError, match="lacks 1 ID"):
        take(listing(second))
    assert first in take(listing(second), confirmed=True).table["id"]
    assert take().rows_left_out == 1
    assert take(listing(), confirmed=True).rows_left_out == 0


def test_an_earlier_reading_neither_is_sent_nor_replaces_a_newer_list(project, take, extract, listing):
    stale = take()
    take(listing(read(extract)["id"][0]))
    with pytest.raises(NotReadyError, match="has grown"):
        OptOuts.of(project.member("a")).check_not_grown(stale.opt_outs)
    assert take().rows_left_out == 1


def test_a_lost_list_stops_everything(project, take, extract, listing):
    path = listing(read(extract)["id"][0])
    take(path)
    (project.folder / "a" / "opt-out.json").unlink()
    for confirmed in (False, True):
        with pytest.raises(DamagedError, match="whole list again"):
            take(confirmed=confirmed)
    assert take(path).rows_left_out == 1


def test_the_first_releases_list_in_a_projects_folder_counts_and_is_missed(project, take, extract):
    folder = project.member("a").folder
    (folder / "submitted").write_text("00")
    with pytest.raises(DamagedError):
        take()
    (folder / "opt-out.json").write_text(f'{{"version": 1, "ids": ["{read(extract)["id"][0]}"]}}')
    assert take().rows_left_out == 1


def test_dummies_give_up_the_addresses_of_those_who_opted_out_and_padding_outlasts_the_ledger(
    standard_project, extract, listing
):
    project = standard_project
    project.run("a", "submit", extract, "--pad-to", 600)
    before = submitted(project)
    rows_before = set(project.rows_at_unit())
    leavers = before.drop_nulls("id").filter(pl.col("field street").is_unique()).head(5)
    assert before["field street"].is_in(leavers["field street"].implode()).sum() > 5
    project.run("a", "submit", extract, "--opt-out", listing(*leavers["id"]))
    after = submitted(project)
    assert not after["field street"].is_in(leavers["field street"].implode()).any()
    assert len(set(project.rows_at_unit()) & rows_before) > 500

    folder = project.member("a").folder
    shutil.rmtree(folder / "submissions")
    assert "--pad-to 600" in project.run("a", "submit", extract, status=2).err
    (folder / "padding.json").unlink()
    assert "--pad-to 600" in project.run("a", "submit", extract, status=2).err
    assert project.stored().submission("a").records == 600
