"""The audit log. Each entry's digest covers the one before, so none can change unnoticed by whoever noted a later one.

An entry is written in the transaction of the change that it records. It holds no handle and no value.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from linkage_unit.storage.models import AuditEntry, Project
from linkage_unit.storage.store import Store
from pprl.agreement.identity import framed, sha256
from pprl.core.errors import DamagedError

# The actors that are not parties. A party's name holds no space, so none can be mistaken for these.
OPERATOR = "the operator"
UNIT = "the unit"

ERASE = "erase"
LEAVE = "leave"
SUBMIT_UNCHANGED = "submit unchanged"


def record(session: Session, actor: str, action: str, project: str = "", details: str = "") -> None:
    """Add an entry within the caller's transaction."""
    last = session.scalar(select(AuditEntry).order_by(AuditEntry.number.desc()).limit(1))
    entry = AuditEntry(
        number=last.number + 1 if last else 1,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        actor=actor,
        action=action,
        project=project,
        details="".join(filter(str.isprintable, details)),
    )
    entry.digest = _digest(entry, last.digest if last else "")
    session.add(entry)


def record_erasure(session: Session, project: Project, owners: Iterable[str], erased: str) -> None:
    """Log an erasure for each owner, from which its receipt is made. `erased` tells the owner what was erased."""
    for owner in owners:
        record(session, UNIT, ERASE, project.name, f"{owner}: {erased}")


def note(store: Store, actor: str, action: str, project: str = "", details: str = "") -> None:
    """Record something that changes nothing else."""
    with store.transaction() as session:
        record(session, actor, action, project, details)


def entries(store: Store, project: str | None = None) -> list[AuditEntry]:
    with store.transaction() as session:
        query = select(AuditEntry).order_by(AuditEntry.number)
        return list(session.scalars(query.filter_by(project=project) if project else query))


def describe_entry(entry: AuditEntry) -> str:
    return f"{entry.number} {entry.time} {entry.project or '-'}: {entry.actor}: {entry.action} {entry.details}"


def verify(store: Store, noted: str | None = None) -> tuple[int, str]:
    """The number of entries and the last digest. `noted` is a digest that was written down earlier."""
    log = entries(store)
    previous = ""
    for number, entry in enumerate(log, 1):
        if entry.number != number or entry.digest != _digest(entry, previous):
            raise DamagedError(f"The audit log was altered: its chain breaks at entry {number}.")
        previous = entry.digest
    if noted and noted.strip().lower() not in {entry.digest for entry in log}:
        raise DamagedError("The audit log does not hold that digest, so it was cut short or rewritten.")
    return len(log), previous


def _digest(entry: AuditEntry, previous: str) -> str:
    parts = "pprl/1 audit", previous, entry.number, entry.time, entry.actor, entry.action, entry.project, entry.details
    return sha256(framed(*(str(part).encode() for part in parts))).hex()
