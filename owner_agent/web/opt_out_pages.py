"""The page on which an owner sees the stored opt-out list, and gives another."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from owner_agent import ledger
from owner_agent.reading.intake import OptOutChoice
from owner_agent.reading.opt_outs import OptOuts
from owner_agent.web.session import OwnerSession, OwnerSessions
from pprl.client.membership import Membership
from pprl.core.errors import DamagedError, InputError
from pprl.core.wording import Control
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.resolve import find_id_column
from pprl.records.mapping.roles import ids_by_role
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask

_SUBJECT = "the opt-out list"


@dataclass(frozen=True, repr=False)
class StoredList:
    ids: list[str] | None
    """The stored IDs, or None if the list is lost or damaged."""
    is_pending: bool
    """Whether a later list was given, and has not been accepted."""

    @classmethod
    def of(cls, member: Membership) -> "StoredList":
        kept = OptOuts.of(member)
        try:
            return cls(kept.saved().to_list(), kept.is_pending)
        except DamagedError:
            return cls(None, kept.is_pending)


def add_opt_out_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}/opt-outs")
    def show_list(project: str) -> Answer:
        member = sessions.member(project)
        can_compare = sessions.session(project).table is not None or ledger.has_submitted(member)
        stored = StoredList.of(member)
        return sessions.page(project, "opt_outs.html", "Opt-out list", stored=stored, can_compare=can_compare)

    @site.page("/projects/{project}/opt-outs/{kind}")
    def download_list(project: str, kind: str) -> Answer:
        return download(site, OptOuts.of(sessions.member(project)).saved().to_frame("id"), "opt-out-list", kind)

    @site.action("/projects/{project}/opt-outs")
    def replace_list(task: FormTask) -> None:
        project = task.route["project"]
        member = sessions.member(project)
        session = sessions.session(project)
        path = task.required_file(Control.OPT_OUT)
        OptOuts.of(member).announce()
        task.require_shown(StoredList.of(member).ids, _SUBJECT)
        # The tick names the upload that was refused, so it cannot confirm another file that is chosen with it.
        is_confirmed = task.text(Control.CONFIRM_OPT_OUT) == path.parent.name
        with task.about(Control.OPT_OUT):
            notes = _accept(path, member, session, confirmed=is_confirmed)
        task.messages += notes or [f"{path.name} has the same IDs as the stored list."]
        shutil.rmtree(path.parent)
        try:
            sessions.owner(project, task).opt_out()
        finally:
            session.follow_changes(member, task.progress)

    @site.action("/projects/{project}/send-opt-outs")
    def send_list(task: FormTask) -> None:
        sessions.owner(task.route["project"], task).opt_out()

    @site.action("/projects/{project}/earlier-opt-outs")
    def keep_earlier_list(task: FormTask) -> None:
        project = task.route["project"]
        member = sessions.member(project)
        task.require_shown(StoredList.of(member).ids, _SUBJECT)
        OptOuts.of(member).keep_earlier()
        task.messages.append("The list that was not accepted is set aside, and what is stored applies.")
        sessions.session(project).follow_changes(member, task.progress)


def _accept(path: Path, member: Membership, session: OwnerSession, *, confirmed: bool) -> list[str]:
    """Read the list beside the open file's IDs and the submitted ones, store it, and return what to tell the owner."""
    id_column = member.manifest.encoding.id_column or "id"
    mapping = session.opened.file.mapping if session.opened else ColumnMapping()
    row_ids: list[pl.Series] = []
    if (table := session.table) is not None:
        try:
            id_column = find_id_column(table, mapping, id_column)
            row_ids = ids_by_role(table, mapping, id_column)
        except InputError:
            raise InputError(
                f"The list cannot be compared with {table.name} until that file's ID column is settled. "
                "Do that in step 2, and then give the list again."
            ) from None
    _, notes = OptOutChoice(OptOuts.of(member), path, confirmed).settle(id_column, mapping, row_ids, member)
    return notes
