"""The whitened cosine, on filters made of tokens whose frequencies are known."""

import numpy as np
import pytest

from pprl.core.arrays import pack
from pprl.linkage.pairs import Pairs
from pprl.schemes.filters.unit.scoring.dice import Dice
from pprl.schemes.filters.unit.scoring.whitening import WhitenedCosine, learn_whitening

LENGTH = 512
RECORDS = 3000
FIRST_WITH_SECOND = Pairs(np.array([0], np.int32), np.array([1], np.int32))


def tokens(rng, count):
    """Each sets about 60 bits."""
    return rng.random((count, LENGTH)) < 0.12


@pytest.fixture(scope="module")
def towns():
    return tokens(np.random.default_rng(1), 4)


@pytest.fixture(scope="module")
def bits(towns):
    """Each record has one of a few towns, and two tokens that nobody else has."""
    rng = np.random.default_rng(2)
    return towns[rng.integers(len(towns), size=RECORDS)] | tokens(rng, RECORDS) | tokens(rng, RECORDS)


@pytest.fixture(scope="module")
def scorer(bits):
    return WhitenedCosine(pack(bits), LENGTH, learn_whitening(pack(bits), LENGTH, RECORDS))


def reference_scores(sample, left, right):
    """Whitening in floating point, by a full matrix."""

    def centred(bits):
        return bits - bits.mean(axis=1, keepdims=True)

    variances, directions = np.linalg.eigh(centred(sample).T @ centred(sample) / len(sample))
    ridge = np.median(variances) + variances.mean() * (LENGTH / len(sample)) ** 2

    def whitened(bits):
        empty_share = 1.01 - bits.mean(axis=1, keepdims=True)
        return centred(bits) @ directions / np.sqrt(variances + ridge) / empty_share

    usual = np.median(np.linalg.norm(whitened(sample), axis=1))
    smaller, larger = np.sort([np.linalg.norm(whitened(side), axis=1) for side in (left, right)], axis=0)
    dots = (whitened(left) * whitened(right)).sum(axis=1)
    return (dots / (smaller * np.maximum(larger, usual))).clip(0, 1)


def test_a_shared_common_token_counts_for_far_less_than_a_shared_rare_one(towns, scorer):
    rare, *others = tokens(np.random.default_rng(3), 5)
    rest = np.array([others[0] | others[1], others[2] | others[3]])
    same_town, same_rare_token = pack(rest | towns[0]), pack(rest | rare)

    def whitened(filters):
        return WhitenedCosine(filters, LENGTH, scorer.model)(FIRST_WITH_SECOND)[0]

    assert Dice(same_town)(FIRST_WITH_SECOND) == pytest.approx(Dice(same_rare_token)(FIRST_WITH_SECOND), abs=0.1)
    assert whitened(same_town) < whitened(same_rare_token) / 2


def test_scores_agree_with_whitening_in_floating_point(bits, scorer):
    count = 200
    originals = bits[:count]
    # From exact copies to other people.
    replaced = np.random.default_rng(4).random(originals.shape) < np.linspace(0, 1, count)[:, None]
    copies = np.where(replaced, bits[count : 2 * count], originals)
    rows = np.arange(count, dtype=np.int32)
    scores = WhitenedCosine(pack(np.vstack([originals, copies])), LENGTH, scorer.model)(Pairs(rows, rows + count))
    assert scores == pytest.approx(reference_scores(bits, originals, copies), abs=0.02)
    assert scores.min() < 0.1 < 0.9 < scores.max()


def test_a_restored_model_scores_alike_among_other_records(bits, scorer, tmp_path):
    np.savez(tmp_path / "model.npz", **scorer.model)
    with np.load(tmp_path / "model.npz") as stored:
        restored = WhitenedCosine(pack(bits[:30]), LENGTH, dict(stored))
    pairs = Pairs(*np.indices((30, 30), np.int32).reshape(2, -1))
    assert np.array_equal(restored(pairs), scorer(pairs))


def test_equal_records_that_hold_only_a_common_token_are_no_match(towns, scorer):
    only_a_town = pack(towns[[0, 0]])
    assert WhitenedCosine(only_a_town, LENGTH, scorer.model)(FIRST_WITH_SECOND)[0] < 0.3
