"""What an upload holds under the blind profile. A row's head is its tags, and its body the rest of its entries."""

import numpy as np

from pprl.core.arrays import Bytes
from pprl.core.errors import InputError
from pprl.core.row_blocks import RowShape
from pprl.schemes.match_keys.layout import FILTER_BITS, TAG_BYTES, BlindLayout
from pprl.schemes.match_keys.vectors import NonMatches

_RATE = np.dtype("<f8")


def row_shape(layout: BlindLayout) -> RowShape:
    tag_bytes = len(layout.keys) * TAG_BYTES
    return RowShape(head_bytes=tag_bytes, body_bytes=layout.row_bytes - tag_bytes)


def pack_sample(non_matches: NonMatches) -> Bytes:
    """The rate of the known non-matches, and then their comparison vectors."""
    return np.concatenate([np.array([non_matches.rate], _RATE).view(np.uint8), non_matches.vectors.ravel()])


def unpack_sample(layout: BlindLayout, sample: Bytes) -> NonMatches:
    """The known non-matches in a sample. Anything that `pack_sample` cannot have made is refused."""
    malformed = InputError(
        "The sample of known non-matches holds something other than a rate and comparison vectors. "
        "Submit again with the same release of the program as the unit's."
    )
    rate, vectors = np.split(sample, [_RATE.itemsize])
    if len(rate) < _RATE.itemsize or len(vectors) % layout.vector_bytes:
        raise malformed
    non_matches = NonMatches(vectors.reshape(-1, layout.vector_bytes), rate.view(_RATE).item())
    agreeing_bits, tests = np.split(non_matches.vectors[:, :-1], [len(layout.fuzzy_fields)], axis=1)
    if (agreeing_bits > FILTER_BITS).any() or (tests > 1).any() or not 0 <= non_matches.rate <= 1:
        raise malformed
    return non_matches
