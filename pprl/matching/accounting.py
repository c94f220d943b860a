"""Sum up a linkage, and put what could mislead into plain words."""

from collections.abc import Iterator

import numpy as np

from pprl.matching.calibration import CENTRES, Basis
from pprl.matching.clustering import Clusters
from pprl.matching.decision import POSSIBLE, Decision, Evidence
from pprl.matching.pairs import Scorer
from pprl.matching.pool import Holding, Pool
from pprl.matching.summary import Overlap, OwnerSummary, RelationSummary, Summary
from pprl.progress import Progress

_DOUBTS = {
    Basis.RUNNERS_UP: "records of one file resemble each other more than they do the other file's, so false links "
    "were estimated from each record's second-best partners. The estimate is rougher than usual.",
    Basis.SHAPE: "a person may occur twice, so no pair is a known non-match and false links were estimated from the "
    "shape of the scores. The estimate misses close relatives such as twins.",
    Basis.MODEL: "a person may occur twice, so no pair is a known non-match and the probabilities are those of the "
    "fitted model, unchecked.",
    Basis.TOO_LITTLE_DATA: "there is too little data to estimate false links, so a cautious cut was taken and the "
    "probabilities are rough.",
}


def summarise(
    pool: Pool,
    evidence: list[Evidence],
    decision: Decision,
    clusters: Clusters,
    scorer: Scorer,
    duplicates: dict[int, int],
    possible: int,
    compared: int,
    progress: Progress,
) -> Summary:
    sizes = np.bincount(clusters.labels)
    owners = [
        OwnerSummary(
            name=holding.source.name,
            records=len(holding.rows),
            empty=holding.empty,
            linked=int(np.count_nonzero(sizes[_labels(clusters, holding)] > 1)),
            declared_duplicates=holding.source.duplicates,
            undeclared_duplicates=duplicates.get(holding.number, 0),
        )
        for holding in sorted(pool.holdings, key=lambda holding: holding.number)
    ]
    relations = [_relation(part, cut, clusters) for part, cut in zip(evidence, decision.cuts, strict=True)]
    relations.sort(key=lambda relation: relation.owners)
    counts = np.array([part.calibration.counts for part in evidence])
    chances = np.array([part.calibration.probabilities for part in evidence])
    under = (np.array(decision.cuts)[:, None] > CENTRES) & (chances >= POSSIBLE)
    precision = clusters.expected_true_links / clusters.links if clusters.links else 1.0
    weights = [relation.links + 1e-9 for relation in relations]
    return Summary(
        links=clusters.links,
        possible_links=possible,
        score=scorer.name,
        threshold=round(float(np.average([relation.threshold for relation in relations], weights=weights)), 4),
        reason=_reason(decision),
        estimated_precision=round(precision, 4),
        estimated_missed_links=round(float((counts * chances)[under].sum())),
        pairs_compared=compared,
        seconds=progress.seconds,
        owners=tuple(owners),
        relations=tuple(relations),
        cluster_sizes={size: int(number) for size, number in enumerate(np.bincount(sizes)) if size and number},
        overlap=_overlap(pool, clusters),
        histogram=tuple(map(int, counts.sum(axis=0))),
        estimated_false=tuple((counts * (1 - chances)).sum(axis=0).round(2).tolist()),
        warnings=tuple(_warnings(owners, relations, clusters.links, precision, decision)),
    )


def _labels(clusters: Clusters, holding: Holding) -> np.ndarray:
    return clusters.labels[holding.start : holding.start + len(holding.rows)]


def _overlap(pool: Pool, clusters: Clusters) -> tuple[Overlap, ...]:
    holdings = sorted(pool.holdings, key=lambda holding: holding.source.name)
    held = np.zeros(len(clusters.labels), np.uint64)
    for bit, holding in enumerate(holdings):
        held[_labels(clusters, holding)] |= np.uint64(1 << bit)
    sets, counts = np.unique(held[held > 0], return_counts=True)
    return tuple(
        Overlap(
            owners=tuple(holding.source.name for bit, holding in enumerate(holdings) if int(sets[k]) >> bit & 1),
            clusters=int(counts[k]),
        )
        for k in np.argsort(-counts, kind="stable")[:32]
    )


def _relation(part: Evidence, cut: float, clusters: Clusters) -> RelationSummary:
    left, right, search = part.relation.left, part.relation.right, part.search
    shared = int(np.bincount(_labels(clusters, left), minlength=len(clusters.labels))[_labels(clusters, right)].sum())
    tables, bits = search.plan.positions.shape if search.plan else (0, 0)
    first, second = sorted([left.source.name, right.source.name])
    return RelationSummary(
        owners=(first, second),
        links=(shared - len(left.rows)) // 2 if left is right else shared,
        threshold=round(min(cut, 1), 4),
        basis=part.calibration.basis,
        blocking="hamming-lsh" if search.plan else "exhaustive",
        tables=tables,
        bits_per_table=bits,
        pairs_compared=search.compared,
        estimated_pairs_completeness=search.completeness and round(search.completeness, 4),
    )


def _reason(decision: Decision) -> str:
    if not decision.automatic:
        return "The threshold was given."
    if wanted := decision.settings.precision:
        return f"Any lower, and the estimated precision would fall under the {wanted} that was asked for."
    return "Above it a pair is more likely a match than not, which gives the best expected F1 without favouring doubt."


def _warnings(
    owners: list[OwnerSummary], relations: list[RelationSummary], links: int, precision: float, decision: Decision
) -> Iterator[str]:
    for owner in owners:
        if owner.empty:
            yield f"{owner.name}: {owner.empty:,} record(s) have no usable field and match nothing."
        if owner.undeclared_duplicates >= max(1, 0.002 * owner.records):
            yield (
                f"{owner.name}: at least about {owner.undeclared_duplicates:,} record(s) look like duplicates of "
                "another in the same file. Only one of each is linked, unless duplicates are declared."
            )
    for basis, doubt in _DOUBTS.items():
        affected = [" and ".join(dict.fromkeys(relation.owners)) for relation in relations if relation.basis == basis]
        if affected:
            yield f"{'All files' if len(affected) == len(relations) > 1 else '; '.join(affected)}: {doubt}"
    for relation in relations:
        if relation.estimated_pairs_completeness is None:
            yield (
                f"{' and '.join(dict.fromkeys(relation.owners))}: a sample held too few matches to measure what "
                "blocking misses, so it was set for usual rates of error."
            )
    if not links:
        yield "No records were linked. Either the files share nobody, or their columns hold different things."
    elif precision < 0.95:
        yield f"About {1 - precision:.0%} of the links may be false. Ask for a precision if the study cannot bear that."
    if not links and decision.settings.precision:
        yield f"No cut is known to reach a precision of {decision.settings.precision}."
