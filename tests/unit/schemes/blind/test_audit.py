"""The privacy audit of the blind profile."""

import json

import numpy as np
import polars as pl
import pytest

from pprl.linkage.pairs import Pairs
from pprl.schemes.blind.audit import graphs
from pprl.schemes.blind.audit import side as audit
from pprl.schemes.match_keys.audit import propagation, scenario
from pprl.schemes.match_keys.audit.graph import Graph
from pprl.synthetic.generate import SynthConfig, write_case
from tests.support.parties import read, run

PEOPLE = 400


@pytest.fixture(autouse=True)
def less_preparation(monkeypatch):
    """Each key costs the same however small the file is."""
    monkeypatch.setattr(graphs, "_GUESSED_KEYS", 1)
    monkeypatch.setattr(audit, "_REHEARSALS", 1)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    (file,) = write_case(tmp_path_factory.mktemp("case"), SynthConfig(rows=PEOPLE, owners=1))
    return read(file)


@pytest.fixture
def audited(tmp_path):
    def audit_table(table, *options, status=0):
        table.write_csv(tmp_path / "a.csv")
        summary = tmp_path / "summary.json"
        result = run("pprl", "audit", tmp_path / "a.csv", "--seed", 1, "--summary", summary, *options, status=status)
        return result.err if status else json.loads(summary.read_text())

    return audit_table


def test_with_both_exact_files_the_attacks_name_many_and_errors_hinder_them(people, audited, tmp_path):
    exact = audited(people, "--errors", 0)
    usual = audited(people, "--report", tmp_path / "report.html")
    assert usual["profile"] == "blind"
    # The owner may take a pair of twins for one person.
    assert usual["adversary"] == {"sample": pytest.approx(PEOPLE, abs=2), "overlap": 0.5, "errors": 0.1}
    assert usual["with_secret"] > 0.99
    assert min(exact["reidentified"].values()) > 0.4
    assert usual["reidentified"]["graph_colours"] < usual["reidentified"]["graph_likelihood"]
    assert usual["reidentified"]["graph_likelihood"] < exact["reidentified"]["graph_likelihood"]

    page = (tmp_path / "report.html").read_text()
    assert "made-up second owner" in page
    assert "filter" not in page.partition("</style>")[2]
    assert not any(name in page for name in people["surname"].drop_nulls() if len(name) > 4)


def test_handles_hide_the_order_of_nodes_and_edges_and_keep_the_graph():
    count = 100
    nodes = np.arange(count)
    vectors = nodes.astype(np.uint8)[:, None]
    graph = Graph.of(count, np.ones(2 * count, int), Pairs(nodes, count + nodes), nodes, vectors, vectors.astype(float))
    seen, handles = scenario.under_handles(graph, np.random.default_rng(1))
    arcs = seen.first_arcs[handles[:count]]
    assert (seen.targets[arcs] == handles[count:]).all()
    assert (seen.tags[seen.edges[arcs]] == nodes).all()
    for numbers in (handles[:count], handles[count:] - count, seen.edges[arcs]):
        assert np.mean(numbers == nodes) < 0.1


def test_neither_the_order_of_rows_nor_the_size_of_tasks_changes_the_result(people, audited, monkeypatch):
    usual = audited(people[:100])["reidentified"]
    monkeypatch.setattr(propagation, "_STEPS_PER_TASK", 5000)
    assert audited(people[:100].reverse())["reidentified"] == usual


def test_copies_and_rows_with_one_id_are_one_person(people, audited):
    copies = people[:20].with_columns(id="copy of " + pl.col("id"))
    moved = people[20:40].with_columns(street=pl.col("street").reverse())
    empty = pl.DataFrame({"id": ["nobody"]})
    found = audited(pl.concat([people[:100], copies, moved, empty], how="diagonal"), "--repeated-ids")
    assert (found["records"], found["adversary"]["sample"]) == (141, 100)
    assert found["with_secret"] == 1


def test_a_file_of_one_person_is_audited(people, audited):
    found = audited(people[:1])
    assert found["random_guess"] == found["with_secret"] == 1


@pytest.mark.parametrize(("limit", "options"), [(59, []), (scenario.MOST_ROWS, ["--sample", 59])])
def test_a_large_file_is_sampled_under_the_same_profile(people, audited, monkeypatch, tmp_path, limit, options):
    monkeypatch.setattr(scenario, "MOST_ROWS", limit)
    found = audited(people, "--report", tmp_path / "report.html", *options)
    assert (found["profile"], found["records"], found["is_sampled"]) == ("blind", PEOPLE, True)
    assert found["adversary"]["sample"] == pytest.approx(58, abs=1)
    assert "as whole households from 400 records" in (tmp_path / "report.html").read_text()
