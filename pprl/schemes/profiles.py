"""Settle which profile a schema is used under. This is the only place that knows the default."""

from collections.abc import Callable, Iterator, Sequence

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.core.wording import Control, Message
from pprl.schema.schema import DEFAULT_FILTER_BITS, NO_HARDENING, SWAPPABLE, Kind, Schema
from pprl.schemes.match_keys.keys import match_keys
from pprl.schemes.match_keys.layout import BlindLayout

STANDARD_LEAK = (
    "Filters are pseudonymous, not anonymous: a unit that holds a list of the same people can "
    "re-identify many of them without the secret."
)


def settle_profile(
    schema: Schema, named: Profile | None, needing_filters: Sequence[str], report: Callable[[str], None]
) -> Schema:
    """The schema under the named profile, or else its own, or else the default.

    `needing_filters` names whatever the caller was asked for that works only on whole filters, such as "a threshold".
    The default is blind. Where that cannot serve it is standard, and `report` is told why and what that leaks.
    """
    profile = named or schema.profile
    if profile is Profile.BLIND:
        check_blind(schema, needing_filters)
    if profile:
        return schema.under(profile)
    obstacles = needing_filters or list(_obstacles_in(schema))
    if not obstacles:
        return schema.under(Profile.BLIND)
    report(
        f"Using the standard profile in place of blind, since whole filters are needed for {_listed(obstacles)}. "
        f"{STANDARD_LEAK}"
    )
    return schema.under(Profile.STANDARD)


def left_open(settled: Schema, given: Schema | None, named: Profile | None) -> Schema:
    """The schema to hand back after a run. If nobody asked for its profile, that is open again for the next use."""
    if named or (given and given.profile):
        return settled
    return settled.model_copy(update={"profile": None})


def check_blind(schema: Schema, needing_filters: Sequence[str]) -> None:
    """Refuse what the blind profile cannot do."""
    if needing_filters:
        raise InputError(
            f"Whole filters are needed for {_listed(needing_filters)}, and the blind profile makes none. "
            "Do without, or " + Message("name", "choose", Control.PROFILE) + " the standard profile, which leaks more."
        )
    BlindLayout.of(schema)  # refuses fields that give no match-key


def _obstacles_in(schema: Schema) -> Iterator[str]:
    """What in a schema with an open profile speaks against blind."""
    kinds = {field.kind for field in schema.fields}
    if Kind.TEXT in kinds and kinds.isdisjoint(SWAPPABLE):
        yield "free text"
    elif not match_keys(schema):
        yield "fields that give no match-key"
    if schema.steps != NO_HARDENING:
        yield "the schema's hardening"
    if schema.filter_bits != DEFAULT_FILTER_BITS:
        yield "the schema's filter_bits"


def _listed(items: Sequence[str]) -> str:
    return " and for ".join(items)
