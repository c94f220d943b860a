"""What the unit learns from whole filters, in words."""

from collections.abc import Iterator
from dataclasses import replace

from pprl.core.options import Profile
from pprl.schema.schema import Schema
from pprl.schemes.filters.rules import epsilon, has_the_usual_hardening
from pprl.schemes.interface import Disclosure

STANDARD_LEAK = (
    "Filters are pseudonymous, not anonymous: a unit that holds a list of the same people can "
    "re-identify many of them without the secret."
)
_FIELDS_LEAK = (
    "Each field has its own filter, which LEAKS MORE: the unit sees which records share a value, "
    "and can guess common values by counting."
)
_HARDENED_LEAK = (
    "Diffusion hides how alike all but near-equal records are, and the known attacks then "
    "re-identify few. That is no proof of safety."
)


def _leaks(schema: Schema) -> Iterator[str]:
    """Sentences on what the unit could work out. The schema's settings decide that, whatever its profile is called."""
    if has_the_usual_hardening(schema):
        yield _HARDENED_LEAK
    else:
        yield _FIELDS_LEAK if schema.profile is Profile.FIELDS else STANDARD_LEAK
        if schema.hardening:
            yield "This hardening is not that of the hardened profile, and may not prevent re-identification."
    if schema.steps.flip:
        yield f"Bit flipping has an epsilon of {epsilon(schema):,.0f} for each filter; privacy would need about 1."
    if schema.steps.diffusion:
        yield "Blocking seldom finds diffused pairs, so the time to link grows with the product of the files' sizes."


_STANDARD = Disclosure(
    shows_whole_filters=True,
    safer_than=(Profile.FIELDS,),
    main_risk=STANDARD_LEAK,
    choice="whole filters, which can be attacked",
    in_brief="The unit holds a whole filter of each record.",
    unit_learns="filters, row counts, scores and clusters, and no secret, ID, name or payload",
    leaks=_leaks,
    of_corrections="It sees a corrected row's filter before and after.",
    encoded_record="a filter",
    in_a_paper="keyed Bloom filters",
)
DISCLOSURES = {
    Profile.STANDARD: _STANDARD,
    Profile.FIELDS: replace(
        _STANDARD,
        safer_than=(),
        main_risk=_FIELDS_LEAK,
        choice="a filter for each field, which leaks most",
        in_brief="The unit holds a filter of each field.",
    ),
    Profile.HARDENED: replace(
        _STANDARD,
        safer_than=(Profile.STANDARD, Profile.FIELDS),
        main_risk=_HARDENED_LEAK,
        choice="whole filters that resist known attacks, and slow",
        in_brief="The unit holds whole filters, scrambled against known attacks.",
    ),
}
