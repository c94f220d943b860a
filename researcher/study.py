"""Fetch and open what the owners released."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import polars as pl

from pprl.agreement.identity import Card
from pprl.agreement.manifest import Manifest
from pprl.agreement.quality import Quality
from pprl.agreement.sealing.cells import Cells
from pprl.agreement.sealing.payload import from_lines
from pprl.agreement.sealing.sealed import check_release_terms, file_digest, read_cells
from pprl.agreement.studies.study import Study as StudyTerms
from pprl.agreement.studies.terms import POSSIBLE_MATCH, STUDY_COLUMNS, Form
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.agreement.wire.linkage_pb2_grpc import LinkageServiceStub
from pprl.client.connection import CALL_SECONDS, LONG_PATIENCE
from pprl.client.membership import Membership
from pprl.core.errors import InputError, PprlError
from pprl.core.file_kinds import SEALED_FILE, START_BYTES, kind_of, with_article
from pprl.core.files import FETCHING_PREFIX, scratch_folder
from pprl.core.options import Role
from pprl.core.progress import Progress
from pprl.core.wording import Control, Message
from researcher.account.rates import OwnerPair, owner_pairs
from researcher.changes import fetch_changes
from researcher.codebook import codebook_of
from researcher.households import with_household_ids
from researcher.references import with_references_opened
from researcher.study_ids import study_ids_as_text, unpack_study_ids

_PROBABILITY_DECIMALS = 4  # further digits would show the noise of 32-bit floats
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
    """By owner, the digest of the release that its table came from."""
    tables: dict[str, pl.DataFrame]
    """By owner: `study_id`, `link_probability`, the payload, and any `possible_match` and `household_id`."""
    pairs: tuple[OwnerPair, ...]
    quality: Quality
    changes: pl.DataFrame
    codebook: pl.DataFrame
    """Each `owner`, `column` and `code` that has a `label` or means `missing`."""

    @property
    def terms(self) -> StudyTerms:
        return self.manifest.studies[self.name]

    @property
    def run_in_words(self) -> str:
        return f"run {self.run} of {self.linked_on}" if self.linked_on else f"run {self.run}"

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


@dataclass(frozen=True, repr=False)
class _OpenedRelease:
    records: pl.DataFrame
    """The study ID and link probability of each included record, with or without payload."""
    table: pl.DataFrame
    codes: pl.DataFrame


def fetch_listing(member: Membership, patience: float = LONG_PATIENCE) -> wire.GetStudyResponse:
    """Which run and which releases the unit serves."""
    return member.call(lambda unit: unit.GetStudy(wire.GetStudyRequest(), timeout=CALL_SECONDS), patience)


def fetch_study(member: Membership, by_hand: list[Path], progress: Progress) -> Study:
    """`by_hand` names the sealed files that did not travel through the unit."""
    carried = {file_digest(path): path for path in by_hand}
    listing = fetch_listing(member)
    _check_carried_files(listing, carried)
    opened = {}
    for release in listing.releases:
        with progress.stage(f"open {release.owner[:_OWNER_NAME_SHOWN]}") as advance:
            opened[release.owner] = _open_release(member, listing.run, release, carried.get(release.digest), advance)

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
        releases={release.owner: release.digest for release in listing.releases},
        tables=tables,
        pairs=owner_pairs({owner: release.records for owner, release in opened.items()}, quality.band_means),
        quality=quality,
        changes=fetch_changes(member, listing.run, tables.values()),
        codebook=codebook_of({owner: release.codes for owner, release in opened.items()}),
    )


def _date_of_run(listing: wire.GetStudyResponse) -> date | None:
    """The unit sends no date for a run whose end it has no record of."""
    try:
        return date.fromisoformat(listing.linked_on) if listing.linked_on else None
    except ValueError:
        raise PprlError("The unit sent something that is no date for its run.") from None


def _check_carried_files(listing: wire.GetStudyResponse, carried: dict[bytes, Path]) -> None:
    """Each file must be a present release, and each release that travels by hand must have its file."""
    listed_digests = {release.digest for release in listing.releases}
    problems = [
        _why_no_release(path) + Message("", ": untick it below")
        for digest, path in carried.items()
        if digest not in listed_digests
    ]
    problems += [
        f"{release.owner}'s sealed file travels by hand: "
        + Message("name it with --sealed FILE", "choose it below", Control.SEALED)
        for release in listing.releases
        if release.by_hand and release.digest not in carried
    ]
    if problems:
        raise InputError.listing("Cannot open the study", problems)


def _why_no_release(path: Path) -> str:
    with path.open("rb") as stream:
        kind = kind_of(stream.read(START_BYTES))
    if kind is None or kind == SEALED_FILE:
        return f"{path} is damaged, or is no owner's present release to this study"
    return f"{path} is {with_article(kind)}, and no sealed file"


def _open_release(
    member: Membership, run: int, release: wire.ReleaseListing, carried: Path | None, advance: Callable[[float], None]
) -> _OpenedRelease:
    """One owner's table: the payload of the records for which the unit hands over keys."""
    owner = member.manifest.card(release.owner, Role.OWNER)
    if owner is None:
        raise PprlError("The unit lists a release by someone who is no owner in this project.")
    if carried:
        cells = _unseal(carried, owner, member)
    else:
        with scratch_folder(member.folder, FETCHING_PREFIX) as scratch:
            downloaded = scratch / "sealed"
            _download_sealed(member, wire.FetchSealedRequest(run=run, release=release.digest), downloaded)
            cells = _unseal(downloaded, owner, member)

    request = wire.FetchKeysRequest(run=run, release=release.digest)
    batches = member.call(lambda unit: list(unit.FetchKeys(request)))
    # An empty batch gives the columns when the policy includes no record.
    batches = batches or [wire.FetchKeysResponse()]
    terms = member.manifest.studies[member.identity.name]
    records = []
    parts = []
    codes = []
    for batch in batches:
        records.append(_records_of(batch))
        # A record may have any number of payload rows, and each gets its study ID and link probability.
        payloads = cells.unlock(batch.keys)
        record_of_row, rows, codes_in_batch = from_lines(
            payloads, terms.payload_of(owner.name), f"{owner.name}'s payload"
        )
        part = records[-1][record_of_row].hstack(rows.get_columns())
        if terms.flags_records_of(owner.name):
            part = part.with_columns(_possible_matches(batch, len(payloads)).gather(record_of_row))
        parts.append(part)
        codes.append(codes_in_batch)
        advance(len(parts) / len(batches))
    references = terms.of(owner.name).columns_in(Form.PERSON)
    table = with_references_opened(pl.concat(parts), references, batches, owner.name)
    return _OpenedRelease(pl.concat(records), table, pl.concat(codes))


def _download_sealed(member: Membership, request: wire.FetchSealedRequest, path: Path) -> None:
    def download(unit: LinkageServiceStub) -> None:
        responses = unit.FetchSealed(request)
        with path.open("wb") as stream:
            stream.writelines(response.content for response in responses)

    member.call(download)


def _unseal(path: Path, owner: Card, member: Membership) -> Cells:
    cells = read_cells(path, owner, member.identity, member.fingerprint)
    check_release_terms(path, owner.name, member.identity.name, member.invitation)
    return Cells(cells)


def _records_of(batch: wire.FetchKeysResponse) -> pl.DataFrame:
    study_ids = study_ids_as_text(unpack_study_ids(batch.study_ids))
    rounded = np.frombuffer(batch.probabilities, "<f4").astype(float).round(_PROBABILITY_DECIMALS)
    probabilities = pl.Series(rounded, nan_to_null=True)
    return pl.DataFrame(dict(zip(STUDY_COLUMNS, [study_ids, probabilities], strict=True)))


def _possible_matches(batch: wire.FetchKeysResponse, records: int) -> pl.Series:
    if len(batch.possible_matches) != records:
        raise PprlError("The unit did not flag the possible matches, as the study's terms have it do.")
    return pl.Series(POSSIBLE_MATCH, np.frombuffer(batch.possible_matches, np.uint8) != 0)
