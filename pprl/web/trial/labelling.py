"""The user's labels, set against one run."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pprl.evaluation.labels import numbered
from pprl.evaluation.review.learning import clashes
from pprl.evaluation.review.picking import pick_pairs
from pprl.evaluation.review.rated import PAIR, is_linked, with_ratings
from pprl.web.trial.label_book import LabelBook
from pprl.web.trial.run import TrialRun

PAIRS_AT_ONCE = 10


@dataclass(frozen=True, repr=False)
class Labelling:
    run: TrialRun
    book: LabelBook

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The labels about the run's files, the newest first, with their records' numbers."""
        about_files = self.book.about(self.run.editions)
        return numbered(about_files, self.run.reviewed.first).drop_nulls(PAIR).reverse()

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The labels that say yes or no, without the pairs on which the user could not tell."""
        return self.labels.drop_nulls("match")

    @cached_property
    def standing(self) -> pl.DataFrame:
        """Each label with the pair's `probability`, whether it is `linked`, and any `clash`. Those come first."""
        reviewed = self.run.reviewed
        reasons = self.answers.select("key", clash=clashes(self.answers, reviewed.first))
        labels = with_ratings(self.labels, reviewed.rated_now).join(reasons, "key", "left", maintain_order="left")
        labels = labels.with_columns(linked=is_linked(reviewed.trial))
        return labels.sort(pl.col("clash").is_null(), maintain_order=True)

    @property
    def clashing(self) -> int:
        return self.standing["clash"].count()

    @property
    def contradicted(self) -> int:
        return self.standing.filter(pl.col("linked") != pl.col("match")).height

    @property
    def waits_for_a_run(self) -> bool:
        """Whether the labels are other than those that the run heeded."""
        return not self.run.heeded(self.answers)

    @cached_property
    def next_pairs(self) -> pl.DataFrame:
        reviewed = self.run.reviewed
        return pick_pairs(reviewed.trial, reviewed.rated_now, self.labels, PAIRS_AT_ONCE)

    @cached_property
    def about_other_files(self) -> pl.DataFrame:
        return self.book.about_others(self.run.editions).drop_nulls("match")
