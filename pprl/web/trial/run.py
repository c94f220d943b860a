"""A trial run as the pages show it. It never changes, so each list is made once."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from pprl.core.progress import Progress
from pprl.evaluation.labels import pairs_in
from pprl.evaluation.review.rated import PAIR, with_ratings
from pprl.evaluation.review.run import ReviewedRun, TrialJob
from pprl.reports.run_setup import RunSetup
from pprl.schema.schema import Schema
from pprl.schemes.profiles import left_open
from pprl.web.shown import stamp_of
from pprl.web.trial.files import TrialInput
from pprl.web.trial.label_book import Editions
from pprl.web.trial.records import Records

_SEED_BITS = 128  # the throwaway key comes from the seed, so it must not be guessable
_ANSWER_COLUMNS = pl.Schema({"key": pl.String, "match": pl.Boolean, "left": pl.Int32, "right": pl.Int32})


@dataclass(frozen=True, eq=False, repr=False)
class TrialRun:
    number: int
    given: TrialInput
    reviewed: ReviewedRun
    records: Records
    answers: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_ANSWER_COLUMNS))
    """The labels that the run heeded."""
    is_of_new_files: bool = True
    """Whether the run read new files, and did not just link the records of the run before again."""

    @classmethod
    def first(cls, number: int, given: TrialInput, progress: Progress) -> "TrialRun":
        with progress.stage("cleaning the values"):
            extracts = given.extraction.required_extracts()
        job = TrialJob(extracts, given.duplicates, secrets.randbits(_SEED_BITS))
        reviewed = ReviewedRun.without_labels(job, progress)
        return cls(number, given, reviewed, Records(extracts, reviewed.first))

    def again(self, number: int, answers: pl.DataFrame, cut: float | None, progress: Progress) -> "TrialRun":
        reviewed = self.reviewed.again(answers, cut, progress)
        return replace(self, number=number, reviewed=reviewed, answers=answers, is_of_new_files=number == self.number)

    def heeded(self, answers: pl.DataFrame) -> bool:
        """Whether these are exactly its labels."""
        return set(answers.select("key", "match").iter_rows()) == set(self.answers.select("key", "match").iter_rows())

    @cached_property
    def forced(self) -> set[int]:
        """The records that a label joined to another."""
        return set(pairs_in(self.answers.filter("match")).records().tolist())

    @cached_property
    def editions(self) -> Editions:
        extracts = self.reviewed.job.extracts
        editions = {}
        for file in self.given.files:
            id_column = extracts[file.source].mapping.id_column
            mapping = file.mapping
            editions[file.source] = stamp_of([file.digest, mapping.sheet, mapping.layout, mapping.roles, id_column])
        return editions

    @property
    def numbering(self) -> object:
        """All that decides which record has which number, as `require_shown` takes it."""
        return list(self.editions.items()), self.reviewed.job.schema.profile

    @property
    def schema(self) -> Schema:
        """The schema to export, which names a profile only if one was asked for."""
        return left_open(self.reviewed.job.schema, self.given.schema, self.given.profile)

    @property
    def setup(self) -> RunSetup:
        files = {file.source: file.name for file in self.given.files}
        return RunSetup(self.reviewed.job.schema, self.reviewed.settings, files, tuple(self._options()))

    def _options(self) -> Iterable[str]:
        if self.given.schema_file:
            yield f"the schema {self.given.schema_file.name}"
        if self.given.duplicates:
            yield "a file may hold a person twice"
        for file in self.given.files:
            yield from file.options
        if self.answers.height:
            yield f"{self.answers.height:,} label(s)"

    @cached_property
    def groups(self) -> pl.DataFrame:
        """Each cluster of several records, the weakest first: its `records`, and its records' `sources`."""
        trial = self.reviewed.trial
        clustering = trial.linkage.clustering
        records = trial.records.with_columns(
            records=trial.numbers,
            cluster=clustering.clusters[trial.numbers],
            probability=pl.Series(clustering.probabilities[trial.numbers], nan_to_null=True),
        )
        linked = records.filter(pl.len().over("cluster") > 1)
        groups = linked.group_by("cluster").agg("records", pl.col("probability").min(), sources="source")
        return groups.sort("probability", "cluster")

    @cached_property
    def duplicates(self) -> pl.DataFrame:
        """The groups with two records of one file, the largest first."""
        size = pl.col("sources").list.len()
        groups = self.groups.filter(pl.col("sources").list.n_unique() < size)
        return groups.sort(size, descending=True, maintain_order=True)

    def group_of(self, record: int) -> list[int]:
        """The records of its cluster."""
        clusters = self.reviewed.trial.linkage.clustering.clusters
        return [int(member) for member in np.flatnonzero(clusters == clusters[record])]

    @cached_property
    def possible(self) -> pl.DataFrame:
        """The possible matches, the likeliest first."""
        clustering = self.reviewed.trial.linkage.clustering
        pairs = clustering.possible
        table = pl.DataFrame({"left": pairs.left, "right": pairs.right})
        return table.with_columns(probability=clustering.possible_probabilities).sort("probability", *PAIR).reverse()

    @cached_property
    def changed(self) -> pl.DataFrame | None:
        """The pairs that stand for what changed since the run before, if that was of the same records."""
        changes = self.reviewed.changes
        if not changes:
            return None
        labelled = self.answers.select(*PAIR, labelled=True)
        pairs = changes.pairs.join(labelled, on=PAIR, how="left", maintain_order="left")
        return with_ratings(pairs, self.reviewed.rated_now)
