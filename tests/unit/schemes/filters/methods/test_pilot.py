import pytest

from pprl.schemes.filters.unit.methods.pilot import with_sampling_margin


def test_the_blocking_target_allows_for_sampling_error():
    assert with_sampling_margin(0.99, 9900) == pytest.approx(0.992)
    assert with_sampling_margin(0.99, 100) == pytest.approx(0.995)
