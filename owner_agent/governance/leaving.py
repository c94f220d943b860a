"""Retract a release, withdraw from a project, and erase it from the owner's own folder."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from owner_agent.governance.receipts import RECEIPTS_FILE, fetch_receipts, kept_receipts
from owner_agent.locking import LOCK_FILE, locked
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.releasing.held_back import note_retraction
from owner_agent.releasing.released_rows import keep_only
from owner_agent.transport import write_dispatch
from pprl.agreement.governance.withdrawal import sign_withdrawal
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import CALL_SECONDS, SHORT_PATIENCE
from pprl.client.membership import Membership
from pprl.client.withdrawals import keep_withdrawals, known_withdrawals
from pprl.core.errors import InputError, PprlError
from pprl.core.wording import Message


def with_latest_terms(member: Membership) -> Membership:
    """Take up a replaced card or a new study if that can be done. Nothing may stand in the way of taking data back."""
    with suppress(PprlError):
        return member.up_to_date(member.status())
    return member


def study_to_retract_from(member: Membership, named: str | None) -> str:
    """The study whose release is to be retracted. It need not be named if the owner releases to only one."""
    manifest = member.manifest
    studies = [study for study in manifest.studies if member.identity.name in manifest.contributors(study)]
    if named is None and len(studies) == 1:
        return studies[0]
    if named is None or named.lower() not in studies:
        raise InputError(f"Name one of the studies that you release to: {', '.join(studies) or 'there is none'}.")
    return named.lower()


def retract_release(member: Membership, study: str, parcel: Path | None, say: Callable[[str], None]) -> bool:
    """Have the unit erase the release to this study. Returns False if it held none, or if a parcel is written."""
    note_retraction(member, study)
    request = wire.RetractRequest(study=study)
    keep_only(member, study, b"")
    if parcel:
        write_dispatch(member, parcel, wire.Dispatch(retraction=request))
        return False
    erased = member.call(lambda unit: unit.Retract(request, timeout=CALL_SECONDS), SHORT_PATIENCE).erased
    if erased:
        say(f"The unit has erased your release to {study}, which can fetch nothing until you release again.")
    else:
        say(f"The unit holds no release of yours to {study}.")
    return erased


def withdraw_from_project(member: Membership, parcel: Path | None) -> None:
    """Withdraw from the project. This can be repeated, as for a unit that was restored from a backup."""
    if parcel is None:
        member = with_latest_terms(member)
    owner = member.identity.name
    request = wire.WithdrawRequest(owner=owner, signature=sign_withdrawal(member.identity, member.fingerprint))
    if parcel:
        write_dispatch(member, parcel, wire.Dispatch(withdrawal=request))
    else:
        member.hand_in(request)
    keep_withdrawals(member.folder, member.invitation, {owner: request.signature})


def is_still_a_party(member: Membership) -> bool:
    """Whether the owner still takes part in the project, as far as its own folder shows."""
    left = {*member.manifest.departed, *known_withdrawals(member.folder)}
    if member.identity.name in left or member.manifest.policy.has_ended:
        return False
    return not any(receipt.is_final for receipt in kept_receipts(member))


def check_may_erase(member: Membership) -> None:
    """Refuse while the project is open, since the folder is what the owner needs to take its data back."""
    member = with_latest_terms(member)
    if is_still_a_party(member):
        with suppress(PprlError):  # they show a closure or a removal
            fetch_receipts(member)
    if is_still_a_party(member):
        remedy = Message("Run `pprl-owner withdraw` first, with --offline if the unit is gone.", "Withdraw first.")
        raise InputError(
            f"Nothing was erased. You still take part in {member.manifest.name}, so the unit may hold what you sent, "
            "and without this folder you could not take that back. " + remedy
        )


def erase_own_files(member: Membership) -> None:
    check_may_erase(member)
    with locked(member):
        OptOuts.of(member).keep_apart_from(member)
        member.erase(keep=(RECEIPTS_FILE, LOCK_FILE))
