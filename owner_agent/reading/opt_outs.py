"""The opt-out list: local IDs of people who must be neither submitted nor released, in any of the owner's projects.

It fails closed. Two empty files beside it say that a list was once kept, and that a list was named but not accepted.
Nothing is sent while the list is lost or while the second file is there.

The first release kept a list in each project's folder. Those count too, and are kept equal to the owner's.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import polars as pl
from filelock import FileLock

from owner_agent.ledger_files import is_encrypted, keys_of_files, read_protected, write_protected
from owner_agent.reading.opt_out_file import Listed, is_among
from pprl.agreement.identity import Identity
from pprl.client.membership import Membership
from pprl.client.party import Party
from pprl.core.documents import Document
from pprl.core.errors import DamagedError, InputError, NotReadyError
from pprl.core.files import write_file
from pprl.core.wording import Control, Message, counted
from pprl.records.table import row_numbers

_LIST_FILE = "opt-out.json"
_KEPT_FILE = "opt-out.kept"
_PENDING_FILE = "opt-out.pending"
_LOCK_FILE = "opt-out.lock"
_MARK_OF_A_SUBMISSION = "submitted"


class _SavedOptOuts(Document):
    noun: ClassVar[str] = "opt-out list"

    ids: list[str]


@dataclass(frozen=True)
class OptOuts:
    folder: Path
    """The owner's own folder, which holds its private keys."""
    owner: Callable[[], Identity]
    """Gives the private keys, whose passphrase covers the list. A list is announced without them, as they may fail."""

    @classmethod
    def of(cls, member: Membership) -> "OptOuts":
        return cls(member.party_folder, lambda: member.identity)

    @classmethod
    def of_party(cls, party: Party) -> "OptOuts":
        return cls(party.folder, lambda: party.identity)

    @property
    def is_pending(self) -> bool:
        """Whether a list was named and has not been accepted."""
        return (self.folder / _PENDING_FILE).exists()

    def ids(self) -> pl.Series:
        if self.is_pending:
            raise InputError(
                "The opt-out list that was last named has not been accepted, so nothing can be sent. "
                + Message(
                    "Give it again with --opt-out FILE, or go on with the earlier list by --confirm-opt-out.",
                    "Give it again, or go on with the earlier list, on the page of the opt-out list.",
                    Control.OPT_OUT,
                )
            )
        return self.saved()

    def announce(self) -> None:
        """Mark a list as pending.

        Call this as soon as one is named, so that whatever then fails, nobody on it is sent.
        """
        write_file(self.folder / _PENDING_FILE, b"")

    def keep_earlier(self) -> None:
        """Go on without the list that was announced."""
        self.saved()
        (self.folder / _PENDING_FILE).unlink(missing_ok=True)

    def replace(self, listed: Listed, file_name: str, known_ids: pl.Series, *, confirmed: bool) -> list[str]:
        """Keep this list from now on, and return what to tell the owner."""
        with FileLock(self.folder / _LOCK_FILE):
            try:
                earlier = self.saved()
            except DamagedError:
                earlier = None
            if not confirmed:
                refuse_doubtful(listed, file_name, known_ids, earlier)
            self._save(listed.ids)
        notes = []
        if listed.ids.is_empty():
            notes.append(f"{file_name} lists nobody, so nobody is kept out. If some opted out, export the list again.")
        if earlier is not None and (returning := _count_missing(earlier, listed.ids)):
            notes.append(f"{counted(returning, 'opt_outs_lifted')} ID(s) are no longer on the opt-out list.")
        if earlier is None:
            notes.append("The earlier opt-out list was lost, so this one could not be compared with it.")
        if earlier is None or _count_missing(listed.ids, earlier):
            notes.append("The opt-out list is saved.")
        return notes

    def keep(self) -> None:
        """Store the list if none is stored.

        Call this before anything is sent, so that even an empty list is missed if it goes.
        """
        with FileLock(self.folder / _LOCK_FILE):
            ids = self.ids()
            is_kept = (self.folder / _KEPT_FILE).exists()
            if not is_kept or is_encrypted(self.folder / _LIST_FILE) != Party.is_protected(self.folder):
                self._save(ids)

    def protect(self) -> None:
        """Write the list again, after the private keys or their passphrase have changed."""
        keys = keys_of_files(self.owner())
        with FileLock(self.folder / _LOCK_FILE), suppress(DamagedError):  # a damaged list must be given again anyway
            for path in [*self.folder.glob(_LIST_FILE), *self._project_copies()]:
                write_protected(path, read_protected(path, keys), keys, self.folder)

    def check_not_grown(self, left_out: pl.Series) -> None:
        """Refuse to send if the list has grown.

        Call this just before sending, with the list under which the file was read. A page may be open for days.
        """
        self.keep()
        if not is_among(self.ids(), left_out).all():
            raise NotReadyError(
                "The opt-out list has grown since the file was read, so nothing was sent. Read it again."
            )

    def keep_apart_from(self, member: Membership) -> None:
        """Copy a project's list to the owner's folder.

        Call this before erasing the project, which may hold the only copy.
        """
        if (member.folder / _LIST_FILE).exists():
            self.keep()

    def saved(self) -> pl.Series:
        """The last list that was accepted, to show or compare. What is sent must go by `ids`."""
        own = self.folder / _LIST_FILE
        if (self.folder / _KEPT_FILE).exists():
            needed = [own]
        else:
            needed = [mark.with_name(_LIST_FILE) for mark in self.folder.glob(f"projects/*/{_MARK_OF_A_SUBMISSION}")]
        keys = keys_of_files(self.owner())
        ids = []
        for path in {*needed, *self.folder.glob(_LIST_FILE), *self._project_copies()}:
            try:
                ids += _SavedOptOuts.from_json(read_protected(path, keys), str(path)).ids
            except (FileNotFoundError, InputError, DamagedError):
                raise DamagedError(
                    f"The opt-out list {path} is missing, damaged or from a later release, so nothing can be sent. "
                    "Give the whole list again "
                    + Message("with --opt-out FILE", "on the page of the opt-out list", Control.OPT_OUT)
                    + ". If nobody has opted out, give an empty file."
                ) from None
        return pl.Series(sorted(set(ids)), dtype=pl.String)

    def _save(self, ids: pl.Series) -> None:
        saved = _SavedOptOuts(ids=ids.to_list())
        for path in [self.folder / _LIST_FILE, *self._project_copies()]:
            write_protected(path, saved.to_json(), keys_of_files(self.owner()), self.folder)
        write_file(self.folder / _KEPT_FILE, b"")
        (self.folder / _PENDING_FILE).unlink(missing_ok=True)

    def _project_copies(self) -> list[Path]:
        return list(self.folder.glob(f"projects/*/{_LIST_FILE}"))


def refuse_doubtful(listed: Listed, file_name: str, known_ids: pl.Series, earlier: pl.Series | None) -> None:
    """Refuse a list that is probably wrong.

    A list that matches nobody was probably misread, and one that lacks earlier IDs may hold only the newest.
    """
    problems = []
    is_new = earlier is None or _count_missing(listed.ids, earlier) > 0
    if is_new and len(listed.ids) and not is_among(listed.ids, known_ids).any():
        problems.append(
            f"none of its {counted(len(listed.ids), 'opt_outs_listed')} ID(s) is in your file or your last submission"
        )
    if earlier is not None and (returning := _count_missing(earlier, listed.ids)):
        problems.append(
            f"it lacks {counted(returning, 'opt_outs_lifted')} ID(s) of the earlier list, who would be sent again"
        )
    if problems:
        remedy = Message("add --confirm-opt-out", "confirm it below", Control.CONFIRM_OPT_OUT)
        subject = f"The opt-out list {file_name} was not accepted (if it is right, " + remedy + ")"
        raise InputError.listing(subject, problems)


def describe_unmatched(listed: Listed, file_name: str, known_ids: pl.Series) -> list[str]:
    rows = listed.rows.filter(~is_among(listed.ids, known_ids))
    if rows.is_empty():
        return []
    count = counted(len(rows), "opt_outs_unmatched")
    return [f"{file_name}: {count} ID(s) match nobody in your file or last submission, in {row_numbers(rows)}."]


def _count_missing(ids: pl.Series, among: pl.Series) -> int:
    return int((~is_among(ids, among)).sum())
