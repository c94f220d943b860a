"""The tables and reports that a party's commands have written for one project, so that `erase` can find them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from pprl.core.documents import Document, Part
from pprl.core.errors import InputError
from pprl.core.files import remove_leftovers

_FILE_NAME = "outputs.json"


class _Output(Part):
    is_report: bool
    state: tuple[int, int] | None
    """The file's size and time once it was written. A file with others has since become someone else's work."""


class Outputs(Document):
    noun: ClassVar[str] = "list of written files"

    files: dict[Path, _Output] = Field(default_factory=dict)
    """The written files, by path.

    A path inside the party's folder is stored relative to that, so the folder can be moved.
    """

    @classmethod
    def of(cls, project_folder: Path) -> "Outputs":
        with suppress(FileNotFoundError, InputError):
            stored = cls.load(project_folder / _FILE_NAME).files
            return cls(files={_party_folder(project_folder) / path: output for path, output in stored.items()})
        return cls()

    def keep_in(self, project_folder: Path) -> None:
        home = _party_folder(project_folder)
        files = {
            path.relative_to(home) if path.is_relative_to(home) else path: output for path, output in self.files.items()
        }
        Outputs(files=files).save(project_folder / _FILE_NAME, private=True)

    def __contains__(self, path: Path) -> bool:
        return path.resolve() in self.files

    def remove_leftovers(self) -> None:
        """Remove what a killed command left beside these files."""
        for folder in {path.parent for path in self.files}:
            remove_leftovers(folder)

    def erasable(self, party_folder: Path) -> list[Path]:
        """The reports, and the tables inside the party's folder, if they are still as they were written."""
        return [
            path
            for path, output in self.files.items()
            if (output.is_report or path.is_relative_to(party_folder.resolve())) and output.state == _state(path)
        ]

    def staying(self, party_folder: Path) -> list[Path]:
        erasable = self.erasable(party_folder)
        return [path for path in self.files if path not in erasable and path.exists()]


@contextmanager
def writing(project_folder: Path, *, tables: Iterable[Path] = (), reports: Iterable[Path] = ()) -> Iterator[None]:
    """List the files that the block may write. They are listed before it too, in case it is killed."""
    is_report = {path.resolve(): False for path in tables} | {path.resolve(): True for path in reports}
    before = {path: _state(path) for path in is_report}
    listed = {path: output for path, output in Outputs.of(project_folder).files.items() if path.parent.exists()}
    planned = {path: _Output(is_report=is_report[path], state=None) for path in is_report}
    Outputs(files=planned | listed).keep_in(project_folder)
    try:
        yield
    finally:
        changed = [path for path in is_report if _state(path) != before[path]]
        written = {path: _Output(is_report=is_report[path], state=_state(path)) for path in changed}
        Outputs(files=listed | written).keep_in(project_folder)


def _party_folder(project_folder: Path) -> Path:
    return project_folder.parent.parent.resolve()


def _state(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
