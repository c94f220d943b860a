"""How much of the schema each owner fills. The unit cannot see which fields an owner lacks, only that bits are few."""

import numpy as np

from pprl.core.arrays import Floats
from pprl.schema.schema import NO_HARDENING, Schema
from pprl.schemes.filters.unit.pool import FilterPool

_SAMPLED_RECORDS = 2000
_SAME_FIELDS = 0.92
"""Owners within this ratio differ only in gaps here and there. An address is a quarter of the usual schema."""


def filled_shares(pool: FilterPool, schema: Schema) -> Floats:
    """For each source as given, the share of the schema's bits that it draws. Owners who are close get one value.

    Hardening hides the fill, so under it every share is 1.
    """
    if schema.steps != NO_HARDENING:
        return np.ones(len(pool.sources))
    draws = []
    for source in pool.index.as_given:
        bits_set = np.bitwise_count(pool.searchable(source, _SAMPLED_RECORDS)).sum(axis=1)
        empty_shares = 1 - bits_set / (schema.length + 1)
        draws.append(-schema.length * np.log(empty_shares).sum() / max(len(bits_set), 1))
    shares: Floats = np.array(draws) / sum(field.bits for field in schema.fields)

    fullest_of_group = shares.max()
    for number in np.argsort(-shares):
        if shares[number] < _SAME_FIELDS * fullest_of_group:
            fullest_of_group = shares[number]
        shares[number] = fullest_of_group
    return shares
