"""A manifest in plain words: who takes part, and what each will learn."""

from collections.abc import Collection, Iterator, Sequence

from pprl.agreement.governance.wording import describe_departures, describe_new_keys
from pprl.agreement.identity import Card
from pprl.agreement.invitation import Invitation, format_fingerprint
from pprl.agreement.manifest import Manifest, Policy
from pprl.agreement.quality import SMALLEST_COUNT
from pprl.agreement.studies.study import Study
from pprl.agreement.studies.terms_in_words import describe_new_shift, describe_terms
from pprl.core.errors import InputError
from pprl.core.options import Inclusion, OwnersLearn, Publication, Role
from pprl.core.wording import Control, Message, joined, on_page
from pprl.schema.schema import Schema
from pprl.schemes.interface import disclosure_of, has_turns
from pprl.schemes.profiles import describe_encoding

_OWNERS_LEARN = {
    OwnersLearn.LINK_IDS: "a link ID for each of its rows, and not which of them matched",
    OwnersLearn.MATCHES: "a link ID for each of its rows, WHICH OF THEM MATCHED, and how well",
    OwnersLearn.NOTHING: "nothing",
}
_INCLUDED = {
    Inclusion.LINKED: "people whom two or more owners hold",
    Inclusion.LINKED_TO_ALL: "people whom every owner holds",
    Inclusion.COHORT: "all of {cohort}'s people",
    Inclusion.ALL: "EVERY record, linked or not",
}
_SEVERAL_STUDIES = (
    "Each study has its own study IDs. Researchers who put their tables together CAN STILL JOIN them on values that "
    "both got."
)
AUDIT_ADVICE = Message("`pprl audit FILE`", "The privacy audit") + " measures what leaks from your own file."


def describe(manifest: Manifest) -> str:
    """What a party reads before it joins."""
    policy = manifest.policy
    schema = manifest.encoding
    lines = [
        f"Project {manifest.name}",
        *(f"  {_describe_party(card, manifest)}" for card in manifest.cards),
        *describe_departures(manifest),
        *policy.describe_mandate("the project"),
        f"Linked on {', '.join(field.name for field in schema.fields)}, under {describe_encoding(schema)}.",
        *_what_owners_learn(policy),
        *_what_duplicates_show(manifest),
        *_what_the_unit_learns(schema),
    ]
    matching = policy.matching.model_dump(exclude_defaults=True)
    if matching:
        settings = ", ".join(f"{name} = {value}" for name, value in matching.items())
        lines.append(f"Matching: {settings}.")
    if manifest.block_keys:
        lines.append(
            f"  Owners also send {manifest.block_keys.kind} blocking keys. These LEAK MORE: the unit sees how often "
            "each key occurs, and can guess common values by counting."
        )
    if policy.publish is Publication.AFTER_REVIEW:
        lines.append("The unit's operator reviews each run before anyone can fetch it.")
    for name, study in manifest.studies.items():
        lines.extend(describe_study(name, study, manifest.owners))
        lines.extend(f"  In {name}, {term}" for term in describe_terms(study, schema))
    if len(manifest.studies) > 1:
        lines.append(_SEVERAL_STUDIES)
    return joined("\n", lines)


def describe_study(name: str, study: Study, owners: Sequence[str]) -> Iterator[str]:
    """A study's terms in words. Each line names the study, so that it can stand alone among an amendment's changes."""
    receiver = f"its recipient, the OWNER {study.recipient}," if study.recipient else "its researcher"
    yield f"Study {name}: {receiver} learns {_what_a_study_learns(study)}."
    if study.recipient:
        yield (
            f"  In {name}, {study.recipient} KNOWS WHO THESE PEOPLE ARE, so their payload is NOT pseudonymous. It also "
            "learns which of its people each releasing owner holds, whatever else these terms let owners learn."
        )
    yield from (f"  {line}" for line in study.describe_mandate(f"the study {name}"))
    if study.probability:
        yield (
            f"  In {name}, records count as linked from a probability of {study.probability}, whatever the project's "
            "cut is. The lower that is, the more people are included BY MISTAKE."
        )
    if study.counts_only:
        yield f"  To {name}, no owner releases anything."
        return
    if study.flag_possible_matches:
        yield (
            f"  In {name}, the researcher learns WHICH of {study.cohort}'s people have a possible match, not linked, "
            "at another of the study's owners. It does not learn with which record."
        )
    for owner in (owner for owner in owners if owner != study.recipient):
        yield f"  To {name}, {owner} releases {', '.join(study.payload_of(owner)) or _without_columns(study, owner)}."


def _without_columns(study: Study, owner: str) -> str:
    if owner in study.payload:
        return "no column, but which of those people it holds"
    if owner == study.cohort or study.admit in (Inclusion.LINKED, Inclusion.LINKED_TO_ALL):
        return "nothing, but that someone is included CAN SHOW that it holds that person"
    return "nothing"


def _what_a_study_learns(study: Study) -> str:
    if study.counts_only:
        return (
            f"ONLY COUNTS of {included_people(study)}: in all, at each owner and at each two, rounded to ten and with "
            f"those under {SMALLEST_COUNT} suppressed, and the linkage's quality"
        )
    if study.recipient:
        held_by = "every other owner" if study.admit is Inclusion.LINKED_TO_ALL else "another owner"
        return (
            f"the payload of those of {study.recipient}'s people whom {held_by} holds, UNDER {study.recipient}'s OWN "
            "LOCAL IDS, and the linkage's quality"
        )
    return f"the payload of {included_people(study)}, under study IDs, and the linkage's quality"


def included_people(study: Study) -> str:
    return _INCLUDED[study.admit].format(cohort=study.cohort)


def describe_publication(manifest: Manifest, shut_out: Collection[str]) -> Iterator[str]:
    """Who can fetch what of a published run. `shut_out` names the revoked and the withdrawn parties."""
    owners_learn = manifest.policy.owners_learn
    if owners_learn is OwnersLearn.NOTHING:
        yield "The owners get nothing: the policy gives them no link IDs."
    else:
        yield f"Each owner can fetch {_OWNERS_LEARN[owners_learn]}."
    studies = {
        name: study for name, study in manifest.open_studies.items() if (study.recipient or name) not in shut_out
    }
    for name, study in studies.items():
        when = "At once" if study.counts_only else "Once the owners have released"
        yield f"{when}, {study.recipient or name} can fetch {_what_a_study_learns(study)}."
    if not studies:
        yield "No study is served, so nobody gets any payload."
    if shut_out:
        yield f"These parties are revoked or have withdrawn, so nothing goes to or from them: {', '.join(shut_out)}."


def needs_acceptance(manifest: Manifest, role: Role) -> bool:
    """Whether a party must say that it accepts whole filters, before it joins under these terms or signs for them."""
    return role is Role.OWNER and disclosure_of(manifest.encoding.profile).shows_whole_filters


def check_acceptance(manifest: Manifest, role: Role, *, accepted: bool) -> None:
    if accepted or not needs_acceptance(manifest, role):
        return
    schema = manifest.encoding
    risks = " ".join(disclosure_of(schema.profile).leaks(schema))
    remedy = Message("add --accept-whole-filters", "tick the box", Control.ACCEPT_WHOLE_FILTERS)
    raise InputError(
        f"Nothing was done, because under {describe_encoding(schema)} you would send the unit whole filters. {risks} "
        "If you accept that, " + remedy + ". If not, ask the operator for other terms."
    )


def describe_invitation(invitation: Invitation) -> str:
    """The terms, and what to do if the fingerprint does not vouch for the unit."""
    terms = describe(invitation.manifest)
    if invitation.manifest.covers_the_unit:
        return terms
    return terms + (
        "\nThis project's fingerprint DOES NOT COVER THE UNIT. Check with the other parties that "
        f"the unit's digest is {format_fingerprint(invitation.unit_digest)}."
    )


def describe_amendment(old: Manifest, new: Manifest) -> str:
    """What an owner reads before it signs: the new terms, with `+` and `-` on the lines that come and go."""
    before = describe(old)
    after = describe(new)
    lines: list[str] = [Message(_marking_changes(before, after), _marking_changes(on_page(before), on_page(after)))]
    for card in new.cards:
        if old.card(card.name, card.role) is None:
            gets = "the owners' secret" if card.role is Role.OWNER else "its study's payload"
            lines.append(
                f"Once every owner has signed, {card.name} gets {gets}. Check with {card.name} directly that "
                f"its card's digest is {format_fingerprint(card.digest)}."
            )
    for name in old.studies:
        if name not in new.studies:
            lines.append(f"The study {name} ends. The unit erases its releases, but what was fetched stays.")
    lines += describe_new_keys(old, new)
    for name, study in new.studies.items():
        if study.recipient and study != old.studies.get(name):
            lines.append(f"Once every owner has signed, {study.recipient} gets the payload of {name} on NAMED people.")
        if name in old.studies:
            if not study.recipient and study.probability != old.studies[name].probability:
                lines.append(f"The study {name} gets another cut, and with it new study IDs for everyone.")
            lines += describe_new_shift(name, old.studies[name], study)
    return joined("\n", lines)


def _marking_changes(old_terms: str, new_terms: str) -> str:
    before = old_terms.splitlines()
    after = new_terms.splitlines()
    lines = [f"  {line}" if line in before else f"+ {line}" for line in after]
    lines += [f"- {line}" for line in before if line not in after]
    return "\n".join(lines)


def _describe_party(card: Card, manifest: Manifest) -> str:
    description = f"{card.role} {card.name}"
    if manifest.policy.terms(card.name).duplicates:
        description += "; may hold a person twice, and learns which of its rows were grouped"
    if card.role is Role.OWNER and has_turns(manifest.encoding.profile):
        description += f"; the other owners encrypt at most {manifest.most_rows(card.name):,} of its rows in all"
    return description


def _what_owners_learn(policy: Policy) -> list[str]:
    if not policy.host:
        return [f"Each owner learns {_OWNERS_LEARN[policy.owners_learn]}."]
    as_the_unit = f"{policy.host} runs the unit, and so learns all that the unit does."
    if policy.owners_learn is OwnersLearn.NOTHING:
        return [
            "Each owner is told only how many people both hold.",
            f"{as_the_unit} From the unit's files it CAN STILL work out WHICH of its own people those are.",
        ]
    return ["Each owner learns WHICH of its people the other holds, and a lasting link ID for each.", as_the_unit]


def _what_duplicates_show(manifest: Manifest) -> Iterator[str]:
    policy = manifest.policy
    declared = [owner for owner in manifest.owners if policy.terms(owner).duplicates]
    has_other_owners = len(manifest.owners) > 1
    if declared and has_other_owners and policy.owners_learn is OwnersLearn.LINK_IDS:
        yield (
            f"  The exception is an owner with duplicates ({', '.join(declared)}): its rows of one person share a "
            "link ID. If it had not found those rows alike itself, it CAN INFER that another owner holds that person."
        )


def _what_the_unit_learns(schema: Schema) -> list[str]:
    heading, *details = disclosure_of(schema.profile).describe(schema)
    return [heading, *("  " + detail for detail in [*details, AUDIT_ADVICE])]
