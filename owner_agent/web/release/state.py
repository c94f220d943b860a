"""What the release pages keep for one project."""

from dataclasses import dataclass, field
from pathlib import Path

from owner_agent.web.release.checked_payload import CheckedPayload
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.web.shown import Drafts


@dataclass(repr=False)
class ReleaseDraft:
    """One file on its way to a release. Each has an address of its own, so two tabs can hold two files."""

    checked: CheckedPayload
    overrides: list[str] = field(default_factory=list)
    """The stamps of the findings that are ticked. Every posting of the form sets this and those below anew."""
    reason: str = ""
    by_hand: bool = False
    changes: bool = False
    row_key: str = ""


@dataclass(frozen=True)
class CarriedFile:
    """A sealed file that travels by hand. Its payload keys are at the unit."""

    path: Path
    digest: bytes

    @property
    def key(self) -> str:
        return self.path.parent.name


@dataclass(repr=False)
class Releasing:
    drafts: Drafts[ReleaseDraft] = field(default_factory=Drafts)
    carried: dict[str, CarriedFile] = field(default_factory=dict)
    """The sealed file that is to be carried to each study."""

    def forget_void_files(self, status: wire.GetStatusResponse) -> None:
        """Forget the files that are no longer the last part of a release."""
        held = {release.digest for release in status.releases.values()}
        self.carried = {study: file for study, file in self.carried.items() if file.digest in held}
