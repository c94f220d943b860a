"""A file of changes gives the very submission that the whole extract would."""

import json
import shutil

import polars as pl
import pytest

from pprl.synthetic.generate import SynthConfig, generate
from tests.support.idle_unit import idle_unit
from tests.support.parties import Project

EVERYONE = generate(SynthConfig(rows=160, owners=1, payload=1))[0]["a"].with_columns(
    pl.col("date_of_birth").str.to_date(strict=False).dt.strftime("%m/%d/%Y"),
    id=pl.int_range(pl.len()).cast(pl.String).str.zfill(4),
)
FIRST = EVERYONE[:150]


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    with idle_unit(tmp_path_factory.mktemp("unit")) as unit:
        yield unit


@pytest.fixture
def project(unit, tmp_path):
    project = Project(unit, tmp_path)
    submit(project, FIRST)
    return project


def submit(project, table, *options, status=0):
    table.write_csv(project.folder / "file.csv")
    return project.run("a", "submit", project.folder / "file.csv", *options, status=status)


def listing(project, ids):
    (project.folder / "ids.txt").write_text("\n".join(ids))
    return project.folder / "ids.txt"


def assert_holds(project, table):
    assert submit(project, table, "--get", "rows_sent").out.strip() == "0"


def test_changes_are_read_as_they_would_be_within_the_whole_extract(project):
    """The day's dates would fit either order, and its headers are in another order and case."""
    day = pl.concat([FIRST[:3].with_columns(street=pl.lit("1 Other Road")), FIRST[3:4], EVERYONE[150:]])
    day = day.with_columns(date_of_birth=pl.lit("02/03/1980"))
    as_saved = day.select(day.columns[::-1]).rename(str.upper)
    answer = submit(project, as_saved, "--changes", "--remove", listing(project, ["0010", "11", "nobody"]), "--json")
    assert [json.loads(answer.out)[count] for count in ("added", "changed", "removed", "unchanged")] == [10, 4, 2, 144]
    assert "1 ID(s) to remove are not in your extract, in row 3" in answer.err
    assert_holds(project, pl.concat([day, FIRST[4:10], FIRST[12:]]))


def test_a_day_may_have_only_removals_or_nothing_at_all(project):
    project.run("a", "submit", "--remove", listing(project, ["0000"]))
    assert "No record is added or changed" in submit(project, FIRST.clear(), "--changes").err
    assert_holds(project, FIRST[1:])
    assert "Give the records" in project.run("a", "submit", status=2).err


def test_doubtful_changes_send_nothing(project):
    refusals = {
        "only in leading zeros": (FIRST[5:6].with_columns(id=pl.lit("5")),),
        "lacks the column(s) 'street'": (FIRST[:1].drop("street"),),
        "also on the list of IDs to remove": (FIRST[:1], "--remove", listing(project, ["0000"])),
    }
    for cause, (day, *options) in refusals.items():
        assert cause in submit(project, day, "--changes", *options, status=2).err
    assert (
        "--confirm-removals" in project.run("a", "submit", "--remove", listing(project, FIRST["id"][:40]), status=2).err
    )
    assert_holds(project, FIRST)


def test_a_lost_or_outdated_copy_asks_for_the_whole_extract_and_a_restored_unit_does_not(project, tmp_path):
    folder = project.member("a").folder
    shutil.copytree(folder, tmp_path / "copy")
    project.unit.run("backup", tmp_path / "backup")
    submit(project, EVERYONE[150:155], "--changes")
    project.unit.run("restore", tmp_path / "backup", "--replace")
    submit(project, EVERYONE[155:], "--changes")
    assert_holds(project, EVERYONE)

    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "copy", folder)
    assert "a later submission than this folder knows of" in submit(project, FIRST[:1], "--changes", status=2).err
    shutil.rmtree(folder / "submissions")
    assert "Submit the whole extract once" in submit(project, FIRST[:1], "--changes", status=2).err


def test_someone_who_opted_out_leaves_the_copy(project):
    project.run("a", "release", project.folder / "file.csv", "--opt-out", listing(project, ["0007"]))
    copies = [pl.read_parquet(path) for path in project.member("a").folder.glob("submissions/*.extract.parquet")]
    assert [copy["id"].to_list() for copy in copies] == [FIRST.filter(pl.col("id") != "0007")["id"].to_list()]
    assert "diagnosis" not in copies[0].columns
