"""What an upload holds under the mutual profile.

A row is its sealed points, and then a voucher: the digests of a few neighbouring rows' sealed points, and their
signature. Each row has its own copy of the voucher, so that it can still be checked when its neighbours are erased.
"""

import numpy as np

from pprl.core.arrays import Bytes
from pprl.core.errors import InputError
from pprl.core.row_blocks import RowShape
from pprl.schemes.match_keys.vectors import NonMatches
from pprl.schemes.mutual.layout import MutualLayout

POINT_BYTES = 32
ROWS_PER_VOUCHER = 8
"""A signature takes as long to make and check as five multiplications, so several rows share one."""
DIGEST_BYTES = 16
"""A forger needs a second preimage, and a collision would not serve."""
SIGNED_BYTES = ROWS_PER_VOUCHER * DIGEST_BYTES
_SIGNATURE_BYTES = 64
VOUCHER_BYTES = SIGNED_BYTES + _SIGNATURE_BYTES
_SEAL_BYTES = 16
_RATE = np.dtype("<f8")


def row_shape(layout: MutualLayout) -> RowShape:
    return RowShape(head_bytes=_SEAL_BYTES + POINT_BYTES * len(layout.keys) + VOUCHER_BYTES, body_bytes=0)


def pack_sample(non_matches: NonMatches) -> Bytes:
    """The rate of the known non-matches, and then their comparison vectors."""
    return np.concatenate([np.array([non_matches.rate], _RATE).view(np.uint8), non_matches.vectors.ravel()])


def unpack_sample(layout: MutualLayout, sample: Bytes) -> NonMatches:
    """The known non-matches in a sample. Anything that `pack_sample` cannot have made is refused."""
    malformed = InputError(
        "The sample of known non-matches holds something other than a rate and comparison vectors. "
        "Submit again with the same release of the program as the unit's."
    )
    rate, vectors = np.split(sample, [_RATE.itemsize])
    if len(rate) < _RATE.itemsize or len(vectors) % len(layout.sizes):
        raise malformed
    non_matches = NonMatches(vectors.reshape(-1, len(layout.sizes)), rate.view(_RATE).item())
    if not 0 <= non_matches.rate <= 1:
        raise malformed
    return non_matches
