"""What labels ask of a run: every one is a constraint, and together they may show a better score threshold."""

from dataclasses import dataclass
from math import comb

import numpy as np
import polars as pl

from pprl.evaluation.labels import pairs_in
from pprl.evaluation.review.rated import is_linked
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.trial.run import Trial

_BY_LUCK = 0.02
"""The threshold moves only if a fair coin would side with the move so seldom: at 6 labels to 0, 9 to 1 or 11 to 2.
That is stricter than the usual 0.05, because the best of several moves is put to the test."""
_CUT_DIGITS = 4
"""The decimal places of a threshold, which are those that a summary gives."""


def constraints_of(labels: pl.DataFrame) -> LinkConstraints[InSources]:
    """The pairs that the labels force and forbid. Labels have `left`, `right` and `match` throughout this module."""
    return LinkConstraints(pairs_in(labels.filter("match")), pairs_in(labels.filter(~pl.col("match"))))


def clashes(labels: pl.DataFrame, trial: Trial) -> pl.Series:
    """For each label, why no run of these files can meet it together with the others, or null."""
    groups = pl.lit(pl.Series(constraints_of(labels).groups(len(trial.numbers))))
    labels = labels.with_columns(group=groups.gather(pl.col("left")), other_group=groups.gather(pl.col("right")))
    is_inside = pl.col("group") == pl.col("other_group")
    contradicted = labels.filter(is_inside & ~pl.col("match"))["group"]

    firsts = labels.select("group", "source", record="left")
    others = labels.select(group="other_group", source="other_source", record="right")
    records = pl.concat([firsts, others]).unique()
    exclusive = [owner.name for owner in trial.linkage.summary.owners if not owner.declared_duplicates]
    doubled = records.filter(pl.col("source").is_in(exclusive), pl.len().over("group", "source") > 1)["group"]

    reason = (
        pl.when(is_inside & pl.col("group").is_in(contradicted.implode()))
        .then(pl.lit("By these labels, two records are both one person and two."))
        .when(is_inside & pl.col("group").is_in(doubled.implode()))
        .then(pl.lit("By these labels a file holds a person twice, which this run does not allow."))
    )
    return labels.select(reason).to_series()


@dataclass(frozen=True)
class ThresholdMove:
    cut: float
    mended: int
    """The labelled pairs that the run had wrong, and that lie on the right side of the new threshold."""
    spoilt: int
    """The labelled pairs that the run had right, and that lie on the wrong side of the new threshold."""


def better_threshold(labels: pl.DataFrame, trial: Trial) -> ThresholdMove | None:
    """A threshold that suits the labels better than the trial's own beyond doubt. The labels need a `score`.

    It never passes the last label that speaks for it. The pairs must have been picked without a look at their values:
    a list of known matches would pull any threshold down.
    """
    labels = labels.drop_nulls("score")
    scores = labels["score"].cast(pl.Float64).to_numpy()
    is_match = labels["match"].to_numpy()
    was_linked = labels.select(is_linked(trial)).to_series().to_numpy()

    step = 10.0**-_CUT_DIGITS
    just_under_matches = np.floor(scores[is_match & ~was_linked] / step) * step
    just_over_others = (np.floor(scores[~is_match & was_linked] / step) + 1) * step
    moves = []
    for cut in np.r_[just_under_matches, just_over_others].round(_CUT_DIGITS).clip(step, 1):
        changes = (scores >= cut) != was_linked
        mended = int(np.count_nonzero(changes & (is_match != was_linked)))
        moves.append(ThresholdMove(float(cut), mended, int(changes.sum()) - mended))

    def gain_then_nearness(move: ThresholdMove) -> tuple[int, float]:
        return move.mended - move.spoilt, -abs(move.cut - trial.linkage.summary.threshold)

    best = max(moves, key=gain_then_nearness, default=None)
    return best if best and _chance_by_luck(best) <= _BY_LUCK else None


def _chance_by_luck(move: ThresholdMove) -> float:
    """The one-sided sign test."""
    changed = move.mended + move.spoilt
    return float(sum(comb(changed, spoilt) for spoilt in range(move.spoilt + 1)) / 2**changed)
