"""A trial run that heeds labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from pprl.core.errors import InputError
from pprl.core.progress import Progress
from pprl.evaluation.review.changes import Changes
from pprl.evaluation.review.learning import ThresholdMove, better_threshold, clashes, constraints_of
from pprl.evaluation.review.rated import PAIR, rated_pairs, with_ratings
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS, LinkConstraints
from pprl.linkage.numbering import InSources
from pprl.linkage.resources import Resources
from pprl.linkage.settings import Settings
from pprl.linkage.summary import Summary
from pprl.records.extract import Extract
from pprl.schema.schema import Schema
from pprl.schemes.profiles import rules_of
from pprl.trial.choices import DEFAULTS, Choices
from pprl.trial.run import Trial, link_extracts


@dataclass(frozen=True)
class TrialJob:
    """A trial that can be run again and again. The records keep their numbers, and the pairs their scores."""

    extracts: dict[str, Extract]
    duplicates: bool
    seed: int = field(repr=False)

    @property
    def schema(self) -> Schema:
        return next(iter(self.extracts.values())).schema

    def run(
        self,
        progress: Progress,
        settings: Settings = DEFAULTS.settings,
        constraints: LinkConstraints[InSources] = NO_CONSTRAINTS,
    ) -> Trial:
        return link_extracts(
            self.extracts,
            Choices(settings),
            self.seed,
            progress,
            duplicates=self.duplicates,
            resources=Resources(candidates=True),
            constraints=constraints,
        )


@dataclass(frozen=True)
class ReviewedRun:
    job: TrialJob
    first: Trial
    """The run with no label and the automatic threshold.

    Every later run starts from it, so an undone label leaves no trace.
    """
    rated: pl.DataFrame
    """The first run's pairs."""
    trial: Trial
    labels_used: int = 0
    given_cut: float | None = None
    """The cut that the user gave, as a probability of a match."""
    move: ThresholdMove | None = None
    """What the labels did to the threshold."""
    changes: Changes | None = None
    """How the links differ from those of the run before."""

    @classmethod
    def without_labels(cls, job: TrialJob, progress: Progress) -> "ReviewedRun":
        trial = job.run(progress)
        return cls(job, trial, rated_pairs(trial), trial)

    @property
    def summary(self) -> Summary:
        return self.trial.linkage.summary

    @property
    def settings(self) -> Settings:
        return _settings(self.move, self.given_cut)

    @property
    def owners_find_duplicates(self) -> bool:
        """Whether the links within a file are the same at any threshold."""
        return rules_of(self.job.schema.profile).owners_find_duplicates

    @cached_property
    def rated_now(self) -> pl.DataFrame:
        return self.rated if self.trial is self.first else rated_pairs(self.trial)

    def again(self, labels: pl.DataFrame, given_cut: float | None, progress: Progress) -> "ReviewedRun":
        """Run again under these labels.

        They are numbered, and say whether each pair was `picked`. A given cut goes before the threshold that they
        suggest.
        """
        if clashing := clashes(labels, self.first).count():
            raise InputError(
                f"{clashing:,} labels cannot all hold. They are marked under Your labels: undo one of them."
            )
        move = None if given_cut else better_threshold(self._evidence(labels), self.first)
        trial = self.job.run(progress, _settings(move, given_cut), constraints_of(labels))
        best_first = self.rated.sort("score", descending=True)
        notable = pl.concat([labels.select(PAIR), best_first.select(PAIR)])
        changes = Changes.between(self.trial, trial, notable)
        return replace(self, trial=trial, labels_used=labels.height, given_cut=given_cut, move=move, changes=changes)

    def _evidence(self, labels: pl.DataFrame) -> pl.DataFrame:
        """The labels that can speak of the threshold."""
        evidence = with_ratings(labels.filter("picked"), self.rated)
        if self.owners_find_duplicates:
            return evidence.filter(pl.col("source") != pl.col("other_source"))
        return evidence


def _settings(move: ThresholdMove | None, given_cut: float | None) -> Settings:
    """The settings for a moved threshold, or else for a given cut.

    Labels move the score threshold, since they correct the very probabilities that a given cut relies on.
    """
    return Settings(cut=move.cut) if move else Settings(probability=given_cut)
