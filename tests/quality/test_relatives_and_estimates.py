"""Registers in which similar pairs are not matches, and estimates that say how well a run did."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import pprl
from pprl.evaluation.metrics import evaluate_links
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import Pairs
from pprl.schemes.match_keys.model.stages import HandleScores, index_of
from pprl.synthetic.generate import SynthConfig, generate
from tests.support.parties import OPEN_SCHEMA

TABLES, TRUTH = generate(SynthConfig(rows=1500, payload=0))
PEOPLE = {name: table.join(TRUTH.filter(source=name).drop("source"), on="id") for name, table in TABLES.items()}


def link(tables, **options):
    """The tables have each row's entity."""
    truth = pl.concat(table.select("id", "entity", source=pl.lit(name)) for name, table in tables.items())
    linkage = pprl.link({name: table.drop("entity") for name, table in tables.items()}, seed=1, **options)
    return linkage, evaluate_links(linkage.links, truth)


def assert_good_and_honest(tables, least_f1, **options):
    linkage, measures = link(tables, **options)
    lowest, highest = linkage.summary["recall_interval"]
    assert measures["f1"] >= least_f1
    assert linkage.summary["estimated_precision"] <= measures["precision"] + 0.05
    assert lowest <= measures["recall"] <= highest


def each(change, tables=PEOPLE):
    return {name: change(table) for name, table in tables.items()}


def of_entity(values, every=1):
    """For each person one of the values, the same in both files."""
    return pl.lit(pl.Series(values)).gather(pl.col("entity").cast(int) // every % len(values))


def with_doubles_in_b(tables, *differences):
    """Most people whom only a has get a double in b, who differs in these columns. No one file holds such a pair."""
    only_in_a = tables["a"].join(tables["b"], on="entity", how="anti", maintain_order="left").drop_nulls().head(450)
    others = (pl.col(columns).shift(shift) for shift, columns in enumerate(differences, 1))
    doubles = only_in_a.with_columns(*others, id="double " + pl.col("id"))
    doubles = doubles.with_columns(entity=pl.col("entity").cast(int) + 10**6).cast(tables["b"].schema)
    return tables | {"b": pl.concat([tables["b"], doubles])}


def some_names(column, count, start=0):
    counts = TABLES["a"][column].drop_nulls().value_counts().sort("count", column, descending=True)
    return counts[column].slice(start, count)


@pytest.mark.parametrize("duplicates", [False, True])
def test_siblings_one_in_each_file_stay_apart(duplicates):
    phones = [str(2 * 10**9 + 7919 * number) for number in range(9001)]
    family = {"mother_first_name": of_entity(some_names("given_name", 97)), "phone": of_entity(phones)}
    tables = each(lambda table: table.with_columns(**family))
    assert_good_and_honest(
        with_doubles_in_b(tables, ["given_name", "sex"], "date_of_birth"), 0.97, duplicates=duplicates
    )


@pytest.mark.parametrize("dropped", [[], ["street", "postcode"]])
def test_namesakes_with_another_birth_date_stay_apart(dropped):
    assert_good_and_honest(with_doubles_in_b(each(lambda table: table.drop(dropped)), "date_of_birth"), 0.96)


def test_couples_link_on_four_common_names():
    names = {
        "first_name": of_entity(some_names("given_name", 13)),
        "last_name": of_entity(some_names("surname", 47)),
        "wife_first_name": of_entity(some_names("given_name", 11, start=13)),
        "wife_last_name": of_entity(some_names("surname", 53)),
    }
    assert_good_and_honest(each(lambda table: table.select("id", "entity", **names)), 0.97)


@pytest.mark.parametrize("duplicates", [False, True])
def test_a_phone_and_an_email_address_that_several_share_link_nobody(duplicates):
    desk = pl.col("entity").cast(int) // 6
    contacts = {
        "phone": (desk * 7919 + 2 * 10**9).cast(pl.String),
        "email": pl.format("{}@example.org", desk * 104_729),
    }
    tables = each(lambda table: table.drop("date_of_birth", "street", "postcode").with_columns(**contacts))
    assert_good_and_honest(tables, 0.93, duplicates=duplicates)


def test_only_a_year_of_birth_leaves_the_keys_alive():
    year = pl.col("date_of_birth").str.extract(r"(\d{4})")
    assert_good_and_honest(each(lambda table: table.drop("street", "city").with_columns(year)), 0.98)


def born_on_new_years_day():
    """A fifth of the people have one of few names, and no birthday of their own."""
    tables, truth = generate(SynthConfig(rows=5000, payload=0))
    rng = np.random.default_rng(0)
    is_in_group = pl.col("entity").cast(int) % 5 == 0
    details = {
        "given_name": rng.choice(some_names("given_name", 8), 10_007),
        "surname": rng.choice(some_names("surname", 8), 10_007),
        "date_of_birth": [str(date(year, 1, 1)) for year in rng.integers(1940, 2000, 10_007)],
    }
    changes = [pl.when(is_in_group).then(of_entity(new)).otherwise(name).alias(name) for name, new in details.items()]
    tables = {name: table.join(truth.filter(source=name).drop("source"), on="id") for name, table in tables.items()}
    return each(lambda table: table.with_columns(changes), tables), truth.filter(is_in_group)


def test_false_links_do_not_pile_up_among_people_with_few_names_and_one_birthday():
    tables, group = born_on_new_years_day()
    linkage, measures = link(tables)
    assert evaluate_links(linkage.links.join(group, on=["source", "id"], how="semi"), group)["precision"] >= 0.97
    assert measures["f1"] >= 0.96


def test_declaring_duplicates_adds_few_false_links_among_such_people():
    tables = each(lambda table: table.drop("street"), born_on_new_years_day()[0])
    false_links = [link(tables, duplicates=duplicates)[1]["false_links"] for duplicates in (False, True)]
    assert false_links[1] <= 1.5 * false_links[0]


def test_one_birthday_in_different_years_does_not_make_duplicates():
    tables, _ = born_on_new_years_day()
    assert link(each(lambda table: table.drop("street", "postcode"), tables), duplicates=True)[1]["precision"] >= 0.85


def test_two_handles_that_their_owner_kept_apart_speak_against_a_merge():
    index = index_of(["a", "b"], [True, True], [2, 2])
    candidates = ScoreTable(PairTable.of(Pairs(np.array([0]), np.array([2]))), np.array([0.9], np.float32))
    compared, of_one_owner, unknown = HandleScores(index, candidates)(Pairs(np.array([0, 0, 0]), np.array([2, 1, 3])))
    assert compared == pytest.approx(0.9)
    assert of_one_owner < 0.5
    assert np.isnan(unknown)


def test_matches_that_share_no_key_are_counted_as_missed():
    tables, truth = generate(SynthConfig(rows=4000, noise=3))
    linkage = pprl.link(tables, seed=1)
    missed = evaluate_links(linkage.links, truth)["missed_links"]
    assert linkage.summary["estimated_lost_by_blocking"] > missed / 3
    assert missed / 2 < linkage.summary["estimated_missed_links"] < 2.5 * missed


@pytest.mark.parametrize("column", ["given_name", "date_of_birth"])
def test_a_column_that_holds_something_else_puts_the_links_in_doubt(column):
    tables = PEOPLE | {"b": PEOPLE["b"].with_columns(pl.col(column).reverse())}
    summary = link(tables)[0].summary
    assert "wholly different" in " ".join(summary["doubts"])
    assert summary["estimated_precision"] is summary["estimated_recall"] is None


def test_links_on_a_diagnosis_are_in_doubt():
    rng = np.random.default_rng(0)
    codes = [f"{letter}{number:02}.{part}" for letter in "CEIJK" for number in range(0, 90, 3) for part in range(9)]
    tables = each(lambda table: table.select("id", "entity", "sex", diagnosis=pl.Series(rng.choice(codes, len(table)))))
    summary = link(tables, profile="standard")[0].summary
    assert summary["links"]
    assert "do not identify people" in summary["doubts"][0]
    assert summary["estimated_precision"] is None


def test_an_owners_empty_column_makes_no_duplicates(tmp_path):
    tables, _ = generate(SynthConfig(rows=5000, payload=0))
    (tmp_path / "schema.toml").write_text(OPEN_SCHEMA.to_toml())
    tables["a"] = tables["a"].with_columns(date_of_birth=pl.lit(None, pl.String))
    owners = pprl.link(tables, schema=tmp_path / "schema.toml", seed=1).summary["owners"]
    assert owners[0]["undeclared_duplicates"] <= 5
