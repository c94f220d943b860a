"""The page on which an owner who is a study's recipient downloads the other owners' payload."""

from owner_agent.receiving import as_recipient
from owner_agent.web.session import OwnerSessions
from pprl.client.connection import SHORT_PATIENCE
from pprl.client.receiving.downloads import lacking_by_hand
from pprl.client.receiving.fetching import fetch_listing
from pprl.core.diagnostics import explain_error
from pprl.core.errors import NotFoundError, PprlError
from pprl.core.wording import Control
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask

_PAGE = "/projects/{project}/studies/{study}"


def add_study_pages(site: Site, sessions: OwnerSessions) -> None:
    """Add the study's pages. Each download is a fetch, so that no table has anyone who has opted out meanwhile."""

    @site.page(_PAGE)
    def show_study(project: str, study: str) -> Answer:
        member = as_recipient(sessions.standing(project)[0], study)
        values: dict[str, object]
        try:
            listing = fetch_listing(member, SHORT_PATIENCE)
            values = {"listing": listing, "by_hand": lacking_by_hand(member, listing)}
        except PprlError as error:
            values = {"listing": None, "obstacle": explain_error(error)}
        return sessions.page(project, "study.html", f"The study {member.study_name}", **values)

    @site.action(_PAGE)
    def take_sealed_files(task: FormTask) -> str:
        sessions.owner(task.route["project"]).fetch_study(
            task.route["study"], sealed=task.files.get(Control.SEALED, [])
        )
        return _PAGE.format(**task.route)

    @site.page(_PAGE + "/tables/{owner}/{kind}")
    def download_table(project: str, study: str, owner: str, kind: str) -> Answer:
        received = sessions.owner(project).fetch_study(study)
        if owner not in received.tables:
            raise NotFoundError("That owner's payload is not served to this study.")
        return download(site, received.tables[owner], f"{received.name}.{owner}", kind)

    @site.page(_PAGE + "/codebook/{kind}")
    def download_codebook(project: str, study: str, kind: str) -> Answer:
        received = sessions.owner(project).fetch_study(study)
        return download(site, received.codebook, f"{received.name}.payload.codebook", kind)
