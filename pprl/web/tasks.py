"""What a form asked for, and what came of it."""

import filecmp
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pprl.core.diagnostics import explain_error
from pprl.core.errors import InputError
from pprl.core.progress import Listener, Progress
from pprl.core.wording import Need, needs_of
from pprl.web.shown import StaleError, new_stamp, stamp_of

Action = Callable[["FormTask"], str | None]
"""A function that does what a form asks. It returns the address to go to next, or None to stay on the form's page."""

_PLAIN_NUMBER = re.compile(r"\d{0,12}(\.\d+)?")


@dataclass
class FormTask:
    """A submitted form, the progress of its action, and the outcome."""

    form: str
    """The address to which the form was posted."""
    came_from: str
    """The address of the page that held the form."""
    route: dict[str, str]
    """The variable parts of the form's address, by name."""
    values: dict[str, list[str]] = field(default_factory=dict, repr=False)
    files: dict[str, list[Path]] = field(default_factory=dict)
    lacks_kept_file: bool = False
    """Whether the form named an earlier upload that has since been deleted."""
    key: str = field(default_factory=new_stamp)

    stage: str = ""
    share_done: float = 0
    finished: threading.Event = field(default_factory=threading.Event)
    finished_at: float = 0

    next_address: str = ""
    messages: list[str] = field(default_factory=list)
    """Messages for the top of the next page. The action adds to them."""
    error: str | None = None
    faulty_input: str | None = None
    """The name of the input beside which the error belongs."""
    is_stale: bool = False
    """Whether what was typed belongs to an earlier state, so that the form does not show it again."""

    @cached_property
    def progress(self) -> Progress:
        return Progress(self._record_progress)

    @property
    def listener(self) -> Listener:
        return Listener(self.messages.append, self.messages.append, self.progress)

    def text(self, name: str) -> str:
        """What was typed into an input, without the spaces around it. Empty if the form had no such input."""
        return self.as_typed(name).strip()

    def as_typed(self, name: str) -> str:
        values = self.values.get(name)
        return values[0] if values else ""

    def number(self, name: str) -> float | None:
        text = self.text(name)
        with self.about(name):
            if not _PLAIN_NUMBER.fullmatch(text):
                raise InputError("Type a plain number, without separators.")
        return float(text) if text else None

    def file(self, name: str) -> Path | None:
        files = self.files.get(name)
        return files[0] if files else None

    def required_file(self, name: str) -> Path:
        path = self.file(name)
        with self.about(name):
            if not path:
                raise InputError("Choose a file.")
        return path

    def require_shown(self, state: object, subject: str) -> None:
        """Refuse unless the form was made with `shows=` an equal state. `subject` names it, as in "the run"."""
        if self.text("shown") != stamp_of(state):
            raise StaleError(
                f"Nothing was done, because {subject} changed after that page was shown, perhaps in another tab. "
                "Read this page, which is up to date, and try again."
            )

    def require_typed(self, name: str, project: str) -> None:
        """Refuse what cannot be undone, unless the project's name was typed into this input."""
        with self.about(name):
            if self.text(name).lower() != project:
                raise InputError(f"Type the project's name, {project}, to confirm.")

    def need(self, control: str) -> Need | None:
        """What the error asks of this control, if anything."""
        return next((need for need in needs_of(self.error or "") if need.control == control), None)

    def was_refused(self, form: str, hidden: dict[str, object]) -> bool:
        """Whether the error belongs to the form that has this address and these hidden inputs."""
        is_same_form = self.form == form and all(self.values.get(name) == [str(hidden[name])] for name in hidden)
        return is_same_form and self.error is not None and not self.is_stale

    def repeats(self, earlier: "FormTask") -> bool:
        """Whether both were posted from one form, with the same values and the same files."""
        if (self.form, self.values, self._file_names()) != (earlier.form, earlier.values, earlier._file_names()):
            return False
        pairs = (pair for name in self.files for pair in zip(self.files[name], earlier.files[name], strict=True))
        try:
            return all(filecmp.cmp(own, other, shallow=False) for own, other in pairs)
        except FileNotFoundError:  # the earlier action has read its upload, and deleted it
            return False

    @contextmanager
    def about(self, name: str) -> Iterator[None]:
        """Show an error from this block beside the named input. Of nested blocks, the innermost counts."""
        try:
            yield
        except Exception:
            self.faulty_input = self.faulty_input or name
            raise

    def perform(self, action: Action) -> None:
        try:
            if self.lacks_kept_file:
                raise StaleError("Nothing was done, because a file that the form had kept is gone. Choose it again.")
            self.next_address = action(self) or self.came_from
            self.messages = [message for message in self.messages if message]
        except Exception as error:
            self.next_address = self.came_from
            self.error = explain_error(error)
            self.faulty_input = self.faulty_input or self._input_asked_for(self.error)
            self.is_stale = isinstance(error, StaleError)
            self.messages = []
        self.finished_at = time.monotonic()
        self.finished.set()

    def _input_asked_for(self, error: str) -> str | None:
        return next((need.control for need in needs_of(error) if need.control in self.values), None)

    def _file_names(self) -> dict[str, list[str]]:
        return {name: [path.name for path in paths] for name, paths in self.files.items()}

    def _record_progress(self, stage: str, share_done: float) -> None:
        self.stage = stage
        self.share_done = share_done
