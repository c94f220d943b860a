"""A researcher's pages. They show the study that is saved in the folder, and say if the unit has a later one."""

from pathlib import Path
from typing import Any

from pprl.agreement.disclosure import describe
from pprl.agreement.invitation import format_fingerprint
from pprl.client.membership import Membership
from pprl.client.receiving.codebook import CODEBOOK_FILE
from pprl.core.errors import InputError, NotFoundError
from pprl.core.files import write_file
from pprl.core.options import Format
from pprl.core.wording import Control
from pprl.web.joining import Joining
from pprl.web.shown import StaleError
from pprl.web.site import Answer, Page, Site
from pprl.web.tasks import FormTask
from researcher.account.account import ReleasedColumn, released_columns
from researcher.account.report import report_values, write_report
from researcher.changes import CHANGES_TABLE
from researcher.quality_note import NOTE_FILE, quality_note
from researcher.researcher import Researcher
from researcher.study import Study
from researcher.web.fetched import FetchedStudies, FetchedStudy
from researcher.web.present import Present
from researcher.writing.files import REPORT_FILE, save_codebook, save_table

_PROJECT = "/projects/{project}"
_FORMAT_NAMES = {
    Format.CSV: "CSV",
    Format.XLSX: "Excel",
    Format.PARQUET: "Parquet",
    Format.DTA: "Stata",
    Format.SAV: "SPSS",
}
_NO_COLUMN = "none"
_EVERY_COLUMN = "all"


def add_pages(site: Site, folder: Path) -> None:
    _StudyPages(site, Joining(site, folder, Researcher)).add_routes()


class _StudyPages:
    def __init__(self, site: Site, joining: Joining[Researcher]) -> None:
        self._site = site
        self._joining = joining
        self._studies = FetchedStudies()

    def add_routes(self) -> None:
        site = self._site
        site.page(_PROJECT)(self._tables_page)
        site.action(f"{_PROJECT}/fetch")(self._fetch)
        site.page(_PROJECT + "/account/{by}")(self._account_page)
        site.action(f"{_PROJECT}/account")(self._choose_column)
        site.page(_PROJECT + "/{edition}/tables/{name}/{kind}")(self._download_table)
        site.page(_PROJECT + "/{edition}/codebook")(self._download_codebook)
        site.page(_PROJECT + "/{edition}/report/{by}")(self._download_report)
        site.page(_PROJECT + "/{edition}/quality")(self._download_quality_note)
        site.page(f"{_PROJECT}/terms")(self._terms_page)
        site.page(f"{_PROJECT}/erase")(self._erasure_page)
        site.action(f"{_PROJECT}/erase")(self._erase)

    def _tables_page(self, project: str) -> Answer:
        present = self._present(project)
        return _page("study.html", "Tables", present, formats=_FORMAT_NAMES, changes_table=CHANGES_TABLE)

    def _fetch(self, task: FormTask) -> None:
        researcher = self._joining.acting(task.route["project"], task)
        study = researcher.fetch(sealed=task.files.get(Control.SEALED, []))
        task.messages.insert(0, f"Fetched {study.run_in_words}.")

    def _account_page(self, project: str, by: str) -> Answer:
        present = self._present(project)
        if present.fetched is None:
            return _address(present.member)
        study = present.fetched.study
        choices = _column_choices(study)
        if by not in choices:
            return f"{_address(present.member)}/account/{_NO_COLUMN}"
        report = report_values(study, present.fetched.account(choices[by]))
        names = {_NO_COLUMN: "No column", _EVERY_COLUMN: "Every column"}
        columns = [(key, names.get(key) or f"{of[0].name} from {of[0].owner}") for key, of in choices.items()]
        return _page("linkage_error.html", "Linkage error", present, by, report=report, columns=columns)

    def _choose_column(self, task: FormTask) -> str:
        member = self._joining.member(task.route["project"])
        fetched = self._studies.of(member)
        task.require_shown(fetched and fetched.edition, "the study")
        by = task.text("by")
        if fetched is None or by not in _column_choices(fetched.study):
            raise InputError("Choose a column.")
        return f"{_address(member)}/account/{by}"

    def _download_table(self, project: str, edition: str, name: str, kind: str) -> Answer:
        study = self._shown(project, edition).study
        if name not in (*study.tables, CHANGES_TABLE) or kind not in _FORMAT_NAMES:
            raise NotFoundError("The study has no such table.")
        path = self._download_path(study, f"{name}.{kind}")
        save_table(study, name, path)
        return path

    def _download_codebook(self, project: str, edition: str) -> Answer:
        study = self._shown(project, edition).study
        path = self._download_path(study, CODEBOOK_FILE)
        save_codebook(study, path)
        return path

    def _download_report(self, project: str, edition: str, by: str) -> Answer:
        fetched = self._shown(project, edition)
        choices = _column_choices(fetched.study)
        if by not in choices:
            raise NotFoundError("The study has no such column.")
        path = self._download_path(fetched.study, REPORT_FILE)
        write_report(fetched.study, fetched.account(choices[by]), path)
        return path

    def _download_quality_note(self, project: str, edition: str) -> Answer:
        study = self._shown(project, edition).study
        path = self._download_path(study, NOTE_FILE)
        write_file(path, quality_note(study), private=True)
        return path

    def _terms_page(self, project: str) -> Answer:
        present = self._present(project)
        fingerprint = format_fingerprint(present.member.fingerprint)
        return _page("terms.html", "Terms", present, terms=describe(present.member.manifest), fingerprint=fingerprint)

    def _erasure_page(self, project: str) -> Answer:
        present = self._present(project)
        return _page("erase.html", f"Erase {present.member.manifest.name}", present)

    def _erase(self, task: FormTask) -> str:
        member = self._joining.member(task.route["project"])
        with task.about("understood"):
            if not task.text("understood"):
                raise InputError("Nothing was erased. Tick the box to go on.")
        self._joining.acting(task.route["project"], task).erase()
        self._studies.of(member)  # lets go of the tables in memory
        task.messages.append(f"Erased {member.manifest.name} from your folder. Delete your downloads and backups too.")
        return "/"

    def _present(self, project: str) -> Present:
        return Present.of(self._joining.member(project), self._studies)

    def _shown(self, project: str, edition: str) -> FetchedStudy:
        fetched = self._studies.of(self._joining.member(project))
        if fetched is None or fetched.edition != edition:
            raise StaleError(
                "Nothing was downloaded, because the study was fetched again after that page was shown, perhaps in "
                "another tab. Go back, and read the page again."
            )
        return fetched

    def _download_path(self, study: Study, file_name: str) -> Path:
        """The path for a download. It names the run, since downloads of several runs end up in one folder."""
        stem, _, kind = file_name.rpartition(".")
        return self._site.fresh_path(f"{stem}-{study.run_in_words.replace(' ', '-')}.{kind}")


def _address(member: Membership) -> str:
    return f"/projects/{member.folder.name}"


def _page(template: str, title: str, present: Present, by: str = _NO_COLUMN, **values: Any) -> Page:
    base = _address(present.member)
    steps = [
        (base, "Tables"),
        (f"{base}/account/{by}" if present.fetched else None, "Linkage error"),
        (f"{base}/terms", "Terms"),
        (f"{base}/erase", "Erase"),
    ]
    common = {"present": present, "base": base, "by": by, "steps": steps, "steps_of": present.member.manifest.name}
    return Page(template, title, common | values)


def _column_choices(study: Study) -> dict[str, list[ReleasedColumn]]:
    """The columns whose rates are shown, by what stands for them in an address."""
    columns = released_columns(study) if len(study.tables) > 1 else []
    if not columns:
        return {_NO_COLUMN: []}
    return {_NO_COLUMN: [], **{str(number): [column] for number, column in enumerate(columns)}, _EVERY_COLUMN: columns}
