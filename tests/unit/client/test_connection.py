"""When a call is tried again."""

from unittest.mock import Mock

import pytest

from pprl.client.connection import with_retries
from pprl.core.errors import BusyError, DeniedError, UnreachableError


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses so far, which are all the time that passes."""
    taken = []
    monkeypatch.setattr("pprl.client.connection.time", Mock(sleep=taken.append, monotonic=lambda: sum(taken)))
    return taken


def test_a_busy_unit_is_awaited_even_without_patience():
    assert with_retries(Mock(side_effect=[BusyError(), BusyError(), "answer"]), patience=0) == "answer"


@pytest.mark.parametrize(("error", "seconds"), [(DeniedError(), 0), (UnreachableError(), 2), (BusyError(), 120)])
def test_a_refusal_is_final_and_other_failures_are_tried_until_patience_ends(pauses, error, seconds):
    attempt = Mock(side_effect=error)
    with pytest.raises(type(error)):
        with_retries(attempt, patience=2)
    assert sum(pauses) == pytest.approx(seconds)
    assert attempt.call_count < 40
