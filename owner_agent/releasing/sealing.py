"""Lock each record's rows under its payload key, and seal the cells to a study's researcher."""

import io
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from owner_agent import ledger
from owner_agent.releasing.families import locked_references
from owner_agent.releasing.payload import Payload
from owner_agent.releasing.released_rows import Plan
from pprl.agreement.sealing import cells
from pprl.agreement.sealing.further_parts import KEY, SEED_BYTES, derive_keys, with_key_starts
from pprl.agreement.sealing.payload import as_lines, meanings_of
from pprl.agreement.sealing.sealed import ReleaseTerms, write_sealed
from pprl.agreement.transfer.upload import Content
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.core.arrays import Bytes, spans
from pprl.core.handles import HANDLE, Handles
from pprl.core.progress import Progress

_LOCK_BATCH = 1 << 16  # payloads held as Python objects at one time


@dataclass(frozen=True, repr=False)
class Sealed:
    header: wire.ReleaseHeader
    keys: bytes
    """What the unit gets: a payload key for every record, or for a further part their seed."""
    file: memoryview


def seal(member: Membership, plan: Plan, progress: Progress) -> Sealed:
    """Seal one part of a release.

    Every part has payload keys of its own, so those that a study has got open nothing of a later part or another study.
    """
    payload = plan.payload
    study = payload.study
    terms = ReleaseTerms.of(member.invitation, member.identity.name, study, plan.follows)
    stream = io.BytesIO()
    with progress.stage("seal") as advance:
        keys, locked = (_lock_further_part if plan.follows else _lock_first_part)(plan, terms.columns, advance)
        width = locked.shape[1]
        write_sealed(
            stream, "release", Content(locked), width, member.identity, payload.recipient, member.fingerprint, terms
        )
    header = wire.ReleaseHeader(
        submission=payload.submission_digest,
        digest=Content(stream.getbuffer()).digest,
        amendments=len(member.invitation.amendments),
        study=study,
        follows=plan.follows,
    )
    return Sealed(header, keys, stream.getbuffer())


def _lock_first_part(plan: Plan, approved: Sequence[str], advance: Callable[[float], None]) -> tuple[bytes, Bytes]:
    """The payload keys and the cells of a first part. Every submitted record gets a cell, with rows or without."""
    records = plan.payload.submitted_records
    keys = cells.fresh_keys(records)
    places = pl.select(place=pl.int_range(records, dtype=pl.UInt32))
    lines = places.join(_lines_by_record(plan, approved, keys), on="place", how="left", maintain_order="left")
    return keys, _lock_cells(lines["line"].fill_null(""), np.frombuffer(keys, KEY), advance)


def _lock_further_part(plan: Plan, approved: Sequence[str], advance: Callable[[float], None]) -> tuple[bytes, Bytes]:
    submitted = plan.payload.rows.submitted
    handles = np.zeros(plan.payload.submitted_records, HANDLE)  # no row belongs to a dummy or refers to one
    handles[submitted["place"].to_numpy()] = ledger.handles_of(submitted)
    seed = secrets.token_bytes(SEED_BYTES)
    keys = derive_keys(seed, Handles(handles))
    lines = _lines_by_record(plan, approved, keys.tobytes())
    if plan.is_repeated:  # the part still goes, since a study may be waiting for it
        lines = lines.clear()
    keys = keys[lines["place"].to_numpy()]
    return seed, with_key_starts(_lock_cells(lines["line"], keys, advance), keys)


def _lines_by_record(plan: Plan, approved: Sequence[str], keys: bytes) -> pl.DataFrame:
    """The `place` of each record that has rows, with all their lines as one `line`."""
    payload = plan.payload
    released = dict(zip(payload.column_names, payload.rows.columns, strict=True))
    released |= locked_references(payload.references, keys)
    withheld_column = pl.Series(dtype=pl.String).clear(len(payload.rows))
    # Numbered, since a payload column can have any header.
    columns = [released.get(name, withheld_column).alias(str(index)) for index, name in enumerate(approved)]
    meanings = _meanings(payload, approved, withheld_column)
    rows = pl.DataFrame([*columns, *meanings, payload.rows.people["place"], plan.marks.alias("mark")])
    rows = pl.concat([rows, plan.deletions], how="diagonal")

    line = as_lines(pl.col("mark"), *([pl.col(column.name) for column in each] for each in (columns, meanings)))
    lines = rows.lazy().select("place", line=line)
    if rows["place"].n_unique() < rows.height:
        lines = lines.group_by("place").agg(pl.col("line").str.join(""))
    return lines.collect()


def _meanings(payload: Payload, approved: Sequence[str], empty: pl.Series) -> list[pl.Series]:
    """What the codes in each approved column mean, or nothing if no column holds codes."""
    codes = payload.rows.codes
    columns = zip(payload.column_names, payload.rows.columns, strict=True)
    known = {name: meanings_of(codes[column.name]) for name, column in columns if column.name in codes}
    return [known.get(name, empty).alias(f"meaning {index}") for index, name in enumerate(approved)] if known else []


def _lock_cells(payloads: pl.Series, keys: np.ndarray, advance: Callable[[float], None]) -> Bytes:
    """Each payload as equal cells under its payload key, padded and shuffled."""
    cell_size = cells.cell_bytes(payloads.str.len_bytes().to_numpy())
    batches = []
    for span in spans(len(payloads), _LOCK_BATCH):
        batches.append(cells.lock(payloads[span].cast(pl.Binary).to_list(), keys[span].tobytes(), cell_size))
        advance(span.stop / len(payloads))
    batches.append(cells.padding(sum(map(len, batches)), cell_size))
    locked = np.concatenate(batches)
    batches.clear()  # free them before shuffling makes another copy
    return cells.shuffled(locked)
