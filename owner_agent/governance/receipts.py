"""Check and keep the unit's receipts."""

from collections.abc import Iterable
from pathlib import Path

from pprl.agreement.governance.receipts import Receipt
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.connection import SHORT_PATIENCE
from pprl.client.membership import Membership
from pprl.core.files import write_file

RECEIPTS_FILE = "receipts.jsonl"


def fetch_receipts(member: Membership) -> list[Receipt]:
    """Fetch, check and keep the receipts. This works after a withdrawal too, and once the project has ended."""
    request = wire.FetchReceiptsRequest()
    responses = member.call(lambda unit: list(unit.FetchReceipts(request)), SHORT_PATIENCE)
    lines = [line for response in responses for line in response.receipts]
    return _keep(member, _checked(member, lines, "What the unit sent"))


def take_receipts(member: Membership, path: Path) -> list[Receipt]:
    """Check and keep the receipts in a file that the operator wrote."""
    return _keep(member, _read(member, path))


def kept_receipts(member: Membership) -> list[Receipt]:
    """The receipts in the owner's folder, oldest first."""
    path = member.folder / RECEIPTS_FILE
    return _read(member, path) if path.exists() else []


def describe_receipt(receipt: Receipt) -> str:
    return f"{receipt.time:%Y-%m-%d %H:%M} UTC  {receipt.event:<9}  {receipt.details}"


def _read(member: Membership, path: Path) -> list[Receipt]:
    return _checked(member, path.read_bytes().splitlines(), f"A line of {path}")


def _checked(member: Membership, lines: Iterable[bytes], source: str) -> list[Receipt]:
    receipts = [Receipt.from_json(line, source) for line in lines if line.strip()]
    for receipt in receipts:
        receipt.verify(member.invitation, member.identity.name)
    return receipts


def _keep(member: Membership, new: list[Receipt]) -> list[Receipt]:
    """Store new receipts, and return all so far, oldest first. Those that a restored unit has forgotten stay."""
    distinct = {(receipt.time, receipt.entry): receipt for receipt in [*new, *kept_receipts(member)]}
    receipts = [distinct[key] for key in sorted(distinct)]
    write_file(member.folder / RECEIPTS_FILE, b"".join(receipt.to_line() for receipt in receipts), private=True)
    return receipts
