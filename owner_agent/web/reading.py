"""The pages on which an owner chooses a file and confirms its columns."""

import shutil

from owner_agent import ledger
from owner_agent.reading.saved_mapping import saved_mapping_for
from owner_agent.web.opened_file import CheckedFile
from owner_agent.web.opt_out_pages import StoredList
from owner_agent.web.session import OwnerSessions
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.core.wording import Control
from pprl.records.mapping.config import ColumnMapping
from pprl.records.mapping.typed import typed_mapping
from pprl.web.mapped_file import MappedFile
from pprl.web.mapping_form import MappingView, mapping_from_form
from pprl.web.shown import StaleError
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


def add_reading_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}/file")
    def show_file_form(project: str) -> Answer:
        member = sessions.member(project)
        values = {"stored": StoredList.of(member), "has_submitted": ledger.has_submitted(member)}
        return sessions.page(project, "file.html", "Choose a file", **values)

    @site.action("/projects/{project}/file")
    def read_file(task: FormTask) -> str:
        project = task.route["project"]
        member = sessions.member(project)
        sessions.session(project).open(uploaded_file(member, task), member, task.progress)
        return f"/projects/{project}/columns"

    @site.action("/projects/{project}/changes")
    def read_changes(task: FormTask) -> str:
        project = task.route["project"]
        owner = sessions.owner(project, task)
        rows, removed = task.file("changes"), task.file("remove")
        with task.about("changes"):
            if not (rows or removed):
                raise InputError("Choose a file of changed rows, a list of IDs to remove, or both.")
        last_submission = ledger.latest_digest(owner.member)
        way_to_read = typed_mapping(
            sheet=task.as_typed(Control.SHEET) or None,
            encoding=task.text(Control.ENCODING) or None,
            layout=task.text(Control.LAYOUT),
        )
        read = owner.check(rows, changes=True, remove=removed, mapping=way_to_read.model_dump(exclude_defaults=True))
        for upload in filter(None, [rows, removed]):
            shutil.rmtree(upload.parent)
        session = sessions.session(project)
        session.close()
        terms = owner.member.invitation.terms_digest
        session.changed = CheckedFile(read.intake, read.extract, read.check, [], terms, last_submission)
        return f"/projects/{project}/check"

    @site.page("/projects/{project}/columns")
    def show_columns(project: str) -> Answer:
        opened = sessions.session(project).opened
        if opened is None:
            return f"/projects/{project}/file"
        fields = sessions.member(project).manifest.encoding.fields_read
        extract = opened.checked.extract if opened.checked else None
        view = MappingView.of(opened.file, fields, extract, opened.problem)
        return sessions.page(project, "columns.html", "Confirm the columns", view=view)

    @site.action("/projects/{project}/columns")
    def confirm_columns(task: FormTask) -> str | None:
        project = task.route["project"]
        member = sessions.member(project)
        session = sessions.session(project)
        if session.opened is None:
            raise StaleError("Nothing was done, because no file is open. Choose it again.")
        shown = session.opened.file
        mapping = mapping_from_form(task, shown, member.manifest.encoding.fields_read)
        if mapping == shown.mapping:
            session.follow_changes(member, task.progress)
            return f"/projects/{project}/check" if task.text("confirm") else None

        session.open(remapped_file(shown, mapping, member, task), member, task.progress)
        if session.checked:
            task.messages.append("Your changes are applied. See that the values are understood, and then confirm them.")
        return None


def uploaded_file(member: Membership, task: FormTask) -> MappedFile:
    with task.about("file"), task.progress.stage("reading the file"):
        path = task.required_file("file")
        file = MappedFile.open(path)
    shutil.rmtree(path.parent)
    return _with_saved_settings(file, member, task)


def remapped_file(shown: MappedFile, mapping: ColumnMapping, member: Membership, task: FormTask) -> MappedFile:
    with task.progress.stage("reading the file"):
        file = shown.remapped(mapping)
    return _with_saved_settings(file, member, task) if shown.table is None else file


def _with_saved_settings(file: MappedFile, member: Membership, task: FormTask) -> MappedFile:
    """The file with the saved settings in its mapping, so that the page shows them and they can be undone."""
    if file.table is None:
        return file
    try:
        saved = saved_mapping_for(file.table, member.folder)
    except InputError:
        task.messages.append(
            "The settings of your last submission cannot be read, so none is filled in. Set them anew."
        )
        return file
    if saved != ColumnMapping():
        task.messages.append("The settings of your last submission are filled in. Change any that no longer fit.")
    return file.remapped(file.mapping.over(saved))
