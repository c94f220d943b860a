"""What an owner remembers of a submission: which record went where. It never leaves the owner's folder."""

from pathlib import Path

import polars as pl

from pprl.arrays import Integers
from pprl.errors import InputError, NotReadyError
from pprl.files import replacing, write_file
from pprl.protocol.party import Membership
from pprl.records.extract import Extract

_FORMAT = {"pprl-ledger": "1"}


def _path(member: Membership, digest: bytes) -> Path:
    return member.folder / "submissions" / f"{digest.hex()}.parquet"


def remember(member: Membership, digest: bytes, extract: Extract, places: Integers) -> None:
    """Called before the upload, so that no crash leaves the unit with records that the owner cannot place."""
    fields = [column.expanded().alias(f"field {name}") for name, column in extract.fields.items()]
    ledger = pl.DataFrame([extract.ids, pl.Series("place", places), *fields])
    with replacing(_path(member, digest), private=True) as stream:
        ledger.write_parquet(stream, metadata=_FORMAT)


def confirm(member: Membership, digest: bytes) -> None:
    """The unit has this submission, so the earlier ones can go."""
    write_file(member.folder / "submitted", digest.hex())
    for path in set(_path(member, digest).parent.glob("*.parquet")) - {_path(member, digest)}:
        path.unlink()


def confirmed(member: Membership) -> bytes:
    if not (member.folder / "submitted").exists():
        raise NotReadyError("Nothing was submitted from this folder yet. Run `pprl-owner submit` first.")
    return bytes.fromhex((member.folder / "submitted").read_text())


def recall(member: Membership, digest: bytes, columns: list[str] | None = None) -> pl.DataFrame:
    """In the order of the submitted file: `id`, `place` (the rank by handle) and `field NAME` for the guard."""
    path = _path(member, digest)
    try:
        if pl.read_parquet_metadata(path).items() >= _FORMAT.items():
            return pl.read_parquet(path, columns=columns, glob=False)
    except (FileNotFoundError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is missing or damaged. Submit the same file again to restore it.") from None
    raise InputError(f"A later release wrote {path}. Upgrade pprl-suite.")
