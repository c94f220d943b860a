"""The extract that an owner has opened on a page, with its data check or with what stands in the way of one."""

from dataclasses import dataclass, field

from owner_agent import ledger
from owner_agent.reading.checked import Checked, clean_and_check
from owner_agent.reading.intake import OptOutChoice, take_in
from owner_agent.reading.opt_outs import OptOuts
from pprl.client.membership import Membership
from pprl.core.errors import DamagedError, InputError
from pprl.core.progress import Listener, Progress
from pprl.web.mapped_file import MappedFile
from pprl.web.shown import new_stamp


@dataclass(frozen=True, repr=False)
class CheckedFile(Checked):
    notes: list[str]
    """Notes on the columns that were used and left out, and on unusable cells."""
    terms_digest: bytes
    changed_submission: bytes | None = None
    """The digest of the submission to whose extract a day's changes were applied, if these are changes."""
    stamp: str = field(default_factory=new_stamp)

    def is_current(self, member: Membership) -> bool:
        """Whether the terms, the opt-out list and any changed submission are those that it was checked under."""
        if self.changed_submission and self.changed_submission != ledger.latest_digest(member):
            return False
        has_same_list = self.intake.opt_outs.equals(OptOuts.of(member).ids())
        return has_same_list and self.terms_digest == member.invitation.terms_digest


@dataclass(frozen=True, repr=False)
class OpenedFile:
    file: MappedFile
    checked: CheckedFile | None = None
    problem: str | None = None
    """What the owner must mend before the file can be checked."""

    @classmethod
    def of(cls, file: MappedFile, member: Membership, progress: Progress) -> "OpenedFile":
        if file.table is None:
            return cls(file, problem=file.unreadable)
        notes: list[str] = []
        try:
            intake = take_in(file.table, file.mapping, member, OptOutChoice(OptOuts.of(member)))
            read = clean_and_check(intake, member, Listener(warn=notes.append, progress=progress))
        except (InputError, DamagedError) as error:
            return cls(file, problem=str(error))
        return cls(file, CheckedFile(intake, read.extract, read.check, notes, member.invitation.terms_digest))
