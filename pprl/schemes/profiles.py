"""Settle which profile a schema is used under. This is the only place that knows the default."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.core.wording import Control, Message
from pprl.linkage.settings import Settings
from pprl.schema.schema import DEFAULT_FILTER_BITS, MARKS, NAMES, NO_HARDENING, Kind, Schema
from pprl.schemes.interface import disclosure_of, scheme_module

_DEFAULT = Profile.BLIND
_FOR_A_PAIR = Profile.MUTUAL
"""The profile under which an owner may run the unit."""
_SIMPLEST = Profile.STANDARD
"""The simplest of the profiles with whole filters."""
_KINDS_OF_PEOPLE = (*NAMES, *MARKS, Kind.DATE_OF_BIRTH, Kind.SEX)


class SchemaRules(Protocol):
    """What a scheme makes of a schema."""

    owners_find_duplicates: bool
    """Whether each owner joins its own duplicates before it sends them, whatever the unit's threshold."""

    def spelled_out(self, schema: Schema, profile: Profile) -> Schema:
        """The schema under one of the scheme's profiles, with every setting that the profile's name stands for."""

    def opened(self, schema: Schema) -> Schema:
        """The schema without those settings, so that it can go under another profile."""

    def in_terms(self, schema: Schema, *, are_new: bool) -> Schema:
        """The schema as a project's terms bind it, with whatever a later release might otherwise choose differently."""

    def check(self, schema: Schema) -> None:
        """Refuse a spelled-out schema that the scheme cannot serve."""


def rules_of(profile: Profile | None) -> SchemaRules:
    rules: SchemaRules = scheme_module(profile, "rules").Rules()
    return rules


def settle_profile(schema: Schema, named: Profile | None, needing_filters: Sequence[str] = ()) -> Schema:
    """The schema of a project: under the named profile, or else its own, or else the default.

    `needing_filters` names whatever was asked for that works only on whole filters, such as "a threshold". A project
    gets whole filters only if a person names such a profile, so whatever the default cannot serve is refused.
    """
    if named and schema.profile not in (None, named, *disclosure_of(named).safer_than):
        raise InputError(
            f"The schema names the {schema.profile} profile, and the {named} profile can show the unit what that one "
            f"hides. Keep to {schema.profile}, or agree with the owners on a schema that names {named}."
        )
    if profile := named or schema.profile:
        return under_profile(schema, profile, needing_filters)
    _refuse_needing_filters(_DEFAULT, [*needing_filters, *_needing_filters_in(schema)])
    try:
        return under_profile(schema, _DEFAULT)
    except InputError as error:
        raise InputError(str(error) + f" {_leak_of_the_simplest()}") from None


def settle_for_pair(schema: Schema) -> Schema:
    """The schema of two owners who link with no third party."""
    return under_profile(schema, _FOR_A_PAIR, list(_needing_filters_in(schema)))


def settle_for_trial(
    schema: Schema, named: Profile | None, needing_filters: Sequence[str], report: Callable[[str], None]
) -> Schema:
    """The schema for work that sends nothing to a unit.

    A named profile takes the place of any other. Where none is named and whole filters are needed, they are made, and
    `report` is told what they would leak.
    """
    if profile := named or schema.profile:
        return under_profile(schema, profile, needing_filters)
    reasons = needing_filters or list(_needing_filters_in(schema))
    if not reasons:
        # Files can be read under any fields. Those that tell too little are refused when they are encoded.
        return rules_of(_DEFAULT).spelled_out(schema, _DEFAULT)
    report(
        f"Using the {_SIMPLEST} profile, since whole filters are needed for {_listed(reasons)}. A real project gets "
        f"that profile only if it is named. {_leak_of_the_simplest()}"
    )
    return under_profile(schema, _SIMPLEST)


def under_profile(schema: Schema, profile: Profile, needing_filters: Sequence[str] = ()) -> Schema:
    """The schema under this profile, whichever it had."""
    if schema.profile not in (None, profile):
        schema = rules_of(schema.profile).opened(schema)
    settled = rules_of(profile).spelled_out(schema, profile)
    check_settled(settled, needing_filters)
    return settled


def check_settled(schema: Schema, needing_filters: Sequence[str]) -> None:
    """Refuse what the schema's profile cannot serve."""
    _refuse_needing_filters(schema.profile, needing_filters)
    rules_of(schema.profile).check(schema)


def _refuse_needing_filters(profile: Profile | None, needing_filters: Sequence[str]) -> None:
    if needing_filters and not disclosure_of(profile).shows_whole_filters:
        choose = Message(
            f"name the {_SIMPLEST} profile, in the schema or with --profile",
            f"choose the {_SIMPLEST} profile",
            Control.PROFILE,
        )
        raise InputError(
            f"Whole filters are needed for {_listed(needing_filters)}, and the {profile} profile makes none. "
            "Remove what needs them, or " + choose + f". {_leak_of_the_simplest()}"
        )


def _leak_of_the_simplest() -> str:
    return f"The {_SIMPLEST} profile shows the unit whole filters. {disclosure_of(_SIMPLEST).main_risk}"


def left_open(settled: Schema, given: Schema | None, named: Profile | None) -> Schema:
    """The schema to hand back after a run. If nobody asked for its profile, that is open again for the next use."""
    if named or (given and given.profile):
        return settled
    return settled.model_copy(update={"profile": None})


def needing_filters(settings: Settings) -> list[str]:
    """The given settings that work only on whole filters, in words. A precision and a cut work under any profile."""
    is_given = {
        "a threshold": settings.threshold is not None,
        "a choice of methods": bool(settings.use),
        "a learned model": settings.model is not None,
        "a completeness": settings.completeness != Settings().completeness,
    }
    return [setting for setting, given in is_given.items() if given]


def describe_encoding(schema: Schema) -> str:
    """The profile and any hardening, as in "the hardened profile (8,192 bits; diffusion 26)"."""
    steps = []
    for setting, value in schema.steps.model_dump(exclude_defaults=True).items():
        name = setting.replace("_", " ")
        steps.append(name if value is True else f"{name} {value}")
    if not steps:
        return f"the {schema.profile} profile"
    return f"the {schema.profile} profile ({schema.length:,} bits; {', '.join(steps)})"


def _needing_filters_in(schema: Schema) -> Iterator[str]:
    """What in a schema with an open profile works only on whole filters.

    Any column that is not recognised may have become free text, so that counts only where the records are not people.
    """
    kinds = {field.kind for field in schema.fields}
    if Kind.TEXT in kinds and kinds.isdisjoint(_KINDS_OF_PEOPLE):
        yield "free text"
    if schema.steps != NO_HARDENING:
        yield "the schema's hardening"
    if schema.filter_bits != DEFAULT_FILTER_BITS:
        yield "the schema's filter_bits"


def _listed(items: Sequence[str]) -> str:
    return " and for ".join(items)
