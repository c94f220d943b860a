"""Sum up a linkage."""

from dataclasses import dataclass

import numpy as np

from pprl.core.arrays import Integers
from pprl.linkage.caveats import caveats, doubts_about
from pprl.linkage.classification.calibration import Calibration
from pprl.linkage.classification.histogram import BIN_CENTRES, first_certain_bin
from pprl.linkage.classification.thresholds import DecisionRule, cut_probability
from pprl.linkage.clustering.result import Clustering
from pprl.linkage.estimates import precision_interval, recall, recall_interval
from pprl.linkage.pairs import Pairs
from pprl.linkage.scorer import Scorer
from pprl.linkage.settings import POSSIBLE, Settings
from pprl.linkage.stages import Candidates, Stages
from pprl.linkage.summary import Interval, Overlap, OwnerSummary, RelationSummary, Summary

_DIGITS = 4
_MOST_OVERLAPS = 32
"""The most sets of owners that a summary lists. Many owners have more sets than anyone would read."""
_ENOUGH_ALIKE = 10
"""Fewer pairs that agree almost wholly may be a few twins, and say nothing of the fields."""
_LEAST_WEIGHT = 1e-9
"""A weight that every threshold has, so that thresholds can be averaged where nothing was linked."""


@dataclass(frozen=True)
class SourcePairResult:
    candidates: Candidates
    calibration: Calibration
    edges: Pairs
    """The candidates that may be matches, best first."""


def summarise(
    stages: Stages,
    scorer: Scorer,
    results: list[SourcePairResult],
    rules: list[DecisionRule],
    clustering: Clustering,
    pilots_compared: int,
    settings: Settings,
) -> Summary:
    owners = [
        OwnerSummary(
            name=source.name,
            records=len(source.rows),
            empty=source.empty,
            declared_duplicates=source.duplicates,
            undeclared_duplicates=stages.survey.undeclared_duplicates(source, scorer) if stages.survey else 0,
        )
        for source in stages.index.as_given
    ]
    relations = [_summarise_source_pair(result, rule, scorer) for result, rule in zip(results, rules, strict=True)]

    # A row for each source pair, and a column for each bin of score.
    counts = np.array([result.calibration.counts for result in results])
    probabilities = np.array([result.calibration.probabilities for result in results])
    under_threshold = np.array([rule.threshold for rule in rules])[:, None] > BIN_CENTRES
    possible = under_threshold & (probabilities >= POSSIBLE)
    estimated_false = (counts * (1 - probabilities)).sum(axis=0)

    searched = sum(result.candidates.compared for result in results)
    before_clustering = Summary(
        score=scorer.name,
        probability=cut_probability(rules, settings),
        reason=_reason_for_threshold(settings),
        estimated_missed_links=round(float((counts * probabilities)[possible].sum())),
        pairs_compared=pilots_compared + searched + (stages.survey.compared if stages.survey else 0),
        owners=tuple(owners),
        relations=tuple(sorted(relations, key=lambda relation: relation.owners)),
        histogram=tuple(map(int, counts.sum(axis=0))),
        estimated_false=tuple(estimated_false.round(2).tolist()),
    )
    return with_clusters(before_clustering, clustering, settings)


def with_clusters(summary: Summary, clustering: Clustering, settings: Settings) -> Summary:
    """The summary, with everything that follows from the clusters counted afresh."""
    records = len(clustering.clusters)
    ends = np.cumsum([owner.records for owner in summary.owners])
    names = [owner.name for owner in summary.owners]
    clusters_of = dict(zip(names, np.split(clustering.clusters, ends[:-1]), strict=True))
    sizes = np.bincount(clustering.clusters).astype(np.int32)

    owners = [
        owner.model_copy(update={"linked": int(np.count_nonzero(sizes[clusters_of[owner.name]] > 1))})
        for owner in summary.owners
    ]
    relations = [_with_counts(relation, clusters_of, records) for relation in summary.relations]
    clusters_by_size = {size: int(count) for size, count in enumerate(np.bincount(sizes)) if size and count}
    links = sum(size * (size - 1) // 2 * count for size, count in clusters_by_size.items())
    mean_threshold = np.average(
        [relation.threshold for relation in relations],
        weights=[relation.links + _LEAST_WEIGHT for relation in relations],
    )
    doubts = tuple(doubts_about(owners, relations, links, summary.unlike_share))
    precision = clustering.estimated_precision() if links and not doubts else None
    counted = {
        "links": links,
        "possible_links": len(clustering.possible),
        "threshold": round(float(mean_threshold), _DIGITS),
        **_estimates(summary, links, precision),
        "doubts": doubts,
        "owners": tuple(owners),
        "relations": tuple(relations),
        "cluster_sizes": clusters_by_size,
        "overlap": _overlaps(clusters_of, records),
        "warnings": tuple(caveats(owners, relations, clusters_by_size, links, precision, settings)),
    }
    return summary.model_copy(update=counted)


def _estimates(summary: Summary, links: int, precision: float | None) -> dict[str, float | Interval | None]:
    """Precision and recall with their intervals, under their names in a summary."""
    figures: dict[str, float | Interval | None] = dict.fromkeys(
        ["estimated_precision", "precision_interval", "estimated_recall", "recall_interval"]
    )
    if precision is None:
        return figures
    figures["estimated_precision"] = round(precision, _DIGITS)
    figures["precision_interval"] = precision_interval(links, precision)
    missed = summary.estimated_missed_links
    if summary.estimated_lost_by_blocking is not None:
        figures["estimated_recall"] = recall(links * precision, missed)
        figures["recall_interval"] = recall_interval(links * precision, missed, summary.estimated_lost_by_blocking)
    return figures


def _with_counts(relation: RelationSummary, clusters_of: dict[str, Integers], records: int) -> RelationSummary:
    one, other = relation.owners
    in_each_cluster = np.bincount(clusters_of[one], minlength=records)
    partners = in_each_cluster[clusters_of[other]]
    if one == other:  # each record was paired with itself, and each pair counted from both ends
        partners -= 1
        links = partners.sum() // 2
    else:
        links = partners.sum()
    is_shared = np.zeros(records, np.bool_)
    is_shared[clusters_of[other][partners > 0]] = True
    return relation.model_copy(update={"links": int(links), "people": int(np.count_nonzero(is_shared))})


def _overlaps(clusters_of: dict[str, Integers], records: int) -> tuple[Overlap, ...]:
    """The commonest sets of owners that hold a cluster."""
    names = sorted(clusters_of)
    # A bit for each owner. NumPy sorts words of 32 bits and more the quickest.
    word = np.uint32 if len(names) <= 32 else np.uint64
    holders: np.ndarray = np.zeros(records, word)
    for bit, name in enumerate(names):
        holders[clusters_of[name]] |= word(1 << bit)
    sets, counts = np.unique(holders[holders > 0], return_counts=True)
    overlaps = []
    for place in np.argsort(-counts, kind="stable")[:_MOST_OVERLAPS]:
        owners = tuple(name for bit, name in enumerate(names) if int(sets[place]) >> bit & 1)
        overlaps.append(Overlap(owners=owners, clusters=int(counts[place])))
    return tuple(overlaps)


def _summarise_source_pair(result: SourcePairResult, rule: DecisionRule, scorer: Scorer) -> RelationSummary:
    candidates = result.candidates
    first, second = sorted([candidates.files.left.name, candidates.files.right.name])
    tables, bits_per_table = candidates.plan.shape
    completeness = None if candidates.completeness is None else round(candidates.completeness, _DIGITS)
    return RelationSummary(
        owners=(first, second),
        threshold=round(min(rule.threshold, 1), _DIGITS),
        probability_if_alike=_probability_if_alike(result.calibration, scorer),
        basis=result.calibration.basis,
        blocking=candidates.blocking,
        tables=tables,
        bits_per_table=bits_per_table,
        pairs_compared=candidates.compared,
        estimated_pairs_completeness=completeness,
    )


def _probability_if_alike(calibration: Calibration, scorer: Scorer) -> float | None:
    certain = slice(first_certain_bin(scorer), None)
    counts = calibration.counts[certain]
    if counts.sum() < _ENOUGH_ALIKE:
        return None
    return round(float(np.average(calibration.probabilities[certain], weights=counts)), _DIGITS)


def _reason_for_threshold(settings: Settings) -> str:
    if settings.given_threshold:
        return "The threshold was given."
    if settings.probability:
        return "The probability was given."
    if settings.precision:
        return f"Any lower, and the estimated precision would fall under the {settings.precision} that was asked for."
    return "Above it a pair is more likely a match than not."
