"""What every page of a project says first: how it stands, and whether the fetched tables are still its present ones."""

from dataclasses import dataclass
from functools import cached_property

from pprl.agreement.status import waiting_for_any_result
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import SHORT_PATIENCE
from pprl.client.membership import Membership
from pprl.client.receiving.downloads import lacking_by_hand
from pprl.client.receiving.fetching import fetch_listing
from pprl.core.diagnostics import explain_error
from pprl.core.errors import PprlError
from pprl.web.joining import standing
from researcher.outdated import changes_at_the_unit, known_changes
from researcher.study import counts_in
from researcher.web.fetched import FetchedStudies, FetchedStudy

_NOT_ASKED = "The unit has not confirmed these tables, so they may be out of date."
_NOT_SERVED = "The unit does not serve these tables any more."


@dataclass(frozen=True)
class Present:
    member: Membership
    """The researcher's membership, under the amendments that are in force."""
    status: wire.GetStatusResponse | None
    status_text: str
    listing: wire.GetStudyResponse | None
    """The unit's listing of the study, or None if nothing can be fetched."""
    fetched: FetchedStudy | None
    damage: str | None
    """Why the saved study does not open."""

    @classmethod
    def of(cls, member: Membership, studies: FetchedStudies) -> "Present":
        member, status, status_text = standing(member)
        listing = None
        if status is not None and not waiting_for_any_result(status):
            try:
                listing = fetch_listing(member, SHORT_PATIENCE)
            except PprlError as error:
                status, status_text = None, explain_error(error)
        try:
            return cls(member, status, status_text, listing, studies.of(member), None)
        except PprlError as error:
            return cls(member, status, status_text, listing, None, explain_error(error))

    @cached_property
    def doubts(self) -> list[str]:
        """Why the fetched tables may be out of date.

        There is no doubt only if the unit has just confirmed these very tables.
        """
        if self.fetched is None:
            return []
        study = self.fetched.study
        known = known_changes(study, self.member)
        if self.listing is not None:
            return [*known, *changes_at_the_unit(study, self.listing)]
        return [*known, _NOT_ASKED if self.status is None else _NOT_SERVED]

    @property
    def counts(self) -> list[tuple[str, str]]:
        """Each count after its caption, if the study is served counts only."""
        return counts_in(self.listing).in_words() if self.listing and self.listing.counts else []

    @property
    def by_hand(self) -> list[str]:
        """The owners whose sealed files travel by hand, and have not come yet."""
        return lacking_by_hand(self.member, self.listing) if self.listing else []
