"""The pages on which an owner reads the data check, runs a privacy audit, and submits the records."""

from dataclasses import replace

from owner_agent.governance.agreement import keep_audit
from owner_agent.submitting.changes import Changes
from owner_agent.submitting.held import Held
from owner_agent.submitting.padding import last_total
from owner_agent.submitting.removals import Removals, leaving_ids
from owner_agent.submitting.rows import Submission, prepare_submission
from owner_agent.submitting.submission import send_checked
from owner_agent.transport import open_transport
from owner_agent.web.opened_file import CheckedFile
from owner_agent.web.opt_out_pages import StoredList
from owner_agent.web.session import EncodedFile, OwnerSession, OwnerSessions
from pprl.core.errors import InputError, NotReadyError
from pprl.core.wording import Control
from pprl.reports.html import write_page
from pprl.schemes.audit.findings import Adversary, run_audit
from pprl.web.shown import StaleError
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask

_PREVIEW_RECORDS = 3


def add_check_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.page("/projects/{project}/check")
    def show_check(project: str) -> Answer:
        member = sessions.member(project)
        session = sessions.session(project)
        if session.checked is None:
            return f"/projects/{project}/columns"
        return sessions.page(
            project,
            "checking.html",
            "Check data and privacy",
            check=session.checked.check,
            audit=session.privacy_audit,
            stored=StoredList.of(member),
            last_total=last_total(member),
        )

    @site.action("/projects/{project}/audit")
    def run_privacy_audit(task: FormTask) -> None:
        session = sessions.session(task.route["project"])
        checked = _require_checked(session)
        task.require_shown(checked.stamp, "the file, its columns, the opt-out list or the terms")
        extract = checked.extract
        asked = {"sample": task.text("sample")} if task.text("sample") else {}
        adversary = Adversary.checked(asked, "Cannot run the privacy audit")
        session.privacy_audit = run_audit(extract, adversary, None, task.progress)
        keep_audit(sessions.member(task.route["project"]), session.privacy_audit)

    @site.page("/projects/{project}/audit")
    def download_privacy_audit(project: str) -> Answer:
        audit = sessions.session(project).privacy_audit
        if audit is None:
            return f"/projects/{project}/check"
        path = site.fresh_path("privacy-audit.html")
        write_page(path, "audit.html", title="Privacy audit", audit=audit)
        return path


def add_submission_pages(site: Site, sessions: OwnerSessions) -> None:
    @site.action("/projects/{project}/prepare")
    def prepare(task: FormTask) -> str:
        project = task.route["project"]
        session = sessions.session(project)
        transport = open_transport(sessions.member(project))
        session.follow_changes(transport.member, task.progress)
        checked = _require_checked(session)
        shown = checked.stamp, last_total(transport.member)
        task.require_shown(shown, "the file, its columns, the opt-out list, the padding or the terms")
        pad_to = _new_total(task)
        checked.enforce(despite_check=bool(task.text(Control.DESPITE_CHECK)))
        held = Held.of(transport)
        if checked.changed_submission:
            held.check_folder_is_current()
        submission = prepare_submission(held, checked.extract, pad_to, task.progress)
        session.encoded = _compared_with(held, checked, submission)
        return f"/projects/{project}/send"

    @site.page("/projects/{project}/send")
    def show_submission(project: str) -> Answer:
        encoded = sessions.session(project).encoded
        if encoded is None:
            return f"/projects/{project}/check"
        rows = [(handle.hex(), row.hex()) for handle, row in encoded.submission.preview(_PREVIEW_RECORDS)]
        return sessions.page(project, "send.html", "See what will be sent", encoded=encoded, rows=rows)

    @site.page("/projects/{project}/send/{stamp}/removed/{kind}")
    def download_leaving_ids(project: str, stamp: str, kind: str) -> Answer:
        encoded = sessions.session(project).encoded
        if encoded is None or encoded.stamp != stamp:
            raise StaleError("Nothing was downloaded, because that page no longer shows what is to be sent.")
        return download(site, encoded.leaving.to_frame("id"), "ids-to-remove", kind)

    @site.action("/projects/{project}/send")
    def send(task: FormTask) -> str:
        project = task.route["project"]
        session = sessions.session(project)
        transport = open_transport(sessions.member(project))
        session.follow_changes(transport.member, task.progress)
        if session.encoded is None:
            raise StaleError(
                "Nothing was sent. What that page showed has been sent already, or the file, its columns, "
                "the opt-out list, your last submission or the terms have changed since."
            )
        task.require_shown(session.encoded.stamp, "what is to be sent")
        checked = _require_checked(session)
        held = Held.of(transport)
        if checked.changed_submission:
            held.check_folder_is_current()
        shown = session.encoded
        session.encoded = replace(_compared_with(held, checked, shown.submission), stamp=shown.stamp)
        are_as_shown = session.encoded.removals == shown.removals and session.encoded.leaving.equals(shown.leaving)
        session.encoded.removals.enforce(confirmed=are_as_shown and bool(task.text(Control.CONFIRM_REMOVALS)))
        try:
            sent = send_checked(held, checked, session.encoded.submission, task.progress)
        except NotReadyError:  # as after a new epoch: only a new encoding can be sent
            session.encoded = None
            raise
        task.messages += sent.messages
        session.encoded = None
        session.changed = None
        return f"/projects/{project}/links"


def _compared_with(held: Held, checked: CheckedFile, submission: Submission) -> EncodedFile:
    return EncodedFile(submission, Changes.of(held, submission), Removals.of(held, checked), leaving_ids(held, checked))


def _require_checked(session: OwnerSession) -> CheckedFile:
    if session.checked is None:
        raise StaleError(
            "Nothing was done, because no checked file is open. Choose your file, and settle any problem with it. "
            "A day's changes must be given again after another submission, a new opt-out list or an amendment."
        )
    return session.checked


def _new_total(task: FormTask) -> int | None:
    """The number to pad to, or None if the box was left as filled in. None keeps the last dummies, or is refused."""
    if task.text(Control.PAD_TO) == task.text("filled_in"):
        return None
    total = task.number(Control.PAD_TO)
    with task.about(Control.PAD_TO):
        if total is None:
            raise InputError("Your last submission was padded. Type the number to pad to, or 0 to end the padding.")
        if not total.is_integer():
            raise InputError("Type a whole number.")
    return int(total)
