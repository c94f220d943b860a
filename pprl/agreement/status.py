"""Whom a project is waiting for, in words."""

from collections.abc import Iterable

from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.options import OwnersLearn
from pprl.core.wording import Control, Message, joined

EARLIER_RUN = "The operator has started a rerun. Until that is published, the run before it is served."


def waiting_for(status: wire.GetStatusResponse) -> str | None:
    """What stands between the project and a published run."""
    if status.serves_earlier_run:
        return None
    if status.lacks_owners:
        return "Too few owners are left to link, so nothing is served."
    match status.phase:
        case wire.PHASE_COLLECTING if not status.yet_to_submit:
            return _waiting_for_turns(status)
        case wire.PHASE_COLLECTING if status.epoch:
            return _waiting_for_owners(status.yet_to_submit, "submit") + f" in epoch {status.epoch}."
        case wire.PHASE_COLLECTING:
            return _waiting_for_owners(status.yet_to_submit, "submit") + "."
        case wire.PHASE_LINKING:
            return "Waiting for the linkage unit to finish linking."
        case wire.PHASE_IN_REVIEW:
            publish = Message("run `pprl-unit publish`.", "publish the run.")
            return "Waiting for the unit's operator to read the report and " + publish
        case wire.PHASE_FAILED:
            return "The run failed at the unit. Its operator must remove the cause and link again."
        case wire.PHASE_CANCELLED:
            rerun = Message(" with `pprl-unit rerun`.", ".", Control.RERUN)
            return "The unit's operator cancelled the run, and can start another" + rerun
    return None


def _waiting_for_owners(owners: Iterable[str], step: str) -> str:
    return f"Waiting for {', '.join(owners)} to " + Message(f"run `pprl-owner {step}`", step)


def _waiting_for_turns(status: wire.GetStatusResponse) -> str:
    how = Message(", with `pprl-owner turns` or any other command that calls the unit.", ".")
    return f"Waiting for {', '.join(sorted(status.rows_awaiting_turn))} to take a turn on the others' rows" + how


def waiting_for_confirmation(status: wire.GetStatusResponse) -> str | None:
    if not status.yet_to_confirm:
        return None
    how = Message(
        "`pprl-owner status` does that, or `pprl-owner submit` if anything has changed since.",
        "An owner's overview does that, or a new submission if anything has changed since.",
    )
    owners = ", ".join(status.yet_to_confirm)
    cause = "It was restored from a backup, or an opt-out could not be applied."
    return f"The unit waits for {owners} to confirm what it holds. {cause} " + how


def waiting_for_links(status: wire.GetStatusResponse, owner: str, owners_learn: OwnersLearn) -> str | None:
    """What stands between an owner and its link IDs. Those show nothing of other owners unless matches go with them."""
    needs_confirmation = owner in status.yet_to_confirm or owners_learn is OwnersLearn.MATCHES
    return (waiting_for_confirmation(status) if needs_confirmation else None) or waiting_for(status)


def waiting_for_any_result(status: wire.GetStatusResponse) -> str | None:
    """What stands between the researcher and a complete result, which need not be the newest."""
    return None if status.serves_earlier_result else waiting_for_releases(status)


def waiting_for_releases(status: wire.GetStatusResponse) -> str | None:
    """What stands between the researcher and the newest result."""
    awaited = waiting_for_confirmation(status) or waiting_for(status)
    if awaited:
        return awaited
    if status.awaited_releases:
        by_study = "; ".join(f"{', '.join(entry.owners)} to {entry.study}" for entry in status.awaited_releases)
        return _waiting_for_owners(status.yet_to_release, "release") + f" ({by_study})."
    if status.yet_to_release:
        return _waiting_for_owners(status.yet_to_release, "release") + "."
    return None


def status_facts(status: wire.GetStatusResponse) -> dict[str, object]:
    """The status as `--json` prints it."""
    return {
        "phase": wire.Phase.Name(status.phase).removeprefix("PHASE_").lower(),
        "stage": status.stage,
        "progress": round(status.progress, 2),
        "yet_to_submit": list(status.yet_to_submit),
        "yet_to_take_turn": sorted(status.rows_awaiting_turn),
        "yet_to_release": list(status.yet_to_release),
        "awaited_releases": {entry.study: list(entry.owners) for entry in status.awaited_releases},
        "withdrawn": sorted(status.withdrawals),
        "shut_out": list(status.shut_out),
        "yet_to_sign": list(status.yet_to_sign),
        "yet_to_confirm": list(status.yet_to_confirm),
        "serves_earlier_result": status.serves_earlier_result,
        "amendments": status.amendments,
        "epoch": status.epoch,
        "serves_earlier_run": status.serves_earlier_run,
    }


def departures(status: wire.GetStatusResponse) -> list[str]:
    """A sentence on each owner whose payload is no longer served."""
    withdrawn = [
        f"{owner} has withdrawn from the project: its records are no longer linked, and its payload is not served."
        for owner in sorted(status.withdrawals)
    ]
    return [
        *withdrawn,
        *(f"{owner} is revoked or was removed, so its payload is not served." for owner in status.shut_out),
    ]


def describe_status(status: wire.GetStatusResponse) -> str:
    awaited = waiting_for_confirmation(status) or waiting_for(status)
    sentences = (
        [awaited] if awaited else ["The run is published.", waiting_for_releases(status) or "Nobody is awaited."]
    )
    if status.yet_to_submit and status.rows_awaiting_turn:
        sentences.append(_waiting_for_turns(status))
    if status.serves_earlier_run:
        sentences.append(EARLIER_RUN)
    if status.serves_earlier_result:
        sentences.append("Meanwhile the last complete result can be fetched.")
    if status.phase == wire.PHASE_LINKING:
        sentences.append(f"Stage: {status.stage or 'queued'}, {status.progress:.0%}.")
    if status.yet_to_sign:
        sign = Message("run `pprl-owner amend`.", "sign it.")
        sentences.append(f"An amendment waits for {', '.join(status.yet_to_sign)} to " + sign)
    return joined(" ", [*sentences, *departures(status)])
