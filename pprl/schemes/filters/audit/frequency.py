"""Frequency alignment: the commonest filter is the commonest value, and so on down."""

import numpy as np

from pprl.core.arrays import Filters, Integers, ranks, unpack
from pprl.core.options import Profile
from pprl.schema.schema import Hardening
from pprl.schemes.filters.audit.attack_input import AttackInput
from pprl.schemes.filters.owner.exact_keys import match_key_segments
from pprl.schemes.filters.rules import field_segments

_RANK_WEIGHT = 0.25
"""What an equal rank is worth beside an equal count. Set by trial."""
_TIE_BREAK_DIVISOR = 1000
"""Scales the noise that breaks ties to well below any real evidence."""


def on_whole_filters(given: AttackInput) -> Integers:
    return _align(given, [range(given.schema.length)])


def has_field_filters(given: AttackInput) -> bool:
    """Whether each field, or each match-key, has a stretch of the filter to itself."""
    return given.schema.profile is Profile.FIELDS or given.schema.steps == Hardening(match_keys=True)


def on_field_filters(given: AttackInput) -> Integers:
    schema = given.schema
    return _align(given, match_key_segments(schema) if schema.steps.match_keys else field_segments(schema))


def _align(given: AttackInput, segments: list[range]) -> Integers:
    """For each filter, the person whose values are as frequent as the filter's segments.

    The list's values are counted through their filters, since equal values give equal filters under any secret.
    """
    size = len(given.filters)
    listed = given.encode_people()
    evidence = np.zeros((size, size), np.float32)
    for segment in segments:
        observed_count, observed_rank = _counts_and_ranks(given.filters, segment)
        listed_count, listed_rank = _counts_and_ranks(listed, segment)
        # Values that are as frequent as each other cannot be told apart, so equal counts are what agrees.
        share_with_count = np.bincount(listed_count)[listed_count] / size
        evidence += (observed_count[:, None] == listed_count) * -np.log(share_with_count, dtype=np.float32)
        evidence += (observed_rank[:, None] == listed_rank) * np.log(listed_count, dtype=np.float32) * _RANK_WEIGHT
    evidence += given.rng.random(evidence.shape, np.float32) / _TIE_BREAK_DIVISOR
    return np.asarray(evidence.argmax(axis=1))


def _counts_and_ranks(filters: Filters, segment: range) -> tuple[Integers, Integers]:
    """For each filter, how many have the same bits in this segment, and the rank of those bits by that count."""
    bits = unpack(filters, segment.stop)[:, segment.start :]
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    values = packed.view(f"V{packed.shape[1]}").ravel()  # each row as one opaque value
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[codes], ranks(np.argsort(-counts))[codes]
