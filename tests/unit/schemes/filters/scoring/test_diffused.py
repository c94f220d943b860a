"""The score of diffused filters against the Bloom filters behind them."""

import numpy as np
import pytest

from pprl.core.arrays import pack
from pprl.linkage.pairs import Pairs
from pprl.schema.schema import Field, Hardening, Kind, Schema
from pprl.schemes.filters.unit.scoring.diffused import DiffusedSimilarity

LENGTH = 8192
DRAWS = 700
TERMS = 26
USUAL_FILL = 1 - np.exp(-DRAWS / LENGTH)
PAIRS = 50


def bloom_filters(rng, fill=USUAL_FILL):
    return rng.random((PAIRS, LENGTH)) < fill


def diffused_scores(left, right, flip=0):
    rng = np.random.default_rng(0)
    bits = np.vstack([left, right])
    diffused = np.logical_xor.reduce([bits[:, rng.permutation(LENGTH)] for _ in range(TERMS)])
    diffused ^= rng.random(diffused.shape) < flip
    schema = Schema(
        filter_bits=LENGTH,
        fields=(Field(name="surname", kind=Kind.SURNAME, bits=DRAWS),),
        hardening=Hardening(diffusion=TERMS, flip=flip),
    )
    rows = np.arange(PAIRS, dtype=np.int32)
    return DiffusedSimilarity(pack(diffused), schema)(Pairs(rows, rows + PAIRS))


@pytest.mark.parametrize("flip", [0, 0.05])
@pytest.mark.parametrize("changed_share", [0, 0.05, 0.2])
def test_the_score_recovers_the_similarity_of_the_bloom_filters(changed_share, flip):
    rng = np.random.default_rng(1)
    left = bloom_filters(rng)
    right = np.where(rng.random(left.shape) < changed_share, bloom_filters(rng), left)
    expected = 1 - (left ^ right).mean(axis=1) / (2 * USUAL_FILL * (1 - USUAL_FILL))
    assert diffused_scores(left, right, flip) == pytest.approx(expected, abs=0.03)


def test_unrelated_records_score_below_the_fallback_threshold():
    rng = np.random.default_rng(2)
    assert diffused_scores(bloom_filters(rng), bloom_filters(rng)).max() < 0.7


def test_equal_records_that_lack_most_fields_score_below_the_fallback_threshold():
    sparse = bloom_filters(np.random.default_rng(3), USUAL_FILL / 5)
    assert diffused_scores(sparse, sparse).max() < 0.7
