"""A plain reference for the searches, and files to try them on."""

import numpy as np
from hypothesis import strategies as st

from pprl.schemes.filters.unit.search.topk import ONE, TopK


def expected_lists(left, right, keep, threshold, same=False):
    """For each left record, its best partners as (Dice, row)."""
    common = left.astype(float) @ right.T
    dice = (2 * ONE * common // np.maximum(left.sum(axis=1)[:, None] + right.sum(axis=1), 1)).astype(int)
    if same:
        np.fill_diagonal(dice, 0)
    best = np.argsort(-dice, axis=1, kind="stable")[:, :keep]
    floor = max(1, int(threshold * ONE))
    return [[(row[k], k) for k in partners if row[k] >= floor] for row, partners in zip(dice, best, strict=True)]


def side_of(bits, keep, threshold):
    padded = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 512)))
    return TopK.of(np.packbits(padded, axis=1, bitorder="little").view(np.uint64), keep, threshold)


def listed(found):
    return [[(entry >> 32, ~entry & 0xFFFFFFFF) for entry in row if entry] for row in found.best.tolist()]


@st.composite
def two_files(draw):
    """Noisy copies of a few filters, among which are empty and full ones."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    length = draw(st.sampled_from([1, 63, 64, 65, 511, 513, 1000, 1024, 1025, 2048, 8192]))
    originals = rng.random((30, length)) < rng.choice([0, 0.02, 0.5, 0.5, 0.5, 1], (30, 1))
    sizes = [draw(st.sampled_from([0, 1, 3, 5, 15, 16, 17, 70, 257, 300])) for _ in "ab"]
    noise = [rng.random((size, length)) < rng.choice([0, 0.03, 0.2], (size, 1)) for size in sizes]
    return [originals[rng.integers(30, size=len(flips))] ^ flips for flips in noise]
