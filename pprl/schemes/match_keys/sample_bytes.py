"""The bytes in which an owner sends its sample of known non-matches."""

import numpy as np

from pprl.core.arrays import Bytes
from pprl.core.errors import InputError
from pprl.schemes.match_keys.vectors import NonMatches

MALFORMED = (
    "The sample of known non-matches holds something other than a rate and comparison vectors. "
    "Submit again with the same release of the program as the unit's."
)
_RATE = np.dtype("<f8")


def pack_sample(non_matches: NonMatches) -> Bytes:
    """The rate of the known non-matches, and then their comparison vectors."""
    return np.concatenate([np.array([non_matches.rate], _RATE).view(np.uint8), non_matches.vectors.ravel()])


def read_sample(sample: Bytes, vector_bytes: int) -> NonMatches:
    """The known non-matches in a sample. Anything but a rate and whole vectors is refused."""
    rate, vectors = np.split(sample, [_RATE.itemsize])
    if len(rate) < _RATE.itemsize or len(vectors) % vector_bytes or not 0 <= rate.view(_RATE).item() <= 1:
        raise InputError(MALFORMED)
    return NonMatches(vectors.reshape(-1, vector_bytes), rate.view(_RATE).item())
