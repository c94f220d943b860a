"""The unit's state: a database, and bulk data in files beside it.

A file is on disk before the row that names it is committed, and is removed only after that row is gone.
"""

import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import DatabaseError, IntegrityError, OperationalError
from sqlalchemy.orm import Session, sessionmaker

from linkage_unit import settings
from linkage_unit.storage.authority import FILE_NAME as AUTHORITY_FILE
from linkage_unit.storage.authority import Authority
from linkage_unit.storage.database import SQLITE_FILE, connect, has_tables, migrate
from linkage_unit.storage.models import AuditEntry, Project, Run, Submission
from linkage_unit.storage.scratch import erase_abandoned, scratch_in
from linkage_unit.storage.segments import SUFFIX
from linkage_unit.storage.submitted import StoredInOneFile, StoredSubmission, segments_of
from linkage_unit.storage.turned import Rounds, TurnedSubmission
from pprl.client.keystore import check_passphrase, save_keys
from pprl.core.errors import DamagedError, DeniedError, InputError, NotFoundError, PprlError
from pprl.core.files import make_private, write_file
from pprl.core.wording import Message
from pprl.schemes.interface import has_turns, turned_shape

_FOLDER_DIGITS = 16
"""A project's folders are named by this many digits of its fingerprint."""
LOCK_FILE = "serving.lock"
ADDRESS_FILE = "serving.address"
_BULK_FOLDERS = ("projects", "arriving", "scratch")
_OPEN_FILES_STAY = sys.platform == "win32"
"""Windows does not move a file while a call or a run reads it, so a sweep leaves that one to the next."""


class PostgresError(PprlError):
    """A failure of PostgreSQL. Its message may name the database's host and user, so it is for the operator alone."""

    def __init__(self, message: str, *, may_pass: bool) -> None:
        super().__init__(message)
        self.may_pass = may_pass


class Store:
    def __init__(self, folder: Path, *, migrated: bool = False, new: settings.UnitSettings | None = None) -> None:
        """Open the unit in `folder`, and bring its tables up to date unless they are known to be `migrated`.

        `new` gives the settings of a unit that is still being made.
        """
        if not new and not holds_unit(folder):
            remedy = Message("Run `pprl-unit init`, or name the right --folder.", "Set up the unit first.")
            raise InputError(f"{folder.resolve()} holds no unit. " + remedy)
        self.folder = folder
        self.settings = new or settings.UnitSettings.load_toml(folder / settings.FILE_NAME)
        if not (new or self.settings.database or (folder / SQLITE_FILE).exists()):
            raise self._lost_tables()
        self.engine = connect(folder, self.settings.database)
        weakref.finalize(self, self.engine.dispose)
        self._transaction_lock = threading.Lock()
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        if not migrated:
            with self.transaction() as session:
                if not (new or has_tables(session.connection())):
                    raise self._lost_tables()
                migrate(session.connection())
            _close_to_others(folder)

    def _lost_tables(self) -> DamagedError:
        place = "The unit's database" if self.settings.database else str(self.folder / SQLITE_FILE)
        return DamagedError(
            f"{place} is missing or empty, and with it the projects, revocations and audit log. "
            "Put it back, or restore a backup into a new " + Message("--folder.", "folder.")
        )

    @classmethod
    def prepare(cls, folder: Path, unit_settings: settings.UnitSettings) -> "Store":
        """An empty store. It becomes a unit when it gets an authority file."""
        if holds_unit(folder):
            raise InputError(f"{folder.resolve()} already holds a unit.")
        folder.mkdir(parents=True, exist_ok=True)
        store = cls(folder, new=unit_settings)
        with store.transaction() as session:
            if session.scalar(select(AuditEntry).limit(1)) or session.scalar(select(Project).limit(1)):
                raise InputError("That database is in use by another unit. Give each unit its own.")
        for name in _BULK_FOLDERS:
            (folder / name).mkdir(0o700, exist_ok=True)
        write_file(folder / settings.FILE_NAME, unit_settings.to_toml(), private=True)
        return store

    @classmethod
    def create(cls, folder: Path, database: str | None = None, passphrase: str | None = None) -> "Store":
        check_passphrase(passphrase)
        store = cls.prepare(folder, settings.UnitSettings(database=database))
        store.authority = Authority.generate()
        save_keys(store.authority, folder / AUTHORITY_FILE, passphrase)
        return store

    @cached_property
    def authority(self) -> Authority:
        return Authority.of_unit(self.folder)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Open a transaction, which commits when the block ends.

        Transactions take turns, so they must not be nested.
        """
        try:
            with self._transaction_lock, self._sessions.begin() as session:
                yield session
        except IntegrityError:
            raise
        except DatabaseError as error:
            cause = str(error.orig).partition("\n")[0]
            if self.settings.database:
                may_pass = isinstance(error, OperationalError) or error.connection_invalidated
                raise PostgresError(f"The unit cannot use its database: {cause}.", may_pass=may_pass) from None
            raise PprlError(f"The unit cannot use its file unit.sqlite: {cause}. Nothing was changed.") from None

    def projects(self) -> list[Project]:
        with self.transaction() as session:
            return list(session.scalars(select(Project).order_by(Project.name)))

    def project(self, name: str) -> Project:
        """The project with this name or fingerprint, as it is now."""
        with self.transaction() as session:
            return find_project(session, name, closed_too=True)

    def project_folder(self, fingerprint: str) -> Path:
        return self.folder / "projects" / fingerprint[:_FOLDER_DIGITS]

    def submitted(self, submission: Submission, part: str) -> Path:
        """The path of one of the parts that `StoredSubmission` names."""
        return self.project_folder(submission.project) / submission.owner / f"{submission.digest}.{part}"

    def stored(self, project: Project, submission: Submission) -> StoredSubmission:
        if has_turns(project.manifest.encoding.profile):
            return self.turned(project, submission)
        kind = StoredInOneFile if submission.segments is None else StoredSubmission
        folder = self.project_folder(project.fingerprint) / submission.owner
        return kind(folder, submission, project.side.shape, bool(project.manifest.encoding.validation_field))

    def turned(self, project: Project, submission: Submission) -> TurnedSubmission:
        """The submission of a project whose scheme has turns."""
        rounds = Rounds(project.batches(submission), len(project.owners) - 1, turned_shape(project.manifest.encoding))
        folder = self.project_folder(project.fingerprint) / submission.owner
        return TurnedSubmission(folder, submission, project.side.shape, rounds=rounds)

    def released(self, submission: Submission, study: str, part: str) -> Path:
        """The path of the `keys` or `sealed` file of a release's first part."""
        return self.owners_file(submission, f"{submission.releases[study].digest}.{part}")

    def owners_file(self, submission: Submission, name: str) -> Path:
        return self.project_folder(submission.project) / submission.owner / name

    def results(self, run: Run) -> Path:
        return self.project_folder(run.project) / f"run.{run.results}"

    def report(self, run: Run) -> Path:
        return self.project_folder(run.project) / f"report.{run.number}.html"

    def uploads_folder(self, fingerprint: str) -> Path:
        return self.folder / "arriving" / fingerprint[:_FOLDER_DIGITS]

    def scratch_folder(self) -> Path:
        folder = self.folder / "scratch"
        folder.mkdir(0o700, exist_ok=True)
        return folder

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder on the same disk, from which files can be moved into place."""
        return scratch_in(self.scratch_folder())

    def sweep(self, fingerprint: str) -> None:
        """Erase what has been replaced, all of a closed project, and what killed processes left."""
        erase_abandoned(self.scratch_folder())
        # Deleting large files is slow. They are only moved during the transaction, and deleted after it.
        with self.scratch() as trash, self.transaction() as session:
            project = find_project(session, fingerprint, closed_too=True)
            for number, path in enumerate(self._surplus_paths(project)):
                try:
                    path.replace(trash / str(number))
                except PermissionError:
                    if project.closed or not _OPEN_FILES_STAY:
                        raise
            for submission in project.submissions:
                if submission.unerased:  # a backup links files within a transaction too, so it cannot come between
                    submission.unerased = not self.stored(project, submission).erase_removed()

    def _surplus_paths(self, project: Project) -> set[Path]:
        folder = self.project_folder(project.fingerprint)
        if project.closed:
            return {path for path in (folder, self.uploads_folder(project.fingerprint)) if path.exists()}
        surplus = set(folder.glob("run.*")) - {self.results(run) for run in project.needed_runs}
        if project.last_published and not project.last_published.finished:  # it is kept for its study IDs alone
            files = self.results(project.last_published).glob("*")
            surplus |= {path for path in files if path.name.partition(".")[0] not in ("changes", *project.owners)}
        for owner in project.manifest.owners:
            submission = project.submission(owner)
            turned = {folder / owner / batch.file_name for batch in (project.batches(submission) if submission else ())}
            others = set((folder / owner).glob("*")) - turned
            surplus |= {path for path in others if not (submission and _needs(submission, path))}
        uploads = {self.uploads_folder(project.fingerprint) / owner for owner in project.manifest.owners}
        surplus |= {path for path in uploads if path.name not in project.owners and path.exists()}
        return surplus

    def clear_leftovers(self) -> None:
        """Erase the files that a crash left behind."""
        erase_abandoned(self.scratch_folder())
        for project in self.projects():
            self.sweep(project.fingerprint)


def _close_to_others(folder: Path) -> None:
    """Make all that the unit keeps private. The folder itself is left as it is if it also holds other things."""
    own_files = [folder / AUTHORITY_FILE, folder / settings.FILE_NAME, *folder.glob(f"{SQLITE_FILE}*")]
    own = {*own_files, *(folder / name for name in (*_BULK_FOLDERS, LOCK_FILE, ADDRESS_FILE))}
    for path in own:
        make_private(path)
    if own.issuperset(folder.iterdir()):
        make_private(folder)


def _needs(submission: Submission, path: Path) -> bool:
    digest, _, part = path.name.partition(".")
    if part == SUFFIX:
        return any(segment.name == digest for segment in segments_of(submission))
    for release in submission.releases.values():
        if digest == release.digest and part.startswith("keys"):
            return not release.holders  # that file has the keys which are left
        if digest == release.holders or any(digest == held.digest for held in release.parts):
            return True
    return digest == submission.digest


def holds_unit(folder: Path) -> bool:
    return (folder / AUTHORITY_FILE).exists()


def find_project(session: Session, name: str, *, closed_too: bool = False) -> Project:
    """The project with this name or fingerprint."""
    wanted = "".join(filter(str.isprintable, name)).lower()
    project = session.get(Project, wanted.replace("-", "")) or session.scalar(select(Project).filter_by(name=wanted))
    if project is None:
        raise NotFoundError(f"This unit has no project {name[:80]!r}.")
    if project.closed and not closed_too:
        raise DeniedError(f"The project {project.name} is closed.")
    return project
