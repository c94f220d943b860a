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
    """The stamps of the findings that are ticked. Every posting of the form sets this and the two below anew."""
    reason: str = ""
    by_hand: bool = False


@dataclass(frozen=True)
class CarriedFile:
    """A sealed file that travels by hand. Its keys are at the unit."""

    path: Path
    submission_digest: bytes

    @property
    def key(self) -> str:
        return self.path.parent.name


@dataclass(repr=False)
class Releasing:
    drafts: Drafts[ReleaseDraft] = field(default_factory=Drafts)
    carried: dict[str, CarriedFile] = field(default_factory=dict)
    """By study."""

    def forget_void_files(self, status: wire.GetStatusResponse, awaiting: list[str]) -> None:
        """Those of an earlier submission, and those for a study that awaits this owner's release again."""
        self.carried = {
            study: file
            for study, file in self.carried.items()
            if study not in awaiting and file.submission_digest == status.submission
        }
