"""The unit behind the pages, and what all pages of a project share."""

from functools import cached_property
from pathlib import Path

from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.failures import present_failure
from linkage_unit.storage.models import Project
from linkage_unit.storage.store import Store, find_project
from linkage_unit.unit import Unit
from linkage_unit.web.service import Service, ServiceState
from pprl.core.errors import NotFoundError
from pprl.web.site import Page


class UnitContext(Unit):
    def __init__(self, folder: Path, listen: str) -> None:
        super().__init__(folder)
        self.service = Service(listen)
        self._store: Store | None = None

    @property
    def is_open(self) -> bool:
        return self._store is not None

    @cached_property
    def store(self) -> Store:
        if not self._store:
            raise NotFoundError("Set up the unit first.")
        return self._store

    def open(self, store: Store) -> None:
        """Take up the unit's store, and serve it unless another process does."""
        store.authority  # noqa: B018 (a passphrase is asked for now, in the terminal)
        self._store = store
        if not self.service_state().is_elsewhere:
            self.service.start(store)

    def service_state(self) -> ServiceState:
        return self.service.state(self._store)

    def open_project(self, name: str) -> Project:
        """The project with this name. A closed project is refused."""
        with self.store.transaction() as session:
            return find_project(session, name)

    def page(self, project: Project, template: str, title: str, **values: object) -> Page:
        """One of a project's pages, with the links to its others."""
        base = f"/projects/{project.name}"
        run = None if project.closed else project.present_run
        finished = runs.has_finished_run(project)
        steps = [
            (base, "Overview"),
            (f"{base}/report" if finished else None, "Run report"),
            (f"{base}/cuts" if finished else None, "Other cuts"),
            (f"{base}/review" if finished else None, "Review queue"),
            (None if project.closed else f"{base}/sample", "Clerical sample"),
            (None if project.closed else f"{base}/amendment", "Amendment"),
            (f"{base}/audit", "Audit log"),
        ]
        common = {
            "steps": steps,
            "steps_of": project.name,
            "base": base,
            "project": project,
            "present": run,
            "finished": finished,
            "run_failure": present_failure(project),
        }
        return Page(template, title, common | values)
