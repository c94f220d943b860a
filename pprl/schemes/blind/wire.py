"""What an upload holds under the blind profile. A row's head is its tags, and its body the rest of its entries."""

import numpy as np

from pprl.core.arrays import Bytes
from pprl.core.errors import InputError
from pprl.core.row_blocks import RowShape
from pprl.schemes.match_keys.layout import FILTER_BITS, TAG_BYTES, BlindLayout
from pprl.schemes.match_keys.sample_bytes import MALFORMED, read_sample
from pprl.schemes.match_keys.vectors import NonMatches


def row_shape(layout: BlindLayout) -> RowShape:
    tag_bytes = len(layout.keys) * TAG_BYTES
    return RowShape(head_bytes=tag_bytes, body_bytes=layout.row_bytes - tag_bytes)


def unpack_sample(layout: BlindLayout, sample: Bytes) -> NonMatches:
    """The known non-matches in a sample. Anything that no owner's program can have made is refused."""
    non_matches = read_sample(sample, layout.vector_bytes)
    agreeing_bits, tests = np.split(non_matches.vectors[:, :-1], [len(layout.fuzzy_fields)], axis=1)
    if (agreeing_bits > FILTER_BITS).any() or (tests > 1).any():
        raise InputError(MALFORMED)
    return non_matches
