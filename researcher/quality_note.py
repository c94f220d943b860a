"""The note on linkage quality that goes with the tables."""

from pprl.agreement.disclosure import describe
from pprl.agreement.quality import Quality, rounded_count
from researcher.account.wording import count_in_words
from researcher.study import Study

NOTE_FILE = "quality.txt"

_HOW_TO_READ = [
    "Join the tables on study_id. link_probability is the chance that a record's link is right, in three bands:",
    "0.995 stands for 0.99 or more, 0.95 for 0.9 to 0.99, and 0.7 for less. It is empty for a record with no link.",
    "To see whether a result rests on uncertain links, repeat it on those above 0.99.",
    "The figures are estimates, made without labels. Matches too damaged to look alike are the hardest to count, so",
    "more may have been missed than is stated, and more among people whose names and addresses change.",
    "Counts are rounded to the nearest ten.",
]


def quality_note(study: Study) -> str:
    quality = study.quality
    lines = [study.label, "", describe(study.manifest), "", "Linkage quality, over all records of all owners"]
    for owner in quality.owners:
        total = f"about {owner.records:,}" if owner.records else "under 100"
        lines.append(f"  {owner.name}: {_count(owner.linked)} records linked, of {total}")
    lines += [
        f"  Links: {_count(quality.links)}",
        f"  Estimated precision: {_precision(quality)}",
        f"  Possible matches that were left unlinked: {_count(quality.possible_links)}",
        f"  Matches estimated to be missed: {_count(quality.estimated_missed_links)}",
        "",
        *_HOW_TO_READ,
    ]
    if quality.roughness:
        lines.append(quality.roughness)
    return "\n".join(lines) + "\n"


def _precision(quality: Quality) -> str:
    if quality.is_doubtful:
        return "in doubt"
    precision = quality.estimated_precision
    return "too few links to say" if precision is None else f"{precision:.3f}"


def _count(count: int | None) -> str:
    """A count as text. It is rounded here, since a stored study may hold exact counts."""
    return count_in_words(rounded_count(count or 0))
