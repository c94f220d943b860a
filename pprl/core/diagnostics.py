"""Put any error into words that hold no field value."""

import errno
import traceback
from collections.abc import Mapping
from typing import Any

from pprl.core.errors import PprlError
from pprl.core.machine.memory import is_lack_of_memory

_REQUIREMENTS = {
    "missing": "this setting is missing; add it",
    "extra_forbidden": "unknown setting; check its spelling and the table that it stands in",
    "json_invalid": "it is not JSON, or was damaged or cut short",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "multiple_of": "must be a multiple of {multiple_of}",
    "too_short": "must list at least {min_length}",
    "too_long": "may list at most {max_length}",
    "string_too_short": "must have at least {min_length} character(s)",
    "string_too_long": "may have at most {max_length} characters",
    "enum": "must be {expected}",
    "literal_error": "must be {expected}",
    "int": "must be a whole number",
    "float": "must be a number",
    "finite": "must be a number",
    "bool": "must be true or false",
    "string": "must be text, in quotation marks",
    "date": "must be a date, such as 2020-12-31",
    "bytes": "is damaged, and is not as pprl-suite wrote it",
    **dict.fromkeys(["tuple", "list"], "must be a list, in square brackets"),
    **dict.fromkeys(["dict", "model"], "must be a table of settings"),
}
"""Our words for each type of error that pydantic reports, or else for all types that start with one word."""


def describe_setting(problem: Mapping[str, Any]) -> str:
    """One of pydantic's errors in our own words: the setting, and what it must be."""
    steps = [step for step in problem["loc"] if step != "[key]"]  # pydantic's mark for a fault in a name itself
    setting = ".".join(str(step + 1) if isinstance(step, int) else step for step in steps)  # people count from one
    kind = problem["type"]
    details = problem.get("ctx", {})
    if kind == "value_error":
        requirement = str(details["error"])
    else:
        wording = _REQUIREMENTS.get(kind) or _REQUIREMENTS.get(kind.partition("_")[0], "cannot have this value")
        requirement = wording.format_map(details)
    return f"{setting}: {requirement}" if setting else requirement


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
        return "This machine ran out of memory, or this process reached its limit. Free some, or use a larger one."
    if isinstance(error, OSError):
        cause = error.strerror or error
        path = error.filename2 or error.filename
        return f"{path}: {cause}." if path else f"{cause}."
    return f"An internal fault. Report it to pprl-suite's maintainers, with these lines:\n{locate_fault(error)}"


def locate_fault(error: BaseException) -> str:
    """Where an unforeseen error arose. Its own message is left out, since libraries quote the data in theirs."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
