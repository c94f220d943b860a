import pytest

from pprl.linkage.methods.registry import choose
from pprl.schemes.filters.unit.methods.graph import Graph
from tests.unit.schemes.filters.methods.paper_example import GRAPH, blocks_with, by_edge, random_records


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        # ARCS gives 0-2 1.75, 1-3 1.25, 0-4 0.5, and 0-3 and 1-2 0.25. The records' means are .83, .75, 1, .75 and .5.
        ("wep", "02 13"),
        ("cep", "02 03 04 12 13"),
        ("wnp", "02 04 13"),
        ("reciprocal-wnp", "02 13"),
        ("cnp", "02 04 13"),
        ("reciprocal-cnp", "02 13"),
        ("reciprocal-cnp:k=2", "02 04 12 13"),
        ("blast", "02 13"),
        ("blast:share=0.2", "02 04 13"),
    ],
)
def test_each_method_keeps_the_edges_worked_out_on_paper(name, kept):
    keeps = by_edge(choose("pruning", name)(GRAPH, choose("weighting", "arcs")))
    assert sorted(f"{one}{other}" for (one, other), keep in keeps.items() if keep) == kept.split()


def test_cep_keeps_half_as_many_edges_as_there_are_places():
    graph = Graph(blocks_with(list(range(8)), [0, 4]), random_records(8, lefts=4))
    (edges,) = graph.edges()
    kept = choose("pruning", "cep")(graph, choose("weighting", "cbs"))(edges)
    assert kept.sum() == 5
    assert kept[(edges.one == 0) & (edges.other == 4)].all()
