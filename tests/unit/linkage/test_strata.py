"""Stratified samples of pairs, and the precision that they measure."""

import numpy as np
import pytest

from pprl.linkage.judging.shares import MeasuredShare
from pprl.linkage.judging.strata import Stratum, draw_pairs, measured_precision
from pprl.linkage.pairs import NO_PAIRS


def test_a_share_has_wilsons_interval():
    assert MeasuredShare.of(0.8, 100).interval == pytest.approx((0.7112, 0.8666), abs=1e-4)


def test_a_small_run_gives_every_link_once_in_the_band_of_its_weaker_record():
    clusters = np.array([0, 0, 2, 0, 4, 4], np.int32)
    probabilities = np.float32([1, 1, np.nan, 0.6, 0.95, 0.95])
    drawn = draw_pairs(clusters, probabilities, NO_PAIRS, 10, np.random.default_rng(0))
    found = [set(zip(part.pairs.left.tolist(), part.pairs.right.tolist(), strict=True)) for part in drawn]
    assert found == [{(0, 3), (1, 3)}, {(4, 5)}, {(0, 1)}, set()]


def test_strata_weigh_by_their_links_and_each_needs_a_verdict():
    weak = Stratum(name="weak", linked=True, pairs=100, same=10, different=10)
    sure = Stratum(name="sure", linked=True, pairs=900, same=20)
    unlinked = Stratum(name="unlinked", linked=False, pairs=500, different=20)
    assert measured_precision([weak, sure, unlinked]).value == 0.95
    assert measured_precision([weak, sure.model_copy(update={"same": 0})]) is None
    assert measured_precision([weak.model_copy(update={"pairs": 20})]).interval == (0.5, 0.5)


def test_the_interval_holds_the_real_precision():
    random = np.random.default_rng(0)
    sizes, true_links = np.array([300, 700, 9000]), np.array([180, 650, 8900])
    held = 0
    for _ in range(300):
        same = random.hypergeometric(true_links, sizes - true_links, 50).tolist()
        strata = [
            Stratum(name="", linked=True, pairs=size, same=count, different=50 - count)
            for size, count in zip(sizes.tolist(), same, strict=True)
        ]
        lowest, highest = measured_precision(strata).interval
        held += lowest <= true_links.sum() / sizes.sum() <= highest
    assert held >= 285
