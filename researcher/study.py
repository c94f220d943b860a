"""Fetch and open what the owners released."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

from pprl.agreement.manifest import Manifest
from pprl.agreement.quality import Quality
from pprl.agreement.studies.overlap import OverlapCounts
from pprl.agreement.studies.study import Study as StudyTerms
from pprl.agreement.studies.terms import Form
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import CALL_SECONDS, LONG_PATIENCE, SHORT_PATIENCE
from pprl.client.membership import Membership
from pprl.core.errors import NotReadyError, PprlError
from pprl.core.progress import Progress
from researcher.account.rates import OwnerPair, owner_pairs
from researcher.changes import fetch_changes
from researcher.codebook import codebook_of
from researcher.downloads import parts_of, settle_files
from researcher.households import with_household_ids
from researcher.opened_rows import forget_opened
from researcher.opening import open_release

_ATTEMPTS = 3  # each owner's day brings an update, a run and a release in quick succession
_OWNER_NAME_SHOWN = 60  # characters; the name comes from the unit, and is shown before it is checked
_TEXT_FORMS = (Form.POSTCODE_PREFIX, Form.AGE_BAND, Form.PERSON, Form.HOUSEHOLD)


@dataclass(frozen=True, repr=False)
class Study:
    name: str
    manifest: Manifest
    """As it stood at the time of the fetch."""
    run: int
    linked_on: date | None
    fetched_at: datetime
    releases: dict[str, bytes]
    """By owner, the digest of the last part of the release that its table came from."""
    tables: dict[str, pl.DataFrame]
    """By owner: `study_id`, `link_probability`, the payload, and any `possible_match` and `household_id`."""
    pairs: tuple[OwnerPair, ...]
    quality: Quality
    changes: pl.DataFrame
    codebook: pl.DataFrame
    """Each `owner`, `column` and `code` that has a `label` or means `missing`."""
    edition: bytes = b""
    """The unit's name for all that it served, which changes whenever the tables may."""
    is_newest: bool = True
    """False if this is the last complete result, and a newer one was under way."""
    awaited: tuple[str, ...] = ()
    """The owners for whose releases that newer result waited."""

    @property
    def terms(self) -> StudyTerms:
        return self.manifest.studies[self.name]

    @property
    def run_in_words(self) -> str:
        return f"run {self.run} of {self.linked_on}" if self.linked_on else f"run {self.run}"

    @property
    def note_on_newer_result(self) -> str | None:
        if self.is_newest:
            return None
        awaited = f"{', '.join(self.awaited)} to release" if self.awaited else "the linkage unit"
        return f"This is the last complete result, {self.run_in_words}. A newer one waits for {awaited}."

    @property
    def label(self) -> str:
        return f"Study {self.name} in the project {self.manifest.name}, {self.run_in_words}"

    @property
    def flagged_table(self) -> pl.DataFrame | None:
        """The one that has the column `possible_match`."""
        return next((table for owner, table in self.tables.items() if self.terms.flags_records_of(owner)), None)

    def text_columns(self, owner: str) -> list[str]:
        """Those that the terms show to hold no numbers, whatever their cells look like."""
        of_owner = self.terms.of(owner)
        return [name for form in _TEXT_FORMS for name in of_owner.columns_in(form)]


def fetch_listing(member: Membership, patience: float = LONG_PATIENCE) -> wire.GetStudyResponse:
    """Which run and which releases the unit serves."""
    return member.call(lambda unit: unit.GetStudy(wire.GetStudyRequest(), timeout=CALL_SECONDS), patience)


def counts_in(listing: wire.GetStudyResponse) -> OverlapCounts:
    """What a study of counts only is served."""
    return OverlapCounts.from_json(listing.counts, "What the unit sent")


def fetch_study(member: Membership, by_hand: list[Path], progress: Progress) -> Study:
    """`by_hand` names the sealed files that did not travel through the unit.

    If what is served changes meanwhile, the fetch starts again. So it mixes no two states, and has nobody whose opt-out
    reached the unit before it ended.
    """
    listing = fetch_listing(member)
    for _ in range(_ATTEMPTS):
        try:
            study = _fetch_listed(member, listing, by_hand, progress)
        except PprlError:
            earlier, listing = listing, fetch_listing(member, SHORT_PATIENCE)
            if listing.edition == earlier.edition:
                raise
            continue
        listing = fetch_listing(member)
        if listing.edition == study.edition:
            return replace(study, changes=fetch_changes(member, listing.run, study.tables.values()))
    raise NotReadyError("The study kept changing while it was fetched. Try again later.")


def _fetch_listed(member: Membership, listing: wire.GetStudyResponse, by_hand: list[Path], progress: Progress) -> Study:
    """The study, so far without its changes of study ID."""
    settle_files(member, listing, by_hand)
    forget_opened(member, but_for=[release.owner for release in listing.releases])
    opened = {}
    for release in listing.releases:
        with progress.stage(f"open {release.owner[:_OWNER_NAME_SHOWN]}") as advance:
            opened[release.owner] = open_release(member, listing.run, release, advance)

    terms = member.manifest.studies[member.identity.name]
    households = {owner: name for owner in opened for name in terms.of(owner).columns_in(Form.HOUSEHOLD)}
    tables = with_household_ids({owner: release.table for owner, release in opened.items()}, households)
    quality = Quality.from_json(listing.quality, "What the unit sent")
    return Study(
        name=member.identity.name,
        manifest=member.manifest,
        run=listing.run,
        linked_on=_date_of_run(listing),
        fetched_at=datetime.now(UTC),
        releases=last_parts(listing),
        tables=tables,
        pairs=owner_pairs({owner: release.records for owner, release in opened.items()}, quality.band_means),
        quality=quality,
        changes=pl.DataFrame(),
        codebook=codebook_of({owner: release.codes for owner, release in opened.items()}),
        edition=listing.edition,
        is_newest=not listing.is_earlier,
        awaited=tuple(listing.awaited),
    )


def last_parts(listing: wire.GetStudyResponse) -> dict[str, bytes]:
    return {release.owner: parts_of(release)[-1].digest for release in listing.releases}


def _date_of_run(listing: wire.GetStudyResponse) -> date | None:
    """The unit sends no date for a run whose end it has no record of."""
    try:
        return date.fromisoformat(listing.linked_on) if listing.linked_on else None
    except ValueError:
        raise PprlError("The unit sent something that is no date for its run.") from None
