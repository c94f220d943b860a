import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pprl.core.machine.hash_sort import ascending_hashes, places_of_repeats

ROWS = 50_000
RANDOM = np.random.default_rng(0).integers(2**64, size=ROWS, dtype=np.uint64)
PLACES = np.arange(ROWS, dtype=np.uint64)
few_words = st.lists(st.sampled_from([0, 1, 2**36, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1))


@given(few_words)
def test_any_words_are_sorted_and_their_repeats_found(words):
    assert ascending_hashes(np.array(words, np.uint64)).tolist() == sorted(words)
    repeats = [place for place, word in enumerate(words) if words.count(word) > 1]
    assert places_of_repeats(np.array(words, np.uint64)).tolist() == repeats


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(RANDOM, id="random"),
        pytest.param(RANDOM[::-2], id="not contiguous"),
        pytest.param(RANDOM[PLACES % 7] >> 16 << 16 | PLACES, id="few values, each with its places"),
        pytest.param(PLACES[::-1], id="descending, with equal high bits"),
        pytest.param(np.r_[RANDOM, RANDOM | np.uint64(2**64 - 2**30)], id="random but for the last bucket"),
    ],
)
def test_many_words_are_sorted_whether_or_not_they_are_random(words):
    given_words = words.copy()
    assert np.array_equal(ascending_hashes(words), np.sort(words))
    assert np.array_equal(words, given_words)
