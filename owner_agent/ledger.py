"""What an owner remembers of a submission: which record went where. It never leaves the owner's folder.

The ledger is a cache, which the next submission writes afresh. It has each distinct row of each local ID, in the order
of the submitted file and with any dummies last:

    id                          the local ID, which a dummy lacks
    place                       the position of the row's handle among the submission's, in ascending order
    handle start, handle end    the handle, as two 64-bit words; the IDs of an owner's duplicates may share one
    field NAME                  each field's clean value, for the payload guard and for keeping dummies
    trail key                   the name of the key for the submission's trails, as a number

Versions 1 and 2 lack the last of these, and have further columns that nothing reads.
"""

import io
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import ConfigDict

from owner_agent.ledger_files import is_encrypted, read_ledger_file, write_ledger_file
from pprl.agreement.transfer.listing import TRAIL_KEY_ID_BYTES
from pprl.client.membership import Membership
from pprl.core.arrays import Integers
from pprl.core.documents import Document, Part
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.files import write_file
from pprl.core.handles import HANDLE, Handles, find_handles, handle_words
from pprl.core.wording import Message
from pprl.records.extract import CleanRecords
from pprl.schemes.owner.padding import DUMMY

HANDLE_COLUMNS = ["handle start", "handle end"]
_TRAIL_KEY = "trail key"
_FORMAT_NAME = "pprl-ledger"
_VERSIONS = ("1", "2", "3")
_LATEST_FILE = "submitted"
_ISSUED_FILE = "issued"
_MOST_ISSUED = 1000
"""So many digests are remembered, which covers a backup of the unit that is a few years of daily feeds old."""
_FOLDER = "submissions"


class _Issued(Part):
    model_config = ConfigDict(extra="ignore")

    digest: bytes
    ledger: bytes


class _History(Document):
    """A blind ledger of version 2 is named by its own SHA-256, which this file gives for each submission's digest."""

    noun: ClassVar[str] = "history of submissions"
    model_config = ConfigDict(extra="ignore")

    issued: tuple[_Issued, ...] = ()


def field_column(field_name: str) -> str:
    """The ledger's column for a field's clean values."""
    return f"field {field_name}"


def handles_of(rows: pl.DataFrame) -> Handles:
    words = np.column_stack([rows[name].to_numpy() for name in HANDLE_COLUMNS])
    return Handles(words.view(HANDLE).ravel())


def dummy_numbers(dummies: pl.DataFrame) -> pl.Series:
    """The number of the dummy record to which each of these rows of a ledger belongs."""
    return dummies["place"].rle_id().cast(pl.Int32)


def trail_key_of(rows: pl.DataFrame) -> bytes | None:
    """The name of the trail key under which the submission was made, if it had trails."""
    return int(rows[_TRAIL_KEY][0]).to_bytes(TRAIL_KEY_ID_BYTES) if _TRAIL_KEY in rows.columns else None


def build(
    extract: CleanRecords,
    row_digests: Integers,
    dummies: pl.DataFrame,
    handles: Handles,
    in_order: Handles,
    trail_key_id: bytes,
) -> pl.DataFrame:
    """Make a submission's ledger.

    `handles` has an element for each row of the extract, and then for each row of the dummies. `in_order` has the
    distinct ones, ascending.
    """
    persons = extract.persons()
    real = extract.frame().rename(field_column).with_columns(id=persons.ids.gather(persons.of_row))
    if extract.validation is not None and extract.schema.validation_field:
        real = real.with_columns(extract.validation.expanded().alias(field_column(extract.schema.validation_field)))
    made_up = dummies.with_columns(pl.lit(None, pl.String).alias(DUMMY))
    made_up = made_up.rename(lambda name: "id" if name == DUMMY else field_column(name))
    rows = pl.concat([real, made_up], how="diagonal")
    words = handle_words(handles)
    rows = rows.with_columns(
        *(pl.Series(name, column) for name, column in zip(HANDLE_COLUMNS, words.T, strict=True)),
        pl.lit(int.from_bytes(trail_key_id), pl.UInt64).alias(_TRAIL_KEY),
        place=pl.Series(find_handles(in_order, handles), dtype=pl.UInt32),
    )
    if len(persons) == len(extract):
        return rows
    distinct = pl.Series(row_digests).arg_unique().to_numpy()
    by_person = distinct[np.argsort(persons.of_row[distinct], kind="stable")]
    return pl.concat([rows[by_person], rows[len(extract) :]])


def save(member: Membership, digest: bytes, ledger: pl.DataFrame) -> None:
    content = io.BytesIO()  # Polars would turn a failed write into an error of its own
    ledger.rechunk().write_parquet(content, compression="lz4", metadata={_FORMAT_NAME: _VERSIONS[-1]})
    write_ledger_file(member, _path(member, digest), content.getvalue())
    write_file(member.folder / _ISSUED_FILE, "\n".join([*_issued(member), digest.hex()][-_MOST_ISSUED:]))


def has_issued(member: Membership, digest: bytes) -> bool:
    """Whether this folder made that submission. If the unit holds another, the folder is an outdated copy."""
    return digest.hex() in _issued(member)


def _issued(member: Membership) -> list[str]:
    path = member.folder / _ISSUED_FILE
    return path.read_text(errors="replace").split() if path.exists() else []


def extract_path(member: Membership, digest: bytes) -> Path:
    """Where the copy of that submission's extract lies."""
    return _path(member, digest).with_suffix(".extract.parquet")


def load(member: Membership, digest: bytes, columns: list[str] | None = None) -> pl.DataFrame:
    """The ledger of the submission with this digest."""
    path = _stored_path(member, digest)
    try:
        source = read_ledger_file(member, path) if is_encrypted(path) else path
        version = pl.read_parquet_metadata(source).get(_FORMAT_NAME, "")
        if version in _VERSIONS:
            return pl.read_parquet(source, columns=columns, glob=False)
        if version.isdecimal():
            raise InputError(f"A later release wrote {path}. Upgrade pprl-suite.")
    except (FileNotFoundError, pl.exceptions.PolarsError):
        pass
    raise DamagedError(f"{path} is missing or damaged. Submit your file again to restore it.")


def one_row_for_each_id(rows: pl.DataFrame) -> pl.DataFrame:
    """A ledger's last row of each local ID, in the file's order and without dummies."""
    return rows.filter(pl.col("id").is_last_distinct() & pl.col("id").is_not_null())


def mark_latest(member: Membership, digest: bytes) -> None:
    write_file(member.folder / _LATEST_FILE, digest.hex())


def delete_others(member: Membership, held_digest: bytes) -> None:
    """Delete the ledgers of earlier submissions, once the unit holds the latest. Hold the lock."""
    held = _path(member, held_digest)
    if held.exists():
        for path in set(held.parent.iterdir()) - {held, extract_path(member, held_digest)}:
            path.unlink()


def latest_digest(member: Membership) -> bytes:
    """The digest of the submission that was last sent, or packed into a parcel."""
    with suppress(FileNotFoundError, ValueError):
        return bytes.fromhex((member.folder / _LATEST_FILE).read_text())
    remedy = Message("Run `pprl-owner submit` first.", "Choose a file and send it first.")
    raise NotReadyError("Nothing was submitted from this folder yet. " + remedy)


def kept_digests(member: Membership) -> list[bytes]:
    """The names of the ledgers in the folder. The unit may hold the submission of any of them."""
    names = (path.stem for path in (member.folder / _FOLDER).glob("*.parquet"))
    return sorted(bytes.fromhex(name) for name in names if "." not in name)  # the others are copies of extracts


def has_submitted(member: Membership) -> bool:
    return (member.folder / _LATEST_FILE).exists()


def _stored_path(member: Membership, digest: bytes) -> Path:
    with suppress(FileNotFoundError, InputError):
        for issued in _History.load(member.folder / _FOLDER / "history.json").issued:
            if issued.digest == digest:
                return _path(member, issued.ledger)
    return _path(member, digest)


def _path(member: Membership, name: bytes) -> Path:
    return member.folder / _FOLDER / f"{name.hex()}.parquet"
