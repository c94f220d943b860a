"""When a call is tried again, and what the user is told when it fails."""

from unittest.mock import Mock

import pytest
from grpc import StatusCode

from pprl.agreement.transfer.version import PROTOCOL_HEADER
from pprl.client.connection import translate_error, with_retries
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


def failure(code, details, trailers=()):
    error = Mock(code=lambda: code, details=lambda: details, trailing_metadata=lambda: trailers)
    return translate_error(error, "127.0.0.1:7443")


@pytest.mark.parametrize(
    ("code", "details", "said"),
    [
        (StatusCode.UNAVAILABLE, "failed to connect to all addresses: Connection refused", "connection was refused"),
        (StatusCode.UNAVAILABLE, "Ssl handshake failed: CERTIFICATE_VERIFY_FAILED", "No secure connection"),
        (StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded", "No answer came in time"),
        (StatusCode.RESOURCE_EXHAUSTED, "Concurrent RPC limit exceeded!", "Try again later"),
        (StatusCode.RESOURCE_EXHAUSTED, "Received message larger than max", "same release"),
        (StatusCode.UNIMPLEMENTED, "Method not found!", "same release"),
    ],
)
def test_a_failure_on_the_way_is_put_into_our_own_words(code, details, said):
    message = str(failure(code, details))
    assert said in message
    assert details not in message


def test_a_refusal_by_the_unit_keeps_its_words_and_its_kind():
    error = failure(StatusCode.PERMISSION_DENIED, "You are revoked.", [(PROTOCOL_HEADER, "3")])
    assert (type(error), str(error)) == (DeniedError, "You are revoked.")
