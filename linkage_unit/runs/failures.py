"""Why a run failed, and what the operator can do about it."""

from linkage_unit.storage.models import Project
from pprl.core.diagnostics import explain_error
from pprl.core.errors import DamagedError
from pprl.core.wording import Control, Message

_WHOSE = " If it is an owner's, that owner mends it by submitting again. If it is a run's, "
_AFTER_DAMAGE = Message(f"{_WHOSE}rerun with --full.", f"{_WHOSE}link again in full.", Control.FULL_RERUN)
_LOSS = " Study IDs would be lost with it. Restore a backup, or go on without them"


def loss_of_study_ids(project: Project) -> str:
    """The remedy that follows the message on a damaged file, when that file held study IDs."""
    return Message(f"{_LOSS}: `pprl-unit rerun {project.name} --accept-loss`.", f"{_LOSS}.", Control.ACCEPT_LOSS)


def explain_failure(error: Exception) -> str:
    """Why a run failed and what to do, as plain text in the terminal's wording, to be stored with the run."""
    remedy = _AFTER_DAMAGE if isinstance(error, DamagedError) else ""
    return f"{explain_error(error)}{remedy}"


def present_failure(project: Project) -> str | None:
    """Why the present run failed, if it did, with the remedy worded both for the terminal and for a page."""
    stored = project.present_run.failure if project.present_run and project.can_link else None
    for remedy in (_AFTER_DAMAGE, loss_of_study_ids(project)):
        if stored and stored.endswith(remedy):
            return stored.removesuffix(remedy) + remedy
    return stored
