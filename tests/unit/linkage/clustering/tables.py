"""Cluster a few records from a table of scores. A score is its own probability, and the threshold is 0.5."""

import numpy as np

from pprl.linkage.classification.histogram import BIN_CENTRES
from pprl.linkage.classification.thresholds import DecisionRule, PairClassifier
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS
from pprl.linkage.clustering.result import cluster_records
from pprl.linkage.index import RecordIndex, SourceSlice
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import Pairs
from pprl.linkage.settings import Settings


def pairs(*ends):
    return Pairs(*np.array(ends, np.int32).T.copy())


def cluster(owners, scores, *, duplicates="", constraints=NO_CONSTRAINTS, method=None):
    """`owners` has a letter for each record."""
    slices = []
    for number, name in enumerate(dict.fromkeys(owners)):
        size = owners.count(name)
        slices.append(SourceSlice(name, name in duplicates, number, owners.index(name), size, np.arange(size)))
    index = RecordIndex(slices)
    rules = [DecisionRule(files.sources, BIN_CENTRES, 0.5, 0.1) for files in index.source_pairs()]
    edges = pairs(*scores)
    table = ScoreTable(PairTable.of(edges), np.array(list(scores.values()), np.float32))
    chosen = Settings(use={"clustering": method} if method else {}).methods.for_stage("clustering")
    return cluster_records(index, edges, table, table, PairClassifier.of(index, rules), constraints, chosen)


def groups(clustering):
    """The clusters of more than one record."""
    members = [set(np.flatnonzero(clustering.clusters == root).tolist()) for root in set(clustering.clusters)]
    return sorted((group for group in members if len(group) > 1), key=min)
