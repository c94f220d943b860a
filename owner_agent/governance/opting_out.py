"""Take the opt-out list to the unit of every project, and tell which units it has not reached."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from owner_agent import ledger
from owner_agent.governance.leaving import is_still_a_party
from owner_agent.governance.receipts import fetch_receipts
from owner_agent.reading.intake import OptOutChoice, submitted_ids
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.submitting.confirming import confirm_if_asked
from owner_agent.submitting.opted_out import describe_withdrawn, withdraw_opted_out
from owner_agent.transport import open_transport
from pprl.agreement.identity import framed, sha256
from pprl.client.membership import Membership
from pprl.client.party import Party
from pprl.core.errors import DamagedError, DeniedError, NotReadyError, PprlError, UnreachableError
from pprl.core.files import write_file
from pprl.core.progress import Listener
from pprl.core.wording import Control, Message, joined
from pprl.records.mapping.config import ColumnMapping

_REACHED_FILE = "opt-out.reached"
"""The stamp of the last state that was found in order, so that a page need not read the ledger each second."""


@dataclass(frozen=True)
class OptedOut:
    withdrawn: dict[str, int] = field(default_factory=dict)
    """How many submitted IDs were taken out of each project."""


def store_list(party: Party, choice: OptOutChoice) -> list[str]:
    """Read the list beside the IDs of every project's last submission, store it, and return what to tell the owner."""
    members = party.memberships()
    known_ids = [submitted_ids(member) for member in members]
    with suppress(DamagedError):  # the people on the earlier list have left the ledgers
        known_ids.append(OptOuts(party.folder).saved())
    id_column = next(filter(None, (member.manifest.encoding.id_column for member in members)), "id")
    return choice.settle(id_column, ColumnMapping(), known_ids, None)[1]


def act_on_list(members: Sequence[Membership], listener: Listener, parcel: Path | None = None) -> OptedOut:
    """Take the listed people out of each project. One that fails does not keep the list from the others."""
    outcome = OptedOut()
    failures: dict[str, PprlError] = {}
    for member in filter(is_still_a_party, members):
        name = member.manifest.name
        try:
            count = _act_in(member, listener, parcel)
        except PprlError as error:
            if not (isinstance(error, DeniedError) and _has_ended_at_unit(member)):
                failures[name] = error
            continue
        outcome.withdrawn[name] = count
        if parcel:
            listener.say(f"{name}: packed your submission without {count:,} further record(s).")
        else:
            listener.say(f"{name}: " + (describe_withdrawn(count) if count else "The unit holds nobody on the list."))
    if failures:
        causes = [f"{name}: " + str(error) for name, error in failures.items()]
        may_pass = all(isinstance(error, UnreachableError | NotReadyError) for error in failures.values())
        subject = "The opt-out list is stored, but has NOT reached every unit, so its people may still be served:"
        raise (NotReadyError if may_pass else PprlError)(joined("\n  - ", [subject, *causes]))
    return outcome


def _act_in(member: Membership, listener: Listener, parcel: Path | None) -> int:
    transport = open_transport(member, parcel)
    count = withdraw_opted_out(transport, listener.progress)
    if transport.is_live:
        confirm_if_asked(transport.member, transport.status)
        write_file(member.folder / _REACHED_FILE, _stamp(member, OptOuts.of(member).ids()))
    return count


def _has_ended_at_unit(member: Membership) -> bool:
    with suppress(PprlError):
        fetch_receipts(member)
    return not is_still_a_party(member)


def unreached_projects(party: Party) -> list[str]:
    """The projects whose units may still hold someone who is on the stored list. This calls nobody."""
    try:
        opted_out = OptOuts(party.folder).saved()
    except DamagedError:  # nothing can be sent then, and each attempt says so
        return []
    if opted_out.is_empty():
        return []
    members = filter(is_still_a_party, party.memberships())
    return [member.manifest.name for member in members if not _is_reached(member, opted_out)]


def describe_unreached(projects: Sequence[str]) -> str:
    remedy = Message("Run `pprl-owner opt-out`.", "Send it from the page of the opt-out list.", Control.OPT_OUT)
    names = ", ".join(projects)
    return f"Your opt-out list has not reached the unit of {names}, so people on it may still be served. " + remedy


def _is_reached(member: Membership, opted_out: pl.Series) -> bool:
    path = member.folder / _REACHED_FILE
    stamp = _stamp(member, opted_out)
    if path.exists() and path.read_text() == stamp:
        return True
    digests = ledger.kept_digests(member)
    try:
        is_listed = any(is_among(ledger.load(member, digest, ["id"])["id"], opted_out).any() for digest in digests)
    except DamagedError:
        return False
    if is_listed or (ledger.has_submitted(member) and not digests):
        return False
    write_file(path, stamp)
    return True


def _stamp(member: Membership, opted_out: pl.Series) -> str:
    return sha256(framed("\n".join(opted_out).encode(), *ledger.kept_digests(member))).hex()
