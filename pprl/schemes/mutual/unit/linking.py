"""Link under the mutual profile, from a table of counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from pprl.core.arrays import Flags, Floats, Integers, one_blas_thread
from pprl.core.options import Profile
from pprl.core.progress import Progress
from pprl.linkage.accounting import with_clusters
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.classification.calibration import Basis, Calibration
from pprl.linkage.classification.thresholds import linkable_counts
from pprl.linkage.clustering.constraints import LinkConstraints
from pprl.linkage.index import RecordIndex, check_linkable
from pprl.linkage.numbering import InSources
from pprl.linkage.pair_table import PairTable, ScoreTable
from pprl.linkage.pairs import Pairs, ScoredPairs
from pprl.linkage.pipeline import Linkage, link
from pprl.linkage.scorer import ScorePairs, Scorer
from pprl.linkage.settings import Settings
from pprl.linkage.stages import Candidates, Stages
from pprl.schemes.match_keys.model.calibration import ENOUGH_KNOWN, KnownNonMatches, probabilities_of_bins
from pprl.schemes.match_keys.model.graded import GradedPairs
from pprl.schemes.match_keys.model.learning import LEAST_MATCHES, expected_non_matches
from pprl.schemes.match_keys.model.stages import SourcePairs, in_pool, index_of, score_of
from pprl.schemes.match_keys.vectors import MOST_SHARED_TAGS, ComparisonTable, NonMatches
from pprl.schemes.mutual.layout import MutualLayout
from pprl.schemes.mutual.unit.missed import estimate_missed
from pprl.schemes.mutual.unit.model import Patterns, first_steps, fit_steps, telling_kinds, without_marks

_ROUNDS = 5
"""The rounds of fitting.

The links decide how many non-matches to expect, and those the links. The number is fixed, so that runs repeat.
"""
_SWAMPED_COUNTS = slice(1, 3)
_CLEARER_COUNTS = slice(3, 7)
"""Counts of common tags at which strangers can hide the matches, and the next ones, at which matches stand out."""


@dataclass(frozen=True)
class Source:
    name: str
    persons: int
    """The number of the owner's handles, dummy records included."""
    duplicates: bool
    non_matches: NonMatches


def graded_by_counts(layout: MutualLayout, table: ComparisonTable) -> GradedPairs:
    """The graded pairs. A pair's levels are its counts, and its Dice coefficient is that of its two sets of tags."""
    tags = layout.count(table.vectors, *telling_kinds(layout)).clip(max=MOST_SHARED_TAGS).astype(np.uint8)
    dice = (table.vectors.sum(axis=1) / len(layout.keys)).clip(max=1).astype(np.float32)
    return GradedPairs(table.pairs, table.vectors, tags, dice)


def link_by_counts(
    layout: MutualLayout,
    sources: Sequence[Source],
    graded: GradedPairs,
    settings: Settings,
    progress: Progress,
    constraints: LinkConstraints[InSources],
    *,
    keep_candidates: bool,
) -> Linkage:
    sizes = [source.persons for source in sources]
    check_linkable(sizes)
    index = index_of([source.name for source in sources], [source.duplicates for source in sources], sizes)
    known = KnownNonMatches([source.non_matches for source in sources], sizes)
    with progress.stage("rescore"), one_blas_thread():
        fitted = _Fitted.learn(layout, index, graded, known)
    stages = Stages(index, SourcePairs(index, graded).first_pass, fitted, fitted.calibrate)
    linkage = link(stages, settings, progress, constraints, keep_candidates=keep_candidates)

    missed = estimate_missed(graded, fitted.log_odds, linkage.clustering.clusters, index.owners)
    summary = linkage.summary.model_copy(update={"profile": Profile.MUTUAL, **missed.in_summary()})
    return replace(linkage, summary=with_clusters(summary, linkage.clustering, settings))


@dataclass(frozen=True)
class _CountScorer:
    scores: ScorePairs

    name = "score of common tags"
    certain_score = 0.8
    fallback_threshold = 0.5
    own_probabilities = None

    def __call__(self, pairs: Pairs) -> Floats:
        return self.scores(pairs)


@dataclass(frozen=True)
class _Fitted:
    """The fitted model. All owners share it, but each two of them have their own share of matches."""

    graded: GradedPairs
    log_odds: Floats
    shifts: dict[tuple[int, int], float]
    """For each two owners, what is added to the log odds."""
    known_pairs: int

    @classmethod
    def learn(cls, layout: MutualLayout, index: RecordIndex, graded: GradedPairs, known: KnownNonMatches) -> "_Fitted":
        vectors = np.concatenate([graded.levels, known.vectors(), without_marks(layout, known.vectors())])
        _, firsts, numbers = np.unique(vectors.view(f"V{vectors.shape[1]}").ravel(), True, True)
        patterns = Patterns.of(layout, vectors[firsts])
        of_candidates = numbers[: len(graded)]
        of_known, of_known_without_marks = np.split(numbers[len(graded) :], 2)
        source_pairs = SourcePairs(index, graded)
        groups = {files.sources: source_pairs.rows_of(files) for files in index.source_pairs() if not files.within_file}

        first = first_steps(layout)
        log_odds = patterns.log_odds(first)[of_candidates]
        shifts = dict.fromkeys(groups, 0.0)
        for _ in range(_ROUNDS if len(of_known) and groups else 0):
            counts = np.zeros(len(firsts))
            matches = {}
            non_matches = {}
            for owners, rows in groups.items():
                shifted = log_odds[rows] + shifts[owners]
                is_open = _is_not_outdone(in_pool(graded)[rows], shifted)
                counts += np.bincount(of_candidates[rows[is_open]], minlength=len(firsts))
                found = _matches_among(graded.tags[rows[is_open]], expit(shifted[is_open]))
                matches[owners] = found + LEAST_MATCHES
                by_rate = known.between(*owners, found)
                non_matches[owners] = expected_non_matches(by_rate, is_open.sum() - found)
            strangers = counts.sum() - sum(matches.values())
            known_counts = _count_known(patterns, of_known, of_known_without_marks, counts, strangers)
            steps = fit_steps(patterns, counts, known_counts, sum(non_matches.values()), first)
            log_odds = patterns.log_odds(steps)[of_candidates]
            pooled_odds = sum(matches.values()) / sum(non_matches.values())
            shifts = {owners: float(np.log(matches[owners] / non_matches[owners] / pooled_odds)) for owners in groups}
        return cls(graded, log_odds, shifts, len(of_known))

    def learn_scorer(self, candidates: Pairs, compared: int) -> Scorer:
        return _CountScorer(ScoreTable(self._table, score_of(self.log_odds)))

    def dice(self, pairs: Pairs) -> Floats:
        return ScoreTable(self._table, self.graded.dice)(pairs)

    def calibrate(self, candidates: Candidates, scored: ScoredPairs, scorer: Scorer) -> Calibration:
        files = candidates.files
        basis = Basis.KNOWN_NON_MATCHES if self.known_pairs >= ENOUGH_KNOWN else Basis.TOO_LITTLE_DATA
        probabilities = probabilities_of_bins(self.shifts.get(files.sources, 0))
        return Calibration(linkable_counts(files, scored), probabilities, Basis.MODEL if files.within_file else basis)

    @cached_property
    def _table(self) -> PairTable:
        return PairTable.of(in_pool(self.graded))


def _count_known(
    patterns: Patterns, of_known: Integers, without_marks: Integers, candidates: Floats, non_matches: float
) -> Floats:
    """The known non-matches of each pattern, were they as seldom contradicted as the candidates' non-matches are.

    An owner's identifiers tell its own namesakes apart, but not its people from those of an owner who has none.
    """
    is_contradicted = patterns.is_contradicted[of_known]
    seen = candidates[patterns.is_contradicted].sum()
    expected = is_contradicted.mean() * non_matches
    moved = is_contradicted * (1 - seen / expected if seen < expected else 0)
    return np.asarray(np.bincount(np.r_[of_known, without_marks], np.r_[1 - moved, moved], len(candidates)))


def _matches_among(tags: Integers, probabilities: Floats) -> float:
    """The matches among pairs with these counts of common tags.

    About as many matches have one common tag, or two, as have any of the next counts. If the model sees fewer, it must
    not take the rest for strangers: they would swell the non-matches that it expects, and so stay hidden for good.
    """
    pairs, matches = (np.bincount(tags, weights, _CLEARER_COUNTS.stop) for weights in (None, probabilities))
    likely = np.minimum(matches[_CLEARER_COUNTS].mean(), pairs[_SWAMPED_COUNTS])
    return float(matches.sum() + (likely - matches[_SWAMPED_COUNTS]).clip(min=0).sum())


def _is_not_outdone(pairs: Pairs, log_odds: Floats) -> Flags:
    """The pairs of two owners that no likelier link rules out. The others say nothing of the pairs to be decided."""
    likely = np.flatnonzero(log_odds > 0)
    likely = likely[np.argsort(-log_odds[likely], kind="stable")]
    links: Integers = likely[one_to_one(pairs[likely])]
    is_linked = np.zeros(int(pairs.right.max(initial=0)) + 1, np.bool_)
    is_linked[pairs[links].records()] = True
    is_open = ~is_linked[pairs.left] & ~is_linked[pairs.right]
    is_open[links] = True
    return is_open
