"""An owner's page for the agreement and the receipts, and for retracting, withdrawing and erasing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from owner_agent.governance import leaving
from owner_agent.governance.agreement import kept_audit
from owner_agent.governance.receipts import RECEIPTS_FILE, fetch_receipts, kept_receipts
from owner_agent.web.session import OwnerSessions
from pprl.client.membership import Membership
from pprl.core.errors import PprlError, UnreachableError
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


def add_governance_pages(site: Site, sessions: OwnerSessions) -> None:
    _add_accounting_pages(site, sessions)
    _add_leaving_actions(site, sessions)


def _add_accounting_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}/governance")
    def show(project: str) -> Answer:
        member = sessions.member(project)
        return sessions.page(
            project,
            "governance.html",
            "Agreement, receipts and leaving",
            receipts=kept_receipts(member)[::-1],
            audit=kept_audit(member),
        )

    @site.page("/projects/{project}/agreement")
    def download_agreement(project: str) -> Answer:
        member = leaving.with_latest_terms(sessions.member(project))
        path = site.fresh_path(f"{member.manifest.name}.agreement.html")
        sessions.owner(project).agreement(path)
        return path

    @site.action("/projects/{project}/receipts")
    def fetch(task: FormTask) -> None:
        owner = sessions.owner(task.route["project"], task)
        leaving.with_latest_terms(owner.member)
        receipts = owner.receipts()
        task.messages.append(f"The unit has issued {len(receipts):,} receipt(s) so far, and each signature holds.")

    @site.page("/projects/{project}/receipts")
    def download_receipts(project: str) -> Answer:
        path = site.fresh_path(RECEIPTS_FILE)
        path.write_bytes(b"".join(receipt.to_line() for receipt in kept_receipts(sessions.member(project))))
        return path


def _add_leaving_actions(site: Site, sessions: OwnerSessions) -> None:
    @site.action("/projects/{project}/retract")
    def retract(task: FormTask) -> None:
        owner = sessions.owner(task.route["project"], task)
        with _needing_the_unit("Your release is not retracted yet."):
            owner.retract(task.text("study"))
        _refresh_receipts(owner.member)

    @site.action("/projects/{project}/withdraw")
    def withdraw(task: FormTask) -> None:
        owner = sessions.owner(task.route["project"])
        member = owner.member
        task.require_typed("confirm_withdrawal", member.manifest.name)
        with _needing_the_unit("You have not withdrawn yet."):
            owner.withdraw()
        sessions.forget(member)
        task.messages.append(f"You have withdrawn from {member.manifest.name}, and the unit has erased what you sent.")
        _refresh_receipts(owner.member)

    @site.action("/projects/{project}/erase")
    def erase(task: FormTask) -> str:
        member = sessions.member(task.route["project"])
        task.require_typed("confirm_erasure", member.manifest.name)
        sessions.owner(task.route["project"]).erase()
        sessions.forget(member)
        task.messages.append(
            f"{member.manifest.name} is erased from your folder, but for the receipts. Now delete the tables that you "
            "downloaded, and your backups."
        )
        return "/"


@contextmanager
def _needing_the_unit(consequence: str) -> Iterator[None]:
    """Say what was not done if the unit is away, so that an owner does not take an erasure for done."""
    try:
        yield
    except UnreachableError as error:
        raise UnreachableError(f"{consequence} Try again once the unit answers. " + str(error)) from None


def _refresh_receipts(member: Membership) -> None:
    """Fetch the receipts if possible. A failure must not make the erasure look failed, and a button tries again."""
    with suppress(PprlError):
        fetch_receipts(member)
