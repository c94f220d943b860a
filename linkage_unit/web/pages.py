"""The operator's pages: setting up and serving, the list of projects, and each project's overview."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkage_unit.projects import lifecycle as projects
from linkage_unit.runs import lifecycle as runs
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store, holds_unit
from linkage_unit.web.amendments import add_amendment_pages
from linkage_unit.web.context import UnitContext
from linkage_unit.web.log import add_log_pages
from linkage_unit.web.next_steps import next_steps
from linkage_unit.web.parties import add_party_pages
from linkage_unit.web.projects import add_new_project_pages
from linkage_unit.web.review import add_review_pages
from linkage_unit.web.runs import add_run_pages
from linkage_unit.web.sample import add_sample_pages
from linkage_unit.web.service import ServiceState, is_local
from pprl.agreement.disclosure import describe
from pprl.agreement.invitation import format_fingerprint
from pprl.web.passphrases import chosen_passphrase, required_passphrase
from pprl.web.site import Answer, Page, Site
from pprl.web.tasks import FormTask


@contextmanager
def add_pages(site: Site, folder: Path, listen: str) -> Iterator[None]:
    unit = UnitContext(folder, listen)
    try:
        if holds_unit(folder):
            unit.open(Store(folder))
        _add_unit_pages(site, unit)
        _add_project_pages(site, unit)
        add_new_project_pages(site, unit)
        add_party_pages(site, unit)
        add_amendment_pages(site, unit)
        add_run_pages(site, unit)
        add_review_pages(site, unit)
        add_sample_pages(site, unit)
        add_log_pages(site, unit)
        yield
    finally:
        unit.service.stop()


def _add_unit_pages(site: Site, unit: UnitContext) -> None:
    @site.page("/")
    def home() -> Answer:
        service = unit.service_state()
        if not unit.is_open:
            place = {"folder": unit.folder.resolve(), "listen": service.wanted}
            return Page("setup.html", "Set up a linkage unit", place)
        listed = [(project, runs.status_in_words(project)) for project in unit.store.projects()]
        values: dict[str, object] = {"projects": listed, "service": service, "is_protected": unit.is_protected}
        values["misdirected"] = [project for project, _ in listed if _is_misdirected(project, service)]
        return Page("projects.html", "Projects", values)

    @site.action("/setup")
    def set_up(task: FormTask) -> None:
        if not holds_unit(unit.folder):
            unit.init(passphrase=chosen_passphrase(task))
            unit.open(unit.store)
        if not unit.is_open:
            unit.open(Store(unit.folder))
        task.messages.append("The unit is set up. Keep its folder private, and back it up.")

    @site.action("/protect")
    def protect(task: FormTask) -> None:
        unit.protect(required_passphrase(task))
        task.messages.append("The unit's private key is under your passphrase now. Replace your backups of the folder.")

    @site.action("/serve")
    def serve(task: FormTask) -> None:
        task.require_shown(unit.service_state().address, "where the unit serves")
        with task.about("listen"):
            unit.service.move(unit.store, projects.usable_address(task.text("listen")))


def _is_misdirected(project: Project, service: ServiceState) -> bool:
    return not project.closed and service.has_left(project.address)


def _add_project_pages(site: Site, unit: UnitContext) -> None:
    @site.page("/projects/{name}")
    def overview(name: str) -> Answer:
        project = unit.store.project(name)
        service = unit.service_state()
        return unit.page(
            project,
            "project.html",
            "Overview",
            service=service,
            misdirected=[project] if _is_misdirected(project, service) else [],
            next_steps=next_steps(unit.store, project),
            revoked=list(filter(project.is_revoked, project.owners)),
            awaits_operator=projects.awaits_operator(project),
            is_local=is_local(project.address),
            status=runs.status_in_words(project),
            terms=describe(project.manifest),
            fingerprint=format_fingerprint(bytes.fromhex(project.fingerprint)),
        )

    @site.action("/projects/{name}/close")
    def close(task: FormTask) -> None:
        project = unit.store.project(task.route["name"])
        task.require_typed("confirm", project.name)
        unit.close(project.name)
        task.messages.append(f"Closed and erased. Now {projects.left_after_closing(project)}")
