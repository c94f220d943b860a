"""Links follow corrections, and study IDs follow people."""

import shutil

import numpy as np
import polars as pl
import pytest

from pprl.core.options import Profile
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.idle_unit import copy_of, idle_unit, link
from tests.support.parties import OPEN_SCHEMA, fixed_keys, read
from tests.support.profiles import LIKE_STANDARD, every_profile
from tests.support.standing import Standing, share_kept, with_details_swapped, with_persons

TABLES = with_persons(*generate(SynthConfig(rows=500, payload=0)))
A, B = TABLES.values()
SHARED = A["person"].is_in(B["person"].implode())


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    with idle_unit(tmp_path_factory.mktemp("unit")) as unit, fixed_keys():
        yield unit


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    with idle_unit(folder / "unit") as unit, fixed_keys():
        return Standing(unit, folder, TABLES)


@pytest.fixture
def standing(original, tmp_path):
    with copy_of(original, tmp_path / "standing") as project, fixed_keys():
        project.tables = dict(TABLES)
        yield project


def assert_as_fresh(project, **policy):
    fresh = Standing(project.unit, project.folder.with_name("fresh"), project.tables, **policy)
    assert project.clusters() == fresh.clusters()


def where(is_chosen, column, value):
    return pl.when(is_chosen).then(value).otherwise(column).alias(column)


def first_of(flags, count):
    return flags & (flags.cum_sum() <= count)


def sign_amendment(project, *options):
    digest = project.operate("amend", *options, "--get", "fingerprint").out.strip()
    return [project.run(owner, "amend", digest).out for owner in project.owners][-1]


def test_housemates_whose_details_were_on_each_others_rows_are_mended(unit, tmp_path):
    homes = A.with_row_index().filter(SHARED).drop_nulls("street").group_by("street", maintain_order=True).agg("index")
    pairs = np.array([rows[:2] for rows in homes["index"].to_list() if len(rows) > 1])
    assert len(pairs) >= 20
    project = Standing(unit, tmp_path / "standing", {"a": with_details_swapped(A, *pairs.T), "b": B})
    before = project.study_ids()
    project.send("a", A)
    assert share_kept(before, project.study_ids()) == 1
    assert_as_fresh(project)

    leavers = A[pairs[:, 0]]
    (tmp_path / "opt-outs.txt").write_text("\n".join(leavers["id"]))
    project.send("a", A, "--opt-out", tmp_path / "opt-outs.txt")
    records = project.records()
    assert not set(records.filter(source="a")["person"]) & set(leavers["person"])
    with_stayers = records.filter(source="a").join(A[pairs[:, 1]], on="id", how="semi")["link_id"]
    assert not set(records.filter(pl.col("link_id").is_in(with_stayers.implode()))["person"]) & set(leavers["person"])


def test_people_link_under_new_ids_after_duplicates_retire_and_when_ids_come_back_changed(unit, tmp_path):
    duplicates = A.filter(SHARED).tail(15).with_columns(id="twice " + pl.col("id"))
    project = Standing(unit, tmp_path / "standing", {"a": pl.concat([duplicates, A]), "b": B})
    before = project.study_ids()
    renumbered = A.with_columns(where(pl.int_range(pl.len()) < 60, "id", "new " + pl.col("id")))
    is_away = first_of(SHARED & (pl.int_range(A.height, eager=True) >= 60), 15)
    project.send("a", renumbered.filter(~is_away), "--confirm-removals")
    link(project)
    project.send("a", renumbered.with_columns(where(is_away, "street", pl.lit("1 Other Road"))))
    after = project.study_ids()
    before = {record: study_id for record, study_id in before.items() if record[1] not in duplicates["person"]}
    assert share_kept(before, after) >= 0.99
    assert_as_fresh(project)


@every_profile(but=LIKE_STANDARD)
def test_a_prefix_on_every_id_stops_and_once_confirmed_keeps_every_study_id(unit, tmp_path, profile):
    project = Standing(unit, tmp_path / "standing", TABLES, profile=profile)
    before = project.study_ids()
    prefixed = A.with_columns(id="MRN-" + pl.col("id"))
    refusal = project.send("a", prefixed, status=2).err
    assert "500 of the 500 IDs" in refusal
    assert "with a prefix" in refusal
    assert "MRN" not in refusal
    shutil.rmtree(project.member("a").folder / "submissions")  # the unit's handles and trails serve without a ledger
    assert "500 of the 500 IDs" in project.send("a", prefixed, status=2).err
    project.send("a", prefixed, "--confirm-removals")
    assert link(project).state == "published"
    assert share_kept(before, project.study_ids()) >= 0.99
    assert_as_fresh(project, profile=profile)


def test_daily_updates_end_in_the_links_of_a_fresh_project(unit, tmp_path):
    project = Standing(unit, tmp_path / "standing", {"a": A.head(400), "b": B})
    before = project.study_ids()
    table = A
    for day in range(1, 21):
        is_corrected = pl.int_range(pl.len()) % 100 == day
        column = ("street", "surname", "given_name")[day % 3]
        table = table.with_columns(where(is_corrected, column, pl.col(column) + "e"))
        said = project.send("a", table[day : 400 + 5 * day], "--get", "rows_sent").out
        assert 5 <= int(said) < 25
        if day % 5 == 0:
            link(project)
    assert share_kept(before, project.study_ids()) >= 0.99
    assert_as_fresh(project)


@every_profile(but=LIKE_STANDARD)
def test_an_id_that_passes_to_a_stranger_does_not_pass_on_the_study_id(unit, tmp_path, profile):
    strangers = A.filter(~SHARED).tail(20)
    table = A.join(strangers, on="id", how="anti", maintain_order="left")
    project = Standing(unit, tmp_path / "standing", {"a": table, "b": B}, profile=profile)
    before = project.study_ids()
    project.operate("epoch")
    project.send("b", B)
    project.send("a", pl.concat([strangers.with_columns(table["id"].head(20)), table[20:]]))
    after = project.study_ids()
    assert not {after["a", person] for person in strangers["person"]} & set(before.values())
    assert share_kept(before, after) >= 0.99


def test_one_days_file_stops_and_once_confirmed_waits_so_that_undoing_it_loses_no_study_id(standing):
    before = standing.study_ids()
    refusal = standing.send("a", A.head(40), status=2).err
    assert "460 of the 500 IDs" in refusal
    assert "only a part of the extract" in refusal
    assert len(standing.stored().runs) == 1

    standing.send("a", A.head(40), "--confirm-removals")
    assert link(standing).state == "in review"
    assert "not published by itself" in standing.operate("status").out
    standing.send("a", A)
    assert link(standing).state == "published"
    assert standing.study_ids() == before


def test_a_doubtful_fit_waits_for_the_operator_and_gives_no_figure(standing):
    standing.send("b", B.with_columns(pl.col("given_name").reverse()))
    assert link(standing).state == "in review"
    assert "wholly different" in standing.operate("status").out
    report = standing.operate("report").out
    assert "cannot be estimated" in report
    assert "estimated precision" not in report


def test_lost_zeros_are_named_and_few_removals_or_opt_outs_do_not_stop(unit, tmp_path):
    table = A.with_columns(id=pl.int_range(pl.len()).cast(pl.String).str.zfill(4))
    project = Standing(unit, tmp_path / "standing", {"a": table, "b": B})
    without_zeros = table.with_columns(pl.col("id").cast(int))
    assert "without their leading zeros" in project.send("a", without_zeros, status=2).err
    project.send("a", table[26:], status=2)
    project.send("a", table[25:])
    (tmp_path / "opt-outs.txt").write_text("\n".join(table["id"][25:75]))
    assert "removed 50 record(s)" in project.send("a", table[75:], "--opt-out", tmp_path / "opt-outs.txt").out


def test_a_lost_or_damaged_segment_is_mended_by_the_next_submission(standing):
    rows = standing.rows_at_unit("a")
    folder = standing.unit.store.project_folder(standing.stored().fingerprint) / "a"
    next(folder.glob("*.entries")).unlink()
    assert "Sent all 500 records" in standing.send("a", A).out
    segment = next(folder.glob("*.entries"))
    segment.write_bytes(segment.read_bytes()[:-1000] + bytes(1000))
    assert "Sent all 500 records" in standing.send("a", A).out
    assert standing.rows_at_unit("a") == rows
    assert "Sent 0 row(s)" in standing.send("a", A).out


def test_an_owners_duplicates_merge_and_part_and_the_researcher_is_told(unit, tmp_path):
    first, second = A.filter(~SHARED).drop_nulls().unique("surname", maintain_order=True).head(2).iter_slices(1)
    others = A.join(pl.concat([first, second]), on="id", how="anti", maintain_order="left")
    # With another surname and another home, the second record could be anyone with that given name and birth date.
    vague = second.with_columns(first["given_name"], first["date_of_birth"], first["sex"])
    apart = pl.concat([first, vague, others])
    together = pl.concat([first, first.with_columns(second["id"]), others])
    project = Standing(unit, tmp_path / "standing", {"a": apart, "b": B}, terms={"a": {"duplicates": True}})

    def changes_after(table):
        project.send("a", table)
        link(project)
        project.release([project.folder / "a.csv", project.folder / "b.csv"])
        project.study()
        return project.stored().submission("a").records, read(project.folder / "researcher/study/study_id.changes.csv")

    records, _ = changes_after(apart)
    merged_records, changes = changes_after(together)
    assert (merged_records, changes["change"].to_list()) == (records - 1, ["merged"])
    parted_records, changes = changes_after(apart)
    assert (parted_records, changes["change"].to_list()) == (records, ["merged", "split"])


def test_a_decision_follows_its_people_and_lapses_when_one_has_gone(standing):
    loners = [table.filter(~pl.col("person").is_in(other["person"].implode())) for table, other in ((A, B), (B, A))]
    ours, theirs = (table.drop_nulls()["id"][0] for table in loners)
    standing.operate("force", standing.name_of("a", ours), standing.name_of("b", theirs))
    standing.send("a", A.with_columns(where(pl.col("id") == ours, "id", pl.lit("moved"))))
    assert frozenset({("a", "moved"), ("b", theirs)}) in standing.clusters()

    stranger = {name: pl.lit("Zyx") for name in ("given_name", "surname", "street")}
    standing.send(
        "a", standing.tables["a"].with_columns(where(pl.col("id") == "moved", *new) for new in stranger.items())
    )
    assert frozenset({("a", "moved")}) in standing.clusters()
    (number,) = standing.stored().lapsed_decisions
    assert f"Decision {number} has lapsed" in standing.operate("status").out
    standing.operate("undo", number)
    assert "lapsed" not in standing.operate("status").out


def test_study_ids_and_decisions_outlast_a_new_profile_and_a_further_field(unit, tmp_path):
    fewer = OPEN_SCHEMA.model_copy(update={"fields": OPEN_SCHEMA.fields[:4] + OPEN_SCHEMA.fields[5:]})
    project = Standing(unit, tmp_path / "standing", TABLES, schema=fewer.under(Profile.STANDARD))
    pair = project.records().filter(pl.len().over("link_id") == 2).sort("link_id", "source").head(2)
    project.operate("forbid", *(project.name_of(*record) for record in pair["source", "id"].rows()))
    project.operate("rerun")
    before = project.study_ids()

    (tmp_path / "more.toml").write_text(OPEN_SCHEMA.to_toml())
    said = sign_amendment(project, "--profile", "blind", "--schema", tmp_path / "more.toml")
    assert "- The unit learns filters" in said
    assert "+ The unit learns comparisons of candidate pairs" in said
    assert "submit and release again" in said
    assert not list(unit.store.project_folder(project.stored().fingerprint).rglob("*.entries"))
    for owner, table in TABLES.items():
        project.send(owner, table)
    assert link(project).state == "published"
    assert project.summary().profile is Profile.BLIND
    assert share_kept(before, project.study_ids()) >= 0.97  # the others are linked better than before
    assert frozenset(pair["source", "id"].rows()) not in project.clusters()
    assert "changes nothing" in project.operate("amend", "--profile", "blind", status=2).err


def test_the_units_page_shows_a_lapsed_decision_until_it_is_dismissed(standing, pages):
    standing.operate("forbid", standing.name_of("a", A["id"][0]), standing.name_of("b", B["id"][0]))
    standing.send("a", A[1:])
    link(standing)
    tab = pages("unit", standing.unit.folder).go(f"/projects/{standing.name}")
    assert "Decision 1 has lapsed" in tab.text
    assert "Decision 1 has lapsed" in tab.another().go(f"/projects/{standing.name}/review").text
    assert tab.press("Dismiss").error is None
    assert "lapsed" not in tab.text
    assert "take effect only when" not in tab.text
    assert not standing.stored().lapsed_decisions
