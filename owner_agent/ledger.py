"""What an owner remembers of a submission: which local ID went where. It never leaves the owner's folder."""

from pathlib import Path

import polars as pl

from pprl.errors import InputError, NotReadyError
from pprl.files import replacing, write_file
from pprl.protocol.party import Membership

_FORMAT = {"pprl-ledger": "1"}


def _path(member: Membership, digest: bytes) -> Path:
    return member.folder / "submissions" / f"{digest.hex()}.parquet"


def remember(member: Membership, digest: bytes, ledger: pl.DataFrame) -> None:
    """Called before the upload, so that no crash leaves the unit with records that the owner cannot place."""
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


def recall(member: Membership, digest: bytes) -> pl.DataFrame:
    """The columns `id` and `place`, which is the record's rank by handle, in the order of the submitted file."""
    path = _path(member, digest)
    try:
        if pl.read_parquet_metadata(path).items() >= _FORMAT.items():
            return pl.read_parquet(path, glob=False)
    except (FileNotFoundError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is missing or damaged. Submit the same file again to restore it.") from None
    raise InputError(f"A later release wrote {path}. Upgrade pprl-suite.")
