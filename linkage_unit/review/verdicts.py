"""Take the reviewers' verdicts on a clerical sample. They measure the precision, and become decisions."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.orm import Session

from linkage_unit.review.sample import ClericalSample, present_sample, save_sample, stored_sample
from linkage_unit.review.sheet import read_verdicts
from linkage_unit.runs.decisions import check_consistent, decisions, row_of
from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Decision, Project
from linkage_unit.storage.store import Store, find_project
from pprl.core.errors import InputError, NotReadyError


@dataclass(frozen=True)
class TakenVerdicts:
    sample: ClericalSample
    decided: int
    """How many new decisions the verdicts made."""
    outdated: int
    """How many verdicts are on a record that has changed or gone since the sample was drawn."""
    contradicting: int
    """How many verdicts contradict an earlier decision or the terms."""

    def notes(self) -> list[str]:
        notes = [f"The verdicts made {self.decided:,} new decision(s)."]
        if self.outdated:
            notes.append(
                f"{self.outdated:,} verdict(s) count for the precision but made no decision, "
                "because one of their records has changed or gone since."
            )
        if self.contradicting:
            notes.append(
                f"{self.contradicting:,} verdict(s) count for the precision but made no decision, because they "
                "contradict other decisions, or would join two records of an owner who holds nobody twice."
            )
        return notes


def take_verdicts(store: Store, name: str, sheet: Path) -> TakenVerdicts:
    """Store a sheet's verdicts, and make decisions of them.

    A sheet may come in parts, or again. A changed verdict replaces the earlier one and its decision.
    """
    drawn = present_sample(store, name)
    if drawn is None:
        raise InputError("This project has no clerical sample. Draw one first.")
    verdicts = read_verdicts(sheet, drawn)
    before = store.project(name)
    records = _unchanged_records(store, before, drawn)

    with store.transaction() as session:
        project = find_project(session, name)
        sample = stored_sample(session, project)
        if sample is None or sample.name != drawn.name or _digests(project) != _digests(before):
            raise NotReadyError("The sample or a submission has just changed. Give the verdicts again.")
        pairs = list(sample.pairs)
        wanted = {}
        overturned = set()
        outdated = 0
        for place, same in verdicts.items():
            pair = pairs[place]
            pairs[place] = pair.model_copy(update={"same": same})
            if pair.one not in records or pair.other not in records:
                outdated += same is not None
                continue
            one, other = sorted([records[pair.one], records[pair.other]])
            if pair.same is not None and pair.same != same:
                overturned.add((one, other, pair.same))
            if same is not None:
                wanted[one, other] = same
        decided, contradicting = _decide(session, project, wanted, overturned)
        sample = sample.model_copy(update={"pairs": tuple(pairs)})
        save_sample(session, project, sample)
        details = f"{len(verdicts):,} on the sample of run {sample.run}"
        audit_log.record(session, audit_log.OPERATOR, "verdicts", project.name, details)
    return TakenVerdicts(sample, decided, outdated, contradicting)


def _digests(project: Project) -> list[str]:
    return [submission.digest for submission in project.submissions]


def _unchanged_records(store: Store, project: Project, sample: ClericalSample) -> dict[str, str]:
    """The records that are still what the reviewers saw, by their codes.

    Any other handle may be someone else by now.
    """
    unchanged = {}
    for submission in project.submissions:
        held = store.stored(project, submission).marks()
        for code, item in sample.items.get(submission.owner, {}).items():
            row = row_of(held.handles, item.record)
            if row >= 0 and int(held.marks[row]) == item.mark:
                unchanged[code] = item.record
    return unchanged


def _decide(
    session: Session,
    project: Project,
    wanted: dict[tuple[str, str], bool],
    overturned: set[tuple[str, str, bool]],
) -> tuple[int, int]:
    """Undo the overturned decisions and make the wanted ones. Returns how many were made, and how many were refused."""

    def note(action: str, decision: Decision) -> None:
        session.flush()
        project.revision += 1
        audit_log.record(session, audit_log.OPERATOR, action, project.name, f"decision {decision.id}: clerical sample")

    taken = []
    for decision in decisions(session, project):
        if (decision.one, decision.other, decision.linked) in overturned:
            session.delete(decision)
            note("undo", decision)
        else:
            taken.append(decision)

    settled = {(decision.one, decision.other, decision.linked) for decision in taken}
    decided = 0
    refused = 0
    for (one, other), linked in wanted.items():
        if (one, other, linked) in settled:
            continue
        decision = Decision(project=project.fingerprint, one=one, other=other, linked=linked)
        try:
            check_consistent([*taken, decision], project.manifest)
        except InputError:
            refused += 1
            continue
        session.add(decision)
        note("force" if linked else "forbid", decision)
        taken.append(decision)
        decided += 1
    return decided, refused
