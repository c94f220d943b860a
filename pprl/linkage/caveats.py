"""What could mislead the reader of a summary, in plain words."""

from collections.abc import Iterator

import numpy as np

from pprl.linkage.classification.calibration import Basis
from pprl.linkage.settings import Settings
from pprl.linkage.summary import BY_MATCH_KEYS, OwnerSummary, RelationSummary

_SHARE_OF_LOOKALIKES = 0.002
"""Twins and namesakes alone can make up this share of a file. Fewer duplicates or links may be only those."""
_FEW_LINKS = 10
_MANY_PAIRS = 4_000_000_000
"""The pairs from which a search without blocking gets a warning. More take seconds, and soon far longer."""
_GOOD_ENOUGH = 0.95
"""A precision or a completeness under this is worth a warning."""
_MOST_UNLIKE = 0.5
"""The highest `unlike_share` that raises no doubt. Dirty files reach a fifth, and files full of namesakes a third."""
_MOST_BY_COINCIDENCE = 0.5
"""The share of the links that may be put down to coincidence, before the estimate is not believed."""

# A cluster is implausible if it has more records than the first of these, and than so many times the median cluster
# of linked records. At one to three admissions a patient, hardly anyone in 100,000 has twenty.
_ALWAYS_PLAUSIBLE_SIZE = 20
_PLAUSIBLE_TIMES_MEDIAN = 5
_SUPPOSED_PAIRS = 10

_ROUGH_ESTIMATES = {
    Basis.RUNNERS_UP: "records of one file resemble each other more than they do the other file's, so false links "
    "were estimated from each record's second-best partners. The estimate is rougher than usual.",
    Basis.SHAPE: "a person may occur twice, so no pair is a known non-match and false links were estimated from the "
    "shape of the scores. The estimate misses close relatives such as twins.",
    Basis.MODEL: "a person may occur twice, so no pair is a known non-match and the probabilities are those of the "
    "fitted model, unchecked.",
    Basis.LABELS: "the probabilities are those of the learned classifier, and are as good as its labels.",
    Basis.TOO_LITTLE_DATA: "there is too little data to estimate false links, so a cautious threshold was taken and "
    "the probabilities are rough.",
}


def caveats(
    owners: list[OwnerSummary],
    relations: list[RelationSummary],
    cluster_sizes: dict[int, int],
    links: int,
    precision: float | None,
    settings: Settings,
) -> Iterator[str]:
    for owner in owners:
        yield from _on_records(owner)
    yield from _on_estimates(relations)
    for relation in relations:
        yield from _on_fields(relation)
        yield from _on_blocking(relation)
    yield from _on_cluster_sizes(cluster_sizes, len(owners))
    yield from _on_links(links, precision, settings)


def doubts_about(
    owners: list[OwnerSummary], relations: list[RelationSummary], links: int, unlike_share: float | None
) -> Iterator[str]:
    """The signs that the model has not fitted these files, so that its estimates mean nothing."""
    if 0 < links < min(_FEW_LINKS, _SHARE_OF_LOOKALIKES * min(owner.records for owner in owners)):
        yield "Hardly any records were linked. So few links may all be twins or namesakes."
    if unlike_share is not None and unlike_share > _MOST_UNLIKE:
        yield (
            f"In {unlike_share:.0%} of the pairs that otherwise look like one person, the given names or the birth "
            "dates are wholly different. They may be relatives, or a column may not hold the same thing in every file."
        )
    by_name = {owner.name: owner for owner in owners}
    for relation in relations:
        one, other = (by_name[name] for name in relation.owners)
        # Under match-keys an owner judges its duplicates by how common their values are, so they are no coincidence.
        is_telling = relation.blocking != BY_MATCH_KEYS and relation.links >= _FEW_LINKS
        if is_telling and _links_by_coincidence(one, other) > _MOST_BY_COINCIDENCE * relation.links:
            yield (
                f"{_named(relation)}: records within one file look alike about as often as records of the two files "
                "do. Either the files hold many duplicates, or the fields do not identify people. Check that the "
                "columns with the names were recognised."
            )


def _links_by_coincidence(one: OwnerSummary, other: OwnerSummary) -> float:
    """The links to expect between two files, if what look like duplicates in both are in truth different people."""
    rate = min(2 * owner.undeclared_duplicates / max(owner.records, 1) ** 2 for owner in (one, other))
    return rate * one.records * other.records


def _named(relation: RelationSummary) -> str:
    one, other = relation.owners
    return one if one == other else f"{one} and {other}"


def _on_records(owner: OwnerSummary) -> Iterator[str]:
    if owner.empty:
        yield f"{owner.name}: {owner.empty:,} record(s) have no usable field and match nothing."
    if owner.undeclared_duplicates >= max(1, _SHARE_OF_LOOKALIKES * owner.records):
        yield (
            f"{owner.name}: at least about {owner.undeclared_duplicates:,} record(s) look like duplicates of "
            "another in the same file, though some may be twins. Only one of each is linked, "
            "unless duplicates are declared. "
            "If the file can hold a person twice, declare that and link again."
        )


def _on_estimates(relations: list[RelationSummary]) -> Iterator[str]:
    for basis, caveat in _ROUGH_ESTIMATES.items():
        affected = [_named(relation) for relation in relations if relation.basis == basis]
        if len(affected) == len(relations) > 1:
            yield f"All files: {caveat}"
        elif affected:
            yield f"{'; '.join(affected)}: {caveat}"


def _on_fields(relation: RelationSummary) -> Iterator[str]:
    if relation.probability_if_alike is not None and relation.probability_if_alike < _GOOD_ENOUGH:
        yield (
            f"{_named(relation)}: the fields tell too few people apart. Even records that agree in them are one person "
            f"only about {relation.probability_if_alike:.0%} of the time. Link on more fields."
        )


def _on_cluster_sizes(cluster_sizes: dict[int, int], owners: int) -> Iterator[str]:
    linked = {size: count for size, count in cluster_sizes.items() if size > 1}
    if not linked:
        return
    sizes = sorted(linked)
    # With so many pairs added, a few huge clusters cannot be their own measure.
    counted = np.cumsum([_SUPPOSED_PAIRS, *(linked[size] for size in sizes)])
    median = [2, *sizes][np.searchsorted(counted, counted[-1] / 2)]
    plausible = max(_ALWAYS_PLAUSIBLE_SIZE, owners, _PLAUSIBLE_TIMES_MEDIAN * median)
    if too_large := sum(count for size, count in linked.items() if size > plausible):
        yield (
            f"{too_large:,} cluster(s) hold over {plausible} records, and the largest {sizes[-1]:,}. That is many for "
            "one person. Look for a placeholder or a test patient that different people share."
        )


def _on_blocking(relation: RelationSummary) -> Iterator[str]:
    if relation.blocking == "exhaustive" and relation.pairs_compared > _MANY_PAIRS:
        yield (
            f"{_named(relation)}: all {relation.pairs_compared:,} pairs were compared, "
            "with no blocking. Files twice as large would take four times as long."
        )
    completeness = relation.estimated_pairs_completeness
    if completeness is None and relation.blocking != BY_MATCH_KEYS:
        yield f"{_named(relation)}: a sample held too few matches to measure what blocking misses."
    elif completeness is not None and completeness < _GOOD_ENOUGH:
        yield (
            f"{_named(relation)}: blocking missed about {1 - completeness:.0%} of the matches. "
            "To find more of them, choose another blocker or a higher completeness."
        )


def _on_links(links: int, precision: float | None, settings: Settings) -> Iterator[str]:
    if not links:
        yield (
            "No records were linked. Either the files share nobody, or their columns differ or tell too little. "
            "Check which column was read as each field."
        )
        if settings.precision:
            yield f"No threshold is known to reach a precision of {settings.precision}. Ask for a lower one."
    elif precision is not None and precision < _GOOD_ENOUGH:
        yield (
            f"About {1 - precision:.0%} of the links may be false. If the study cannot bear that, "
            "ask for a higher precision, which gives fewer links."
        )
