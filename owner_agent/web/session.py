"""What an owner has opened for one project. It lives in memory, and goes when the page stops."""

from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from owner_agent.governance.amendments import Proposal
from owner_agent.governance.leaving import is_still_a_party
from owner_agent.governance.opting_out import describe_unreached, unreached_projects
from owner_agent.owner import Owner
from owner_agent.submitting.changes import Changes
from owner_agent.submitting.confirming import confirm_if_asked
from owner_agent.submitting.removals import Removals
from owner_agent.submitting.rows import Submission
from owner_agent.web.opened_file import CheckedFile, OpenedFile
from owner_agent.web.release.state import Releasing
from pprl.client.membership import Membership
from pprl.core.errors import PprlError
from pprl.core.progress import Progress
from pprl.records.table import Table
from pprl.schemes.audit.findings import Audit
from pprl.schemes.interface import disclosure_of
from pprl.web.joining import Joining, ProjectStatus, standing
from pprl.web.mapped_file import MappedFile
from pprl.web.shown import new_stamp
from pprl.web.site import Answer, Page

_TEMPLATES_AFTER_LEAVING = ("overview.html", "opt_outs.html", "governance.html")


@dataclass(frozen=True, repr=False)
class EncodedFile:
    submission: Submission
    changes: Changes
    removals: Removals
    leaving: pl.Series
    """The local IDs that the submission removes. It is empty if the ledger that would name them is lost."""
    stamp: str = field(default_factory=new_stamp)


@dataclass(repr=False)
class OwnerSession:
    opened: OpenedFile | None = None
    changed: CheckedFile | None = None
    """The last extract with a day's changes and removals. It takes the place of an opened file."""
    privacy_audit: Audit | None = None
    encoded: EncodedFile | None = None
    releasing: Releasing = field(default_factory=Releasing)
    proposal: Proposal | None = None
    """The amendment that was last shown, which is shown again while the unit is away."""

    @property
    def table(self) -> Table | None:
        return self.opened.file.table if self.opened else None

    @property
    def checked(self) -> CheckedFile | None:
        return self.opened.checked if self.opened else self.changed

    def open(self, file: MappedFile, member: Membership, progress: Progress) -> None:
        """Check the file, and drop what was made from an earlier file or mapping."""
        opened = OpenedFile.of(file, member, progress)
        self.close()
        self.opened = opened

    def close(self) -> None:
        self.opened = None
        self.changed = None
        self.privacy_audit = None
        self.encoded = None

    def follow_changes(self, member: Membership, progress: Progress) -> None:
        """Check the file again if the terms or the opt-out list are no longer those that it was checked under."""
        if self.opened and not (self.checked and self.checked.is_current(member)):
            self.open(self.opened.file, member, progress)
        if self.changed and not self.changed.is_current(member):  # the files of changes are deleted once they are read
            self.close()


class OwnerSessions:
    """A session for each project that the owner has joined. `project` is the name in a page's address."""

    def __init__(self, joining: Joining[Owner]) -> None:
        self.member = joining.member
        self.owner = joining.acting
        self._joining = joining
        self._by_fingerprint: dict[bytes, OwnerSession] = {}

    def session(self, project: str) -> OwnerSession:
        return self._session_of(self.member(project))

    def standing(self, project: str) -> ProjectStatus:
        """Ask the unit for the project's status. A unit that was restored gets this owner's confirmation first."""
        found = standing(self.member(project))
        member, status, _ = found
        if status is None or member.identity.name not in status.yet_to_confirm:
            return found
        with suppress(PprlError):  # the page shows what still stands in the way
            confirm_if_asked(member, status)
        return standing(member)

    def forget(self, member: Membership) -> None:
        """Drop the tables that were opened for a project which the owner has left or erased."""
        self._by_fingerprint.pop(member.fingerprint, None)

    def page(self, project: str, template: str, title: str, **values: object) -> Answer:
        """A page with the project's steps beside it. For an owner who has left, a step leads to the overview."""
        member = self.member(project)
        session = self._session_of(member)
        base = f"/projects/{member.folder.name}"
        is_party = is_still_a_party(member)
        if not is_party and template not in _TEMPLATES_AFTER_LEAVING:
            return base
        unreached = unreached_projects(self._joining.party)
        shared = {
            "steps": _steps(base, member, session, is_party=is_party),
            "is_party": is_party,
            "steps_of": member.manifest.name,
            "base": base,
            "alert": describe_unreached(unreached) if unreached else "",
            "session": session,
            "member": member,
            "disclosure": disclosure_of(member.manifest.encoding.profile),
        }
        return Page(template, title, shared | values)

    def _session_of(self, member: Membership) -> OwnerSession:
        return self._by_fingerprint.setdefault(member.fingerprint, OwnerSession())


def _steps(base: str, member: Membership, session: OwnerSession, *, is_party: bool) -> list[tuple[str | None, str]]:
    """The address and name of each step. One that cannot be taken now has no address."""
    steps = [
        (f"{base}/file", "1. Choose a file"),
        (f"{base}/columns" if session.opened else None, "2. Confirm columns"),
        (f"{base}/check" if session.checked else None, "3. Check data and privacy"),
        (f"{base}/send" if session.encoded else None, "4. Send"),
        (f"{base}/links", "5. Link IDs"),
    ]
    if member.studies:
        steps.append((f"{base}/release", "6. Release payload"))
    steps += [(f"{base}/studies/{study}", f"Receive {study}") for study in member.received_studies]
    steps.append((f"{base}/look-up", "Clerical sample"))
    return [
        (base, "Overview"),
        *((address if is_party else None, name) for address, name in steps),
        (f"{base}/opt-outs", "Opt-out list"),
        (f"{base}/governance", "Agreement and receipts"),
    ]
