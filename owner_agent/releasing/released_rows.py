"""What an owner remembers of its release to a study, and how a new file stands to that. It keeps no payload value.

The record has the local ID of each released row, and a keyed digest of its row key if the release has one. It
is named by the digest of the release's last part, and is saved before that part is sent.
"""

import io
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from owner_agent.ledger_files import read_ledger_file, write_ledger_file
from owner_agent.releasing.payload import Payload
from owner_agent.submitting.confirming import last_releases, note_last_part
from owner_agent.submitting.removals import Removals
from owner_agent.transport import Transport
from pprl.agreement.identity import framed, sha256
from pprl.agreement.sealing.payload import DELETION_MARK, ROW_MARK
from pprl.client.membership import Membership
from pprl.core.documents import Document
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.wording import Control, Message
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


@dataclass(frozen=True, repr=False)
class _Record:
    facts: _Facts
    rows: pl.DataFrame
    """Each row's `id` and `digest`, which is zero without a row key."""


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


def plan_release(transport: Transport, table: Table, payload: Payload, manner: Manner) -> Plan:
    """Plan the release of a file to one study.

    Refuse changes that have no release to go to, and a whole file that would take rows from many people.
    """
    member = transport.member
    study = payload.study
    if transport.is_live:
        held = transport.status.releases[study].digest if study in transport.status.releases else b""
    else:
        held = last_releases(member).get(study, b"")
    last = _load(member, study, held)
    people = payload.rows.submitted["id"]
    kept = last.rows.filter(pl.col("id").is_in(people.implode())) if last else None
    if manner.changes:
        facts = _facts_for_changes(last, kept, study, manner.row_key, is_held=bool(held))
    else:
        inherited = last.facts.row_key if last else None
        row_key = manner.row_key or (inherited if inherited and table.find(inherited) else None)
        facts = _Facts(row_key=row_key, secret=secrets.token_bytes(SECRET_BYTES))

    in_file = _rows_of(table, payload.rows.id_column, facts)
    is_released = table.rows.is_in(payload.rows.numbers.implode())
    rows = in_file.filter(is_released)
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


def keep_only(member: Membership, study: str, digest: bytes) -> None:
    """Note the part that the release to this study now ends with, and delete the records of all others."""
    note_last_part(member, study, digest)
    for path in set(member.folder.glob(f"{_FOLDER}/{study}.*.parquet")) - {_path(member, study, digest)}:
        path.unlink()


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
    people = last.rows["id"].n_unique() if kept.height < last.rows.height else 0
    if last.facts.row_key and people and Removals(people, people - kept["id"].n_unique()).are_many:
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
    digests = derive_handles(Keys(facts.secret, b"rows"), ids.fill_null("") + "\0" + keys)
    return pl.DataFrame({"id": ids, "digest": np.ascontiguousarray(digests).view(_DIGEST)[::2]})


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


def _load(member: Membership, study: str, digest: bytes) -> _Record | None:
    with suppress(FileNotFoundError, DamagedError, InputError, pl.exceptions.PolarsError):
        content = read_ledger_file(member, _path(member, study, digest))
        facts = pl.read_parquet_metadata(io.BytesIO(content)).get(_FORMAT_NAME, "")
        return _Record(_Facts.from_json(facts, "What is stored"), pl.read_parquet(content))
    return None


def _path(member: Membership, study: str, digest: bytes) -> Path:
    return member.folder / _FOLDER / f"{study}.{digest.hex()}.parquet"
