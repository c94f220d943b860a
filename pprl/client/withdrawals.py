"""The withdrawals that a party has seen. It keeps them, so that it can hand them to a unit that was restored."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from pprl.agreement.governance.withdrawal import check_withdrawal
from pprl.agreement.identity import Name
from pprl.agreement.invitation import Invitation
from pprl.core.documents import Document

WITHDRAWALS_FILE = "withdrawals.json"


class _Withdrawals(Document):
    noun: ClassVar[str] = "list of withdrawals"

    signatures: dict[Name, bytes]


def known_withdrawals(folder: Path) -> dict[str, bytes]:
    """The signature of each withdrawal that the party has seen, by owner. `folder` is the party's for this project."""
    path = folder / WITHDRAWALS_FILE
    return _Withdrawals.load(path).signatures if path.exists() else {}


def keep_withdrawals(folder: Path, invitation: Invitation, signatures: Mapping[str, bytes]) -> None:
    known = known_withdrawals(folder)
    new = {owner: signature for owner, signature in signatures.items() if owner not in known}
    for owner, signature in new.items():
        check_withdrawal(owner, signature, invitation.manifest, invitation.fingerprint)
    if new:
        _Withdrawals(signatures=known | new).save(folder / WITHDRAWALS_FILE)
