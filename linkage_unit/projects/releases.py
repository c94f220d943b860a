"""Take in a release: a key for each record, and the sealed file unless it travels by hand."""

from cryptography.hazmat.primitives.hashes import SHA256

from linkage_unit.projects.lifecycle import check_access, note_parcel
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.models import Project, Release, Submission
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes
from pprl.core.errors import DeniedError, InputError, NotReadyError
from pprl.core.wording import Message


def is_wanted(store: Store, project: Project, owner: str, header: wire.ReleaseHeader) -> bool:
    """Refuse what a header shows to be wrong. False if the unit already holds this very release."""
    held = _checked_submission(store, project, owner, header).releases.get(_study_of(project, owner, header))
    return held is None or held.digest != header.digest.hex()


def accept(
    store: Store,
    project: Project,
    owner: str,
    header: wire.ReleaseHeader,
    content: Bytes,
    parcel_written: int | None = None,
) -> None:
    """Store a release. Its content is the keys in order of handle, followed by any sealed file."""
    keys_size = _checked_submission(store, project, owner, header).records * KEY_BYTES
    by_hand = len(content) == keys_size
    with store.scratch() as scratch:
        blobs.put(scratch / "keys", [content[:keys_size]])
        sealed_digest = blobs.put(scratch / "sealed", [content[keys_size:]])
        if not by_hand and sealed_digest != header.digest:
            raise InputError("The sealed file does not have the header's digest.")
        with store.transaction() as session:
            project = find_project(session, project.fingerprint)  # it may have changed during the upload
            note_parcel(project, owner, parcel_written)
            submission = _checked_submission(store, project, owner, header)
            study = _study_of(project, owner, header)
            submission.releases = {**submission.releases, study: Release(header.digest.hex(), by_hand)}
            for part in ("keys", "sealed"):
                blobs.move(scratch / part, store.released(submission, study, part))
            audit_log.record(session, owner, "release", project.name, f"digest {header.digest.hex()}, to {study}")
    store.sweep(project.fingerprint)


def _checked_submission(store: Store, project: Project, owner: str, header: wire.ReleaseHeader) -> Submission:
    """The submission that this release is for, once the header has passed every check."""
    submission = project.submission(owner)
    check_access(project, owner)
    store.settings.limits.check_upload_size(header.upload.size)
    if len(header.digest) != SHA256.digest_size:
        raise InputError("A release starts with a header that gives the sealed file's digest.")
    if submission is None or submission.digest != header.submission.hex():
        remedy = Message("Run `pprl-owner submit` first.", "Choose your file and send it first.")
        raise NotReadyError("The release is not for the submission that the unit holds. " + remedy)
    if header.amendments != len(project.history.in_force):
        raise NotReadyError("The project was amended after this release was made. Release again.")
    study = _study_of(project, owner, header)
    if any(held.digest == header.digest.hex() for name, held in submission.releases.items() if name != study):
        raise InputError("That sealed file was released to another study.")
    if header.upload.size < submission.records * KEY_BYTES:
        raise InputError("A release holds one key for each submitted record.")
    return submission


def _study_of(project: Project, owner: str, header: wire.ReleaseHeader) -> str:
    manifest = project.manifest
    study = header.study
    if study not in manifest.studies or owner not in manifest.contributors(study):
        raise DeniedError(f"This project has no study {study[:80]!r} that {owner} releases to.")
    manifest.studies[study].check_not_ended(f"The study {study}")
    return study
