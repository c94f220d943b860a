"""Calibrate the scores of filters against known non-matches: the best pairs within each file."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from pprl.core.arrays import Flags, Floats
from pprl.core.progress import Progress
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.classification.calibration import Basis, Calibration
from pprl.linkage.classification.histogram import BIN_CENTRES, BINS, ScoreHistogram, bin_of
from pprl.linkage.classification.thresholds import linkable_counts
from pprl.linkage.index import SourcePair, SourceSlice
from pprl.linkage.pairs import Pairs, ScoredPairs
from pprl.linkage.scorer import Scorer
from pprl.linkage.stages import Candidates
from pprl.schema.schema import Schema
from pprl.schemes.filters.unit.calibration.curves import from_non_matches, from_shape, pooled
from pprl.schemes.filters.unit.calibration.namesakes import Namesakes
from pprl.schemes.filters.unit.calibration.non_matches import NonMatchSample, better_links
from pprl.schemes.filters.unit.methods.kernel_search import KernelSearch
from pprl.schemes.filters.unit.pool import FilterPool
from pprl.schemes.filters.unit.scoring.classifier import LearnedScorer
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.fill import filled_shares
from pprl.schemes.filters.unit.scoring.select import BestRows, dice_of_records
from pprl.schemes.filters.unit.search.lsh_tables import LshTables


@dataclass(frozen=True)
class WithinFileCalibrator:
    pool: FilterPool
    samples: dict[int, Candidates]
    """The best pairs within each file that holds nobody twice, by the position of its source."""
    schema: Schema
    filled_shares: Floats
    progress: Progress

    @classmethod
    def sampling(cls, search: KernelSearch, schema: Schema, progress: Progress) -> "WithinFileCalibrator":
        """A calibrator that has searched a sample of each file without duplicates against that same file."""
        with progress.stage("sample"):
            samples = {
                source.number: search.sample(SourcePair(source, source))
                for source in search.pool.index.slices
                if not source.duplicates
            }
        return cls(search.pool, samples, schema, filled_shares(search.pool, schema), progress)

    @property
    def compared(self) -> int:
        return sum(sample.compared for sample in self.samples.values())

    def calibrate(self, candidates: Candidates, scored: ScoredPairs, scorer: Scorer) -> Calibration:
        files = candidates.files
        with self.progress.stage("threshold"):
            if isinstance(scorer, BestRows) and isinstance(scorer.of_rows, LearnedScorer):
                probabilities = scorer.of_rows.own_probabilities(BIN_CENTRES)
                return Calibration(linkable_counts(files, scored), probabilities, Basis.LABELS)
            equal = self._have_equal_filters(scored.pairs, scored.scores, scorer)
            least_filled = self.filled_shares[list(files.sources)].min()
            namesakes = Namesakes.under(self.schema, least_filled)
            if not files.one_to_one:
                pairs = ScoreHistogram.of(scored.scores, equal, scorer)
                searched = files.all_pairs * candidates.queries / max(files.left.size, 1)
                return from_shape(pairs, files.records, scorer, namesakes.strangers * searched)

            is_best = one_to_one(scored.pairs)
            links = ScoreHistogram.of(scored.scores[is_best], equal[is_best], scorer)
            runners_up = ScoreHistogram.of(scored.scores[~is_best], equal[~is_best], scorer)
            best = ScoredPairs(scored.pairs[is_best], scored.scores[is_best])
            # Pairs within a file that has more fields than the other are no fair example of the pairs across.
            fair = [source for source in (files.left, files.right) if self.filled_shares[source.number] == least_filled]
            within = reduce(add, (self._non_matches(source, candidates, best, scorer) for source in fair))
            sizes = (candidates.queries, files.right.size)
            return from_non_matches(links, runners_up, within, sizes, scorer, namesakes)

    def undeclared_duplicates(self, source: SourceSlice, scorer: Scorer) -> int:
        sample = self.samples.get(source.number)
        if sample is None:
            return 0
        certain = sample.pairs[scorer(sample.pairs) >= scorer.certain_score]
        repeats: float = len(np.unique(certain.right))
        if sample.queries < source.size:  # a sample finds a pair from either of its records
            repeats = len(np.unique(certain.left)) / 2 * source.size / sample.queries
        repeats += len(source.copies)
        namesakes = Namesakes.under(self.schema, self.filled_shares[source.number])
        namesake_share = namesakes.share_of(repeats, SourcePair(source, source).all_pairs, source.size)
        return round(repeats * (1 - namesake_share))

    def pooled(self, calibrations: list[Calibration], records: int, scorer: Scorer) -> list[Calibration]:
        return pooled(calibrations, records, scorer)

    def _non_matches(
        self, source: SourceSlice, across: Candidates, links: ScoredPairs, scorer: Scorer
    ) -> NonMatchSample:
        """The pairs within one file, as far as the search across files would have found them."""
        sample = self.samples[source.number]
        plan = across.plan
        filters = self.pool.filters
        pairs = sample.pairs
        if plan.floor:
            pairs = pairs[dice_of_records(self.pool)(pairs) >= plan.floor]
        if plan.tables is not None:
            rows = self.pool.best_rows(pairs, Dice(filters))
            pairs = pairs[LshTables(plan.tables).meets(filters[rows.left] ^ filters[rows.right])]
        scores = scorer(pairs)
        histogram = ScoreHistogram.of(scores, self._have_equal_filters(pairs, scores, scorer), scorer)
        if across.queries < across.files.left.size:  # a pilot does not show which records are free
            return NonMatchSample(histogram, sample.compared)

        link_scores = np.zeros(len(self.pool.index), np.float32)
        link_scores[links.pairs.records()] = np.tile(links.scores, 2)
        # A tie with a record's link goes either way.
        left_is_free = np.heaviside(scores - link_scores[pairs.left], 0.5)
        right_is_free = np.heaviside(scores - link_scores[pairs.right], 0.5)
        link_counts = np.bincount(bin_of(links.scores), minlength=BINS).astype(float)
        free_share = 1 - better_links(link_counts) / max(source.size, 1)
        both_free = np.bincount(bin_of(scores), left_is_free * right_is_free, BINS).astype(float)
        return NonMatchSample(histogram, sample.compared, both_free, histogram.counts * free_share**2)

    def _have_equal_filters(self, pairs: Pairs, scores: Floats, scorer: Scorer) -> Flags:
        """Whether each pair both scores as certain and has two equal filters."""
        equal = scores >= scorer.certain_score
        equal[equal] = dice_of_records(self.pool)(pairs[equal]) == 1
        return equal
