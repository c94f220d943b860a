"""The decisions of clerical review: two records are one person, or are not. Every later run honours them.

A record is named OWNER:HANDLE, with the handle in hexadecimal.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from linkage_unit.storage import audit_log
from linkage_unit.storage.models import Decision, Project, StoredSample
from linkage_unit.storage.store import Store, find_project
from pprl.agreement.manifest import Manifest
from pprl.agreement.transfer.listing import SamePeople
from pprl.core.arrays import Integers
from pprl.core.errors import InputError, NotFoundError
from pprl.core.handles import HANDLE, HANDLE_BYTES, find_handles
from pprl.core.wording import Message

SHOWN_DIGITS = 12
"""The operator sees this much of a handle."""
_HANDLE_DIGITS = 2 * HANDLE_BYTES
_TYPED_RECORD = re.compile(rf"([\w-]+):([0-9a-f]{{8,{_HANDLE_DIGITS}}})")
_MAX_REASON_LENGTH = 500
_ABSENT = -1


def short(record: str) -> str:
    """A record's name as the operator sees it."""
    owner, _, handle = record.partition(":")
    return f"{owner}:{handle[:SHOWN_DIGITS]}"


def decisions(session: Session, project: Project) -> list[Decision]:
    return list(session.scalars(select(Decision).filter_by(project=project.fingerprint).order_by(Decision.id)))


def decide(store: Store, name: str, records: tuple[str, str], *, linked: bool, reason: str = "") -> int:
    """Force or forbid a link, and return the decision's number."""
    one, other = sorted(_find(store, store.project(name), record) for record in records)
    with store.transaction() as session:
        project = find_project(session, name)
        earlier = decisions(session, project)
        for decision in earlier:
            if (decision.one, decision.other, decision.linked) == (one, other, linked):
                return decision.id
        decision = Decision(project=project.fingerprint, one=one, other=other, linked=linked)
        check_consistent([*earlier, decision], project.manifest)
        session.add(decision)
        session.flush()
        project.revision += 1
        details = f"decision {decision.id}"
        if reason:
            details += f": {reason[:_MAX_REASON_LENGTH]}"
        audit_log.record(session, audit_log.OPERATOR, "force" if linked else "forbid", project.name, details)
    return decision.id


def undo(store: Store, name: str, number: int) -> None:
    with store.transaction() as session:
        project = find_project(session, name)
        if number in project.lapsed_decisions:
            project.lapsed_decisions = [other for other in project.lapsed_decisions if other != number]
            return
        decision = next((entry for entry in decisions(session, project) if entry.id == number), None)
        if decision is None:
            raise NotFoundError(f"The project {project.name} has no decision {number}.")
        session.delete(decision)
        project.revision += 1
        audit_log.record(session, audit_log.OPERATOR, "undo", project.name, f"decision {number}")


def move_decisions(session: Session, project: Project, owner: str, follow: Callable[[], SamePeople]) -> None:
    """Let each decision follow its people to the owner's new handles. One whose person has gone lapses."""
    taken = decisions(session, project)
    if not any(owner in (_owner_of(decision.one), _owner_of(decision.other)) for decision in taken):
        return
    people = follow()
    order = np.argsort(people.earlier, kind="stable")
    earlier_handles = people.earlier[order]

    def followed(record: str) -> str | None:
        if _owner_of(record) != owner:
            return record
        row = row_of(earlier_handles, record)
        return None if row == _ABSENT else f"{owner}:{people.present[order[row : row + 1]].tobytes().hex()}"

    # Two decisions may swap records, so all are taken out before any is put back.
    for decision in taken:
        session.delete(decision)
    session.flush()
    kept: list[Decision] = []
    for decision in taken:
        one, other = followed(decision.one), followed(decision.other)
        if one is None or other is None:
            _lapse(session, project, decision)
            continue
        moved = Decision(
            id=decision.id, project=decision.project, one=min(one, other), other=max(one, other), linked=decision.linked
        )
        kept.append(moved)
    # Only handles that have merged can make decisions repeat or contradict each other.
    if len(_records_in(kept)) < len(_records_in([old for old in taken if old.id not in project.lapsed_decisions])):
        kept = _consistent_ones(session, project, kept)
    session.add_all(kept)


def _records_in(taken: Sequence[Decision]) -> set[str]:
    return {record for decision in taken for record in (decision.one, decision.other)}


def _consistent_ones(session: Session, project: Project, moved: Sequence[Decision]) -> list[Decision]:
    """The decisions that still go together. Of two that clash, the earlier stays and the later lapses."""
    kept: dict[tuple[str, str], Decision] = {}
    for decision in moved:
        try:
            check_consistent([*kept.values(), decision], project.manifest)
        except InputError:
            _lapse(session, project, decision)
        else:
            if kept.setdefault((decision.one, decision.other), decision) is not decision:
                _lapse(session, project, decision)
    return list(kept.values())


def _lapse(session: Session, project: Project, decision: Decision) -> None:
    project.lapsed_decisions = [*project.lapsed_decisions, decision.id]
    audit_log.record(session, audit_log.UNIT, "drop", project.name, f"decision {decision.id}, which has lapsed")


def describe_lapsed(project: Project) -> list[str]:
    """A sentence on each lapsed decision, which the operator is shown until it is dismissed."""
    return [
        f"Decision {number} has lapsed, because one of its records was removed, merged or given to someone else. "
        + Message(f"`pprl-unit undo {project.name} {number}` dismisses this.", "")
        for number in project.lapsed_decisions
    ]


def forget_owners_decisions(session: Session, project: Project, owner: str) -> None:
    """Erase the decisions on all of an owner's records, and the clerical sample, which names some of them."""
    session.execute(delete(StoredSample).filter_by(project=project.fingerprint))
    for decision in decisions(session, project):
        if owner in (_owner_of(decision.one), _owner_of(decision.other)):
            session.delete(decision)


def numbered_pairs(taken: Sequence[Decision], handles: Mapping[str, np.ndarray], *, linked: bool) -> Integers:
    """The forced pairs, or the forbidden ones, as two rows of record numbers.

    Records are numbered through the owners in the order of `handles`. A pair with an absent record is left out.
    """
    first_numbers = {}
    total = 0
    for owner, owners_handles in handles.items():
        first_numbers[owner] = total
        total += len(owners_handles)

    def number(record: str) -> int:
        owner = _owner_of(record)
        row = row_of(handles[owner], record)
        return _ABSENT if row == _ABSENT else first_numbers[owner] + row

    pairs = [(number(decision.one), number(decision.other)) for decision in taken if decision.linked == linked]
    present_pairs = [pair for pair in pairs if _ABSENT not in pair]
    return np.array(present_pairs, np.int32).reshape(-1, 2).T.copy()


def check_consistent(taken: Sequence[Decision], manifest: Manifest) -> None:
    """Refuse decisions that contradict each other, or that give duplicates to an owner who has none."""
    duplicate_free = [owner for owner in manifest.owners if not manifest.policy.terms(owner).duplicates]
    forced_groups: dict[str, set[str]] = {}
    for decision in taken:
        if decision.one == decision.other:
            raise InputError("Name two different records.")
        if not decision.linked:
            continue
        group = forced_groups.get(decision.one, {decision.one}) | forced_groups.get(decision.other, {decision.other})
        forced_groups |= dict.fromkeys(group, group)
        records_per_owner = Counter(map(_owner_of, group))
        for owner in duplicate_free:
            if records_per_owner[owner] > 1:
                raise _contradiction(f"That would join two records of {owner}, who holds nobody twice.", taken, group)
    for decision in taken:
        group = forced_groups.get(decision.one, set())
        if not decision.linked and decision.other in group:
            raise _contradiction("Two records would be both forced together and forbidden.", taken, group)


def _contradiction(message: str, taken: Sequence[Decision], group: set[str]) -> InputError:
    """An error that also names the stored decisions on this group of records."""
    numbers = [str(decision.id) for decision in taken if decision.id and {decision.one, decision.other} <= group]
    if numbers:
        message += f" That contradicts decision {', '.join(numbers)}."
    return InputError(message)


def _owner_of(record: str) -> str:
    return record.partition(":")[0]


def row_of(handles: np.ndarray, record: str) -> int:
    """The record's row among its owner's sorted handles, or -1 if it is not among them."""
    wanted = np.frombuffer(bytes.fromhex(record.partition(":")[2]), HANDLE)
    row = int(np.searchsorted(handles, wanted)[0])
    is_there = find_handles(handles[row : row + 1], wanted)[0] == 0
    return row if is_there else _ABSENT


def _find(store: Store, project: Project, typed: str) -> str:
    """A record's full name, from its owner and the start of its handle."""
    if parts := _TYPED_RECORD.fullmatch(typed.strip().lower()):
        owner, prefix = parts.groups()
        submission = project.submission(owner)
        fitting = _starting_with(store.stored(project, submission).handles(), prefix) if submission else []
        if len(fitting) == 1:
            return f"{owner}:{fitting[0]}"
    remedy = Message("Write OWNER:HANDLE, as `pprl-unit review` does.", "Its owner may have taken it out since.")
    raise NotFoundError("That names no one record of this project. " + remedy)


def _starting_with(handles: np.ndarray, prefix: str) -> list[str]:
    """The first two handles with this prefix, which is enough to tell whether it is ambiguous."""
    lowest = np.frombuffer(bytes.fromhex(prefix.ljust(_HANDLE_DIGITS, "0")), HANDLE)
    first = int(np.searchsorted(handles, lowest)[0])
    candidates = [handles[row : row + 1].tobytes().hex() for row in (first, first + 1)]
    return [handle for handle in candidates if handle.startswith(prefix)]
