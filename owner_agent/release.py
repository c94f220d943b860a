"""Seal the approved payload to the researcher, and give the unit the keys."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from owner_agent import guard, habits, ledger
from owner_agent.guard import Rows
from owner_agent.intake import Intake
from pprl.arrays import Bytes, spans
from pprl.errors import InputError
from pprl.files import replacing
from pprl.progress import Progress
from pprl.protocol import cells
from pprl.protocol.identity import Card
from pprl.protocol.party import Membership
from pprl.protocol.payload import as_lines
from pprl.protocol.sealed import file_digest, write_sealed
from pprl.protocol.sizes import CHUNK_BYTES, KEY_BYTES
from pprl.protocol.wire import linkage_pb2 as wire
from pprl.records.hints import Hints
from pprl.records.mapping import find_id_column
from pprl.records.table import Table


@dataclass(frozen=True)
class Payload:
    """The approved columns of a table, beside what was submitted on the same people."""

    researcher: Card
    submission: bytes
    records: int
    rows: Rows
    strangers: int
    """Rows that were left out, because their IDs were not submitted."""


def gather_payload(member: Membership, table: Table, hints: Hints) -> Payload:
    if member.manifest.researcher is None:
        raise InputError("This project has no researcher to release to.")
    submission, approved = ledger.confirmed(member), member.terms.payload
    id_column = find_id_column(table, hints, member.manifest.encoding.id_column)
    if absent := [name for name in approved if not table.find(name)]:
        raise InputError.listing(
            table.name, (f"there is no column '{name}', which is approved payload" for name in absent)
        )
    submitted = ledger.recall(member, submission)
    ids = table[id_column].str.strip_chars().to_frame("id").with_row_index("row")
    people = ids.join(submitted.with_columns(pl.col("id").str.strip_chars()), on="id", maintain_order="left")
    if people.is_empty():
        raise InputError(f"{table.name}: none of the IDs in the column '{id_column}' was submitted.")
    columns = [table[table.find(name) or name].gather(people["row"]) for name in approved]
    rows = Rows(table.name, columns, table.rows.gather(people["row"]), people, id_column)
    return Payload(member.manifest.researcher, submission, submitted.height, rows, len(table) - people.height)


def guard_and_release(
    member: Membership,
    intake: Intake,
    overrides: list[str],
    reason: str | None,
    by_hand: Path | None,
    progress: Progress,
) -> list[str]:
    """Returns what there is to tell the owner."""
    with progress.stage("guard"):
        payload = gather_payload(member, intake.table, intake.hints)
        verdict = guard.inspect(payload.rows, member.manifest.encoding)
    if overridden := guard.enforce(verdict, intake.table.name, overrides, reason):
        guard.record_overrides(member.folder, intake.table.name, overridden, reason)
    _release(member, payload, by_hand, progress)
    habits.keep_opt_outs(member.folder, intake.opt_outs)
    said = [verdict.uniqueness, *[intake.describe()] * bool(intake.opt_outs)]
    said += [f"The override is on record in {member.folder / 'overrides.jsonl'}."] * bool(overridden)
    said += [f"{payload.strangers:,} row(s) were left out, because their IDs were not submitted."] * bool(
        payload.strangers
    )
    sealed = f"Sealed {len(payload.rows.numbers):,} rows with {', '.join(member.terms.payload) or 'no column'}."
    return [*said, f"{sealed} The researcher can open only those that the policy admits."]


def _release(member: Membership, payload: Payload, by_hand: Path | None, progress: Progress) -> None:
    submission = payload.submission
    payloads = _by_handle(payload)
    keys = cells.fresh_keys(len(payloads))
    with TemporaryDirectory(dir=member.folder) as scratch:
        sealed = Path(scratch, "sealed")
        with progress.stage("seal") as advance, sealed.open("wb") as stream:
            write_sealed(
                stream, _locked(payloads, keys, advance), member.identity, payload.researcher, member.fingerprint
            )
        size = 0 if by_hand else sealed.stat().st_size
        header = wire.ReleaseHeader(submission=submission, digest=file_digest(sealed), sealed_bytes=size)
        with progress.stage("upload") as advance, member.unit() as unit:
            if by_hand is None:
                unit.Release(_requests(header, keys, sealed, advance))
            else:
                with replacing(by_hand) as copy, sealed.open("rb") as original:
                    copy.writelines(iter(lambda: original.read(CHUNK_BYTES), b""))
                    unit.Release(_requests(header, keys, sealed, advance))


def _by_handle(payload: Payload) -> pl.Series:
    """Each submitted record's payload. An ID may have any number of rows."""
    columns = payload.rows.columns
    frame = pl.DataFrame([*(values.alias(str(k)) for k, values in enumerate(columns)), payload.rows.people["place"]])
    lines = frame.lazy().select("place", line=as_lines([pl.nth(k) for k in range(len(columns))]))
    records = lines.group_by("place").agg(pl.col("line").str.join(""))
    places = pl.select(place=pl.int_range(payload.records, dtype=pl.UInt32), eager=False)
    return places.join(records, on="place", how="left", maintain_order="left").collect()["line"].fill_null("")


def _locked(payloads: pl.Series, keys: bytes, advance: Callable[[float], None]) -> Bytes:
    size, parts = cells.cell_bytes(payloads.str.len_bytes().to_numpy()), []
    for span in spans(len(payloads), 1 << 16):
        own_keys = keys[span.start * KEY_BYTES : span.stop * KEY_BYTES]
        parts.append(cells.lock(payloads[span].cast(pl.Binary).to_list(), own_keys, size))
        advance(span.stop / len(payloads))
    locked = np.concatenate(parts)
    parts.clear()
    return cells.shuffled(locked)


def _requests(
    header: wire.ReleaseHeader, keys: bytes, sealed: Path, advance: Callable[[float], None]
) -> Iterator[wire.ReleaseRequest]:
    yield wire.ReleaseRequest(header=header)
    yield from (wire.ReleaseRequest(keys=keys[span]) for span in spans(len(keys), CHUNK_BYTES))
    with sealed.open("rb") as stream:
        for span in spans(header.sealed_bytes, CHUNK_BYTES):
            yield wire.ReleaseRequest(sealed=stream.read(CHUNK_BYTES))
            advance(span.stop / header.sealed_bytes)
