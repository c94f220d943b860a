"""The kernel against a plain reference."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pprl.schemes.filters.unit.search.exhaustive import search_all
from tests.unit.schemes.filters.search.reference import expected_lists, listed, side_of, two_files

thresholds = st.sampled_from([0, 0.5, 0.72, 0.8, 0.95, 1])


@given(two_files(), st.integers(1, 12), thresholds, st.integers(1, 3))
def test_both_sides_get_their_best_partners(files, keep, threshold, threads):
    a, b = files
    left, right = side_of(a, keep, threshold), side_of(b, keep, threshold)
    assert search_all(left, right, threads) == len(a) * len(b)
    assert listed(left) == expected_lists(a, b, keep, threshold)
    assert listed(right) == expected_lists(b, a, keep, threshold)


@given(two_files(), st.integers(1, 12), thresholds)
def test_a_file_searched_with_itself_never_lists_a_record_as_its_own_partner(files, keep, threshold):
    file = side_of(files[0], keep, threshold)
    search_all(file, file)
    assert listed(file) == expected_lists(files[0], files[0], keep, threshold, same=True)


@pytest.mark.slow
def test_a_processor_without_vector_popcount_gets_the_same_lists(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    code = (
        "import tests.conftest, tests.unit.schemes.filters.search.test_kernel as test_kernel, platform;"
        "import pprl.schemes.filters.unit.search.kernel as kernel;"
        "assert kernel._CARRY_SAVE or platform.machine() != 'x86_64';"
        "test_kernel.test_both_sides_get_their_best_partners()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[5], env=os.environ | plain, check=True)
