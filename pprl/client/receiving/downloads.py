"""The sealed files of the present releases. They stay in the folder, so that a later fetch downloads only new ones.

They open only under the records' keys, and the folder keeps none of those.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from pprl.agreement.identity import Card
from pprl.agreement.sealing.sealed import check_release_terms, file_digest, read_cells
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.client.membership import Membership
from pprl.core.arrays import Bytes
from pprl.core.errors import InputError, PprlError
from pprl.core.file_kinds import SEALED_FILE, START_BYTES, kind_of, with_article
from pprl.core.files import replacing
from pprl.core.wording import Control, Message

_FOLDER = "downloads"


def parts_of(release: wire.ReleaseListing) -> list[wire.PartListing]:
    return [wire.PartListing(digest=release.digest, by_hand=release.by_hand), *release.further_parts]


def lacking_by_hand(member: Membership, listing: wire.GetStudyResponse, carried: Sequence[bytes] = ()) -> list[str]:
    """The owners who have a sealed file that travels by hand, and has not come yet."""

    def is_lacking(part: wire.PartListing) -> bool:
        return part.by_hand and part.digest not in carried and not _path(member, part.digest).exists()

    return [release.owner for release in listing.releases if any(map(is_lacking, parts_of(release)))]


def settle_files(member: Membership, listing: wire.GetStudyResponse, by_hand: Sequence[Path]) -> None:
    """Take in the files that came by hand, and delete those of releases that are no longer served."""
    carried = {file_digest(path): path for path in by_hand}
    listed = {part.digest for release in listing.releases for part in parts_of(release)}
    problems = [
        _why_no_release(path) + Message("", ": untick it below")
        for digest, path in carried.items()
        if digest not in listed
    ]
    problems += [
        f"{owner}'s sealed file travels by hand: "
        + Message("name it with --sealed FILE", "choose it below", Control.SEALED)
        for owner in lacking_by_hand(member, listing, list(carried))
    ]
    if problems:
        raise InputError.listing("Cannot open the study", problems)
    for digest, path in carried.items():
        with path.open("rb") as original, replacing(_path(member, digest), private=True) as copy:
            shutil.copyfileobj(original, copy)
    for path in set(member.study_folder.glob(f"{_FOLDER}/*.sealed")) - {_path(member, digest) for digest in listed}:
        path.unlink()


def cells_of(member: Membership, run: int, owner: Card, parts: Sequence[wire.PartListing], number: int) -> Bytes:
    """The cells of one part of a release, one a row. The part is downloaded unless the folder has it."""
    digest = parts[number].digest
    path = _path(member, digest)
    is_kept = path.exists() and file_digest(path) == digest
    try:
        if not is_kept:
            _download_sealed(member, wire.FetchSealedRequest(run=run, release=digest), path)
        cells = read_cells(path, owner, member.identity, member.fingerprint)
        follows = parts[number - 1].digest if number else b""
        check_release_terms(path, owner.name, member.study_name, member.invitation, follows)
        if not is_kept and file_digest(path) != digest:
            raise InputError(f"The unit sent another sealed file of {owner.name}'s than the one that it lists.")
    except PprlError:
        if not is_kept:
            path.unlink(missing_ok=True)
        raise
    return cells


def _download_sealed(member: Membership, request: wire.FetchSealedRequest, path: Path) -> None:
    def download(unit: LinkageServiceStub) -> None:
        responses = unit.FetchSealed(request)
        with replacing(path, private=True) as stream:
            stream.writelines(response.content for response in responses)

    member.call(download)


def _why_no_release(path: Path) -> str:
    with path.open("rb") as stream:
        kind = kind_of(stream.read(START_BYTES))
    if kind is None or kind == SEALED_FILE:
        return f"{path} is damaged, or is no owner's present release to this study"
    return f"{path} is {with_article(kind)}, and no sealed file"


def _path(member: Membership, digest: bytes) -> Path:
    return member.study_folder / _FOLDER / f"{digest.hex()}.sealed"
