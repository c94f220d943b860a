"""Open all the releases that the unit serves to a study, as they stand at one moment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pprl.agreement.studies.terms import Form
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import CALL_SECONDS, LONG_PATIENCE, SHORT_PATIENCE
from pprl.client.membership import Membership
from pprl.client.receiving.downloads import settle_files
from pprl.client.receiving.households import with_household_ids
from pprl.client.receiving.opened_rows import forget_opened
from pprl.client.receiving.opening import OpenedRelease, open_release
from pprl.core.errors import NotReadyError, PprlError
from pprl.core.progress import Progress

_ATTEMPTS = 3  # each owner's day brings an update, a run and a release in quick succession
_OWNER_NAME_SHOWN = 60  # characters; the name comes from the unit, and is shown before it is checked

_Fetched = TypeVar("_Fetched")


def fetch_listing(member: Membership, patience: float = LONG_PATIENCE) -> wire.GetStudyResponse:
    """Which run and which releases the unit serves."""
    return member.call(lambda unit: unit.GetStudy(wire.GetStudyRequest(), timeout=CALL_SECONDS), patience)


def fetch_one_edition(member: Membership, fetch: Callable[[wire.GetStudyResponse], _Fetched]) -> _Fetched:
    """Call `fetch` with the unit's listing, and start again if what is served changes meanwhile.

    So the result mixes no two states, and has nobody whose opt-out reached the unit before the fetch ended.
    """
    listing = fetch_listing(member)
    for _ in range(_ATTEMPTS):
        edition = listing.edition
        try:
            fetched = fetch(listing)
        except PprlError:
            listing = fetch_listing(member, SHORT_PATIENCE)
            if listing.edition == edition:
                raise
            continue
        listing = fetch_listing(member)
        if listing.edition == edition:
            return fetched
    raise NotReadyError("The study kept changing while it was fetched. Try again later.")


def open_releases(
    member: Membership,
    listing: wire.GetStudyResponse,
    by_hand: Sequence[Path],
    progress: Progress,
    declined: Sequence[int] = (),
) -> dict[str, OpenedRelease]:
    """Each owner's release. `by_hand` names the sealed files that did not travel through the unit.

    An owner who is the recipient gets no keys for the people of its own `declined` records.
    """
    settle_files(member, listing, by_hand)
    forget_opened(member, but_for=[release.owner for release in listing.releases])
    opened = {}
    for release in listing.releases:
        with progress.stage(f"open {release.owner[:_OWNER_NAME_SHOWN]}") as advance:
            opened[release.owner] = open_release(member, listing.run, release, declined, advance)

    terms = member.manifest.studies[member.study_name]
    households = {owner: name for owner in opened for name in terms.of(owner).columns_in(Form.HOUSEHOLD)}
    tables = with_household_ids({owner: release.table for owner, release in opened.items()}, households)
    return {owner: replace(release, table=tables[owner]) for owner, release in opened.items()}
