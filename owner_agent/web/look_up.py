"""The page on which an owner looks up its own records of a clerical sample."""

import shutil

import polars as pl

from owner_agent.web.session import OwnerSessions
from pprl.web.shown import Drafts
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask

_START = "/projects/{project}/look-up"
_TITLE = "Records for a clerical sample"


def add_look_up_pages(site: Site, sessions: OwnerSessions) -> None:
    found = Drafts[pl.DataFrame]()

    @site.page(_START)
    def show_form(project: str) -> Answer:
        return sessions.page(project, "look_up.html", _TITLE, rows=None)

    @site.action(_START)
    def look_up(task: FormTask) -> str:
        request, extract = task.required_file("request"), task.required_file("file")
        records = sessions.owner(task.route["project"], task).look_up(request, extract)
        shutil.rmtree(extract.parent)
        return f"{task.form}/{found.add(records)}"

    @site.page(_START + "/{key}")
    def show_found(project: str, key: str) -> Answer:
        return sessions.page(project, "look_up.html", _TITLE, rows=found[key].height)

    @site.page(_START + "/{key}/{kind}")
    def download_found(project: str, key: str, kind: str) -> Answer:
        return download(site, found[key], f"{sessions.member(project).identity.name}-records", kind)
