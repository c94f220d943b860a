"""The page on which an owner downloads its link IDs."""

from owner_agent.web.session import OwnerSessions
from pprl.agreement.status import EARLIER_RUN, waiting_for_links
from pprl.web.site import Answer, Site
from pprl.web.tables import download


def add_link_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}/links")
    def show_links(project: str) -> Answer:
        member, status, status_text = sessions.standing(project)
        return sessions.page(
            project,
            "links.html",
            "Link IDs",
            status=status,
            status_text=status_text,
            is_ready=status is not None
            and not waiting_for_links(status, member.identity.name, member.manifest.policy.owners_learn),
            earlier_run=EARLIER_RUN,
        )

    @site.page("/projects/{project}/links/{kind}")
    def download_links(project: str, kind: str) -> Answer:
        return download(site, sessions.owner(project).links(), "links", kind)
