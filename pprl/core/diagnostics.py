"""Put any error into words that hold no field value."""

import errno
import traceback

from pprl.core.errors import PprlError
from pprl.core.machine.memory import is_lack_of_memory


def explain_error(error: Exception) -> str:
    """What to tell the user. An error that nobody foresaw is only located, not quoted."""
    if isinstance(error, PprlError):
        return str(error)
    if isinstance(error, OSError) and error.errno == errno.ENOLCK:
        return (
            "The folder is on a drive that has no file locks, as some network drives have none. Locks keep two "
            "commands from damaging its files. Move the folder to a local disk, or mount the drive with locks."
        )
    if is_lack_of_memory(error):
        return "This machine ran out of memory, or this process reached its limit."
    if isinstance(error, OSError):
        cause = error.strerror or error
        path = error.filename2 or error.filename
        return f"{path}: {cause}." if path else f"{cause}."
    return f"An internal fault.\n{locate_fault(error)}"


def locate_fault(error: BaseException) -> str:
    """Where an unforeseen error arose. Its own message is left out, since libraries quote the data in theirs."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
