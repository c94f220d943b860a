"""Tell a unit that was restored from a backup whether what it holds is still what this owner means it to hold."""

from contextlib import suppress
from typing import ClassVar

from owner_agent import ledger
from owner_agent.reading.opt_out_file import is_among
from owner_agent.reading.opt_outs import OptOuts
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import CALL_SECONDS
from pprl.client.membership import Membership
from pprl.core.documents import Document
from pprl.core.errors import DamagedError, InputError, NotReadyError

_RELEASES_FILE = "releases.json"


class _LastReleases(Document):
    noun: ClassVar[str] = "list of releases"

    digests: dict[str, bytes]


def last_releases(member: Membership) -> dict[str, bytes]:
    """The digest of the last part that this folder released to each study. It is empty after a retraction."""
    try:
        return _LastReleases.load(member.folder / _RELEASES_FILE).digests
    except FileNotFoundError:
        return {}
    except InputError:  # the file is damaged, so no release can be vouched for
        return dict.fromkeys(member.studies, b"")


def note_last_part(member: Membership, study: str, digest: bytes) -> None:
    _LastReleases(digests=last_releases(member) | {study: digest}).save(member.folder / _RELEASES_FILE, private=True)


def confirmation_of(member: Membership, submission: bytes) -> wire.Confirmation:
    return wire.Confirmation(
        submission=submission, terms=member.invitation.terms_digest, releases=last_releases(member)
    )


def confirm_if_asked(member: Membership, status: wire.GetStatusResponse) -> None:
    """Confirm what a restored unit holds, if it waits for that.

    The unit takes the confirmation only if it holds the last submission, and that has nobody who has opted out.
    """
    if member.identity.name in status.yet_to_confirm:
        member = member.up_to_date(status)
        _confirm(member, _sound_submission(member))


def take_back_confirmation(member: Membership) -> None:
    """Vouch for no submission, so that the unit serves no study until this owner has submitted again."""
    _confirm(member, b"")


def _confirm(member: Membership, submission: bytes) -> None:
    request = wire.ConfirmRequest(confirmation=confirmation_of(member, submission))
    member.call(lambda unit: unit.Confirm(request, timeout=CALL_SECONDS))


def _sound_submission(member: Membership) -> bytes:
    with suppress(NotReadyError, DamagedError, InputError):
        digest = ledger.latest_digest(member)
        opted_out = OptOuts.of(member).ids()
        if opted_out.is_empty() or not is_among(ledger.load(member, digest, ["id"])["id"], opted_out).any():
            return digest
    return b""
