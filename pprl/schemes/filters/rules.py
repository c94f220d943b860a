"""What the standard, fields and hardened profiles make of a schema."""

import math
from statistics import mean

from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.schema.schema import (
    DEFAULT_FILTER_BITS,
    HALF_FULL,
    MAX_DIFFUSION,
    NO_HARDENING,
    SWAPPABLE,
    Field,
    Hardening,
    Kind,
    Schema,
)

SEGMENT_BITS = 32
"""Under the fields profile, each field's stretch of the filter is a multiple of this."""

_MIN_DIFFUSION = 2
_HARDENED_BITS = 8192
_HARDENED_DIFFUSION = 26
"""The terms of diffusion for fields whose bits add up to `HALF_FULL`. Sparser filters need more to diffuse as much."""

_DATE_EXTRA_DRAWS = 6
"""The draws by which a date of birth can exceed its budget, since the share of each of its six digits is rounded up."""


class Rules:
    owners_find_duplicates = False

    def spelled_out(self, schema: Schema, profile: Profile) -> Schema:
        """The schema with the profile's settings written out, so that they hold whatever `hardened` later means."""
        if profile is Profile.HARDENED and not (schema.profile is profile and schema.hardening):
            return schema.under(profile, filter_bits=_HARDENED_BITS, hardening=_usual_hardening(schema))
        return schema.under(profile)

    def opened(self, schema: Schema) -> Schema:
        if schema.profile is Profile.HARDENED:
            return schema.model_copy(update={"filter_bits": DEFAULT_FILTER_BITS, "hardening": None})
        return schema

    def in_terms(self, schema: Schema, *, are_new: bool) -> Schema:
        return schema

    def check(self, schema: Schema) -> None:
        if schema.profile is Profile.FIELDS and schema.filter_bits < SEGMENT_BITS * len(schema.fields):
            raise InputError(
                f"The fields profile needs {SEGMENT_BITS} filter bits for each field. Raise filter_bits in the schema."
            )
        if schema.profile is Profile.FIELDS and schema.steps != NO_HARDENING:
            raise InputError(
                "The fields profile keeps each field's bits apart, so it takes no hardening. "
                "Remove the [hardening] table from the schema."
            )
        if schema.profile is Profile.HARDENED and schema.steps == NO_HARDENING:
            raise InputError(
                "The hardened profile needs some hardening, but the schema's [hardening] table switches on none. "
                "Remove that table to get the usual hardening."
            )


def _usual_hardening(schema: Schema) -> Hardening:
    diffusion = _HARDENED_DIFFUSION * HALF_FULL // schema.total_bits
    return Hardening(diffusion=min(MAX_DIFFUSION, max(_MIN_DIFFUSION, diffusion)))


def has_the_usual_hardening(schema: Schema) -> bool:
    return schema.hardening == _usual_hardening(schema) and schema.length == _HARDENED_BITS


def epsilon(schema: Schema) -> float:
    """The privacy loss under bit flipping, for one submission of a record against any other that is not empty."""
    flip = schema.steps.flip
    if not flip:
        return math.inf
    return _most_differing_bits(schema) * math.log((1 - flip) / flip)


def _most_differing_bits(schema: Schema) -> int:
    """A bound on the bits in which two records' filters differ, before any are flipped."""
    steps = schema.steps
    if steps.match_keys:
        return schema.length
    dates = sum(field.kind is Kind.DATE_OF_BIRTH for field in schema.fields)
    draws = schema.total_bits + dates * _DATE_EXTRA_DRAWS
    differing = 2 * draws  # the two records may share no bit
    if steps.rule_90:
        differing *= 2
    if steps.diffusion:
        differing *= steps.diffusion
    if steps.balance:
        differing *= 2
    return min(schema.length, differing)


def field_segments(schema: Schema) -> list[range]:
    """The bits that each field may set: all of them, or under the fields profile a stretch of its own."""
    if schema.profile is not Profile.FIELDS:
        return [range(schema.filter_bits)] * len(schema.fields)
    segments = []
    start = 0
    for units in _share_out(schema.filter_bits // SEGMENT_BITS, schema.fields):
        segments.append(range(start, start + units * SEGMENT_BITS))
        start = segments[-1].stop
    return segments


def _share_out(available: int, fields: tuple[Field, ...]) -> list[int]:
    """Each field's units of the filter: one to start with, and each further one to the most crowded field."""
    # The swappable names grow together, since only stretches of equal length can be compared crosswise.
    names = [index for index, field in enumerate(fields) if field.kind in SWAPPABLE and not field.relative]
    groups = [[index] for index in range(len(fields)) if index not in names]
    if names:
        groups.append(names)
    units = [1] * len(fields)

    def crowding(group: list[int]) -> float:
        return mean(fields[index].bits / units[index] for index in group)

    while fitting := [group for group in groups if sum(units) + len(group) <= available]:
        for index in max(fitting, key=crowding):
            units[index] += 1
    return units
