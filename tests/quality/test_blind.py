"""Seeded cases that hold the blind profile's links and estimates, on tidy files and on those of registers."""

import numpy as np
import polars as pl
import pytest

import pprl
from pprl.evaluation.metrics import evaluate_links
from pprl.synthetic.corruption import mistyped
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import clusters
from tests.support.relatives import linked_relatives, with_numbers, with_relatives

TABLES, TRUTH = generate(SynthConfig(rows=2000))
ADDRESS = ["street", "city", "postcode"]


def link(tables, truth=TRUTH, seed=1, **options):
    linkage = pprl.link(tables, seed=seed, **options)
    assert linkage.summary["profile"] == "blind"
    return linkage, evaluate_links(linkage.links.join(truth, on=["source", "id"], how="semi"), truth)


def each(change, tables=TABLES):
    return {name: change(table) for name, table in tables.items()}


def warned(linkage, words):
    return any(words in warning for warning in linkage.summary["warnings"])


@pytest.fixture(scope="module")
def plain():
    return link(TABLES)


@pytest.mark.parametrize(
    ("changes", "least_f1"), [({}, 0.99), ({"overlap": 0.05}, 0.96), ({"noise": 3}, 0.96), ({"owners": 4}, 0.99)]
)
def test_links_are_good_and_the_estimate_of_precision_is_close(changes, least_f1):
    linkage, measures = link(*generate(SynthConfig(rows=6000, **changes)))
    assert measures["f1"] >= least_f1
    tolerance = 0.015 if changes else 0.01
    assert linkage.summary["estimated_precision"] == pytest.approx(measures["precision"], abs=tolerance)


def test_files_that_share_nobody_get_few_false_links():
    assert link(*generate(SynthConfig(rows=6000, overlap=0)))[1]["false_links"] <= 5


def test_a_small_cohort_is_found_in_a_large_register():
    tables, truth = generate(SynthConfig(rows=20_000))
    cohort = tables["a"].head(300)
    truth = truth.filter((pl.col("source") == "b") | pl.col("id").is_in(cohort["id"].implode()))
    assert link({"a": cohort, "b": tables["b"]}, truth)[1]["f1"] >= 0.985


def test_the_order_of_files_and_rows_changes_nothing(plain):
    turned = {"b": TABLES["b"].reverse(), "a": TABLES["a"].reverse()}
    assert clusters(link(turned)[0].links) == clusters(plain[0].links)


def test_possible_and_missed_matches_are_steady_over_keys(plain):
    for linkage, measures in [plain, link(TABLES, seed=2), link(TABLES, seed=3)]:
        assert linkage.summary["possible_links"] <= 15
        lowest, highest = linkage.summary["recall_interval"]
        assert 0.95 <= lowest <= measures["recall"] <= highest


def test_links_are_right_as_often_as_their_probabilities_say():
    tables, truth = generate(SynthConfig(rows=12_000, noise=2))
    linkage, _ = link(each(lambda table: table.drop("date_of_birth"), tables), truth)
    records = linkage.links.join(truth, on=["source", "id"]).drop_nulls("link_probability")
    links = records.group_by("link_id").agg(pl.col("link_probability").first(), right=pl.col("entity").n_unique() == 1)
    for lowest, highest in [(0.5, 0.9), (0.9, 0.99), (0.99, 1)]:
        band = links.filter(pl.col("link_probability").is_between(lowest, highest))
        assert band.height >= 200
        assert band["right"].mean() == pytest.approx(band["link_probability"].mean(), abs=0.05)


def test_an_address_loses_no_links(plain):
    assert plain[1]["f1"] >= link(each(lambda table: table.drop(ADDRESS)))[1]["f1"]


def test_a_year_of_birth_counts():
    years = TABLES["b"].with_columns(pl.col("date_of_birth").str.extract(r"(\d{4})"))
    with_year = link({"a": TABLES["a"], "b": years})[1]["f1"]
    assert with_year >= 0.98
    assert with_year > link({"a": TABLES["a"], "b": years.drop("date_of_birth")})[1]["f1"]


@pytest.mark.parametrize("fields", [["date_of_birth", "city"], ["surname", "city"]])
@pytest.mark.parametrize("duplicates", [False, True])
def test_weak_fields_give_an_honest_estimate_and_no_precise_links(fields, duplicates):
    tables = each(lambda table: table.select("id", *fields))
    linkage, measures = link(tables, duplicates=duplicates)
    assert (linkage.summary["estimated_precision"] or 0) <= measures["precision"] + 0.05
    assert not warned(linkage, "look like duplicates")
    assert link(tables, duplicates=duplicates, precision=0.999)[0].summary["links"] == 0


@pytest.mark.parametrize("relatives", ["twins", "sons"])
def test_close_relatives_are_told_apart(relatives):
    linkage, measures = link(with_relatives(TABLES, TRUTH, relatives))
    assert linked_relatives(linkage.links) <= 5
    assert measures["f1"] >= 0.99


def test_the_last_four_digits_of_a_number_count_against_no_match():
    tables = {name: with_numbers(table, TRUTH, name) for name, table in TABLES.items()}
    tables["b"] = tables["b"].with_columns(pl.col("ssn").str.tail(4))
    assert link(tables)[1]["f1"] >= 0.995


@pytest.mark.parametrize("owners", [1, 3])
def test_declared_duplicates_are_linked(owners):
    linkage, measures = link(*generate(SynthConfig(rows=3000, owners=owners, duplicates=0.3)), duplicates=True)
    assert measures["f1"] >= 0.98
    assert linkage.summary["estimated_precision"] == pytest.approx(measures["precision"], abs=0.03)


def test_housemates_do_not_pass_for_duplicates():
    tables, _ = generate(SynthConfig(rows=6000, owners=1))
    assert pprl.link(tables, seed=1).summary["links"] <= 5


def test_duplicates_are_found_by_common_names_and_a_birth_date_alone():
    rng = np.random.default_rng(1)
    common = {name: TABLES["a"][name].drop_nulls().unique().sort()[::4][:150] for name in ("given_name", "surname")}
    people = pl.DataFrame({name: values[rng.zipf(1.3, 4500) % len(values)] for name, values in common.items()})
    people = people.with_columns(date_of_birth=pl.Series(rng.integers(-15_000, 15_000, 4500)).cast(pl.Date))
    people = people.with_row_index("entity")
    copies = [
        people.slice(start, 250).with_columns(mistyped(people[name].slice(start, 250), rng).alias(name))
        for start, name in [(0, "given_name"), (250, "surname")]
    ]
    rows = pl.concat([people, *copies]).with_row_index("id").cast(pl.String)
    truth = rows.select("id", "entity", source=pl.lit("a"))
    linkage, measures = link({"a": rows.drop("entity")}, truth)
    assert measures["f1"] >= 0.93
    assert linkage.summary["estimated_precision"] == pytest.approx(measures["precision"], abs=0.03)
