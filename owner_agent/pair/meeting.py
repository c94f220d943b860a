"""What each of the two owners does once it has submitted: take turns, wait for the run, and fetch the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from owner_agent.links import fetch_links
from owner_agent.owner import Owner
from pprl.agreement.status import waiting_for
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import CALL_SECONDS, LONG_PATIENCE
from pprl.core.errors import NotReadyError, PprlError
from pprl.core.options import OwnersLearn

_PAUSE_SECONDS = 0.5


@dataclass(frozen=True)
class Outcome:
    shared_people: int
    links: pl.DataFrame | None
    """Each local ID, with a `link_id` if the other owner holds that person. Terms of counts only give None."""


@dataclass(frozen=True)
class Meeting:
    owner: Owner
    deadline: float
    """The time at which to stop waiting, on the monotonic clock."""

    def await_unit(self) -> None:
        """Wait until the host's unit answers, since the partner may come a little before its host."""
        self.owner.member.status(min(LONG_PATIENCE, self.deadline - time.monotonic()))

    def outcome(self, if_halted: Callable[[], None] = lambda: None) -> Outcome:
        """Take turns, wait for the run, and fetch the result.

        `if_halted` is called when the run has failed, or when the unit doubts it and does not publish it by itself.
        """

        def obstacle() -> str | None:
            absent = self._meet().yet_to_submit
            status = self.owner.member.status()
            if self.owner.party.identity.name in status.rows_awaiting_turn:
                self.owner.turns()
            if absent or status.rows_awaiting_turn:
                return f"Waiting for {', '.join(absent or sorted(status.rows_awaiting_turn))} to encrypt rows."
            if status.phase in (wire.PHASE_FAILED, wire.PHASE_CANCELLED):
                if_halted()
                raise PprlError("The run has stopped at the host, who is told why. Both of you can try again later.")
            if status.phase == wire.PHASE_IN_REVIEW:
                if_halted()
                return "Waiting for the host to accept a run that its unit doubts."
            return "Waiting for the links." if waiting_for(status) else None

        self._wait(obstacle)
        member = self.owner.member
        shared_people = self._meet().shared_people
        if member.manifest.policy.owners_learn is OwnersLearn.NOTHING:
            return Outcome(shared_people, None)
        return Outcome(shared_people, fetch_links(member).select("id", pl.when("matched").then("link_id")))

    def finish(self, *, as_host: bool) -> None:
        """Say that this owner has its result. The host then serves until its partner has one too."""
        self._meet(finished=True)

        def obstacle() -> str | None:
            awaited = ", ".join(self._meet().yet_to_finish)
            return f"Waiting for {awaited} to fetch its result." if awaited else None

        if as_host:
            self._wait(obstacle)

    def _meet(self, *, finished: bool = False) -> wire.MeetResponse:
        request = wire.MeetRequest(finished=finished)
        return self.owner.member.call(lambda unit: unit.Meet(request, timeout=CALL_SECONDS))

    def _wait(self, obstacle: Callable[[], str | None]) -> None:
        last_reason = None
        while reason := obstacle():
            if time.monotonic() > self.deadline:
                raise NotReadyError(f"{reason} The time is up. Nothing is lost, so both of you can try again later.")
            if reason != last_reason:
                self.owner.listener.say(reason)
                last_reason = reason
            time.sleep(_PAUSE_SECONDS)
