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
from owner_agent.reading.opt_out_file import is_among, read_opt_outs
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.submitting.confirming import confirm_if_asked, take_back_confirmation
from owner_agent.submitting.held import Held
from owner_agent.submitting.opted_out import describe_withdrawn, withdraw_opted_out
from owner_agent.transport import open_transport
from pprl.agreement.identity import framed, sha256
from pprl.client.membership import Membership
from pprl.client.party import Party
from pprl.core.errors import DamagedError, DeniedError, InputError, NotReadyError, PprlError, UnreachableError
from pprl.core.files import write_file
from pprl.core.handles import ABSENT, find_handles
from pprl.core.progress import Listener
from pprl.core.wording import Control, Message, joined
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.owner.handles import derive_handles
from pprl.schemes.owner.keys import Keys

_REACHED_FILE = "opt-out.reached"
"""The stamp of the last state that was found in order, so that a page need not read the ledger each second."""


@dataclass(frozen=True)
class OptedOut:
    withdrawn: dict[str, int] = field(default_factory=dict)
    """How many submitted IDs were taken out of each project."""
    suspended: list[str] = field(default_factory=list)
    """The projects out of which the people could not be taken. Their units serve no study until the owner submits."""


def store_list(party: Party, choice: OptOutChoice) -> list[str]:
    """Read the list beside the IDs of every project's last submission, store it, and return what to tell the owner."""
    members = party.memberships()
    known_ids = [submitted_ids(member) for member in members]
    without_ledger = [member for member, ids in zip(members, known_ids, strict=True) if ids.is_empty()]
    with suppress(DamagedError):  # the people on the earlier list have left the ledgers
        known_ids.append(OptOuts.of_party(party).saved())
    id_column = next(filter(None, (member.manifest.encoding.id_column for member in members)), "id")
    for member in without_ledger:
        if choice.file:
            with suppress(PprlError):  # `settle` tells what is wrong with the list, and acting on it tells the rest
                listed = read_opt_outs(choice.file, id_column, ColumnMapping(), pl.concat(known_ids).drop_nulls())
                known_ids.append(_held_by_unit(member, listed.ids))
    return choice.settle(id_column, ColumnMapping(), known_ids, None)[1]


def _held_by_unit(member: Membership, ids: pl.Series) -> pl.Series:
    """The IDs among these whose handles the unit holds, which takes no ledger to tell."""
    held = Held.of(open_transport(member))
    return ids.filter(find_handles(held.marks.handles, derive_handles(held.owner_keys, ids)) != ABSENT)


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
        if count is None:
            outcome.suspended.append(name)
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


def _act_in(member: Membership, listener: Listener, parcel: Path | None) -> int | None:
    """Take the listed people out and return their number, or else have the unit serve nothing and return None.

    Without a ledger, the handles of the listed IDs would not do. The list may write an ID unlike the extract, and a
    duplicate's record goes under the handle of another ID.
    """
    opted_out = OptOuts.of(member).ids()
    count = None
    try:
        transport = open_transport(member, parcel)
        count = withdraw_opted_out(transport, listener.progress)
    except (DamagedError, InputError, DeniedError) as error:
        is_denied = isinstance(error, DeniedError)
        if parcel or (is_denied and (_has_ended_at_unit(member) or _is_reached(member, opted_out))):
            raise
        take_back_confirmation(member)
        listener.warn(
            f"{member.manifest.name}: the listed people could not be taken out, so the unit serves no study until you "
            "submit again. " + str(error)
        )
    else:
        if not parcel:
            confirm_if_asked(transport.member, transport.status)
    if not parcel:
        write_file(member.folder / _REACHED_FILE, _stamp(member, opted_out))
    return count


def _has_ended_at_unit(member: Membership) -> bool:
    with suppress(PprlError):
        fetch_receipts(member)
    return not is_still_a_party(member)


def unreached_projects(party: Party) -> list[str]:
    """The projects whose units may still hold someone who is on the stored list. This calls nobody."""
    try:
        opted_out = OptOuts.of_party(party).saved()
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
    """A digest of the list and the ledgers' names. It is keyed, or trying IDs would give a short list away."""
    key = Keys(member.identity.handle_keys[-1], member.fingerprint).derive("stamp of opt-outs")
    return sha256(framed(key, "\n".join(opted_out).encode(), *ledger.kept_digests(member))).hex()
