"""The errors that users see. No message holds a field value, a local ID or a secret."""

from collections.abc import Iterable

from pprl.core.wording import joined


class PprlError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class InputError(PprlError):
    """A file, argument or message is wrong."""

    @classmethod
    def listing(cls, subject: str, problems: Iterable[str]) -> "InputError":
        """One error for every problem found, so that one run reports them all."""
        first, *others = problems
        if not others:
            return cls(joined(": ", [subject, first]))
        return cls(joined("\n  - ", [subject + ":", first, *others]))


class NoRowsError(InputError):
    """A table has no rows, which is no fault in a day's changes."""


class NotFoundError(PprlError):
    """The named project or run does not exist."""


class DeniedError(PprlError):
    """The manifest does not allow this caller to do this."""


class NotReadyError(PprlError):
    """Another step of the protocol must come first."""


class LimitError(PprlError):
    """The work is larger than a stated limit allows."""


class UnreachableError(PprlError):
    """The linkage unit did not answer."""


class BusyError(LimitError):
    """A limit that passes with time."""


class DamagedError(PprlError):
    """A stored file is not as it was written."""
