"""The blocking of whole filters, on files that are too large to compare in full."""

import polars as pl
import pytest

import pprl
from pprl.evaluation.metrics import evaluate_links
from pprl.synthetic.generate import SynthConfig, generate


@pytest.fixture(scope="module")
def large():
    return generate(SynthConfig(rows=60_000))


@pytest.mark.slow
def test_blocking_sets_itself_and_measures_what_it_keeps(large):
    linkage = pprl.link(large[0], profile="standard", seed=1)
    (relation,) = linkage.summary["relations"]
    assert relation["blocking"] == "hamming-lsh"
    assert relation["pairs_compared"] < 60_000**2 / 4
    assert relation["estimated_pairs_completeness"] >= 0.99
    assert evaluate_links(linkage.links, large[1])["f1"] >= 0.98


@pytest.mark.slow
def test_an_oversized_bucket_is_not_compared_in_full(large):
    """Placeholders that are nearly equal, since equal ones never reach the search."""
    rows = pl.int_range(50_000)
    babies = pl.select(id=pl.format("x{}", rows), given_name=pl.lit("Baby"), surname=pl.lit("Boy"), sex=pl.lit("M"))
    babies = babies.with_columns(date_of_birth=pl.lit("2020-01-31"), street=pl.format("{} Ward Road", rows))
    tables = {name: pl.concat([table, babies], how="diagonal") for name, table in large[0].items()}
    linkage = pprl.link(tables, profile="standard", seed=1)
    (relation,) = linkage.summary["relations"]
    assert relation["pairs_compared"] < relation["tables"] * 50_000**2 / 15
    assert evaluate_links(linkage.links.join(large[1], on=["source", "id"], how="semi"), large[1])["f1"] >= 0.97
