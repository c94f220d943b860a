"""A payload file under an owner's choice, with the guard's findings or with what stands in the way of them."""

from dataclasses import dataclass, field, replace

import polars as pl

from owner_agent.reading.intake import Intake, OptOutChoice, take_in
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.releasing.held_back import HeldBack
from owner_agent.releasing.payload import lacking_columns
from owner_agent.releasing.payload_guard import Verdict
from owner_agent.releasing.release import GuardedPayload, guard_payloads, joint_verdict
from owner_agent.submitting.opted_out import count_opted_out
from owner_agent.transport import Transport
from owner_agent.web.release.choice import Choice, approved_columns
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.progress import Progress
from pprl.records.headers import fold
from pprl.web.mapped_file import MappedFile
from pprl.web.shown import new_stamp, stamp_of


@dataclass(frozen=True, repr=False)
class CheckedPayload:
    member: Membership
    """The owner's membership, with the terms under which the payload was checked."""
    submission_digest: bytes
    file: MappedFile
    choice: Choice | None
    """The ticked studies and columns, or None until the file can be read."""
    problem: str | None = None
    intake: Intake | None = None
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """The columns that each study needs and the file lacks."""
    guarded: list[GuardedPayload] = field(default_factory=list)
    """The inspected payload of each chosen study, unless there is a problem."""
    opted_out: int = 0
    """How many people in the submission have opted out since."""
    stamp: str = field(default_factory=new_stamp)

    @classmethod
    def of(cls, transport: Transport, file: MappedFile, choice: Choice | None, progress: Progress) -> "CheckedPayload":
        """Check a file. With no choice, this checks all that the file can serve and the owner has not held back."""
        member = transport.member
        checked = cls(member, transport.status.submission, file, choice)
        if file.table is None:
            return replace(checked, problem=file.unreadable)
        try:
            intake = take_in(file.table, file.mapping, member, OptOutChoice(OptOuts.of(member)))
            lacking = {study: lacking_columns(member, intake, study, withheld=[]) for study in member.studies}
            choice = choice or _first_choice(member, intake)
            checked = replace(checked, intake=intake, lacking=lacking, choice=choice)
            guarded = _guard(transport, intake, choice, progress)
            return replace(checked, guarded=guarded, opted_out=count_opted_out(transport))
        except (InputError, DamagedError, NotReadyError) as error:
            return replace(checked, problem=str(error))

    @property
    def verdict(self) -> Verdict:
        return joint_verdict(self.guarded)

    @property
    def findings(self) -> dict[str, tuple[str, str]]:
        """The name and the words of each finding, by a stamp of both.

        So a tick overrides only the finding that was read.
        """
        return {stamp_of(finding): finding for finding in self.verdict.findings.items()}

    def is_current(self, member: Membership, status: wire.GetStatusResponse) -> bool:
        """Whether the terms, the submission and the opt-out list are still those that it was checked under."""
        has_same_terms = member.invitation.terms_digest == self.member.invitation.terms_digest
        has_same_list = self.intake is None or _is_present_list(self.intake.opt_outs, member)
        return has_same_terms and has_same_list and status.submission == self.submission_digest


def _first_choice(member: Membership, intake: Intake) -> Choice:
    """The ticks that the page starts with. If the file serves no study, all are ticked, to show all that it lacks."""
    held_back = HeldBack.of(member)
    withheld = [name for study in member.studies for name in held_back.withheld.get(study, ())]
    wanted = [study for study in member.studies if study not in held_back.retracted]
    studies = [study for study in wanted if not lacking_columns(member, intake, study, withheld)] or wanted
    approved = {fold(column.name) for column in approved_columns(member, member.studies)}
    return Choice.of(studies, approved - set(map(fold, withheld)))


def _guard(transport: Transport, intake: Intake, choice: Choice, progress: Progress) -> list[GuardedPayload]:
    member = transport.member
    studies = choice.open_studies(member)
    if member.studies and not studies:
        raise InputError("Tick at least one study.")
    return guard_payloads(transport, intake, studies, choice.withholding(member), progress)


def _is_present_list(opt_outs: pl.Series, member: Membership) -> bool:
    try:
        return opt_outs.equals(OptOuts.of(member).ids())
    except (InputError, DamagedError):  # checking again shows why there is no list to go by
        return False
