"""Why a project or a study may be carried out, and until when."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from pprl.core.documents import Label, Part
from pprl.core.errors import DeniedError

_MAX_PURPOSE_LENGTH = 2000


def _as_one_line(text: str) -> str:
    """The text as one line. The terms are compared line by line, so a purpose must not pass for several."""
    line = " ".join(text.split())
    if not line or not line.isprintable():
        raise ValueError("must be text, without control characters")
    return line


_Purpose = Annotated[str, Field(max_length=_MAX_PURPOSE_LENGTH), AfterValidator(_as_one_line)]


def today() -> date:
    """Today's date in UTC, so that all parties agree on it."""
    return datetime.now(UTC).date()


class Mandate(Part):
    """A purpose, an ethics reference and a last day.

    A policy has these settings for the whole project, and each study for itself.
    """

    purpose: _Purpose | None = None
    ethics: Label | None = None
    """The reference of the ethics approval."""
    ends: date | None = None
    """The last day on which anything is served."""

    @property
    def has_ended(self) -> bool:
        return self.ends is not None and today() > self.ends

    def check_not_ended(self, subject: str) -> None:
        if self.has_ended:
            raise DeniedError(f"{subject} ended on {self.ends}, so nothing more is sent or served.")

    def describe_mandate(self, subject: str) -> Iterator[str]:
        """A line for each setting that is given. `subject` is, for example, "the project"."""
        if self.purpose:
            yield f"Purpose of {subject}: {self.purpose}"
        if self.ethics:
            yield f"Ethics reference of {subject}: {self.ethics}"
        if self.ends:
            yield f"Last day of {subject}: {self.ends} (UTC). Then the unit stops serving it, and erases its data."
