"""A run's summary for the terminal."""

from pprl.linkage.summary import RelationSummary, Summary


def in_words(summary: Summary) -> str:
    seconds = sum(summary.seconds.values())
    lines = [f"  {owner.name}: {owner.linked:,} of {owner.records:,} records linked" for owner in summary.owners]
    lines += [_people_in_common(relation) for relation in summary.relations if relation.people is not None]
    lines += [
        f"{summary.people_linked:,} people have more than one record. That makes "
        f"{summary.links:,} links with an estimated precision of {summary.estimated_precision:.3f}, "
        f"and {summary.possible_links:,} possible matches left unlinked.",
        f"The score threshold is a {summary.score} of {summary.threshold:.3f}. {summary.reason}",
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


def _people_in_common(relation: RelationSummary) -> str:
    one, other = relation.owners
    if one == other:
        return f"  {one}: {relation.people:,} people held more than once"
    return f"  {one} and {other}: {relation.people:,} people in common"
