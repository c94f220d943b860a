"""What an upload holds under the mutual profile.

A row is its sealed points, and then a voucher: the digests of a few neighbouring rows' sealed points, and their
signature. Each row has its own copy of the voucher, so that it can still be checked when its neighbours are erased.
"""

from pprl.core.arrays import Bytes
from pprl.core.row_blocks import RowShape
from pprl.schemes.match_keys.sample_bytes import read_sample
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


def row_shape(layout: MutualLayout) -> RowShape:
    return RowShape(head_bytes=_SEAL_BYTES + POINT_BYTES * len(layout.keys) + VOUCHER_BYTES, body_bytes=0)


def unpack_sample(layout: MutualLayout, sample: Bytes) -> NonMatches:
    return read_sample(sample, len(layout.sizes))
