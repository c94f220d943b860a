"""Follow people from an earlier run or submission to the present one, so that study IDs and decisions stay theirs.

A run keeps the listing of each submission that it linked. So it can be followed after that submission is erased, as it
is by a new epoch or an amended schema. Where two listings cannot be compared, a handle counts as the same person.
"""

from contextlib import suppress

import numpy as np

from linkage_unit.runs.results import Results
from linkage_unit.storage import blobs
from linkage_unit.storage.models import Project, Submission
from linkage_unit.storage.store import Store
from pprl.agreement.transfer.listing import SamePeople, follow_people
from pprl.agreement.transfer.submission import Trailer
from pprl.core.errors import DamagedError
from pprl.core.handles import Handles


def keep_listings(store: Store, project: Project, results: Results) -> None:
    """Store each submission's listing with the run. One that the last run has too is shared, to spare a large copy."""
    last = Results(store.results(project.last_finished)) if project.last_finished else None
    for submission in project.submissions:
        if submission.trail_key_id is None:
            continue
        name = submission.owner, submission.trail_key_id
        if last and _has_present_listing(store, last, submission) and blobs.is_sound(last.listing_path(*name)):
            blobs.link(last.listing_path(*name), results.listing_path(*name))
        else:
            results.save_listing(*name, store.stored(project, submission).listing())


def _has_present_listing(store: Store, results: Results, submission: Submission) -> bool:
    if submission.trail_key_id is None:
        return False
    of_run = results.listing_path(submission.owner, submission.trail_key_id)
    return blobs.have_one_digest(of_run, store.submitted(submission, "listing"))


def keep_earlier_listing(store: Store, project: Project, owner: str, trail_key_id: bytes, listing: np.ndarray) -> None:
    """Give the published run the listing that an owner has made afresh, if the run has none under that trail key."""
    if len(listing) and project.last_published:
        results = Results(store.results(project.last_published))
        if not results.has_listing(owner, trail_key_id):
            results.save_listing(owner, trail_key_id, listing)


def people_since_run(store: Store, project: Project, results: Results, submission: Submission) -> SamePeople:
    """Pair this owner's handles in an earlier run with the same people's handles in its present submission."""
    stored = store.stored(project, submission)
    if not submission.trail_key_id or not results.has_listing(submission.owner, submission.trail_key_id):
        return by_handle(stored.handles())
    if _has_present_listing(store, results, submission):
        return by_handle(stored.handles())
    earlier = results.listing(submission.owner, submission.trail_key_id)
    return _follow(project, submission.owner, earlier, stored.listing())


def people_at_last_sight(
    store: Store, project: Project, owner: str, trail_key_id: bytes, trailer: Trailer, listing: np.ndarray
) -> SamePeople | None:
    """Pair the owner's last handles with the same people's handles in a listing that is about to be accepted.

    Returns None if the owner's earlier listing is lost, or cannot be compared.
    """
    submission = project.submission(owner)
    with suppress(DamagedError):
        if submission and submission.trail_key_id == trail_key_id:
            return _follow(project, owner, store.stored(project, submission).listing(), listing)
    with suppress(DamagedError):
        if project.last_finished:
            earlier = Results(store.results(project.last_finished)).listing(owner, trail_key_id)
            return _follow(project, owner, earlier, listing)
    if len(trailer.earlier_listing):
        return _follow(project, owner, trailer.earlier_listing, listing)
    return None


def _follow(project: Project, owner: str, earlier: np.ndarray, present: np.ndarray) -> SamePeople:
    return follow_people(earlier, present, duplicates=project.manifest.policy.terms(owner).duplicates)


def by_handle(handles: Handles) -> SamePeople:
    return SamePeople(handles, handles)
