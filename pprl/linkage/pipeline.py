"""The matcher, stage by stage. Every profile goes through `link`."""

from dataclasses import dataclass, replace

import numpy as np

from pprl.core.arrays import one_blas_thread
from pprl.core.progress import Progress
from pprl.linkage.accounting import SourcePairResult, summarise
from pprl.linkage.classification.assignment import one_to_one
from pprl.linkage.classification.calibration import Calibration
from pprl.linkage.classification.thresholds import (
    LIKELY,
    DecisionRule,
    PairClassifier,
    cut_probability,
    decide,
    linkable_counts,
    lowest_kept_score,
)
from pprl.linkage.clustering.constraints import NO_CONSTRAINTS, LinkConstraints
from pprl.linkage.clustering.result import Clustering, cluster_records
from pprl.linkage.numbering import InSources
from pprl.linkage.pairs import NO_PAIRS, NO_RATINGS, Pairs, Ratings, ScoredPairs
from pprl.linkage.scorer import Model, Scorer
from pprl.linkage.settings import Settings
from pprl.linkage.stages import Candidates, LikelyMatches, SearchPlan, Stages, Survey
from pprl.linkage.summary import Summary


@dataclass(frozen=True)
class Linkage:
    clustering: Clustering
    summary: Summary
    rules: list[DecisionRule]
    """The decision rule of each source pair."""
    plans: list[SearchPlan]
    """How each source pair was searched, in the order of the rules."""
    model: Model
    candidates: Pairs[InSources] = NO_PAIRS
    """The candidate pairs, which are kept only if they were asked for."""
    ratings: Ratings = NO_RATINGS
    """What the run made of each candidate."""
    scorer: Scorer | None = None
    """The run's scorer. It is kept only with the candidates, since it holds on to the records."""

    @property
    def cut_probability(self) -> float:
        """The probability from which pairs were linked.

        If a stored summary lacks it, it is read from the thresholds.
        """
        if self.summary.probability is not None:
            return self.summary.probability
        return cut_probability(self.rules, Settings(cut=self.summary.threshold))


@one_blas_thread()
def link(
    stages: Stages,
    settings: Settings,
    progress: Progress,
    constraints: LinkConstraints[InSources] = NO_CONSTRAINTS,
    *,
    keep_candidates: bool = False,
) -> Linkage:
    index = stages.index

    # Candidates. Where a search of two files is costly, this first pass is only a pilot.
    first_passes = [stages.first_pass(files) for files in index.source_pairs()]

    # Comparison. One scorer serves all files, and learns from their candidates what is common and what is telling.
    with progress.stage("rescore"):
        scorer = stages.comparator.learn_scorer(
            Pairs.joined([candidates.pairs for candidates in first_passes]),
            sum(candidates.compared for candidates in first_passes),
        )

    # Score and probability, one source pair at a time. Only the pairs that may be matches are kept.
    results: list[SourcePairResult] = []
    of_small_files = {}
    pilots_compared = 0
    while first_passes:
        candidates = first_passes.pop(0)
        scored = _score(candidates, scorer, progress)
        calibration = stages.calibrate(candidates, scored, scorer)
        if candidates.second_pass:
            pilots_compared += candidates.compared
            matches = _likely_matches(candidates, scored, calibration, settings)
            candidates = candidates.second_pass(matches)
            scored = _score(candidates, scorer, progress)
            if candidates.has_runners_up:
                calibration = stages.calibrate(candidates, scored, scorer)
            else:  # the pilot's probabilities stand
                calibration = replace(calibration, counts=linkable_counts(candidates.files, scored))
        if calibration.own_estimate:
            of_small_files[len(results)] = scored
        edges = scored.from_score(lowest_kept_score(calibration, settings)).pairs
        if not keep_candidates:
            candidates = replace(candidates, pairs=NO_PAIRS)
        results.append(SourcePairResult(candidates, calibration, edges))
        del scored
    if stages.survey:
        results = _with_pooled_estimate(stages.survey, results, of_small_files, scorer, settings)

    # Clusters, under one threshold for each source pair.
    with progress.stage("cluster"):
        rules = decide([(result.candidates.files, result.calibration) for result in results], settings)
        classifier = PairClassifier.of(index, rules)
        clustering = cluster_records(
            index,
            Pairs.joined([result.edges for result in results]),
            scorer,
            stages.comparator.dice,
            classifier,
            constraints,
            settings.methods.for_stage("clustering"),
        )
        summary = summarise(stages, scorer, results, rules, clustering, pilots_compared, settings)

    kept: Pairs[InSources] = NO_PAIRS
    ratings = NO_RATINGS
    if keep_candidates:
        pairs = Pairs.joined([result.candidates.pairs for result in results])
        scores = scorer(pairs)
        ratings = Ratings(scores, classifier.probability(pairs, scores))
        kept = pairs.reindex(index.from_sources().inverse())
    plans = [result.candidates.plan for result in results]
    summary = summary.model_copy(update={"seconds": progress.seconds})
    return Linkage(
        clustering, summary, rules, plans, stages.model(), kept, ratings, scorer if keep_candidates else None
    )


def _with_pooled_estimate(
    survey: Survey,
    results: list[SourcePairResult],
    of_small_files: dict[int, ScoredPairs],
    scorer: Scorer,
    settings: Settings,
) -> list[SourcePairResult]:
    """The results, with one estimate shared by the source pairs that are each too small for their own.

    `of_small_files` has their scored pairs, by their places among the results.
    """
    small = [results[place] for place in of_small_files]
    sources = [source for result in small for source in (result.candidates.files.left, result.candidates.files.right)]
    records = sum({source.number: source.size for source in sources}.values())
    calibrations = survey.pooled([result.calibration for result in small], records, scorer)
    results = list(results)
    for (place, scored), calibration in zip(of_small_files.items(), calibrations, strict=True):
        edges = scored.from_score(lowest_kept_score(calibration, settings)).pairs
        results[place] = SourcePairResult(results[place].candidates, calibration, edges)
    return results


def _score(candidates: Candidates, scorer: Scorer, progress: Progress) -> ScoredPairs:
    with progress.stage("rescore"):
        return ScoredPairs.ranked(candidates.pairs, scorer(candidates.pairs))


def _likely_matches(
    pilot: Candidates, scored: ScoredPairs, calibration: Calibration, settings: Settings
) -> LikelyMatches:
    """The pairs of a pilot that the run would link."""
    if settings.threshold:
        likely = scored.scores >= np.float32(settings.threshold)
        weights = np.ones(len(scored.scores))
    else:
        weights = np.asarray(calibration.probability(scored.scores), float)
        likely = weights >= LIKELY
    if pilot.files.one_to_one:
        likely &= one_to_one(scored.pairs)
    return LikelyMatches(scored.pairs[likely], weights[likely])
