"""Pick the pairs that are most worth a label: the run's weakest links, and the likeliest pairs that it left apart."""

import numpy as np
import polars as pl

from pprl.evaluation.review.rated import PAIR, cluster_of, clusters_of, is_linked
from pprl.linkage.settings import POSSIBLE
from pprl.trial.run import Trial

_SHARE_IN_DOUBT = 0.01
"""However sure a run is of itself, this share of its links is in doubt on each side of the threshold."""


def pick_pairs(trial: Trial, rated: pl.DataFrame, seen: pl.DataFrame, count: int) -> pl.DataFrame:
    """Up to `count` rows of `rated`, half of them linked, in an order that does not show which.

    No row asks again about the clusters of a pair that was `seen`.
    """
    pairs = rated.with_columns(clusters=clusters_of(trial))
    pairs = pairs.join(seen.select(clusters=clusters_of(trial)), on="clusters", how="anti", maintain_order="left")
    least_in_doubt = round(_SHARE_IN_DOUBT * trial.linkage.summary.people_linked)

    linked = _weakest_links(trial, pairs)
    apart = _likeliest_apart(trial, pairs)
    linked_count = min(linked.height, max(count // 2, count - apart.height))
    doubtful_links = int((linked["probability"] < 1 - POSSIBLE).sum())
    doubtful_apart = int((apart["probability"] >= POSSIBLE).sum())
    picked = [
        _spread(linked, linked_count, max(doubtful_links, least_in_doubt)),
        _spread(apart, count - linked_count, max(doubtful_apart, least_in_doubt)),
    ]
    return pl.concat(picked).select(rated.columns).sample(fraction=1, shuffle=True, seed=seen.height)


def _weakest_links(trial: Trial, pairs: pl.DataFrame) -> pl.DataFrame:
    """For each cluster, the pair that is rated most like its weakest merge. The weakest come first."""
    of_records = pl.lit(pl.Series(trial.linkage.clustering.probabilities))
    weakest_merge = pl.min_horizontal(of_records.gather(pl.col(end)) for end in PAIR)
    links = pairs.filter(is_linked(trial)).with_columns(merge=weakest_merge)
    links = links.sort("merge", (pl.col("probability") - pl.col("merge")).abs(), "score", *PAIR)
    return links.unique("clusters", keep="first", maintain_order=True).drop("merge")


def _likeliest_apart(trial: Trial, pairs: pl.DataFrame) -> pl.DataFrame:
    """The best pair of each cluster with another that could be the same person. The likeliest come first."""
    holders = pl.lit(pl.Series(_exclusive_holders(trial)))
    share_no_file = (holders.gather(cluster_of(trial, "left")) & holders.gather(cluster_of(trial, "right"))) == 0
    apart = pairs.filter(~is_linked(trial) & share_no_file)
    apart = apart.sort("probability", "score", *PAIR, descending=True)
    is_best_of_both = [pl.col("clusters").struct.field(end).is_first_distinct() for end in ("lower", "higher")]
    return apart.filter(is_best_of_both)


def _exclusive_holders(trial: Trial) -> np.ndarray:
    """For each cluster, a bit for each file that holds it and holds nobody twice."""
    clusters = trial.linkage.clustering.clusters
    holders = np.zeros(len(clusters), np.uint64)
    start = 0
    for bit, owner in enumerate(trial.linkage.summary.owners):
        if not owner.declared_duplicates:
            holders[clusters[start : start + owner.records]] |= np.uint64(1 << bit)
        start += owner.records
    return holders


def _spread(pairs: pl.DataFrame, count: int, among_first: int) -> pl.DataFrame:
    """Pick `count` of the first pairs at even steps, so that the labels show how far from the threshold a run errs."""
    count = min(count, pairs.height)
    among_first = min(max(among_first, count), pairs.height)
    return pairs[np.arange(count) * among_first // max(count, 1)]
