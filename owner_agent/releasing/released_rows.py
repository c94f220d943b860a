"""What an owner remembers of its release to a study, and how a new file stands to that. It keeps no payload value.

The record has the local ID of each released row, and keyed digests of its row key and of its quasi-identifiers. It
is named by the digest of the release's last part, and is saved before that part is sent.
"""

import io
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from owner_agent.ledger_files import read_ledger_file, write_ledger_file
from owner_agent.releasing.payload import Payload, PayloadRows
from owner_agent.releasing.payload_guard import Verdict, quasi_identifiers_of
from owner_agent.submitting.confirming import last_releases, note_last_part
from owner_agent.submitting.removals import Removals
from owner_agent.transport import Transport
from pprl.agreement.identity import framed, sha256
from pprl.agreement.sealing.payload import DELETION_MARK, ROW_MARK
from pprl.agreement.studies.terms import UNIQUENESS
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.core.columns import DictionaryColumn
from pprl.core.documents import Document
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.wording import Control, Message, counted
from pprl.records.headers import fold
from pprl.records.io.output import hexadecimal
from pprl.records.table import Table, row_numbers
from pprl.schemes.owner.handles import derive_handles
from pprl.schemes.owner.keys import SECRET_BYTES, Keys

_FOLDER = "released"
_FORMAT_NAME = "pprl-released"
_DIGEST = np.dtype("<u8")


@dataclass(frozen=True)
class Manner:
    """How a file is to be released."""

    changes: bool = False
    """Whether it adds to the last release, and does not replace that."""
    row_key: str | None = None
    """The column that tells one person's rows apart. By default it is that of the last release."""
    confirm_removals: bool = False


class _Facts(Document):
    noun: ClassVar[str] = "record of a release"

    row_key: str | None
    secret: bytes
    """The random bytes that key this release's digests of rows, so that those of two studies are unrelated."""
    last_file: bytes = b""
    """A digest of the rows in the last part."""
    unique_on: frozenset[str] = frozenset()
    """The quasi-identifiers on which the owner accepted unique rows, when it released the whole file."""


@dataclass(frozen=True, repr=False)
class _Record:
    facts: _Facts
    rows: pl.DataFrame
    """Each row's `id`, the `digest` of its row key and that of its `traits`, the quasi-identifiers. None gives zero."""


@dataclass(frozen=True, repr=False)
class Plan:
    """One file's part in the release to one study."""

    payload: Payload
    follows: bytes
    """The digest of the part that this one is added to, or nothing if it starts a release."""
    marks: pl.Series
    """The mark of each row of the payload."""
    deletions: pl.DataFrame
    """The `place` and `mark` of each released row whose new values no longer pass the study's filter."""
    is_repeated: bool
    """Whether the last part had these very rows, which without a row key would be doubled."""
    record: _Record

    def save_record(self, member: Membership, digest: bytes) -> None:
        content = io.BytesIO()
        facts = {_FORMAT_NAME: self.record.facts.to_json().decode()}
        self.record.rows.write_parquet(content, compression="lz4", metadata=facts)
        write_ledger_file(member, _path(member, self.payload.study, digest), content.getvalue())


def plan_release(transport: Transport, table: Table, payload: Payload, verdict: Verdict, manner: Manner) -> Plan:
    """Plan the release of a file to one study, once the owner has overridden the verdict's findings.

    Refuse changes that have no release to go to, and a whole file that would take rows from many people.
    """
    study = payload.study
    held = _held_digest(transport, study)
    last = _load(transport.member, study, held)
    people = payload.rows.submitted["id"]
    kept = last.rows.filter(pl.col("id").is_in(people.implode())) if last else None
    if manner.changes:
        facts = _facts_for_changes(last, kept, study, manner.row_key, is_held=bool(held))
    else:
        inherited = last.facts.row_key if last else None
        row_key = manner.row_key or (inherited if inherited and table.find(inherited) else None)
        unique_on = frozenset(_quasi_identifiers(payload.rows) if UNIQUENESS in verdict.findings else ())
        facts = _Facts(row_key=row_key, secret=secrets.token_bytes(SECRET_BYTES), unique_on=unique_on)

    in_file = _rows_of(table, payload.rows.id_column, facts)
    is_released = table.rows.is_in(payload.rows.numbers.implode())
    rows = in_file.filter(is_released).with_columns(traits=_traits_of(payload.rows, facts))
    deleted = rows.clear()
    file_digest = _digest_of(payload, in_file)
    is_repeated = file_digest == facts.last_file and not facts.row_key
    remembered = rows
    if manner.changes and kept is not None:
        if facts.row_key:
            deleted = in_file.join(kept, on=["id", "digest"], how="semi").join(rows, on="digest", how="anti").unique()
            kept = kept.join(in_file, on="digest", how="anti")
        remembered = kept if is_repeated else pl.concat([kept, rows])
    elif kept is not None and not manner.confirm_removals:
        _refuse_mass_loss(kept["id"], rows["id"], study)

    deleted = deleted.join(payload.rows.submitted.select("id", "place"), on="id").unique()
    return Plan(
        payload=payload,
        follows=held if manner.changes else b"",
        marks=_marks(ROW_MARK, rows["digest"]) if facts.row_key else pl.repeat(ROW_MARK, rows.height, eager=True),
        deletions=deleted.select("place", mark=_marks(DELETION_MARK, deleted["digest"])),
        is_repeated=is_repeated,
        record=_Record(facts.model_copy(update={"last_file": file_digest}), remembered),
    )


def as_part_of_release(transport: Transport, payload: Payload, verdict: Verdict) -> Verdict:
    """The verdict on a file of changes, whose few rows would nearly all be unique if they were judged alone.

    They are judged among the rows that were released before. If the owner accepted unique rows in the whole file, that
    holds for its changes too.
    """
    if UNIQUENESS not in verdict.findings:
        return verdict
    last = _load(transport.member, payload.study, _held_digest(transport, payload.study))
    if last is None:
        return verdict
    rows = payload.rows
    new = pl.DataFrame({"id": rows.people["id"], "traits": _traits_of(rows, last.facts)})
    earlier = last.rows.filter(pl.col("id").is_in(rows.submitted["id"].implode())).select(new.columns)
    people = pl.concat([earlier.join(new, on="traits", how="semi"), new]).unique()
    unique_rows = new.join(people.filter(pl.col("traits").is_unique()), on="traits", how="semi").height

    names = _quasi_identifiers(rows).keys()
    share = f"{counted(unique_rows, 'unique_rows')} of {counted(len(rows), 'inspected_rows')}"
    finding = f"{share} new rows are unique on {', '.join(names)} in the whole release"
    findings = {key: found for key, found in verdict.findings.items() if key != UNIQUENESS}
    if unique_rows and names <= last.facts.unique_on:
        finding += ", which your override for the whole file accepts"
    elif unique_rows:
        findings[UNIQUENESS] = finding
    return replace(verdict, findings=findings, uniqueness=f"{finding}.")


def keep_only(member: Membership, study: str, digest: bytes) -> None:
    """Note the part that the release to this study now ends with, and delete the records of all others."""
    note_last_part(member, study, digest)
    for path in set(member.folder.glob(f"{_FOLDER}/{study}.*.parquet")) - {_path(member, study, digest)}:
        path.unlink()


def notes_on_emptied(status: wire.GetStatusResponse, studies: Iterable[str]) -> list[str]:
    """A sentence on each of these studies in which records have lost their payload since the last whole release."""
    return [
        f"{counted(emptied, 'emptied', study)} record(s) have lost their earlier rows in {study}, because "
        "their IDs no longer stand for the same people. Release the whole file to give them their rows."
        for study in studies
        if study in status.releases and (emptied := status.releases[study].emptied)
    ]


def _facts_for_changes(
    last: _Record | None, kept: pl.DataFrame | None, study: str, row_key: str | None, *, is_held: bool
) -> _Facts:
    whole = Message("Release the whole file, without --changes.", "Release the whole file.")
    if not is_held:
        raise NotReadyError(f"There is no release to {study} that changes could be added to. " + whole)
    if last is None or kept is None:
        raise NotReadyError(f"This folder has no record of your last release to {study}. " + whole)
    if row_key and fold(row_key) != fold(last.facts.row_key or ""):
        raise InputError(
            f"Your release to {study} was not made with the row key '{row_key}', so its rows cannot be named by that. "
            "Release the whole file once with this row key."
        )
    people = last.rows["id"].n_unique() if last.facts.row_key and kept.height < last.rows.height else 0
    if people and Removals(people, people - kept["id"].n_unique()).are_many:
        raise NotReadyError(f"Many IDs have changed or gone since your last release to {study}. " + whole)
    return last.facts


def _rows_of(table: Table, id_column: str, facts: _Facts) -> pl.DataFrame:
    """The `id` and `digest` of each row in the file."""
    ids = table[id_column].str.strip_chars()
    if facts.row_key is None:
        return ids.to_frame("id").with_columns(digest=pl.lit(0, pl.UInt64))
    header = table.find(facts.row_key)
    if header is None:
        raise InputError(f"{table.name} has no column '{facts.row_key}', which is the row key. Add it to the file.")
    keys = table[header].str.strip_chars().fill_null("")
    if (keys == "").any():
        raise InputError(
            f"{table.name}: the row key '{header}' is empty in {row_numbers(table.rows.filter(keys == ''))}. "
            "Give every row a value there."
        )
    return pl.DataFrame({"id": ids, "digest": _digests(ids.fill_null("") + "\0" + keys, Keys(facts.secret, b"rows"))})


def _quasi_identifiers(rows: PayloadRows) -> dict[str, pl.Series]:
    """The quasi-identifiers under their names in the terms, since a day's file may head them otherwise."""
    return {rows.approved_names[column.name]: column for column in quasi_identifiers_of(rows)}


def _traits_of(rows: PayloadRows, facts: _Facts) -> pl.Series:
    """A digest of each row's quasi-identifiers."""
    columns = sorted(_quasi_identifiers(rows).items())
    if not columns:
        return pl.zeros(len(rows), pl.UInt64, eager=True)
    cells = (f"{name}=" + column.fill_null("") for name, column in columns)
    distinct = DictionaryColumn.of(pl.select(pl.concat_str(cells, separator="\0")).to_series())
    return _digests(distinct.values, Keys(facts.secret, b"traits")).gather(distinct.codes)


def _digests(texts: pl.Series, keys: Keys) -> pl.Series:
    return pl.Series(np.ascontiguousarray(derive_handles(keys, texts)).view(_DIGEST)[::2])


def _marks(start: str, digests: pl.Series) -> pl.Series:
    return hexadecimal(digests.to_numpy().astype(_DIGEST).tobytes(), _DIGEST.itemsize, start)


def _digest_of(payload: Payload, in_file: pl.DataFrame) -> bytes:
    """A digest of the rows, which is the same in any order, as long as Polars keeps its version."""
    columns = [payload.rows.people["id"], *payload.rows.columns]
    rows = pl.DataFrame([column.alias(str(number)) for number, column in enumerate(columns)])
    return sha256(framed(*(frame.hash_rows().sort().to_numpy().tobytes() for frame in (rows, in_file))))


def _refuse_mass_loss(earlier: pl.Series, present: pl.Series, study: str) -> None:
    counts = earlier.value_counts(name="before").join(present.value_counts(name="after"), on="id", how="left")
    losing = counts.filter(pl.col("after").fill_null(0) < pl.col("before")).height
    if Removals(counts.height, losing).are_many:
        remedy = Message(
            "add --changes. If it is the whole payload, add --confirm-removals.",
            "tick that it adds to the last release. If it is the whole payload, confirm the removals.",
            Control.CONFIRM_REMOVALS,
        )
        raise InputError(
            f"Nothing was released. This would take rows from {losing:,} of the {counts.height:,} people in your last "
            f"release to {study}. If the file has only new rows, " + remedy
        )


def _held_digest(transport: Transport, study: str) -> bytes:
    """The digest of the last part that the unit holds of the release to this study, or nothing."""
    if not transport.is_live:
        return last_releases(transport.member).get(study, b"")
    return transport.status.releases[study].digest if study in transport.status.releases else b""


def _load(member: Membership, study: str, digest: bytes) -> _Record | None:
    with suppress(FileNotFoundError, DamagedError, InputError, pl.exceptions.PolarsError):
        content = read_ledger_file(member, _path(member, study, digest))
        facts = pl.read_parquet_metadata(io.BytesIO(content)).get(_FORMAT_NAME, "")
        return _Record(_Facts.from_json(facts, "What is stored"), pl.read_parquet(content))
    return None


def _path(member: Membership, study: str, digest: bytes) -> Path:
    return member.folder / _FOLDER / f"{study}.{digest.hex()}.parquet"
