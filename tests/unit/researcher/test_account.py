import json
import re
import shutil
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pprl.agreement.quality import PROBABILITY_BANDS, Quality, in_bands, means_of_bands
from pprl.linkage.summary import OwnerSummary
from researcher.account.by_value import rates_by_value
from researcher.account.rates import Rate, owner_pairs
from tests.support.parties import read, run


def table(people, probability):
    return pl.DataFrame({"study_id": [f"S{person}" for person in people]}).with_columns(link_probability=probability)


def by_value(counts):
    """`counts` has the linked and the unlinked people of each value."""
    rows = [(value, is_linked) for value, both in counts.items() for is_linked in [1] * both[0] + [0] * both[1]]
    people = pl.DataFrame(rows, ["value", "linked"], orient="row").with_row_index()
    groups = rates_by_value(people["index"], people["value"], people.filter(linked=1)["index"])
    return {group.value: group.linkage for group in groups}


def test_each_pair_of_owners_has_its_own_figures_and_counts_people_not_rows():
    tables = {"a": table([*range(200)] * 2, 0.99), "b": table(range(100), 1.0), "c": table(range(96, 146), 0.8)}
    pairs = {(pair.owner, pair.other): pair for pair in owner_pairs(tables)}
    assert (pairs["a", "b"].linkage, pairs["b", "a"].linkage) == (Rate(200, 100, 0.5), Rate(100, 100, 1.0))
    assert (pairs["a", "b"].estimated_precision, pairs["a", "b"].expected_false_links) == (0.99, 1.0)
    assert (pairs["a", "c"].estimated_precision, pairs["a", "c"].expected_false_links) == (0.8, 10.0)
    assert (pairs["b", "c"].linkage, pairs["b", "c"].expected_false_links) == (Rate(100, None, None), None)


def test_a_rate_gives_away_no_small_remainder():
    assert Rate.of(100, 97) == Rate(100, 100, None)
    assert Rate.of(4000, 3989).rate == 0.99


def test_a_small_group_is_pooled_with_the_next_smallest():
    groups = by_value({"x": (60, 40), "y": (20, 20), "rare": (2, 1)})
    assert groups == {"x": Rate(100, 60, 0.6), "(all others)": Rate(40, 20, 0.51)}
    assert by_value({"x": (60, 40), "rare": (2, 1)}) == {}


def test_small_age_bands_are_joined_with_their_neighbours_in_the_order_of_age():
    large, small = (20, 20), (2, 1)
    counts = {"0 to 4": small, "5 to 9": large, "10 to 14": large, "80 to 84": large, "90 or more": small}
    assert list(by_value(counts)) == ["up to 9", "10 to 14", "80 or more"]
    assert list(by_value(counts | {None: large}))[-1] == "90 or more, or no single age"
    assert by_value({"0 to 4": small, "5 to 9": large}) == {}


def test_a_rate_has_an_interval_that_tells_no_more_than_its_rounded_figures():
    assert Rate.of(100, 50).interval == pytest.approx((0.404, 0.596), abs=0.001)
    assert Rate.of(102, 51).interval == Rate.of(100, 50).interval
    assert Rate.of(100, 97).interval is None


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(0, 40)), min_size=1, max_size=5))
def test_neither_a_group_nor_what_is_left_over_is_small(counts):
    counts = {f"v{number}": both for number, both in enumerate(counts)}
    groups = by_value(counts)
    pooled = [both for value, both in counts.items() if value not in groups]
    assert all(min(counts[value]) >= 10 for value in groups if value in counts)
    if groups and pooled:
        assert min(map(sum, zip(*pooled, strict=True))) >= 10


def test_measurements_go_by_fifth_dates_by_year_and_each_person_counts_once():
    people = pl.Series(range(200))
    linked = people.gather_every(2)
    fifths = [group.value for group in rates_by_value(people, people, linked)]
    assert fifths == ["up to 40", "over 40, up to 80", "over 80, up to 120", "over 120, up to 160", "over 160"]
    days = pl.Series([date(2020, 1, 1 + day % 28) for day in range(150)] + [None] * 50 + [date(2021, 1, 1)] * 50)
    years = rates_by_value(pl.concat([people, people[:50]]), days, linked)
    expected = [("2020", 100), ("(no value)", 50), ("(several values)", 50)]
    assert [(group.value, group.linkage.people) for group in years] == expected


def test_a_suppressed_count_does_not_follow_from_the_pooled_ones(finished):
    def quality(linked_by_c):
        counts = {"a": 500 + linked_by_c, "b": 500, "c": linked_by_c}
        about = {"records": 900, "empty": 0, "declared_duplicates": False, "undeclared_duplicates": 0}
        owners = [OwnerSummary(name=name, linked=linked, **about) for name, linked in counts.items()]
        return Quality.of(finished.summary().model_copy(update={"owners": owners, "links": 500 + linked_by_c}))

    assert quality(1) == quality(4)


@pytest.fixture
def offline(finished, tmp_path, monkeypatch):
    """Runs a command on a copy of the researcher's folder, with no way to the unit."""
    shutil.copytree(finished.folder / "researcher", tmp_path / "researcher")
    monkeypatch.delattr("pprl.client.membership.Membership.channel")
    options = ["--folder", tmp_path / "researcher", "--out", tmp_path / "out"]
    return lambda *arguments, status=0: run("pprl-researcher", *arguments, *options, status=status)


def test_a_study_reopens_without_the_unit_and_names_its_run(offline, finished, tmp_path):
    facts = json.loads(offline("export", "--json").out)
    fetched = finished.folder / "researcher" / "study"
    for name in ("a.csv", "b.csv", "study_id.changes.csv", "quality.txt", "report.html", "account.json"):
        assert (tmp_path / "out" / name).read_bytes() == (fetched / name).read_bytes()
    assert (facts["run"], facts["tables"]["a"]["rows"]) == (1, read(fetched / "a.csv").height)
    assert 0 <= (datetime.now(UTC).date() - date.fromisoformat(facts["linked_on"])).days <= 1

    offline("export", "--format", "parquet")
    named = [(fetched / name).read_text() for name in ("quality.txt", "report.html", "methods.txt")]
    named.append(pl.read_parquet_metadata(tmp_path / "out" / "a.parquet")["pprl-label"])
    assert all(f"run 1 of {facts['linked_on']}" in text for text in named)
    assert "say nothing of missed links" in facts["methods"]


def test_the_wrong_ways_to_reopen_are_explained(offline, tmp_path):
    assert "It has: a.diagnosis, b.diagnosis" in offline("report", "--by", "age", status=2).err
    assert "No two groups" in offline("report", "--by", "A.Diagnosis").out
    (saved,) = tmp_path.glob("researcher/projects/*/study.sealed")
    assert b"diagnosis" not in saved.read_bytes()
    saved.write_bytes(saved.read_bytes()[:-1])
    assert "is damaged" in offline("export", status=2).err
    saved.unlink()
    assert "Run `pprl-researcher fetch`" in offline("export", status=2).err


def test_link_probabilities_come_in_bands_that_keep_the_expected_false_links(finished):
    fetched = read(finished.folder / "researcher" / "study" / "a.csv")
    assert set(fetched["link_probability"].cast(float)) <= set(PROBABILITY_BANDS)

    exact = np.r_[1 - np.random.default_rng(0).beta(0.1, 2, 1000), np.nan].astype(np.float32)
    assert np.isnan(in_bands(exact)[-1])
    banded = table(range(1000), pl.Series(in_bands(exact)[:-1].astype(float).round(4)))
    pair, _ = owner_pairs({"a": banded, "b": banded}, means_of_bands(exact))
    assert pair.expected_false_links == pytest.approx(np.nansum(1 - exact), abs=0.1)


def test_the_quality_note_has_no_exact_count(finished):
    note = (finished.folder / "researcher" / "study" / "quality.txt").read_text()
    counts = re.findall(r": (?:about )?([\d,]+)(?: records|$)", note.partition("Linkage quality")[2], re.MULTILINE)
    assert len(counts) >= 3
    assert all(count.endswith("0") for count in counts)


def test_the_files_of_another_project_are_not_written_over(offline, tmp_path):
    offline("export")
    account = tmp_path / "out" / "account.json"
    offline("export")
    account.write_text(json.dumps(json.loads(account.read_text()) | {"fingerprint": "of one with the same name"}))
    for command in ("fetch", "export", "report"):
        assert "another study or project" in offline(command, status=2).err
    account.unlink()
    (tmp_path / "out" / "a.parquet").write_text("someone's own")
    assert "would be lost" in offline("export", "--format", "parquet", status=2).err
    offline("export")  # it writes the study's own account again, which vouches for no other file
    assert "would be lost" in offline("export", "--format", "parquet", status=2).err


def test_erasing_takes_the_reports_and_any_command_takes_what_a_killed_fetch_left(offline, tmp_path):
    def command(*arguments):
        return run("pprl-researcher", *arguments, "--folder", tmp_path / "researcher")

    for outputs in tmp_path.glob("researcher/projects/*/outputs.json"):
        outputs.unlink()  # it names what other tests have written from the folder that this one was copied from
    offline("export")
    draft = tmp_path / "out" / ".a.csv.0123abcd.part"
    draft.write_text("payload")
    command("export", "--out", tmp_path / "researcher" / "inside")
    assert not draft.exists()

    (tmp_path / "out" / "methods.txt").write_text("My own words.")
    (kept,) = tmp_path.glob("researcher/projects/*")
    assert {"downloads", "opened", "study.sealed"} <= {path.name for path in kept.iterdir()}
    staying = json.loads(command("erase", "--yes", "--get", "staying").out)
    assert not list((tmp_path / "researcher" / "inside").iterdir())
    assert not list(kept.iterdir())
    assert sorted(staying) == sorted(map(str, (tmp_path / "out").iterdir()))
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "a.csv",
        "b.csv",
        "study_id.changes.csv",
        "methods.txt",
    }
