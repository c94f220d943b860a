"""A run's summary for the terminal."""

from pprl.linkage.summary import Interval, RelationSummary, Summary


def in_words(summary: Summary) -> str:
    seconds = sum(summary.seconds.values())
    lines = [f"  {owner.name}: {owner.linked:,} of {owner.records:,} records linked" for owner in summary.owners]
    lines += [_people_in_common(relation) for relation in summary.relations if relation.people is not None]
    lines += [
        f"{summary.people_linked:,} people have more than one record. That makes {summary.links:,} links, "
        f"and {summary.possible_links:,} possible matches are left unlinked.",
        *_estimates(summary),
        f"{_cut(summary)} a {summary.score} of {summary.threshold:.3f}. {summary.reason}",
        f"Compared {summary.pairs_compared:,} pairs, and took {seconds:.1f} s in all.",
    ]
    if summary.validation:
        lines.append(summary.validation.describe())
    if summary.profile:
        lines.append(f"The records were encoded under the {summary.profile} profile.")
    if summary.changed_records is not None:
        update = f"This was an update of {summary.changed_records:,} record(s)"
        if summary.kept_cut:
            update += ", under an earlier run's score threshold"
        lines.append(f"{update}.")
    lines += [f"Note: {warning}" for warning in summary.warnings]
    return "\n".join(lines)


def _estimates(summary: Summary) -> list[str]:
    """The sentences on precision and recall, or on why there are none."""
    if summary.doubts:
        return [f"Precision and recall cannot be estimated, and the links need a review. {' '.join(summary.doubts)}"]
    if not summary.links or summary.estimated_precision is None:
        return []
    sentences = [f"The estimated precision is {_figure(summary.estimated_precision, summary.precision_interval)}."]
    if summary.estimated_recall is not None:
        sentences.append(
            f"The estimated recall is {_figure(summary.estimated_recall, summary.recall_interval)}. "
            f"About {summary.estimated_missed_links:,} matches were missed, "
            f"of which {summary.estimated_lost_by_blocking:,} shared no match-key and were never compared."
        )
    return sentences


def _figure(estimate: float, interval: Interval | None) -> str:
    return f"{estimate:.3f}, probably from {interval[0]:.3f} to {interval[1]:.3f}" if interval else f"{estimate:.3f}"


def _cut(summary: Summary) -> str:
    if summary.probability is None:
        return "The score threshold is"
    return f"Pairs are linked from a probability of {summary.probability:g}, which is"


def _people_in_common(relation: RelationSummary) -> str:
    one, other = relation.owners
    if one == other:
        return f"  {one}: {relation.people:,} people held more than once"
    return f"  {one} and {other}: {relation.people:,} people in common"
