"""How the links of two runs of the same records differ."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pprl.core.arrays import Integers
from pprl.evaluation.review.rated import PAIR, cluster_of, is_linked
from pprl.trial.run import Trial


@dataclass(frozen=True)
class Changes:
    added: int
    removed: int
    """`added` and `removed` both count links, which are pairs of records that share a cluster."""
    pairs: pl.DataFrame
    """The changed pairs: `left`, `right`, and whether they are `linked` now.

    One pair stands for all those between two groups.
    """

    @classmethod
    def between(cls, before: Trial, after: Trial, notable: pl.DataFrame) -> "Changes":
        """Compare two runs. `notable` has the pairs that may stand for a change, the best suited first."""
        old = before.linkage.clustering.clusters
        new = after.linkage.clustering.clusters
        kept = _links(old.astype(np.int64) * len(new) + new)

        groups = [pl.lit(len(new), pl.Int64) * cluster_of(before, end) + cluster_of(after, end) for end in PAIR]
        changed = notable.select(PAIR).filter(is_linked(before) != is_linked(after))
        is_first = pl.struct(lower=pl.min_horizontal(groups), higher=pl.max_horizontal(groups)).is_first_distinct()
        pairs = changed.filter(is_first).with_columns(linked=is_linked(after))
        return cls(_links(new) - kept, _links(old) - kept, pairs)


def _links(clusters: Integers) -> int:
    _, sizes = np.unique(clusters, return_counts=True)
    return int((sizes * (sizes - 1) // 2).sum())
