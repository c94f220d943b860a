"""Choose a payload file, see what the guard finds in it, and release what is ticked."""

import shutil

from owner_agent.releasing.payload_guard import enforce_verdict
from owner_agent.releasing.release import GuardedPayload, check_one_study_by_hand, release_payloads
from owner_agent.releasing.released_rows import Manner
from owner_agent.releasing.study_choice import mappable_columns
from owner_agent.transport import Transport, open_transport
from owner_agent.web.opt_out_pages import StoredList
from owner_agent.web.reading import remapped_file, uploaded_file
from owner_agent.web.release.checked_payload import CheckedPayload
from owner_agent.web.release.choice import Choice, approved_columns
from owner_agent.web.release.state import CarriedFile, ReleaseDraft, Releasing
from owner_agent.web.session import OwnerSessions
from pprl.agreement.sealing.sealed import file_digest
from pprl.agreement.studies.terms import FIELD_OF_FORM
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.core.errors import InputError
from pprl.core.wording import Control, needs_of
from pprl.schema.schema import Field
from pprl.web.joining import standing
from pprl.web.mapped_file import MappedFile
from pprl.web.mapping_form import MappingView, mapping_from_form
from pprl.web.shown import StaleError
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask

_START = "/projects/{project}/release"
_DRAFT = _START + "/{draft}"
_SETTINGS = _DRAFT + "/settings"
_FILE_CONTROLS = {
    Control.SHEET,
    Control.ENCODING,
    Control.LAYOUT,
    Control.ID_COLUMN,
    Control.COLUMN,
    Control.DATE_ORDER,
    Control.SEX_CODES,
    Control.ROLES,
}


def add_release_pages(site: Site, sessions: OwnerSessions) -> None:
    _ReleasePages(site, sessions).add_routes()


class _ReleasePages:
    def __init__(self, site: Site, sessions: OwnerSessions) -> None:
        self._site = site
        self._sessions = sessions

    def add_routes(self) -> None:
        site = self._site
        site.page(_START)(self._start_page)
        site.action(_START)(self._open_file)
        site.page("/projects/{project}/sealed/{key}")(self._download_sealed)
        site.page(_DRAFT)(self._draft_page)
        site.action(_DRAFT)(self._check_or_release)
        site.page(_SETTINGS)(self._settings_page)
        site.action(_SETTINGS)(self._apply_settings)

    def _start_page(self, project: str) -> Answer:
        member, status, status_text = standing(self._sessions.member(project))
        releasing = self._releasing(project)
        awaiting = _studies_awaiting(member, status) if status else []
        if status:
            releasing.forget_void_files(status)
        values = {"status": status, "status_text": status_text, "awaiting": awaiting, "carried": releasing.carried}
        return self._sessions.page(project, "release.html", "Release payload", stored=StoredList.of(member), **values)

    def _open_file(self, task: FormTask) -> str:
        project = task.route["project"]
        transport = open_transport(self._sessions.member(project))
        checked = CheckedPayload.of(transport, self._chosen_file(task), None, task.progress)
        draft = self._releasing(project).drafts.add(ReleaseDraft(checked))
        return _next_page(checked).format(project=project, draft=draft)

    def _chosen_file(self, task: FormTask) -> MappedFile:
        """The upload, or without one the extract that the page named."""
        project = task.route["project"]
        if not task.file("file"):
            opened = self._sessions.session(project).opened
            task.require_shown(opened and opened.file.stamp, "the extract that is open")
            if opened:
                return opened.file
        return uploaded_file(self._sessions.member(project), task)

    def _draft_page(self, project: str, draft: str) -> Answer:
        drafts = self._releasing(project).drafts
        if draft not in drafts:
            return _START.format(project=project)
        checked = drafts[draft].checked
        member, status, _ = standing(self._sessions.member(project))
        return self._sessions.page(
            project,
            "payload.html",
            "Choose and release",
            draft=drafts[draft],
            stored=StoredList.of(member),
            columns=approved_columns(checked.member, checked.member.studies),
            mappable=mappable_columns(checked.member),
            is_outdated=status is not None and not checked.is_current(member, status),
        )

    def _check_or_release(self, task: FormTask) -> str:
        project = task.route["project"]
        draft = self._draft(task)
        shown = draft.checked
        task.require_shown(shown.stamp, "the choice of studies and columns, or the way to read the file,")
        draft.overrides = task.values.get(Control.OVERRIDE, [])
        draft.reason = task.text(Control.REASON)
        draft.by_hand = bool(task.text("by_hand"))
        draft.changes = bool(task.text("changes"))
        draft.row_key = task.text("row_key")
        transport = open_transport(self._sessions.member(project))
        choice = Choice.of(task.values.get("studies", []), task.values.get("columns", [])) if shown.choice else None
        is_current = shown.is_current(transport.member, transport.status)
        file = _under_chosen_headers(task, shown)
        if choice != shown.choice or file is not shown.file or not is_current or shown.problem:
            draft.checked = CheckedPayload.of(transport, file, choice, task.progress)
        if not task.text("release"):
            task.messages.append("Checked again. Nothing has been released.")
            return _DRAFT.format_map(task.route)

        if not is_current:
            raise StaleError(
                "Nothing was released, because the terms, your submission or the opt-out list changed after the "
                "check. Read this page, which is up to date, and try again."
            )
        if file is not shown.file:
            raise StaleError("Nothing was released, because you chose other headers. Read the new findings.")
        if not (choice and shown.choice and choice.is_within(shown.choice)):
            raise InputError("Nothing was released, because you ticked more than was checked. Read the new findings.")
        self._release(task, transport, draft)
        self._releasing(project).drafts.discard(task.route["draft"])
        return _START.format(project=project)

    def _release(self, task: FormTask, transport: Transport, draft: ReleaseDraft) -> None:
        _accepted_findings(draft)  # a release that is refused must send nothing, not even opt-outs
        if draft.by_hand:
            check_one_study_by_hand(draft.checked.guarded)

        def guard(present: Transport) -> tuple[list[GuardedPayload], list[str]]:
            if present.status.submission != draft.checked.submission_digest:
                draft.checked = CheckedPayload.of(present, draft.checked.file, draft.checked.choice, task.progress)
            return draft.checked.guarded, _accepted_findings(draft)

        study = draft.checked.guarded[0].payload.study
        path = self._site.fresh_path(f"{transport.member.identity.name}.{study}.sealed") if draft.by_hand else None
        manner = Manner(draft.changes, draft.row_key or None, bool(task.text(Control.CONFIRM_REMOVALS)))
        released = release_payloads(transport, guard, task.listener, manner=manner, reason=draft.reason, by_hand=path)
        carried = self._releasing(task.route["project"]).carried
        for name in released.studies:
            carried.pop(name, None)
        if path:
            carried[study] = CarriedFile(path, file_digest(path))

    def _settings_page(self, project: str, draft: str) -> Answer:
        drafts = self._releasing(project).drafts
        if draft not in drafts:
            return _START.format(project=project)
        checked = drafts[draft].checked
        problem = checked.problem if _asks_for_settings(checked) else None
        view = MappingView.of(checked.file, _fields_with_forms(checked.member), problem=problem)
        return self._sessions.page(project, "payload_settings.html", "How the file is read", view=view)

    def _apply_settings(self, task: FormTask) -> str:
        draft = self._draft(task)
        shown = draft.checked
        mapping = mapping_from_form(task, shown.file, _fields_with_forms(shown.member))
        transport = open_transport(self._sessions.member(task.route["project"]))
        file = remapped_file(shown.file, mapping, transport.member, task)
        draft.checked = CheckedPayload.of(transport, file, shown.choice, task.progress)
        return _next_page(draft.checked).format_map(task.route)

    def _download_sealed(self, project: str, key: str) -> Answer:
        """Hand out a copy of a sealed file, so that a download that fails can be repeated."""
        for file in self._releasing(project).carried.values():
            if file.key == key:
                return shutil.copyfile(file.path, self._site.fresh_path(file.path.name))
        raise StaleError("Nothing was downloaded, because that sealed file is no longer your present release.")

    def _releasing(self, project: str) -> Releasing:
        return self._sessions.session(project).releasing

    def _draft(self, task: FormTask) -> ReleaseDraft:
        return self._releasing(task.route["project"]).drafts[task.route["draft"]]


def _under_chosen_headers(task: FormTask, shown: CheckedPayload) -> MappedFile:
    """The very file that was shown, unless the form chooses other headers for the columns that the terms name."""
    chosen = {name: task.as_typed(f"header-{place}") for place, name in enumerate(mappable_columns(shown.member))}
    headers = {name: header for name, header in chosen.items() if header}
    mapping = shown.file.mapping
    if headers == mapping.payload:
        return shown.file
    return shown.file.remapped(mapping.model_copy(update={"payload": headers}))


def _accepted_findings(draft: ReleaseDraft) -> list[str]:
    """The names of the findings that the form overrides. The release is refused if anything else stands in the way."""
    checked = draft.checked
    if checked.problem:
        raise InputError("Nothing was released. " + checked.problem)
    overrides = [key for stamp, (key, _) in checked.findings.items() if stamp in draft.overrides]
    enforce_verdict(checked.verdict, checked.file.name, overrides, draft.reason)
    return overrides


def _studies_awaiting(member: Membership, status: wire.GetStatusResponse) -> list[str]:
    """The studies that wait for a release from this owner."""
    return [entry.study for entry in status.awaited_releases if member.identity.name in entry.owners]


def _fields_with_forms(member: Membership) -> list[Field]:
    """The identifying fields from which terms can make payload, such as a year of birth."""
    return [entry for entry in member.manifest.encoding.fields if entry.kind in FIELD_OF_FORM.values()]


def _asks_for_settings(checked: CheckedPayload) -> bool:
    is_asked_for = any(need.control in _FILE_CONTROLS for need in needs_of(checked.problem or ""))
    return is_asked_for or checked.file.table is None


def _next_page(checked: CheckedPayload) -> str:
    return _SETTINGS if _asks_for_settings(checked) else _DRAFT
