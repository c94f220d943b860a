"""An owner's pages: the project's overview and its amendments, and the steps that follow."""

from pathlib import Path

from owner_agent.governance.amendments import describe_next_step, proposed_amendment, sign_amendment
from owner_agent.governance.leaving import is_still_a_party
from owner_agent.transport import open_transport
from owner_agent.web.governance import add_governance_pages
from owner_agent.web.link_pages import add_link_pages
from owner_agent.web.opt_out_pages import add_opt_out_pages
from owner_agent.web.reading import add_reading_pages
from owner_agent.web.release.pages import add_release_pages
from owner_agent.web.session import OwnerSessions
from owner_agent.web.submitting import add_check_pages, add_submission_pages
from pprl.agreement.disclosure import describe, describe_amendment
from pprl.agreement.invitation import format_fingerprint
from pprl.core.errors import NotFoundError
from pprl.core.options import Role
from pprl.web.joining import Joining, standing
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


def add_pages(site: Site, folder: Path) -> None:
    sessions = OwnerSessions(Joining(site, folder, Role.OWNER))
    _add_project_pages(site, sessions)
    add_reading_pages(site, sessions)
    add_opt_out_pages(site, sessions)
    add_check_pages(site, sessions)
    add_submission_pages(site, sessions)
    add_link_pages(site, sessions)
    add_release_pages(site, sessions)
    add_governance_pages(site, sessions)


def _add_project_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}")
    def show_overview(project: str) -> Answer:
        member, status, status_text = standing(sessions.member(project))
        return sessions.page(
            project,
            "overview.html",
            "Overview",
            status=status,
            status_text=status_text,
            terms=describe(member.manifest),
            is_party=is_still_a_party(member),
        )

    @site.page("/projects/{project}/amendment")
    def show_amendment(project: str) -> Answer:
        transport = open_transport(sessions.member(project))
        try:
            amendment, digest = proposed_amendment(transport)
        except NotFoundError:  # it has come into force, or was withdrawn
            return f"/projects/{project}"
        member = transport.member
        return sessions.page(
            project,
            "amendment.html",
            "A proposed amendment",
            terms=describe_amendment(member.manifest, amendment.manifest),
            fingerprint=format_fingerprint(digest),
            yet_to_sign=list(transport.status.yet_to_sign),
        )

    @site.action("/projects/{project}/amendment")
    def sign(task: FormTask) -> str:
        project = task.route["project"]
        transport = open_transport(sessions.member(project))
        member = transport.member
        amendment, digest = proposed_amendment(transport)
        task.require_shown(format_fingerprint(digest), "the amendment")
        with task.about("fingerprint"):
            sign_amendment(transport, task.text("fingerprint"))
        task.messages.append(f"Signed. {describe_next_step(member.identity.name, member.manifest, amendment.manifest)}")
        return f"/projects/{project}"
