"""The last study that was fetched, kept in the researcher's folder so that it opens without the unit.

It is sealed to the researcher's own card, so a passphrase on the private keys covers it. Its content is an index, and
then each table, the changes and the codebook as Parquet.
"""

import io
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import accumulate, pairwise
from pathlib import Path
from typing import ClassVar

import polars as pl

from pprl.agreement.manifest import Manifest
from pprl.agreement.quality import Quality
from pprl.agreement.sealing.sealed import Header, read_sealed, write_sealed
from pprl.agreement.transfer.upload import Content
from pprl.client.membership import Membership
from pprl.client.receiving.codebook import codebook_of
from pprl.client.receiving.fetching import fetch_listing
from pprl.core.arrays import Bytes
from pprl.core.documents import Document
from pprl.core.errors import DamagedError, InputError, NotFoundError
from pprl.core.files import replacing
from pprl.core.wording import Message
from researcher.account.rates import OwnerPair
from researcher.study import Study

_FILE_NAME = "study.sealed"


class _Index(Document):
    noun: ClassVar[str] = "saved study"
    current_version: ClassVar[int] = 2

    run: int
    linked_on: date | None
    fetched_at: datetime
    releases: dict[str, bytes]
    """The digest of each owner's release, in the order of the tables."""
    manifest: Manifest
    quality: Quality
    pairs: tuple[OwnerPair, ...]
    edition: bytes = b""
    is_newest: bool = True
    awaited: tuple[str, ...] = ()
    sizes: tuple[int, ...]
    """The bytes of each owner's table, of the changes, and from version 2 of the codebook."""


def save_study(member: Membership, study: Study) -> None:
    """Save the study in place of the one before, so that whoever has left it since is gone from the folder too."""
    parts = [_as_parquet(table) for table in (*study.tables.values(), study.changes, study.codebook)]
    index = _Index(
        run=study.run,
        linked_on=study.linked_on,
        fetched_at=study.fetched_at,
        releases=study.releases,
        manifest=study.manifest,
        quality=study.quality,
        pairs=study.pairs,
        edition=study.edition,
        is_newest=study.is_newest,
        awaited=study.awaited,
        sizes=tuple(map(len, parts)),
    ).to_json()
    researcher = member.identity
    with replacing(saved_path(member), private=True) as stream:
        content = Content(index, *parts)
        write_sealed(stream, "study", content, len(index), researcher, researcher.card(), member.fingerprint)


def saved_path(member: Membership) -> Path:
    return member.folder / _FILE_NAME


def load_study(member: Membership) -> Study:
    path = saved_path(member)
    if not path.exists():
        remedy = Message("Run `pprl-researcher fetch`.", "Fetch it.")
        raise NotFoundError("This folder holds no fetched study. " + remedy)
    header, content = _unsealed(path, member)
    index = _Index.from_json(content[: header.unit_bytes].tobytes(), str(path))
    bounds = pairwise(accumulate(index.sizes, initial=header.unit_bytes))
    parts = (pl.read_parquet(content[start:end].tobytes()) for start, end in bounds)
    return Study(
        name=member.identity.name,
        manifest=index.manifest,
        run=index.run,
        linked_on=index.linked_on,
        fetched_at=index.fetched_at,
        releases=index.releases,
        pairs=index.pairs,
        edition=index.edition,
        is_newest=index.is_newest,
        awaited=index.awaited,
        tables={owner: next(parts) for owner in index.releases},
        quality=index.quality,
        changes=next(parts),
        codebook=next(parts, codebook_of({})),
    )


def unchanged_study(member: Membership) -> Study | None:
    """The saved study with today's status, if the unit still serves the very same tables."""
    with suppress(NotFoundError, DamagedError):
        saved = load_study(member)
        listing = fetch_listing(member)
        if listing.edition == saved.edition and saved.manifest == member.manifest:
            return replace(
                saved,
                fetched_at=datetime.now(UTC),
                quality=Quality.from_json(listing.quality, "What the unit sent"),
                is_newest=not listing.is_earlier,
                awaited=tuple(listing.awaited),
            )
    return None


def _unsealed(path: Path, member: Membership) -> tuple[Header, Bytes]:
    """Open the saved study under any of the researcher's cards, since an amendment may have replaced one."""
    for researcher in member.identity.under_each_card():
        with suppress(InputError):
            return read_sealed(path, str(path), "study", researcher.card(), researcher, member.fingerprint)
    raise DamagedError(f"{path} is damaged, or a later release wrote it. Fetch the study again to replace it.")


def _as_parquet(table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.write_parquet(content, compression="lz4")
    return content.getvalue()
