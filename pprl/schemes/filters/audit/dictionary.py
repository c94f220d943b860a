"""The dictionary attack of an adversary who has the owners' secret: encode the list, and look each filter up."""

import numpy as np

from pprl.core.arrays import Integers, unpack
from pprl.schemes.filters.audit.attack_input import AttackInput
from pprl.schemes.owner.keys import Keys


def with_secret(given: AttackInput, keys: Keys) -> Integers:
    """For each filter, the person whose filter is nearest by Hamming distance."""
    without_flips = given.schema.steps.model_copy(update={"flip": 0})
    schema = given.schema.model_copy(update={"hardening": without_flips})
    observed = unpack(given.filters, schema.length).astype(np.float32)
    listed = unpack(given.encode_people(schema, keys), schema.length).astype(np.float32)
    closeness = observed @ listed.T - listed.sum(axis=1) / 2
    return np.asarray(closeness.argmax(axis=1))
