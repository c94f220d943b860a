"""Seal the approved payload to the researcher, and give the unit the keys."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from owner_agent import ledger
from pprl.arrays import Bytes, spans
from pprl.errors import InputError
from pprl.files import replacing
from pprl.progress import Progress
from pprl.protocol import cells
from pprl.protocol.party import Membership
from pprl.protocol.payload import as_lines
from pprl.protocol.sealed import file_digest, write_sealed
from pprl.protocol.sizes import CHUNK_BYTES, KEY_BYTES
from pprl.protocol.wire import linkage_pb2 as wire
from pprl.records.headers import kind_of
from pprl.records.mapping import Hints, find_id_column
from pprl.records.table import Table, column


@dataclass(frozen=True)
class Released:
    rows: int
    strangers: int
    """Rows that were left out, because their IDs were not submitted."""


def release(member: Membership, table: Table, hints: Hints, by_hand: Path | None, progress: Progress) -> Released:
    researcher = member.manifest.researcher
    if researcher is None:
        raise InputError("This project has no researcher to release to.")
    submission = ledger.confirmed(member)
    with progress.stage("read"):
        payloads, released = _payloads(member, table, hints, ledger.recall(member, submission))
    keys = cells.fresh_keys(len(payloads))
    with TemporaryDirectory(dir=member.folder) as scratch:
        sealed = Path(scratch, "sealed")
        with progress.stage("seal") as advance, sealed.open("wb") as stream:
            write_sealed(stream, _locked(payloads, keys, advance), member.identity, researcher, member.fingerprint)
        size = 0 if by_hand else sealed.stat().st_size
        header = wire.ReleaseHeader(submission=submission, digest=file_digest(sealed), sealed_bytes=size)
        with progress.stage("upload") as advance, member.unit() as unit:
            if by_hand is None:
                unit.Release(_requests(header, keys, sealed, advance))
            else:
                with replacing(by_hand) as copy, sealed.open("rb") as original:
                    copy.writelines(iter(lambda: original.read(CHUNK_BYTES), b""))
                    unit.Release(_requests(header, keys, sealed, advance))
    return released


def _payloads(member: Membership, table: Table, hints: Hints, submitted: pl.DataFrame) -> tuple[pl.Series, Released]:
    """Each submitted record's payload, in order of handle. An ID may have any number of rows."""
    id_column = find_id_column(table, hints, member.manifest.encoding.id_column)
    lines = as_lines([column(header) for header in _approved(member, table, id_column)])
    rows = table.rows.select(id=column(id_column), payload=lines).join(submitted.lazy(), on="id", maintain_order="left")
    records = rows.group_by("place").agg(pl.col("payload").str.join(""), pl.len()).collect()
    if records.is_empty():
        raise InputError(f"{table.path}: none of the IDs in the column '{id_column}' was submitted.")
    places = pl.int_range(submitted.height, dtype=pl.UInt32, eager=True).to_frame("place")
    payloads = places.join(records, on="place", how="left", maintain_order="left")["payload"].fill_null("")
    count = int(records["len"].sum())
    return payloads, Released(count, table.height - count)


def _approved(member: Membership, table: Table, id_column: str) -> list[str]:
    schema, problems, headers = member.manifest.encoding, [], []
    linked_on = {table.find(field.name) for field in schema.fields}
    for name in member.manifest.policy.terms(member.identity.name).payload:
        header = table.find(name)
        if header is None:
            problems.append(f"there is no column '{name}', which the manifest lists as payload")
        elif header == id_column or header in linked_on or kind_of(header) in {field.kind for field in schema.fields}:
            problems.append(f"the column '{header}' identifies people, so it cannot be released")
        else:
            headers.append(header)
    if problems:
        raise InputError.listing(str(table.path), problems)
    return headers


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
