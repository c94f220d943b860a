"""Learn from labelled pairs, and pick the pairs that are most worth labelling."""

from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import polars as pl

from pprl.core.arrays import Flags, Floats, Integers
from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.core.progress import Progress
from pprl.core.wording import Message
from pprl.evaluation.labels import numbered, pairs_in
from pprl.linkage.index import SourcePair
from pprl.linkage.methods.learned import LearnedModel
from pprl.linkage.methods.selection import MethodSelection
from pprl.linkage.numbering import InBlocks, InSources
from pprl.linkage.pairs import Pairs
from pprl.linkage.resources import Resources
from pprl.linkage.scorer import Scorer
from pprl.records.extract import Extract
from pprl.schemes.filters.unit.methods import weighting
from pprl.schemes.filters.unit.methods.candidates import blocks_of, from_blocks
from pprl.schemes.filters.unit.methods.generator import blocking_input
from pprl.schemes.filters.unit.methods.graph import Graph
from pprl.schemes.filters.unit.methods.kernel_search import KernelSearch
from pprl.schemes.filters.unit.scoring import classifier
from pprl.schemes.filters.unit.scoring.select import BestRows
from pprl.schemes.filters.unit.scoring.similarity import ScoringInput
from pprl.schemes.filters.unit.search.engine import search_here
from pprl.trial.choices import DEFAULTS
from pprl.trial.run import Trial, link_extracts

_FEWEST_OF_EACH_KIND = 3
_INVERSE_REGULARISATION = 3
"""scikit-learn's `C`, on standardised features. It was set by trial, with about fifty labels."""
_LEAST_SPREAD = 1e-6
"""Keeps a constant feature from dividing by zero."""
_SHORTLIST = 10
"""Suggestions are the most varied among this many times as many pairs nearest to the threshold."""


@dataclass(frozen=True)
class _LabelledPairs:
    pairs: Pairs[InSources]
    is_match: Flags

    @property
    def has_both_kinds(self) -> bool:
        matches = int(self.is_match.sum())
        return min(matches, len(self.pairs) - matches) >= _FEWEST_OF_EACH_KIND


@dataclass(frozen=True)
class ActiveLearner:
    trial: Trial
    """A default trial run, whose candidate pairs are the ones to label."""
    records: ScoringInput
    scorer: Scorer

    @classmethod
    def from_trial_run(
        cls, extracts: dict[str, Extract], seed: int | None, progress: Progress, *, duplicates: bool
    ) -> "ActiveLearner":
        resources = Resources(candidates=True)
        trial = link_extracts(extracts, DEFAULTS, seed, progress, duplicates=duplicates, resources=resources)
        scorer = cast(BestRows, trial.linkage.scorer)  # the commands that learn ask for whole filters
        return cls(trial, ScoringInput(scorer.pool, next(iter(extracts.values())).schema), scorer.of_rows)

    def learn(
        self, labels: pl.DataFrame, purpose: Literal["meta-blocking", "classifier"], use: dict[str, str]
    ) -> LearnedModel:
        require("learn", "Learning from labels")
        from sklearn.linear_model import LogisticRegression

        labelled = self._find(labels)
        if not labelled.has_both_kinds:
            raise InputError(
                f"Learning needs at least {_FEWEST_OF_EACH_KIND} matches and {_FEWEST_OF_EACH_KIND} non-matches. "
                + Message("`pprl suggest` picks pairs.", "Label more pairs.")
            )
        if purpose == "classifier":
            features = self._classifier_features(labelled.pairs)
        else:
            features = self._meta_blocking_features(labelled.pairs, use)
        table = np.column_stack(list(features.values()))
        centre = table.mean(axis=0)
        spread = table.std(axis=0) + _LEAST_SPREAD
        fitted = LogisticRegression(C=_INVERSE_REGULARISATION).fit((table - centre) / spread, labelled.is_match)
        # The model is saved for the features as they are, and not standardised.
        weights = fitted.coef_[0] / spread
        return LearnedModel(
            purpose=purpose,
            intercept=float(fitted.intercept_[0] - weights @ centre),
            weights=dict(zip(features, weights.tolist(), strict=True)),
        )

    def suggest(self, labels: pl.DataFrame | None, budget: int) -> pl.DataFrame:
        """Pairs on both sides of the threshold, or of the classifier so far, that differ from each other."""
        require("learn", "Active learning")
        pairs = self.trial.linkage.candidates
        margins = self.scorer(self._in_pool(pairs)) - self.trial.linkage.summary.threshold
        if labels is not None:
            labelled = self._find(labels)
            if labelled.has_both_kinds:
                margins = self.learn(labels, "classifier", {}).log_odds(self._classifier_features(pairs))
            is_new = ~np.isin(pairs.ordered().codes(), labelled.pairs.ordered().codes())
            pairs = pairs[is_new]
            margins = margins[is_new]
        above = self._varied_near_threshold(pairs, margins, margins >= 0, budget - budget // 2)
        below = self._varied_near_threshold(pairs, margins, margins < 0, budget // 2)
        return self.trial.named(pairs[np.random.default_rng(0).permutation(np.r_[above, below])])

    def _varied_near_threshold(self, pairs: Pairs[InSources], margins: Floats, among: Flags, count: int) -> Integers:
        from sklearn.cluster import KMeans

        nearest_first = np.flatnonzero(among)[np.argsort(abs(margins[among]), kind="stable")]
        shortlist = nearest_first[: _SHORTLIST * count]
        table = np.column_stack(list(self._classifier_features(pairs[shortlist]).values()))
        if not count or len(np.unique(table, axis=0)) <= count:
            return shortlist[:count]
        standardised = (table - table.mean(axis=0)) / (table.std(axis=0) + _LEAST_SPREAD)
        groups = KMeans(count, random_state=0).fit_predict(standardised)
        _, first_of_each_group = np.unique(groups, return_index=True)
        return shortlist[first_of_each_group]

    def _find(self, labels: pl.DataFrame) -> _LabelledPairs:
        found = numbered(labels, self.trial).drop_nulls(["left", "right"])
        if unknown := labels.height - found.height:
            raise InputError(
                f"{unknown:,} labelled pair(s) name a source or ID that the files lack. "
                "Give the files that the pairs were picked from, under the same names, or remove those pairs."
            )
        return _LabelledPairs(pairs_in(found), found["match"].to_numpy())

    def _in_pool(self, pairs: Pairs[InSources]) -> Pairs:
        """The rows in the pool of the two filters that score best for each pair."""
        pool = self.records.pool
        return pool.best_rows(pairs.reindex(pool.index.from_sources()), self.scorer)

    def _classifier_features(self, pairs: Pairs[InSources]) -> dict[str, Floats]:
        return classifier.features(self.records, self.scorer, self._in_pool(pairs))

    def _meta_blocking_features(self, pairs: Pairs[InSources], use: dict[str, str]) -> dict[str, Floats]:
        """The features of each pair's edge in the blocking graph. A pair that shares no block gets zeros."""
        methods = MethodSelection.of(use | {"weighting": "cbs"}, None)  # any weighting brings in the default blocker
        if methods.block_keys:
            raise InputError(
                "A meta-blocking model cannot be learned on a blocker that needs blocking keys. "
                "Choose another, such as blocking=hamming-lsh."
            )
        pool = self.records.pool
        wanted = self._in_pool(pairs).ordered()
        features: dict[str, Floats] = {}
        owners = pool.index.owners[pool.rows.records_of(np.array([wanted.left, wanted.right]))]
        for left, right in np.unique(owners, axis=1).T:
            files = SourcePair(pool.index.slices[left], pool.index.slices[right])
            records = blocking_input(KernelSearch(pool, search_here), files, self.records.schema.length)
            to_pool = from_blocks(pool, files)
            for edges in Graph(blocks_of(records, methods), records).edges():
                codes = Pairs[InBlocks](edges.one, edges.other).reindex(to_pool).codes()
                labelled_edges = np.flatnonzero(np.isin(codes, wanted.codes()))
                rows, nth_edge = np.nonzero(wanted.codes()[:, None] == codes[labelled_edges])
                for name, values in weighting.features(edges).items():
                    features.setdefault(name, np.zeros(len(wanted)))[rows] = values[labelled_edges[nth_edge]]
        if not features:
            raise InputError(
                "That blocker puts no two of these records in one block, so there is nothing to learn. "
                "Choose another blocker, or leave the choice out."
            )
        return features
