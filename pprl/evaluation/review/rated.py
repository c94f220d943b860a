"""A trial run's candidate pairs, each with what the run made of it."""

import polars as pl

from pprl.trial.run import Trial

PAIR = ["left", "right"]


def rated_pairs(trial: Trial) -> pl.DataFrame:
    """A row for each pair of records, by their numbers `left` and `right`, of which `left` is the lower.

    Beside them stand the pair's `score` and `probability`. The trial must have kept its candidates.
    """
    linkage = trial.linkage
    candidates = linkage.candidates.ordered()
    ratings = {"score": linkage.ratings.scores, "alone": linkage.ratings.probabilities}
    rated = pl.DataFrame({"left": candidates.left, "right": candidates.right, **ratings}).unique(PAIR)

    # The probability of a possible match also heeds the rest of its two clusters.
    possible = linkage.clustering.possible.ordered()
    probabilities = linkage.clustering.possible_probabilities
    as_possible = pl.DataFrame({"left": possible.left, "right": possible.right, "in_clusters": probabilities})
    rated = rated.join(as_possible, on=PAIR, how="left")
    return rated.select(*PAIR, "score", probability=pl.coalesce("in_clusters", "alone")).sort(PAIR)


def with_ratings(pairs: pl.DataFrame, rated: pl.DataFrame) -> pl.DataFrame:
    """The pairs with their `score` and `probability`, which are null for a pair that the run did not compare."""
    ordered = pairs.select(left=pl.min_horizontal(PAIR), right=pl.max_horizontal(PAIR))
    return pairs.hstack(ordered.join(rated, on=PAIR, how="left", maintain_order="left").drop(PAIR))


def is_linked(trial: Trial) -> pl.Expr:
    """Whether the records `left` and `right` share a cluster."""
    return cluster_of(trial, "left") == cluster_of(trial, "right")


def cluster_of(trial: Trial, record: str) -> pl.Expr:
    """The cluster of each record whose number is in this column."""
    return pl.lit(pl.Series(trial.linkage.clustering.clusters)).gather(pl.col(record))


def clusters_of(trial: Trial) -> pl.Expr:
    """The two clusters of a pair, the same in either order."""
    both = [cluster_of(trial, "left"), cluster_of(trial, "right")]
    return pl.struct(lower=pl.min_horizontal(both), higher=pl.max_horizontal(both))
