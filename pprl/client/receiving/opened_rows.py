"""The rows of one owner's release that a fetch has opened. They are kept, so that the next opens only what is new.

Each file is sealed to the party's own card, and has only the people whom the study included at the last fetch.
"""

import io
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from pprl.agreement.sealing.sealed import read_sealed, write_sealed
from pprl.agreement.transfer.upload import Content
from pprl.client.membership import Membership
from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.core.files import replacing

_FOLDER = "opened"
_START = np.dtype("<u8")


class _Index(Document):
    noun: ClassVar[str] = "list of opened parts"

    terms: bytes
    parts: tuple[bytes, ...]
    records: int


@dataclass(frozen=True, repr=False)
class OpenedRows:
    parts: tuple[bytes, ...]
    """The digests of the parts that were opened."""
    records: np.ndarray
    """The records for which they were opened, each named by the start of its payload key to the first part."""
    rows: pl.DataFrame
    """Each row's `record`, `part` and `mark`, and its cells and their meanings under the numbers of the columns."""


def load_opened(member: Membership, owner: str, parts: tuple[bytes, ...]) -> OpenedRows | None:
    """The rows that were kept, or None unless they are sound and from the first `parts` under the terms in force."""
    path = _path(member, owner)
    party = member.identity
    with suppress(FileNotFoundError, InputError):
        header, content = read_sealed(path, str(path), "study", party.card(), party, member.fingerprint)
        index = _Index.from_json(content[: header.unit_bytes].tobytes(), str(path))
        if index.terms == member.invitation.terms_digest and index.parts == parts[: len(index.parts)]:
            records, rows = np.split(content[header.unit_bytes :], [index.records * _START.itemsize])
            return OpenedRows(index.parts, records.copy().view(_START), pl.read_parquet(rows.tobytes()))
    return None


def save_opened(member: Membership, owner: str, opened: OpenedRows) -> None:
    index = _Index(terms=member.invitation.terms_digest, parts=opened.parts, records=len(opened.records)).to_json()
    rows = io.BytesIO()
    opened.rows.write_parquet(rows, compression="lz4")
    party = member.identity
    with replacing(_path(member, owner), private=True) as stream:
        content = Content(index, opened.records, rows.getbuffer())
        write_sealed(stream, "study", content, len(index), party, party.card(), member.fingerprint)


def forget_opened(member: Membership, *, but_for: Collection[str]) -> None:
    for path in list(member.study_folder.glob(f"{_FOLDER}/*.sealed")):
        if path.stem not in but_for:
            path.unlink()


def _path(member: Membership, owner: str) -> Path:
    return member.study_folder / _FOLDER / f"{owner}.sealed"
