"""The account in words: for the terminal, the report page and a paper's methods section."""

from collections.abc import Sequence

from pprl.agreement.disclosure import included_people
from pprl.agreement.quality import SMALLEST_COUNT
from pprl.core.options import Inclusion
from pprl.schemes.interface import disclosure_of
from researcher.account.account import Account
from researcher.account.by_value import RatesByValue
from researcher.account.rates import OwnerPair, Rate
from researcher.study import Study

_TOO_FEW_TO_COMPARE = f"No two groups each have {SMALLEST_COUNT} linked and {SMALLEST_COUNT} unlinked people."

_ONLY_LINKED_PEOPLE = (
    "The study includes only people who were linked, so its linkage rates say nothing of missed links, and those "
    "who were not linked cannot be compared with those who were."
)
_ESTIMATES = (
    "Precision was estimated from the links' probabilities, and was not checked against a reference standard. "
    "A person with no link may have no record to find, or one that was missed."
)
_THREE_OR_MORE = (
    "A link between two owners counts as no surer than the weakest step that joined either record to the person, so "
    "with more than two owners the false links tend to be overestimated."
)
_SUPPRESSION = f"Counts are rounded to the nearest ten, and those under {SMALLEST_COUNT} are suppressed."


def count_in_words(count: int | None) -> str:
    """A count as text. None stands for a small count that is withheld."""
    return f"fewer than {SMALLEST_COUNT}" if count is None else f"{count:,}"


def rate_in_words(linkage: Rate) -> str:
    if linkage.rate is not None:
        return f"{100 * linkage.rate:.3g}%"
    return "suppressed" if linkage.linked is None else f"all but fewer than {SMALLEST_COUNT}"


def interval_in_words(linkage: Rate) -> str:
    """A rate's confidence interval as text, which is empty if the rate is suppressed."""
    return " to ".join(f"{100 * end:.1f}%" for end in linkage.interval or ())


def _with_interval(linkage: Rate) -> str:
    interval = interval_in_words(linkage)
    return rate_in_words(linkage) + (f", 95% interval {interval}" if interval else "")


def shown_pairs(study: Study, account: Account) -> list[OwnerPair]:
    """The pairs of owners whose rates are shown.

    A rate towards the cohort is not, since all the people are the cohort's.
    """
    return [pair for pair in account.pairs if pair.other != study.terms.cohort]


def all_are_linked_by_the_terms(study: Study) -> bool:
    """Whether the study includes only people whom every owner holds, so that no rate was measured."""
    admit = study.terms.admit
    return admit is Inclusion.LINKED_TO_ALL or (admit is Inclusion.LINKED and len(study.quality.owners) == 2)


def why_no_groups(study: Study, rates: RatesByValue) -> str:
    if rates.other == study.terms.cohort and not rates.other_is_filtered:
        return f"The study includes only {rates.other}'s people, so there is no rate to compare."
    return _TOO_FEW_TO_COMPARE


def linked_in_words(linkage: Rate) -> str:
    return f"{count_in_words(linkage.linked)} of {count_in_words(linkage.people)}"


def filter_in_words(rates: RatesByValue) -> str:
    return f"{rates.other} releases only some of its rows, and someone with none of those counts as not linked here."


def caveats(study: Study) -> list[str]:
    sentences = []
    if study.terms.admit in (Inclusion.LINKED, Inclusion.LINKED_TO_ALL):
        sentences.append(_ONLY_LINKED_PEOPLE)
    sentences.append(_ESTIMATES)
    if len(study.quality.owners) > 2:
        sentences.append(_THREE_OR_MORE)
    return [*sentences, _SUPPRESSION]


def _warnings_and_caveats(study: Study) -> list[str]:
    return [sentence for sentence in (study.quality.roughness, *caveats(study)) if sentence]


def account_in_words(study: Study, account: Account) -> str:
    lines = [study.label, *(f"  {_pair_in_words(study, pair)}" for pair in shown_pairs(study, account))]
    lines += [f"  {sentence}" for sentence in flags_in_words(study, account)]
    for rates in account.by_value:
        lines.append(f"From {rates.owner} to {rates.other}, by {rates.column}")
        lines += [
            f"  {group.value!r}: {rate_in_words(group.linkage)} of {count_in_words(group.linkage.people)} "
            f"(95% interval {interval_in_words(group.linkage)})"
            for group in rates.groups
        ]
        if rates.other_is_filtered:
            lines.append(f"  {filter_in_words(rates)}")
        if not rates.groups:
            lines.append(f"  {why_no_groups(study, rates)}")
    return "\n".join([*lines, *_warnings_and_caveats(study)])


def flags_in_words(study: Study, account: Account) -> list[str]:
    if study.flagged_table is None:
        return []
    return [f"Of the cohort, {count_in_words(account.possible_matches)} had a possible match that was not linked."]


def methods_paragraph(study: Study, account: Account) -> str:
    manifest = study.manifest
    fields = _listed([field.name.replace("_", " ") for field in manifest.encoding.fields])
    encoded_as = disclosure_of(manifest.encoding.profile).in_a_paper
    owners = _listed([owner.name for owner in study.quality.owners])
    included = included_people(study.terms).replace("EVERY", "every")  # a paper does not shout
    sentences = [
        f"Records held by {owners} were linked by privacy-preserving record linkage with pprl-suite "
        f"(project {manifest.name}, {study.run_in_words}).",
        f"Each data owner encoded {fields} as {encoded_as} (the {manifest.encoding.profile} profile), and a linkage "
        "unit matched these without seeing identifiers or study variables (Kelman, Bass and Holman 2002).",
        f"The study includes {included}, under study IDs that are its own.",
        *(_pair_in_words(study, pair) for pair in _one_side_of_each(account.pairs, study)),
        *flags_in_words(study, account),
        *_warnings_and_caveats(study),
    ]
    return " ".join(sentences)


def _one_side_of_each(pairs: Sequence[OwnerPair], study: Study) -> list[OwnerPair]:
    """Each pair of owners once: from the cohort's side, or else from that of the owner who stands first."""
    owners = sorted(study.tables, key=lambda owner: owner != study.terms.cohort)
    return [pair for pair in pairs if owners.index(pair.owner) < owners.index(pair.other)]


def _pair_in_words(study: Study, pair: OwnerPair) -> str:
    people = f"Of {count_in_words(pair.linkage.people)} included people in {pair.owner}'s data"
    if pair.linkage.linked is None:
        return f"{people}, {count_in_words(None)} were linked to {pair.other}'s."
    linked = rate_in_words(pair.linkage)
    if pair.linkage.rate == 1 and all_are_linked_by_the_terms(study):
        linked = "all, as the terms require,"
    elif pair.linkage.rate is not None:
        linked = f"{pair.linkage.linked:,} ({_with_interval(pair.linkage)})"
    return (
        f"{people}, {linked} were linked to {pair.other}'s, with an estimated precision of "
        f"{pair.estimated_precision:.3f} and {pair.expected_false_links:,.1f} false links expected."
    )


def _listed(words: list[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
