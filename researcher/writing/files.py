"""The files of a study: its tables, and the account that goes with them. All name the run but a CSV, which cannot."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path

import polars as pl
from pydantic_core import to_jsonable_python

from pprl.agreement.invitation import format_fingerprint
from pprl.client.membership import Membership
from pprl.client.outputs import Outputs, writing
from pprl.client.receiving.codebook import CODEBOOK_FILE, notes_on_missing_codes
from pprl.commands.tables import marked_cells_in_words
from pprl.core.errors import InputError
from pprl.core.extras import require
from pprl.core.files import write_file
from pprl.core.options import Format
from pprl.core.progress import Listener
from pprl.core.wording import counted
from pprl.records.io.output import write_table
from researcher.account import wording
from researcher.account.account import Account, account_of
from researcher.account.report import write_report
from researcher.changes import CHANGES_TABLE
from researcher.quality_note import NOTE_FILE, quality_note
from researcher.study import Study
from researcher.writing.column_types import with_types

REPORT_FILE = "report.html"
_METHODS_FILE = "methods.txt"
_ACCOUNT_FILE = "account.json"
_ACCOUNT_VERSION = 1
_REPORTS = (_ACCOUNT_FILE, NOTE_FILE, _METHODS_FILE, REPORT_FILE)


def table_named(study: Study, name: str) -> pl.DataFrame:
    return study.changes if name == CHANGES_TABLE else study.tables[name]


def save_table(study: Study, name: str, path: Path, *, as_text: bool = False, verbatim: bool = False) -> list[str]:
    """Write an owner's table, or that of changes. As text, each cell is as the owner released it.

    Returns what the user should know of how the file differs from the table.
    """
    format = Format(path.suffix.removeprefix("."))
    codes = study.codebook.filter(owner=name)
    table = table_named(study, name)
    text_columns = table.columns if as_text or name == CHANGES_TABLE else study.text_columns(name)
    if format in (Format.DTA, Format.SAV):
        require("statistics", f"The format {format}")
        from researcher.writing.statistical import write_statistical

        return write_statistical(table, path, study.run_in_words, codes, text_columns)
    if format is not Format.CSV:
        table = with_types(table, text_columns, for_workbook=format is Format.XLSX)
    notes = _write(table, path, study, verbatim=verbatim)
    return notes + notes_on_missing_codes(path, codes)


def save_codebook(study: Study, path: Path, *, verbatim: bool = False) -> list[str]:
    """Write the codebook, and return what the user should know of how the file differs from it."""
    return _write(study.codebook, path, study, verbatim=verbatim)


def _write(table: pl.DataFrame, path: Path, study: Study, *, verbatim: bool) -> list[str]:
    marked_cells = write_table(table, path, verbatim=verbatim, private=True, label=study.label)
    return [marked_cells_in_words(marked_cells, path)] if marked_cells else []


def account_facts(study: Study, account: Account) -> dict[str, object]:
    return {
        "project": study.manifest.name,
        "study": study.name,
        "run": study.run,
        "linked_on": study.linked_on,
        **asdict(account),
        "is_rough": bool(study.quality.roughness),
        "methods": wording.methods_paragraph(study, account),
    }


def table_paths(member: Membership, folder: Path, format: Format, study: Study | None = None) -> list[Path]:
    """The paths to which a fetch writes tables. Only the fetched `study` shows whether there is a codebook."""
    paths = [folder / f"{name}.{format}" for name in (*member.manifest.owners, CHANGES_TABLE)]
    return [*paths, folder / CODEBOOK_FILE] if study and study.codebook.height else paths


def check_folder(member: Membership, folder: Path, tables: Sequence[Path]) -> None:
    """Refuse a folder that another study has written to, or in which files that are not this study's would be lost.

    The list of written files lacks those of a folder that was moved, or that an earlier release wrote. There a table
    counts as this study's if the table of changes lies beside it in the same format, as it does after every fetch.
    """
    written = Outputs.of(member.folder)
    unlisted = [path for path in (*tables, *(folder / name for name in _REPORTS)) if path not in written]
    if _has_own_reports(member, folder):
        unlisted = [path for path in unlisted if path in tables and not _lies_beside_changes(path)]
    if foreign := next(filter(Path.exists, unlisted), None):
        raise InputError(f"{foreign} was not written for this study, and would be lost. Choose another folder.")


def _has_own_reports(member: Membership, folder: Path) -> bool:
    """Whether the folder's reports name this study. An account that names another is refused."""
    own = {"project": member.manifest.name, "study": member.identity.name, "fingerprint": _fingerprint(member)}
    facts = {}
    with suppress(FileNotFoundError, ValueError, TypeError):
        facts = dict(json.loads((folder / _ACCOUNT_FILE).read_bytes()))
    if "study" in facts:
        if any(facts.get(key, value) != value for key, value in own.items()):
            raise InputError(f"{folder} holds the files of another study or project. Give this one its own folder.")
        return True
    note = folder / NOTE_FILE  # a folder without an account may still have this
    return note.exists() and f"Project {member.manifest.name}" in note.read_text(errors="replace").splitlines()


def _lies_beside_changes(table: Path) -> bool:
    return table.name != CODEBOOK_FILE and table.with_name(CHANGES_TABLE + table.suffix).exists()


def writing_into(member: Membership, folder: Path, tables: Sequence[Path]) -> AbstractContextManager[None]:
    check_folder(member, folder, tables)
    return writing(member.folder, tables=tables, reports=[folder / name for name in _REPORTS])


def _fingerprint(member: Membership) -> str:
    return format_fingerprint(member.fingerprint)


def write_account(member: Membership, study: Study, account: Account, folder: Path) -> None:
    methods = wording.methods_paragraph(study, account)
    facts = to_jsonable_python({"version": _ACCOUNT_VERSION, **account_facts(study, account)})
    facts["fingerprint"] = _fingerprint(member)
    write_file(folder / NOTE_FILE, quality_note(study), private=True)
    write_file(folder / _METHODS_FILE, f"{methods}\n", private=True)
    write_file(folder / _ACCOUNT_FILE, f"{json.dumps(facts, indent=1)}\n", private=True)
    write_report(study, account, folder / REPORT_FILE)


def earlier_tables(study: Study, folder: Path) -> list[Path]:
    """The tables in the folder that were written before this study was fetched, and could be taken for part of it."""
    paths = [folder / f"{name}.{kind}" for name in (*study.manifest.owners, CHANGES_TABLE) for kind in Format]
    paths.append(folder / CODEBOOK_FILE)
    return [path for path in paths if path.exists() and path.stat().st_mtime < study.fetched_at.timestamp()]


def write_study(
    member: Membership, study: Study, out: Path, format: Format, listener: Listener, *, verbatim: bool, as_text: bool
) -> dict[str, object]:
    """Write the tables, the codebook and the account into a folder, and return the facts on them."""
    listener.say(study.label)
    written = {}
    for name in (*study.tables, CHANGES_TABLE):
        path = out / f"{name}.{format}"
        rows = table_named(study, name).height
        for note in save_table(study, name, path, as_text=as_text, verbatim=verbatim):
            listener.warn(note)
        written[name] = {"file": path, "rows": rows}
        if name != CHANGES_TABLE:
            listener.say(f"Wrote {rows:,} rows to {path}.")
        elif rows:
            listener.say(f"{rows:,} change(s) to earlier study IDs are in {path}.")
    codebook = {}
    if study.codebook.height:
        codebook["codebook"] = path = out / CODEBOOK_FILE
        for note in save_codebook(study, path, verbatim=verbatim):
            listener.warn(note)
        listener.say(f"The labels of {counted(study.codebook.height, 'labelled_codes')} code(s) are in {path}.")
    fresh_files = [*(entry["file"] for entry in written.values()), *codebook.values()]
    for path in earlier_tables(study, out):
        if path not in fresh_files:  # a file system's clock may lag
            listener.warn(f"{path} is from an earlier fetch, and was left as it is.")

    account = account_of(study)
    write_account(member, study, account, out)
    changes = written.pop(CHANGES_TABLE)
    return {
        **account_facts(study, account),
        **codebook,
        "tables": written,
        "changes": changes,
        "report": out / REPORT_FILE,
    }
