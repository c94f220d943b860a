"""An owner's pages: the project's overview and its amendments, and the steps that follow."""

from pathlib import Path

from owner_agent.owner import Owner
from owner_agent.transport import open_transport
from owner_agent.turns import take_turns
from owner_agent.web.governance import add_governance_pages
from owner_agent.web.link_pages import add_link_pages
from owner_agent.web.look_up import add_look_up_pages
from owner_agent.web.opt_out_pages import add_opt_out_pages
from owner_agent.web.reading import add_reading_pages
from owner_agent.web.release.pages import add_release_pages
from owner_agent.web.session import OwnerSessions
from owner_agent.web.study_pages import add_study_pages
from owner_agent.web.submitting import add_check_pages, add_submission_pages
from pprl.agreement.disclosure import describe, needs_acceptance
from pprl.core.errors import BusyError, DeniedError, NotFoundError, UnreachableError
from pprl.core.options import Role
from pprl.core.progress import Listener
from pprl.core.wording import Control
from pprl.web.joining import Joining
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


def add_pages(site: Site, folder: Path) -> None:
    sessions = OwnerSessions(Joining(site, folder, Owner))
    _add_project_pages(site, sessions)
    add_reading_pages(site, sessions)
    add_opt_out_pages(site, sessions)
    add_check_pages(site, sessions)
    add_submission_pages(site, sessions)
    add_link_pages(site, sessions)
    add_release_pages(site, sessions)
    add_study_pages(site, sessions)
    add_look_up_pages(site, sessions)
    add_governance_pages(site, sessions)


def _add_project_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}")
    def show_overview(project: str) -> Answer:
        member, status, status_text = sessions.standing(project)
        return sessions.page(
            project,
            "overview.html",
            "Overview",
            status=status,
            status_text=status_text,
            terms=describe(member.manifest),
        )

    @site.action("/projects/{project}/turns")
    def take_waiting_turns(task: FormTask) -> str:
        project = task.route["project"]
        listener = Listener(task.messages.append, task.messages.append, task.progress)
        if not take_turns(open_transport(sessions.member(project)), listener):
            task.messages.append("No rows wait for your turn.")
        return f"/projects/{project}"

    @site.page("/projects/{project}/amendment")
    def show_amendment(project: str) -> Answer:
        session = sessions.session(project)
        problem = None
        try:
            session.proposal = sessions.owner(project).amendment()
        except (NotFoundError, DeniedError):  # the overview says how the project stands
            session.proposal = None
        except (UnreachableError, BusyError) as error:
            problem = str(error)
        proposal = session.proposal
        if proposal is None:
            return f"/projects/{project}"
        return sessions.page(
            project,
            "amendment.html",
            "A proposed amendment",
            problem=problem,
            terms=proposal.terms,
            needs_acceptance=needs_acceptance(proposal.amendment.manifest, Role.OWNER),
            fingerprint=proposal.fingerprint,
            yet_to_sign=list(proposal.transport.status.yet_to_sign),
        )

    @site.action("/projects/{project}/amendment")
    def sign(task: FormTask) -> str:
        project = task.route["project"]
        proposal = sessions.owner(project).amendment()
        task.require_shown(proposal.fingerprint, "the amendment")
        with task.about("fingerprint"):
            proposal.sign(task.text("fingerprint"), accept_whole_filters=bool(task.text(Control.ACCEPT_WHOLE_FILTERS)))
        sessions.session(project).proposal = None
        task.messages.append(f"Signed. {proposal.next_step}")
        return f"/projects/{project}"
