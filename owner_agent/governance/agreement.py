"""One page for the privacy officer to read, print and sign."""

from datetime import datetime
from pathlib import Path
from typing import ClassVar

from owner_agent.releasing.payload_guard import OVERRIDES_FILE
from pprl.agreement.disclosure import AUDIT_ADVICE, describe_invitation
from pprl.agreement.governance.mandate import today
from pprl.agreement.invitation import format_fingerprint
from pprl.client.membership import Membership
from pprl.client.withdrawals import known_withdrawals
from pprl.core.documents import Document
from pprl.core.errors import InputError
from pprl.core.wording import Message
from pprl.reports.html import write_page
from pprl.schemes.audit.findings import Audit
from pprl.schemes.profiles import describe_encoding

_AUDIT_FILE = "privacy-audit.json"


class _Override(Document):
    """A line of the record of overrides, of which only these members are shown."""

    noun: ClassVar[str] = "record of an override"
    model_config = Document.model_config | {"extra": "ignore"}

    time: datetime
    file: str
    findings: dict[str, str]
    reason: str | None


def keep_audit(member: Membership, audit: Audit) -> None:
    """Keep a privacy audit for the agreement. It holds no record's values."""
    audit.save(member.folder / _AUDIT_FILE)


def kept_audit(member: Membership) -> Audit | None:
    """The privacy audit that was last kept, unless an amendment has since changed how records are encoded."""
    path = member.folder / _AUDIT_FILE
    audit = Audit.load(path) if path.exists() else None
    return audit if audit and audit.encoding == describe_encoding(member.manifest.encoding) else None


def write_agreement(path: Path, member: Membership, audit: Audit | None) -> None:
    """Write the agreement as an HTML page. The owner need not have joined yet."""
    manifest = member.manifest
    encoding = describe_encoding(manifest.encoding)
    if audit and audit.encoding != encoding:
        raise InputError(
            f"That is a privacy audit of {audit.encoding}, but this project has {encoding}. "
            + Message("Run `pprl audit` with the project's --schema and --profile.", "Run the privacy audit again.")
        )
    write_page(
        path,
        "agreement.html",
        private=True,
        title=f"Linkage agreement: {manifest.name}",
        owner=member.identity.name,
        written=today(),
        invitation=member.invitation,
        left={*manifest.departed, *known_withdrawals(member.folder)},
        # The page has the audit itself.
        terms=[line for line in describe_invitation(member.invitation).splitlines() if AUDIT_ADVICE not in line],
        audit=audit,
        overrides=_overrides(member.folder / OVERRIDES_FILE),
        grouped=format_fingerprint,
    )


def _overrides(path: Path) -> list[_Override]:
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [_Override.from_json(line, f"A line of {path}") for line in lines]
