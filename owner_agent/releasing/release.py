"""Seal the approved payload to each study's researcher, and give the unit the payload keys."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from owner_agent.locking import locked
from owner_agent.reading.intake import Intake
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.releasing.held_back import Withholding, note_release
from owner_agent.releasing.payload import Payload, gather_payloads
from owner_agent.releasing.payload_guard import (
    OVERRIDES_FILE,
    Verdict,
    enforce_verdict,
    inspect_payloads,
    record_overrides,
)
from owner_agent.releasing.released_rows import (
    Manner,
    Plan,
    as_part_of_release,
    keep_only,
    notes_on_emptied,
    plan_release,
)
from owner_agent.releasing.sealing import seal
from owner_agent.releasing.study_choice import choose_studies
from owner_agent.submitting.confirming import confirm_if_asked
from owner_agent.submitting.opted_out import describe_withdrawn, withdraw_opted_out
from owner_agent.transport import Transport, open_transport
from pprl.agreement.transfer.upload import Content
from pprl.client.membership import Membership
from pprl.core.errors import InputError, NotReadyError
from pprl.core.files import replacing
from pprl.core.progress import Listener, Progress
from pprl.core.wording import Message, counted
from pprl.records.mapping.account import listed_headers


@dataclass(frozen=True)
class GuardedPayload:
    """Payload that the guard has inspected, whatever it found."""

    intake: Intake
    payload: Payload
    verdict: Verdict
    passed_over: list[str]
    """Why the file is not released to each of the owner's other studies."""


def guard_payloads(
    transport: Transport, intake: Intake, studies: Sequence[str], withholding: Withholding, progress: Progress
) -> list[GuardedPayload]:
    """Gather and inspect the payload of each named study, or of each study that the file has all columns for."""
    chosen = choose_studies(transport.member, intake, studies, withholding)
    with progress.stage("guard"):
        payloads = gather_payloads(transport, intake, chosen.withheld)
        verdicts = inspect_payloads([payload.rows for payload in payloads], transport.member.manifest.encoding)
    return [
        GuardedPayload(intake, payload, verdict, chosen.notes)
        for payload, verdict in zip(payloads, verdicts, strict=True)
    ]


@dataclass(frozen=True)
class Released:
    studies: list[str]
    messages: list[str]


def release_payloads(
    transport: Transport,
    guard: Callable[[Transport], tuple[Sequence[GuardedPayload], Sequence[str]]],
    listener: Listener,
    *,
    manner: Manner,
    reason: str | None,
    by_hand: Path | None = None,
) -> Released:
    """Take out those who have opted out, and then release all of one file if the guard's verdicts allow, or else none.

    `guard` gives the payloads for the submission that then remains, and the names of the findings that the owner
    overrides. With `by_hand`, the sealed file is written there and only the payload keys go to the unit.
    """
    progress = listener.progress
    withdrawn = []
    # A parcel holds only one step, so by parcel the release is refused instead.
    if transport.is_live and (count := withdraw_opted_out(transport, progress)):
        withdrawn.append(describe_withdrawn(count))
        listener.say(withdrawn[0])  # now, since the guard may yet refuse the release
    if transport.is_live and (withdrawn or transport.status.yet_to_confirm):
        confirm_if_asked(transport.member, transport.status)
        transport = open_transport(transport.member)
    guarded, overrides = guard(transport)
    if manner.changes:
        guarded = [replace(one, verdict=as_part_of_release(transport, one.payload, one.verdict)) for one in guarded]
    member = transport.member
    first = guarded[0]
    file_name = first.payload.rows.file_name
    if by_hand:
        check_one_study_by_hand(guarded)
    OptOuts.of(member).check_not_grown(first.intake.opt_outs)
    _refuse_while_opted_out_link(member, first.payload)
    verdict = joint_verdict(guarded)
    enforce_verdict(verdict, file_name, list(overrides), reason)
    plans = [plan_release(transport, first.intake.table, one.payload, one.verdict, manner) for one in guarded]
    if verdict.findings:
        record_overrides(member.folder, file_name, verdict.findings, reason)
    for one in guarded:
        if one.verdict.approved:
            standing = f"Standing approval in the signed terms of {one.payload.study}"
            record_overrides(member.folder, file_name, one.verdict.approved, standing)
        note_release(member, one.payload.study, one.payload.column_names)

    if transport.is_live:
        for plan in plans:  # in turn, so that only one is in memory
            _send(transport, [plan], progress, by_hand)
    else:
        _send(transport, plans, progress, by_hand)
    messages = [*_describe_releases(member, guarded), *_notes_on_changes(transport, plans)]
    for message in messages:
        listener.say(message)
    return Released([one.payload.study for one in guarded], [*withdrawn, *messages])


def check_one_study_by_hand(guarded: Sequence[GuardedPayload]) -> None:
    if len(guarded) > 1:
        studies = ", ".join(one.payload.study for one in guarded)
        remedy = Message("Name one with --study", "Tick only one")
        raise InputError("A sealed file that travels by hand is for one study. " + remedy + f": {studies}.")


def joint_verdict(guarded: Sequence[GuardedPayload]) -> Verdict:
    """One verdict with the refusals and findings of all studies, so that one attempt shows them all."""
    refusals = dict.fromkeys(refusal for one in guarded for refusal in one.verdict.refusals)
    findings = defaultdict(list)
    for one in guarded:
        for key, finding in one.verdict.findings.items():
            findings[key].append(f"{finding} for {one.payload.study}")
    return Verdict(list(refusals), {key: "; ".join(texts) for key, texts in findings.items()}, uniqueness="")


def _refuse_while_opted_out_link(member: Membership, payload: Payload) -> None:
    """Refuse while the submission holds someone who has opted out.

    Even without payload, such a record would bring the other owners' records of that person into the study.
    """
    opted_out = OptOuts.of(member).ids()
    if len(opted_out) and is_among(payload.rows.submitted["id"], opted_out).any():
        raise NotReadyError(
            "Your last submission holds people who have since opted out, so nothing was released. Submit again, "
            "and then release."
        )


def _describe_releases(member: Membership, guarded: Sequence[GuardedPayload]) -> list[str]:
    first = guarded[0]
    messages = list(first.intake.opt_out_notes())
    if any(one.verdict.findings for one in guarded):
        messages.append(f"The override is on record in {member.folder / OVERRIDES_FILE}.")
    if left_out := first.payload.unsubmitted_rows:
        messages.append(
            f"{counted(left_out, 'unsubmitted')} row(s) were left out, because their IDs were not submitted."
        )
    messages += _on_unreleased_columns(guarded)
    for one in guarded:
        columns = ", ".join(one.payload.column_names) or "no column"
        messages += [*_on_withheld_columns(one.payload), *one.payload.notes, one.verdict.uniqueness]
        messages += [f"Under standing approval, and on record: {found}." for found in one.verdict.approved.values()]
        sealed = counted(len(one.payload.rows), "sealed_rows", one.payload.study)
        who_opens = "The researcher can open only those that the policy includes."
        if recipient := member.manifest.studies[one.payload.study].recipient:
            who_opens = f"The owner {recipient} can open only those of people whom it holds, and KNOWS WHO THEY ARE."
        messages.append(f"Sealed {sealed} rows with {columns} for {one.payload.study}. {who_opens}")
    return messages + first.passed_over


def _on_withheld_columns(payload: Payload) -> list[str]:
    return [
        f"'{name}' is withheld from {payload.study}, now and later, until you "
        + Message(f"release with --stop-withholding '{name}'.", "tick it again.")
        for name in payload.rows.terms.payload
        if name not in payload.column_names
    ]


def _on_unreleased_columns(guarded: Sequence[GuardedPayload]) -> list[str]:
    table = guarded[0].intake.table
    mapping = guarded[0].intake.mapping
    released = {table.find(mapping.payload_header(name)) for one in guarded for name in one.payload.column_names}
    left_out = [header for header in table.columns if header not in {*released, guarded[0].payload.rows.id_column}]
    if not left_out:
        return []
    exception = ", but for any approved forms of them" if any(one.payload.rows.forms for one in guarded) else ""
    return [f"Left out the columns {listed_headers(left_out)}{exception}."]


def _send(transport: Transport, plans: Sequence[Plan], progress: Progress, by_hand: Path | None = None) -> None:
    """Seal and send the releases. A file that travels by hand appears only once its payload keys have gone."""
    member = transport.member
    parts = [seal(member, plan, progress) for plan in plans]
    with locked(member), progress.stage("upload") as advance:
        for plan, part in zip(plans, parts, strict=True):
            plan.save_record(member, part.header.digest)
        if by_hand:
            with replacing(by_hand) as stream:
                stream.write(parts[0].file)
                transport.release([(parts[0].header, Content(parts[0].keys))], advance)
        else:
            transport.release([(part.header, Content(part.keys, part.file)) for part in parts], advance)
        for part in parts:
            keep_only(member, part.header.study, part.header.digest)


def _notes_on_changes(transport: Transport, plans: Sequence[Plan]) -> list[str]:
    notes = []
    for plan in plans:
        study = plan.payload.study
        if plan.is_repeated:
            notes.append(f"The last part of your release to {study} had these very rows, so they were not added again.")
        elif plan.follows:
            notes.append(f"They are added to your last release to {study}.")
    return notes + notes_on_emptied(transport.status, [plan.payload.study for plan in plans if plan.follows])
