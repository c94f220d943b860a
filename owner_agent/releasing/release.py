"""Seal the approved payload to each study's researcher, and give the unit the keys."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from owner_agent.reading.intake import Intake
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.releasing.families import locked_references
from owner_agent.releasing.held_back import note_release
from owner_agent.releasing.payload import Payload, gather_payloads
from owner_agent.releasing.payload_guard import (
    OVERRIDES_FILE,
    Verdict,
    enforce_verdict,
    inspect_payloads,
    record_overrides,
)
from owner_agent.releasing.study_choice import choose_studies
from owner_agent.submitting.opted_out import withdraw_opted_out
from owner_agent.transport import Transport
from pprl.agreement.sealing import cells
from pprl.agreement.sealing.payload import as_lines, meanings_of
from pprl.agreement.sealing.sealed import ReleaseTerms, write_sealed
from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.core.arrays import Bytes, spans
from pprl.core.errors import InputError, NotReadyError
from pprl.core.files import replacing
from pprl.core.progress import Listener, Progress
from pprl.core.wording import Message
from pprl.records.mapping.account import listed_headers

_LOCK_BATCH = 1 << 16  # payloads held as Python objects at one time


@dataclass(frozen=True)
class GuardedPayload:
    """Payload that the guard has inspected, whatever it found."""

    intake: Intake
    payload: Payload
    verdict: Verdict
    passed_over: list[str]
    """Why the file is not released to each of the owner's other studies."""


def guard_payloads(
    transport: Transport, intake: Intake, studies: Sequence[str], withheld: Sequence[str], progress: Progress
) -> list[GuardedPayload]:
    """One for each study that is named, or with none for each study that the file has all columns for."""
    chosen = choose_studies(transport.member, intake, studies, withheld)
    with progress.stage("guard"):
        payloads = gather_payloads(transport, intake, chosen.names, withheld)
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
    reason: str | None,
    by_hand: Path | None = None,
) -> Released:
    """Take out those who have opted out, and then release all of one file if the guard's verdicts allow, or else none.

    `guard` gives the payloads for the submission that then remains, and the keys of the findings that the owner
    overrides. With `by_hand`, the sealed file is written there and only the keys go to the unit.
    """
    progress = listener.progress
    transport, withdrawn = withdraw_opted_out(transport, progress)
    for message in withdrawn:  # now, since the guard may yet refuse the release
        listener.say(message)
    guarded, overrides = guard(transport)
    member = transport.member
    first = guarded[0]
    file_name = first.payload.rows.file_name
    if by_hand:
        check_one_study_by_hand(guarded)
    OptOuts.of(member).check_not_grown(first.intake.opt_outs)
    _refuse_while_opted_out_link(member, first.payload)
    verdict = joint_verdict(guarded)
    enforce_verdict(verdict, file_name, list(overrides), reason)
    if verdict.findings:
        record_overrides(member.folder, file_name, verdict.findings, reason)
    for one in guarded:
        if one.verdict.approved:
            standing = f"Standing approval in the signed terms of {one.payload.researcher.name}"
            record_overrides(member.folder, file_name, one.verdict.approved, standing)

    payloads = [one.payload for one in guarded]
    if by_hand:
        _release_by_hand(transport, first.payload, by_hand, progress)
    elif transport.is_live:
        for payload in payloads:  # in turn, so that only one is in memory
            _send(transport, [_seal(member, payload, progress)], progress)
    else:
        _send(transport, [_seal(member, payload, progress) for payload in payloads], progress)
    for payload in payloads:
        note_release(member, payload.researcher.name, payload.column_names)
    messages = _describe_releases(member, guarded)
    for message in messages:
        listener.say(message)
    return Released([payload.researcher.name for payload in payloads], [*withdrawn, *messages])


def check_one_study_by_hand(guarded: Sequence[GuardedPayload]) -> None:
    if len(guarded) > 1:
        studies = ", ".join(one.payload.researcher.name for one in guarded)
        remedy = Message("Name one with --study", "Tick only one")
        raise InputError("A sealed file that travels by hand is for one study. " + remedy + f": {studies}.")


def joint_verdict(guarded: Sequence[GuardedPayload]) -> Verdict:
    """All that stands in the way, so that one attempt shows it."""
    refusals = dict.fromkeys(refusal for one in guarded for refusal in one.verdict.refusals)
    findings = defaultdict(list)
    for one in guarded:
        for key, finding in one.verdict.findings.items():
            findings[key].append(f"{finding} for {one.payload.researcher.name}")
    return Verdict(list(refusals), {key: "; ".join(texts) for key, texts in findings.items()}, uniqueness="")


def _refuse_while_opted_out_link(member: Membership, payload: Payload) -> None:
    """Even without payload, such a record would bring the other owners' records of that person into the study."""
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
        messages.append(f"{left_out:,} row(s) were left out, because their IDs were not submitted.")
    messages += _on_unreleased_columns(guarded)
    for one in guarded:
        columns = ", ".join(one.payload.column_names) or "no column"
        messages += [*one.payload.notes, one.verdict.uniqueness]
        messages += [f"Under standing approval, and on record: {found}." for found in one.verdict.approved.values()]
        messages.append(
            f"Sealed {len(one.payload.rows):,} rows with {columns} for {one.payload.researcher.name}. "
            "The researcher can open only those that the policy includes."
        )
    return messages + first.passed_over


def _on_unreleased_columns(guarded: Sequence[GuardedPayload]) -> list[str]:
    table = guarded[0].intake.table
    released = {table.find(name) for one in guarded for name in one.payload.column_names}
    left_out = [header for header in table.columns if header not in {*released, guarded[0].payload.rows.id_column}]
    if not left_out:
        return []
    exception = ", but for any approved forms of them" if any(one.payload.rows.forms for one in guarded) else ""
    return [f"Left out the columns {listed_headers(left_out)}{exception}."]


@dataclass(frozen=True, repr=False)
class _Sealed:
    header: wire.ReleaseHeader
    keys: bytes
    file: memoryview


def _send(transport: Transport, releases: Sequence[_Sealed], progress: Progress) -> None:
    with progress.stage("upload") as advance:
        transport.release([(one.header, Content(one.keys, one.file)) for one in releases], advance)


def _release_by_hand(transport: Transport, payload: Payload, path: Path, progress: Progress) -> None:
    """The file appears only once its keys have gone."""
    sealed = _seal(transport.member, payload, progress)
    with progress.stage("upload") as advance, replacing(path) as stream:
        stream.write(sealed.file)
        transport.release([(sealed.header, Content(sealed.keys))], advance)


def _seal(member: Membership, payload: Payload, progress: Progress) -> _Sealed:
    """Every release has keys of its own, so those that one study gets open nothing of another's."""
    study = payload.researcher.name
    terms = ReleaseTerms.of(member.invitation, member.identity.name, study)
    keys = cells.fresh_keys(payload.submitted_records)
    stream = io.BytesIO()
    with progress.stage("seal") as advance:
        locked = _lock_cells(_payload_by_record(payload, terms.columns, keys), keys, advance)
        width = locked.shape[1]
        write_sealed(
            stream, "release", Content(locked), width, member.identity, payload.researcher, member.fingerprint, terms
        )
    header = wire.ReleaseHeader(
        submission=payload.submission_digest,
        digest=Content(stream.getbuffer()).digest,
        amendments=len(member.invitation.amendments),
        study=study,
    )
    return _Sealed(header, keys, stream.getbuffer())


def _payload_by_record(payload: Payload, approved: Sequence[str], keys: bytes) -> pl.Series:
    """For each submitted record, in order of handle, the lines of all its rows. It may have none."""
    released = dict(zip(payload.column_names, payload.rows.columns, strict=True))
    released |= locked_references(payload.references, keys)
    withheld_column = pl.Series(dtype=pl.String).clear(len(payload.rows))
    # Numbered, since a payload column can have any header.
    columns = [released.get(name, withheld_column).alias(str(index)) for index, name in enumerate(approved)]
    meanings = _meanings(payload, approved, withheld_column)
    rows = pl.DataFrame([*columns, *meanings, payload.rows.people["place"]])

    line = as_lines([pl.col(column.name) for column in columns], [pl.col(column.name) for column in meanings])
    lines = rows.lazy().select("place", line=line)
    if rows["place"].n_unique() < rows.height:
        lines = lines.group_by("place").agg(pl.col("line").str.join(""))
    places = pl.select(place=pl.int_range(payload.submitted_records, dtype=pl.UInt32), eager=False)
    return places.join(lines, on="place", how="left", maintain_order="left").collect()["line"].fill_null("")


def _meanings(payload: Payload, approved: Sequence[str], empty: pl.Series) -> list[pl.Series]:
    """What the codes in each approved column mean, or nothing if no column holds codes."""
    codes = payload.rows.codes
    columns = zip(payload.column_names, payload.rows.columns, strict=True)
    known = {name: meanings_of(codes[column.name]) for name, column in columns if column.name in codes}
    return [known.get(name, empty).alias(f"meaning {index}") for index, name in enumerate(approved)] if known else []


def _lock_cells(payloads: pl.Series, keys: bytes, advance: Callable[[float], None]) -> Bytes:
    """Every record's payload as equal cells under its key, padded and shuffled."""
    cell_size = cells.cell_bytes(payloads.str.len_bytes().to_numpy())
    batches = []
    for span in spans(len(payloads), _LOCK_BATCH):
        batch_keys = keys[span.start * KEY_BYTES : span.stop * KEY_BYTES]
        batches.append(cells.lock(payloads[span].cast(pl.Binary).to_list(), batch_keys, cell_size))
        advance(span.stop / len(payloads))
    batches.append(cells.padding(sum(map(len, batches)), cell_size))
    locked = np.concatenate(batches)
    batches.clear()  # free them before shuffling makes another copy
    return cells.shuffled(locked)
