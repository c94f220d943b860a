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
from pprl.client.membership import Membership
from pprl.client.receiving.codebook import codebook_of
from pprl.client.receiving.downloads import parts_of
from pprl.client.receiving.fetching import fetch_one_edition, open_releases
from pprl.core.errors import PprlError
from pprl.core.progress import Progress
from researcher.account.rates import OwnerPair, owner_pairs
from researcher.changes import fetch_changes

_TEXT_FORMS = (Form.POSTCODE_PREFIX, Form.AGE_BAND, Form.PERSON, Form.HOUSEHOLD)


@dataclass(frozen=True, repr=False)
class Study:
    name: str
    manifest: Manifest
    """The manifest that was in force at the time of the fetch."""
    run: int
    linked_on: date | None
    fetched_at: datetime
    releases: dict[str, bytes]
    """The digest of the last part of the release from which each owner's table came."""
    tables: dict[str, pl.DataFrame]
    """Each owner's table: `study_id`, `link_probability`, the payload, and any `possible_match` and `household_id`."""
    pairs: tuple[OwnerPair, ...]
    quality: Quality
    changes: pl.DataFrame
    codebook: pl.DataFrame
    """Each `owner`, `column` and `code` that has a `label` or means `missing`."""
    edition: bytes = b""
    """The unit's name for all that it served, which changes whenever the tables may."""
    is_newest: bool = True
    """Whether this is the newest result. If not, it is the last complete one, and a newer one was under way."""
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
        """The table that has the column `possible_match`, if there is one."""
        return next((table for owner, table in self.tables.items() if self.terms.flags_records_of(owner)), None)

    def text_columns(self, owner: str) -> list[str]:
        """The owner's columns that the terms show to hold no numbers, whatever their cells look like."""
        of_owner = self.terms.of(owner)
        return [name for form in _TEXT_FORMS for name in of_owner.columns_in(form)]


def counts_in(listing: wire.GetStudyResponse) -> OverlapCounts:
    """What a study of counts only is served."""
    return OverlapCounts.from_json(listing.counts, "What the unit sent")


def fetch_study(member: Membership, by_hand: list[Path], progress: Progress) -> Study:
    """Fetch and open the study. `by_hand` names the sealed files that did not travel through the unit."""
    study = fetch_one_edition(member, lambda listing: _fetch_listed(member, listing, by_hand, progress))
    return replace(study, changes=fetch_changes(member, study.run, study.tables.values()))


def _fetch_listed(member: Membership, listing: wire.GetStudyResponse, by_hand: list[Path], progress: Progress) -> Study:
    """The study, so far without its changes of study ID."""
    opened = open_releases(member, listing, by_hand, progress)
    quality = Quality.from_json(listing.quality, "What the unit sent")
    return Study(
        name=member.identity.name,
        manifest=member.manifest,
        run=listing.run,
        linked_on=_date_of_run(listing),
        fetched_at=datetime.now(UTC),
        releases=last_parts(listing),
        tables={owner: release.table for owner, release in opened.items()},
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
    """The day on which the run ended, or None if the unit has no record of that."""
    try:
        return date.fromisoformat(listing.linked_on) if listing.linked_on else None
    except ValueError:
        raise PprlError("The unit sent something that is no date for its run. Tell its operator.") from None
