"""Backups. One is a unit's folder on SQLite, whatever the unit runs on, so an old one opens through the migrations."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Table, func, select, update
from sqlalchemy.orm import Session

from linkage_unit import settings
from linkage_unit.storage import audit_log, blobs
from linkage_unit.storage.authority import FILE_NAME as AUTHORITY_FILE
from linkage_unit.storage.authority import Authority
from linkage_unit.storage.database import SQLITE_FILE
from linkage_unit.storage.models import AuditEntry, Base, Project, Run, State
from linkage_unit.storage.scratch import annex_beside
from linkage_unit.storage.store import Store
from pprl.core.errors import InputError
from pprl.core.files import replacing, sync_folder, write_file

_Row = dict[str, Any]
_Rows = dict[Table, list[_Row]]
"""The rows of each table. A table stands before those that refer to it."""
_COPY_BYTES = 1 << 20
_PROJECTS = Base.metadata.tables[Project.__tablename__]
_RUNS = Base.metadata.tables[Run.__tablename__]
_AUDIT_LOG = Base.metadata.tables[AuditEntry.__tablename__]


@dataclass(frozen=True)
class _Contents:
    unit_settings: settings.UnitSettings
    rows: _Rows


def back_up(store: Store, target: Path) -> None:
    try:
        _write_backup(store, target)
    finally:
        for project in store.projects():  # rows that were removed meanwhile could not be erased
            if any(submission.unerased for submission in project.submissions):
                store.sweep(project.fingerprint)


def _write_backup(store: Store, target: Path) -> None:
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{target} is not empty. Name a new folder for the backup.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with store.scratch() as snapshot:
        with store.transaction() as session:  # no file changes while it has two links, so links are a snapshot
            audit_log.record(session, audit_log.OPERATOR, "backup")
            rows = _rows(session)
            for path in _stored_files(store, session):
                (snapshot / path).parent.mkdir(parents=True, exist_ok=True)
                os.link(store.folder / path, snapshot / path)
        draft = annex_beside(target, snapshot) / "backup"
        on_sqlite = store.settings.model_copy(update={"database": None})
        copy = Store.prepare(draft, on_sqlite)
        _fill(copy, rows, files_from=snapshot)
        _finish(copy, authority_from=store.folder)
        draft.chmod(0o700)
        if target.exists():
            target.rmdir()
        draft.rename(target)
        sync_folder(target.parent)


def restore(backup: Path, folder: Path, database: str | None, adjust: Callable[[Project], None]) -> None:
    """Make a new unit from a backup. `adjust` may change each project before the unit can be opened."""
    contents = _read(backup)
    store = Store.prepare(folder, contents.unit_settings.model_copy(update={"database": database}))
    _fill(store, contents.rows, files_from=backup)
    with store.transaction() as session:
        for project in session.scalars(select(Project)).all():
            adjust(project)
        audit_log.record(session, audit_log.OPERATOR, "restore")
    store.clear_leftovers()
    _finish(store, authority_from=backup)


def restore_over(backup: Path, store: Store, reconcile: Callable[[Session, Project, Project | None], None]) -> None:
    """Roll back the backup's projects in the unit that it came from, which may be serving.

    The audit log and closures stay. `reconcile` may change each restored project, given the one that it replaces.
    """
    rows = _read(backup).rows
    if Authority.of_unit(backup).certificate != store.authority.certificate:
        raise InputError(f"{backup} is the backup of another unit. Restore it into a new --folder.")
    del rows[_AUDIT_LOG]
    backed_up = {row["fingerprint"] for row in rows[_PROJECTS]}
    with store.scratch() as scratch:
        _copy_files(backup, scratch)
        with store.transaction() as session:
            present = {project.fingerprint: project for project in session.scalars(select(Project))}
            session.expunge_all()
            rolled_back = backed_up - {project.fingerprint for project in present.values() if project.closed}
            _replace_projects(session, rows, rolled_back)
            for fingerprint in rolled_back:
                reconcile(session, session.get_one(Project, fingerprint), present.get(fingerprint))
            _move_files(scratch, store.folder)
            audit_log.record(session, audit_log.OPERATOR, "restore", details=f"{len(rolled_back)} project(s)")
    for fingerprint in backed_up:
        store.sweep(fingerprint)


def _replace_projects(session: Session, rows: _Rows, fingerprints: set[str]) -> None:
    """Put the backup's rows in place of these projects' present ones."""
    for table in reversed(rows):
        session.execute(table.delete().where(table.c[_project_column(table)].in_(fingerprints)))
    replacements = {
        table: [row for row in table_rows if row[_project_column(table)] in fingerprints]
        for table, table_rows in rows.items()
    }
    _insert(session, replacements)


def _project_column(table: Table) -> str:
    return "fingerprint" if table is _PROJECTS else "project"


def _move_files(source: Path, target: Path) -> None:
    files = [path for path in source.rglob("*") if path.is_file()]
    for path in files:
        destination = target / path.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.replace(destination)
        sync_folder(destination.parent)


def _read(backup: Path) -> _Contents:
    """Read a backup's tables from a copy, since migrating would change the backup."""
    if not all(path.exists() and path.stat().st_size for path in (backup / AUTHORITY_FILE, backup / SQLITE_FILE)):
        raise InputError(f"{backup} is not a folder that `pprl-unit backup` wrote.")
    with TemporaryDirectory() as folder:
        Path(folder, AUTHORITY_FILE).touch()  # the private key itself is not needed, and must not be left there
        for name in (settings.FILE_NAME, SQLITE_FILE):
            shutil.copyfile(backup / name, Path(folder, name))
        store = Store(Path(folder))
        audit_log.verify(store)
        _check_segments(store, files_in=backup)
        with store.transaction() as session:
            rows = _rows(session)
        store.engine.dispose()
    return _Contents(store.settings, rows)


def _rows(session: Session) -> _Rows:
    session.flush()
    return {table: list(map(dict, session.execute(table.select()).mappings())) for table in Base.metadata.sorted_tables}


def _stored_files(store: Store, session: Session) -> list[Path]:
    """The bulk files, relative to the unit's folder, without those that a run is still writing."""
    is_over = Run.finished | (Run.state == State.PUBLISHED)
    finished = {store.results(run).name for run in session.scalars(select(Run).filter(is_over))}
    files = list(store.folder.glob("projects/*/report.*.html"))
    for folder in store.folder.glob("projects/*/*/"):
        if not folder.name.startswith("run.") or folder.name in finished:
            files.extend(folder.glob("*"))
    return [path.relative_to(store.folder) for path in files]


def _fill(store: Store, rows: _Rows, *, files_from: Path) -> None:
    _copy_files(files_from, store.folder)
    with store.transaction() as session:
        _insert(session, rows)
    _check_segments(store, files_in=store.folder)


def _finish(store: Store, *, authority_from: Path) -> None:
    """Write the authority file. It comes last, so that a half-filled folder is not taken for a unit."""
    store.engine.dispose()
    write_file(store.folder / AUTHORITY_FILE, (authority_from / AUTHORITY_FILE).read_bytes(), private=True)


def _check_segments(store: Store, *, files_in: Path) -> None:
    """Check every stored row against its checksum, since a segment has no digest beside it."""
    for project in store.projects():
        for submission in project.submissions:
            stored = store.stored(project, submission)
            replace(stored, folder=files_in / stored.folder.relative_to(store.folder)).check_rows()


def _copy_files(source: Path, target: Path) -> None:
    for path in source.glob("projects/**/*"):
        if path.is_file():
            with path.open("rb") as original, replacing(target / path.relative_to(source), private=True) as copy:
                shutil.copyfileobj(original, copy, _COPY_BYTES)
    blobs.check_all(target / "projects")


def _insert(session: Session, rows: _Rows) -> None:
    """Insert the rows. A run that was linking has no files in the backup, so it is queued again."""
    on_postgres = session.connection().dialect.name == "postgresql"
    for table, table_rows in rows.items():
        if not table_rows:
            continue
        session.execute(table.insert(), table_rows)
        if on_postgres and "id" in table.c:
            _advance_sequence(session, table, max(row["id"] for row in table_rows))
    run_ids = [row["id"] for row in rows[_RUNS]]
    interrupted = update(Run).filter(Run.id.in_(run_ids)).filter_by(state=State.LINKING)
    session.execute(interrupted.values(state=State.QUEUED, results=None))


def _advance_sequence(session: Session, table: Table, highest_id: int) -> None:
    """Move a table's sequence past the restored IDs, which PostgreSQL would otherwise give out again."""
    sequence = func.pg_get_serial_sequence(table.name, "id")
    session.execute(select(func.setval(sequence, func.greatest(func.nextval(sequence), highest_id))))
