"""The page on which an owner downloads its link IDs."""

from owner_agent.web.session import OwnerSessions
from pprl.agreement.status import EARLIER_RUN, waiting_for
from pprl.web.joining import standing
from pprl.web.site import Answer, Site
from pprl.web.tables import download


def add_link_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}/links")
    def show_links(project: str) -> Answer:
        _, status, status_text = standing(sessions.member(project))
        return sessions.page(
            project,
            "links.html",
            "Link IDs",
            status=status,
            status_text=status_text,
            is_ready=status is not None and not waiting_for(status),
            earlier_run=EARLIER_RUN,
        )

    @site.page("/projects/{project}/links/{kind}")
    def download_links(project: str, kind: str) -> Answer:
        return download(site, sessions.owner(project).links(), "links", kind)
