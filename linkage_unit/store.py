"""The unit's state: a database, and bulk data in files beside it.

A file is on disk before the row that names it is committed, and is removed only after that row is gone.
"""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session, sessionmaker

from linkage_unit.authority import FILE_NAME, Authority
from linkage_unit.models import Project, Run, Submission
from pprl.errors import InputError, NotFoundError


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.authority = folder, Authority.of_unit(folder)
        database = folder / "unit.sqlite"
        database.touch(0o600)
        url = URL.create("sqlite", database=str(database))
        self.engine = create_engine(url, connect_args={"timeout": 60, "isolation_level": None}, hide_parameters=True)
        # Every transaction takes the write lock at once, so that what it has read cannot change under it.
        event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        try:
            self._migrate()
        except CommandError:
            raise InputError(f"A later release wrote {database}. Upgrade pprl-suite.") from None
        except DatabaseError as error:
            raise InputError(f"Cannot open {database}: {error.orig}.") from None

    @classmethod
    def create(cls, folder: Path) -> "Store":
        if (folder / FILE_NAME).exists():
            raise InputError(f"{folder.resolve()} already holds a unit.")
        Authority.generate().save(folder / FILE_NAME, private=True)
        return cls(folder)

    def _migrate(self) -> None:
        with self.engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            command.upgrade(config, "head")

    def transaction(self) -> AbstractContextManager[Session]:
        return self._sessions.begin()

    def projects(self) -> list[Project]:
        with self.transaction() as session:
            return list(session.scalars(select(Project).order_by(Project.name)))

    def project(self, name: str) -> Project:
        """The project with this name or fingerprint, as it is now."""
        with self.transaction() as session:
            return find_project(session, name)

    def project_folder(self, fingerprint: str) -> Path:
        return self.folder / "projects" / fingerprint[:16]

    def submitted(self, submission: Submission, part: str) -> Path:
        """The `handles` or the `filters`."""
        return self.project_folder(submission.project) / submission.owner / f"{submission.digest}.{part}"

    def released(self, submission: Submission, part: str) -> Path:
        """The `keys` or the `sealed` file."""
        return self.project_folder(submission.project) / submission.owner / f"{submission.release}.{part}"

    def results(self, fingerprint: str, name: str | None) -> Path:
        return self.project_folder(fingerprint) / f"run.{name}"

    def report(self, run: Run) -> Path:
        return self.project_folder(run.project) / f"report.{run.id}.html"

    def sweep(self, fingerprint: str, *, runs: bool = False) -> None:
        """Erase what has been replaced. Sweep `runs` only while no job is at work."""
        with self.transaction() as session:
            project, folder = find_project(session, fingerprint), self.project_folder(fingerprint)
            for submission in project.submissions:
                for path in (folder / submission.owner).glob("[0-9a-f]*"):
                    if path.stem not in (submission.digest, submission.release):
                        path.unlink()
            needed = {
                self.results(fingerprint, run.results) for run in [*project.runs[-1:], project.last_published] if run
            }
        for path in set(folder.glob("run.*")) - needed if runs else ():
            shutil.rmtree(path)


def find_project(session: Session, name: str) -> Project:
    wanted = name.lower()
    project = session.get(Project, wanted.replace("-", "")) or session.scalar(select(Project).filter_by(name=wanted))
    if project is None:
        raise NotFoundError(f"This unit has no project {name[:80]!r}.")
    return project
