"""Settle which profile a schema is used under. This is the only place that knows the default."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.linkage.settings import Settings
from pprl.schema.schema import DEFAULT_FILTER_BITS, NO_HARDENING, SWAPPABLE, Kind, Schema
from pprl.schemes.interface import disclosure_of, scheme_module


class SchemaRules(Protocol):
    """What a scheme makes of a schema."""

    owners_find_duplicates: bool
    """Whether each owner joins its own duplicates before it sends them, whatever the unit's threshold."""

    def spelled_out(self, schema: Schema, profile: Profile) -> Schema:
        """The schema under one of the scheme's profiles, with every setting that the profile's name stands for."""

    def opened(self, schema: Schema) -> Schema:
        """The schema without those settings, so that it can go under another profile."""

    def check(self, schema: Schema, needing_filters: Sequence[str]) -> None:
        """Refuse a spelled-out schema, or a wish for whole filters, that the scheme cannot serve."""


def rules_of(profile: Profile | None) -> SchemaRules:
    rules: SchemaRules = scheme_module(profile, "rules").Rules()
    return rules


def settle_profile(
    schema: Schema, named: Profile | None, needing_filters: Sequence[str], report: Callable[[str], None]
) -> Schema:
    """The schema under the named profile, or else its own, or else the default.

    `needing_filters` names whatever the caller was asked for that works only on whole filters, such as "a threshold".
    The default is blind. Where that cannot serve it is standard, and `report` is told why and what that leaks.
    """
    if profile := named or schema.profile:
        return _under(schema, profile, needing_filters)
    obstacles = needing_filters or list(_obstacles_in(schema))
    if not obstacles:
        return _under(schema, Profile.BLIND, ())
    settled = _under(schema, Profile.STANDARD, obstacles)
    report(
        f"Using the standard profile in place of blind, since whole filters are needed for {_listed(obstacles)}. "
        + " ".join(disclosure_of(settled.profile).leaks(settled))
    )
    return settled


def _under(schema: Schema, profile: Profile, needing_filters: Sequence[str]) -> Schema:
    if schema.profile not in (None, profile):
        schema = rules_of(schema.profile).opened(schema)
    rules = rules_of(profile)
    settled = rules.spelled_out(schema, profile)
    rules.check(settled, needing_filters)
    return settled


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


def _obstacles_in(schema: Schema) -> Iterator[str]:
    """What in a schema with an open profile speaks against blind."""
    kinds = {field.kind for field in schema.fields}
    if Kind.TEXT in kinds and kinds.isdisjoint(SWAPPABLE):
        yield "free text"
    else:
        try:
            _under(schema.under(Profile.BLIND, hardening=None), Profile.BLIND, ())
        except InputError:
            yield "fields that give no match-key"
    if schema.steps != NO_HARDENING:
        yield "the schema's hardening"
    if schema.filter_bits != DEFAULT_FILTER_BITS:
        yield "the schema's filter_bits"


def _listed(items: Sequence[str]) -> str:
    return " and for ".join(items)
