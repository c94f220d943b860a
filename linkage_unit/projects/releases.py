"""Take in a release or a further part of one, and carry releases over an update of the owner's submission."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from cryptography.hazmat.primitives.hashes import SHA256

from linkage_unit.projects.lifecycle import check_access, note_parcel
from linkage_unit.runs.lifecycle import has_present_records
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.holders import for_further_part, load_holders, with_holders
from linkage_unit.storage.models import Part, Project, Release, Submission
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.sealing.further_parts import MOST_PARTS, SEED_BYTES
from pprl.agreement.transfer.constants import KEY_BYTES
from pprl.agreement.transfer.listing import SamePeople
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.core.arrays import Bytes
from pprl.core.errors import DamagedError, DeniedError, InputError, LimitError, NotReadyError
from pprl.core.handles import ABSENT, HANDLE, Handles, find_handles
from pprl.core.wording import Message


def is_wanted(store: Store, project: Project, owner: str, header: wire.ReleaseHeader) -> bool:
    """Refuse what a header shows to be wrong. Returns False if the unit already holds this very part."""
    held = _checked_submission(store, project, owner, header).releases.get(header.study)
    if held and any(part.digest == header.digest.hex() for part in held.parts):
        return False
    if header.follows and not (held and held.parts[-1].digest == header.follows.hex()):
        raise NotReadyError("These are changes to a release that the unit does not hold. Release the whole file.")
    if header.follows and held and len(held.parts) >= MOST_PARTS:
        raise LimitError(f"A release has at most {MOST_PARTS} parts. Release the whole file, which starts a new one.")
    return True


def accept(
    store: Store,
    project: Project,
    owner: str,
    header: wire.ReleaseHeader,
    content: Bytes,
    parcel_written: int | None = None,
) -> None:
    """Store a part of a release. Its content is the payload keys by handle, or their seed, and then any sealed file."""
    keys_size = _keys_size(_checked_submission(store, project, owner, header), header)
    part = Part(header.digest.hex(), by_hand=len(content) == keys_size)
    with store.scratch() as scratch:
        blobs.put(scratch / "keys", [content[:keys_size]])
        sealed_digest = blobs.put(scratch / "sealed", [content[keys_size:]])
        if not part.by_hand and sealed_digest != header.digest:
            raise InputError("The sealed file does not have the header's digest. Release again.")
        with store.transaction() as session:
            project = find_project(session, project.fingerprint)  # it may have changed during the upload
            note_parcel(project, owner, parcel_written)
            if not is_wanted(store, project, owner, header):
                return
            submission = _checked_submission(store, project, owner, header)
            study = header.study
            release = Release(part.digest, part.by_hand)
            if header.follows:
                release = _extended(store, project, submission, study, part)
            submission.releases = {**submission.releases, study: release}
            for name in ("keys", "sealed"):
                blobs.move(scratch / name, store.owners_file(submission, f"{part.digest}.{name}"))
            audit_log.record(session, owner, "release", project.name, f"digest {part.digest}, to {study}")
    store.sweep(project.fingerprint)


def _extended(store: Store, project: Project, submission: Submission, study: str, part: Part) -> Release:
    held = submission.releases[study]
    handles = store.stored(project, submission).handles()
    holders = for_further_part(load_holders(store, submission, study), handles, len(held.parts))
    is_linked = project.last_published and has_present_records(project, project.last_published)
    part = part._replace(from_run=held.awaited_from_run or (0 if is_linked else project.last_run_number))
    release = replace(held, further_parts=(*held.further_parts, part), awaited_from_run=0)
    return with_holders(store, submission, release, holders)


def carry_over(
    store: Store,
    project: Project,
    submission: Submission,
    header: wire.SubmissionHeader,
    handles: Handles,
    follow: Callable[[], SamePeople | None],
) -> dict[str, Release]:
    """The releases as they are once the submission has these handles. Call this before the update is registered.

    Payload stays with its person, and the payload keys of everyone else are erased. If `follow` cannot tell who is who,
    or a file is damaged, no release is left.
    """
    if not submission.releases or header.any_may_have_parted:
        return {}
    if submission.digest == header.digest.hex() and not header.parted:
        return submission.releases
    with suppress(DamagedError):
        if people := follow():
            earlier = store.stored(project, submission).handles()
            successors = _successors(earlier, handles, people, header.parted)
            is_emptied = (successors == ABSENT) & (find_handles(handles, earlier) != ABSENT)
            carried = {}
            for study, release in submission.releases.items():
                holders = load_holders(store, submission, study)
                emptied = len(np.unique(holders["record"][is_emptied[holders["record"]]]))
                holders = holders[successors[holders["record"]] != ABSENT]
                holders["record"] = successors[holders["record"]]
                release = replace(release, emptied=release.emptied + emptied)
                has_newcomers = not np.bincount(holders["record"], minlength=len(handles)).all()
                if has_newcomers and not (header.needs_no_release or release.awaited_from_run):
                    release = replace(release, awaited_from_run=project.last_run_number + 1)
                carried[study] = with_holders(store, submission, release, holders)
            return carried
    return {}


def _successors(earlier: Handles, present: Handles, people: SamePeople, parted: bytes) -> np.ndarray:
    """The place of the present handle that gets each earlier handle's payload, or `ABSENT`."""
    olds = find_handles(earlier, people.earlier)
    news = find_handles(present, people.present)
    was_there = np.flatnonzero(olds != ABSENT)[::-1]  # backwards, so that a handle's best partner is written last
    successors = np.full(len(earlier), ABSENT, np.int32)
    successors[olds[was_there]] = news[was_there]
    places = find_handles(earlier, np.frombuffer(parted, HANDLE))
    successors[places[places != ABSENT]] = ABSENT
    return successors


def _keys_size(submission: Submission, header: wire.ReleaseHeader) -> int:
    return SEED_BYTES if header.follows else submission.records * KEY_BYTES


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
    _check_study(project, owner, header.study)
    of_others = (part for study, held in submission.releases.items() if study != header.study for part in held.parts)
    if any(part.digest == header.digest.hex() for part in of_others):
        raise InputError("That sealed file was released to another study.")
    if header.upload.size < _keys_size(submission, header):
        raise InputError("A release holds one payload key for each submitted record, and a further part holds a seed.")
    return submission


def _check_study(project: Project, owner: str, study: str) -> None:
    manifest = project.manifest
    if study not in manifest.studies or owner not in manifest.contributors(study):
        raise DeniedError(f"This project has no study {study[:80]!r} that {owner} releases to.")
    manifest.studies[study].check_not_ended(f"The study {study}")
    if study not in project.open_studies:
        raise DeniedError(f"The recipient of {study} has left the project, so that study takes no release.")
